#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    t.n -= SIZE;
}
