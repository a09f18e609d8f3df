#include "../one_kernel.h"

int printf(const char *, ...);

KILN_KERNEL kernel(PARAMETERS)
{
    printf("%f", x[0]);
}
