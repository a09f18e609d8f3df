#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    float v[64];
    tile_load(v, tile_view(x, t.n), 0, 0);
    tile_each(i, 64)
        y[i] = v[63 - i];
}
