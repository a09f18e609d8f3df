#include "../one_kernel.h"

KILN_KERNEL kernel(PARAMETERS)
{
    tile_each(i, SIZE)
	y[i] = /* naïve */ x[i] * 0.5;
}
