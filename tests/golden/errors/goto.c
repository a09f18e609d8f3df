#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    goto done;
done:;
}
