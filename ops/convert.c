/* convert: the same real values in another type, rounded to nearest even. */
#include <kiln/dsl.h>
#include <kiln/quantise.h>

KILN_TYPE(X, f32, f16, bf16, u8, s8);
KILN_TYPE(Y, f32, f16, bf16, u8, s8);

KILN_OP(convert)
{
    KILN_DIMS(shape);
    KILN_IN(X, x, shape);
    KILN_OUT(Y, y, shape);
    KILN_TYPE_NAME(to, Y);
    KILN_QUANTISATION(x);
    KILN_QUANTISATION(y);
};

typedef struct {
    int64_t count;
    kiln_quantisation x, y;
} convert_tiling;

typedef struct {
    int SIZE, LANES;
} convert_knobs;

KILN_KERNEL convert_tiles(const X *x, Y *y, convert_tiling t, KILN_KNOB SIZE)
{
    float v[SIZE];
    tile_load(v, tile_view(x, t.count), tile_block(0) * SIZE, 0);
    tile_each(i, SIZE)
        v[i] = kiln_quantise(Y, kiln_dequantise(X, v[i], t.x), t.y);
    tile_store(tile_view(y, t.count), tile_block(0) * SIZE, v);
}

static const char *prepare(kiln_tiler *p, convert *a, convert_tiling *t)
{
    t->count = a->x.count;
    return kiln_quantisation_prepare(p, a, x, &t->x) ?: kiln_quantisation_prepare(p, a, y, &t->y);
}

static const char *tiles(kiln_tiler *p, const convert *a, convert_tiling *t, convert_knobs k)
{
    kiln_launch(p, convert_tiles, kiln_ceil_div(t->count, k.SIZE));
    return NULL;
}

KILN_VARIANTS(convert, convert_tiling, convert_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE, "tiles", tiles, { { .SIZE = 2048, .LANES = 128 } } },
};
