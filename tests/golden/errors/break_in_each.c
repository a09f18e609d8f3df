#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    tile_each(i, SIZE) {
        if (i >= t.n)
            break;
        y[i] = x[i];
    }
}
