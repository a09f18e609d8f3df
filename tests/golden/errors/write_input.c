#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    ((float *)x)[0] = 1;
}
