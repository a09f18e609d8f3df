#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    tile_each(i, SIZE) {
        float v[4], sum;
        tile_load(v, tile_view(x, t.n), 4 * i, 0);
        tile_row_sum(sum, v);
        y[i] = sum;
    }
}
