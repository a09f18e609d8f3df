/* texel_sum: y = x + w, or x alone. Where there are texel buffers, w is read through one, in each size of
 * texel. */
#include <kiln/dsl.h>

KILN_OP(texel_sum)
{
    KILN_DIM(n);
    KILN_IN(int32_t, x, n);
    KILN_OPTIONAL_IN(int32_t, w, n);
    KILN_OUT(int32_t, y, n);
};

typedef struct {
    int64_t n;
} sum_tiling;

typedef struct {
    int SIZE, TEXELS, LANES;
} sum_knobs;

KILN_KERNEL add(const int32_t *x, const int32_t *w, int32_t *y, sum_tiling t, KILN_KNOB SIZE,
                KILN_KNOB TEXELS)
{
    kiln_read_as_texels(w, TEXELS);
    int64_t first = tile_block(0) * SIZE;
    int32_t sums[SIZE], terms[SIZE];
    tile_load(sums, tile_view(x, t.n), first, 0);
    if (w) {
        tile_load(terms, tile_view(w, t.n), first, 0);
        tile_each(i, SIZE)
            sums[i] += terms[i];
    }
    tile_store(tile_view(y, t.n), first, sums);
}

static const char *tiles(kiln_tiler *p, const texel_sum *a, sum_tiling *t, sum_knobs k)
{
    t->n = a->n;
    kiln_launch(p, add, kiln_ceil_div(t->n, k.SIZE));
    return NULL;
}

KILN_VARIANTS(texel_sum, sum_tiling, sum_knobs, NULL) = {
    { KILN_KEY_DIMENSION_BASE, "texels", tiles, { { 128, 1, 32 }, { 64, 1, 32 } }, .isas = "vulkan1.1" },
    { KILN_KEY_DIMENSION_BASE + 1, "plain", tiles, { { 128, 0, 32 } } },
};
