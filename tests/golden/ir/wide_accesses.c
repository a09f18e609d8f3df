#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    tile_each(i, SIZE) {
        int64_t at = tile_block(0) * SIZE + i;
        if (at < t.n)
            y[at] = 2 * x[at] + 1;
    }
}
