#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    float sum = 0;
    tile_each(i, SIZE)
        sum += x[i];
    y[0] = sum;
}
