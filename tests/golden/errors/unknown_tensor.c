#define PARAMETERS const float *input, float *y
#include "../one_kernel.h"

KILN_KERNEL kernel(const float *input, float *y)
{
}
