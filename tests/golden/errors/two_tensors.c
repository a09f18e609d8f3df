#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    const float *from = t.n > 1 ? x : y;
    y[0] = from[0];
}
