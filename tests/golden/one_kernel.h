/* An operator that lacks only the body of its kernel. */
#include <kiln/dsl.h>

KILN_OP(example)
{
    KILN_DIM(n);
    KILN_IN(float, x, n);
    KILN_OUT(float, y, n);
};

typedef struct {
    int64_t n;
} tiling;

typedef struct {
    int SIZE, LANES;
} knobs;

#ifndef PARAMETERS
#define PARAMETERS const float *x, float *y, tiling t, KILN_KNOB SIZE
#endif

KILN_KERNEL kernel(PARAMETERS);

static const char *tiles(kiln_tiler *p, const example *a, tiling *t, knobs k)
{
    t->n = a->n;
    kiln_launch(p, kernel, kiln_ceil_div(a->n, k.SIZE));
    return NULL;
}

KILN_VARIANTS(example, tiling, knobs, NULL) = { { KILN_KEY_DIMENSION_BASE, "tiles", tiles, { { 256, 64 } } } };
