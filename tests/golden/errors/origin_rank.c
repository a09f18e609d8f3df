#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    float v[4][SIZE];
    tile_load(v, tile_view(x, 4, t.n), 0, 0);
}
