#include "../one_kernel.h"

static int calls;

KILN_KERNEL kernel(PARAMETERS)
{
    y[0] = calls++;
}
