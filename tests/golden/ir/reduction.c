#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    float v[SIZE], sum;
    tile_load(v, tile_view(x, t.n), tile_block(0) * SIZE, 0);
    tile_row_sum(sum, v);
    y[tile_block(0)] = sum;
}
