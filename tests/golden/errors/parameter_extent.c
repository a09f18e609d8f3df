#include "../one_kernel.h"

static float corner(int COLS, float v[][COLS])
{
    return v[1][0];
}

KILN_KERNEL kernel(PARAMETERS)
{
    float v[4][SIZE];
    tile_fill(v, 1);
    y[0] = corner(SIZE / 2, v);
}
