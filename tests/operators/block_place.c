/* block_place: a block per element, which adds the element's place in the grid to it. */
#include <kiln/dsl.h>

KILN_OP(block_place)
{
    KILN_DIM(depth);
    KILN_DIM(height);
    KILN_DIM(width);
    KILN_IN(int32_t, x, depth, height, width);
    KILN_OUT(int32_t, y, depth, height, width);
};

typedef struct {
    int64_t height, width;
} grid;

KILN_KERNEL add_place(const int32_t *x, int32_t *y, grid t)
{
    int64_t place = (tile_block(2) * t.height + tile_block(1)) * t.width + tile_block(0);
    y[place] = x[place] + (int32_t)place;
}

static const char *blocks(kiln_tiler *p, const block_place *a, grid *t, kiln_no_knobs k)
{
    (void)k;
    *t = (grid){ a->height, a->width };
    kiln_launch(p, add_place, a->width, a->height, a->depth);
    return NULL;
}

KILN_VARIANTS(block_place, grid, kiln_no_knobs, NULL) = {
    { KILN_KEY_SIMT, "blocks", blocks, { { .LANES = 32 } } },
};
