/* doubled: y = 2 x. It has a little of all that a package can hold: several types, a key of each family, a
   knob set that is refused, and a function and a variable that are not static. */
#include <kiln/dsl.h>

#ifndef FACTOR
#define FACTOR 2
#endif

KILN_TYPE(T, f32, f16, i32);

KILN_OP(doubled)
{
    KILN_DIMS(n);
    KILN_IN(T, x, n);
    KILN_OUT(T, y, n);
};

typedef struct {
    int64_t n;
} doubled_tiling;

typedef struct {
    int SIZE, LANES;
} doubled_knobs;

KILN_KERNEL double_tiles(const T *x, T *y, doubled_tiling t, KILN_KNOB SIZE)
{
    kiln_require(SIZE % 8 == 0);
    float v[SIZE];
    tile_load(v, tile_view(x, t.n), tile_block(0) * SIZE, 0);
    tile_each(i, SIZE)
        v[i] *= FACTOR;
    tile_store(tile_view(y, t.n), tile_block(0) * SIZE, v);
}

KILN_KERNEL double_elements(const T *x, T *y, doubled_tiling t, KILN_KNOB SIZE)
{
    int64_t first = tile_block(0) * SIZE;
    tile_each(i, SIZE)
        if (first + i < t.n)
            y[first + i] = (T)(FACTOR * (float)x[first + i]);
}

KILN_KERNEL double_nothing(doubled_tiling t)
{
    (void)t;
}

uint32_t type_of_t = kiln_dtype_of(T);

const char *prepare_doubled(kiln_tiler *p, doubled *a, doubled_tiling *t)
{
    (void)p;
    t->n = a->n;
    return a->x.dtype == kiln_dtype_of(T) && type_of_t == a->x.dtype ? NULL : "signatures share a definition";
}

static const char *tiles(kiln_tiler *p, const doubled *a, doubled_tiling *t, doubled_knobs k)
{
    kiln_launch(p, double_tiles, kiln_ceil_div(t->n, k.SIZE));
    return a->n ? NULL : "there are no elements";
}

static const char *elements(kiln_tiler *p, const doubled *a, doubled_tiling *t, doubled_knobs k)
{
    kiln_launch(p, double_elements, kiln_ceil_div(t->n, k.SIZE));
    return a->n ? NULL : "there are no elements";
}

static const char *empty(kiln_tiler *p, const doubled *a, doubled_tiling *t, doubled_knobs k)
{
    (void)t, (void)k;
    kiln_launch(p, double_nothing, 1);
    return a->n ? "there are elements" : NULL;
}

KILN_VARIANTS(doubled, doubled_tiling, doubled_knobs, prepare_doubled) = {
    { KILN_KEY_DIMENSION_BASE, "tiles", tiles, { { 1024, 64 }, { 100, 64 } } },
    { KILN_KEY_EMPTY_OUTPUT, "empty", empty },
    { KILN_KEY_SIMT, "elements", elements, { { 64, 64 } } },
};
