#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    float v[8];
    kiln_prefetch(&v[2]);
}
