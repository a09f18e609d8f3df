#include "../one_kernel.h"

static float power(float x, int64_t n)
{
    return n ? x * power(x, n - 1) : 1;
}

KILN_KERNEL kernel(PARAMETERS)
{
    y[0] = power(x[0], t.n);
}
