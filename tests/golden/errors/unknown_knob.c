#define PARAMETERS const float *x, float *y, KILN_KNOB ROWS
#include "../one_kernel.h"

KILN_KERNEL kernel(const float *x, float *y, KILN_KNOB ROWS)
{
}
