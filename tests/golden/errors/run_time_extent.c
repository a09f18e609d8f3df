#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    float v[t.n];
    tile_fill(v, 0);
}
