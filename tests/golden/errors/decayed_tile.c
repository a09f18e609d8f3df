#include "../one_kernel.h"

static void clear(float v[])
{
    tile_fill(v, 0);
}

KILN_KERNEL kernel(PARAMETERS)
{
    float v[SIZE];
    clear(v);
}
