#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    y[0] = z[0];
}
