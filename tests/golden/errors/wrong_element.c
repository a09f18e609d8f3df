#define PARAMETERS const int32_t *x, float *y
#include "../one_kernel.h"

KILN_KERNEL kernel(const int32_t *x, float *y)
{
}
