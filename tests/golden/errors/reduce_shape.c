#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    float v[4][SIZE], sums[SIZE];
    tile_fill(v, 1);
    tile_row_sum(sums, v);
}
