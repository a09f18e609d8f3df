/* every_kind: has a parameter of each plain kind, for the tests of the command line.

   y = sign * scale * x + shift + the sum of `more`, and `same` is a copy of `counts`. */
#include <kiln/dsl.h>

KILN_TYPE(T, f32, bf16);

KILN_OP(every_kind)
{
    KILN_DIMS(n);
    KILN_DIM(m);
    KILN_IN(T, x, n);
    KILN_IN(int32_t, counts, m);
    KILN_OUT(T, y, n);
    KILN_OPTIONAL_OUT(int32_t, same, m);
    KILN_FLOAT(scale, 1);
    KILN_INT(shift, 0);
    KILN_OPTIONAL_INTS(more);
    KILN_CHOICE(sign, plus, minus);
};

typedef struct {
    int64_t n, m;
    float scale, shift;
} kind_tiling;

KILN_KERNEL scale_and_copy(const T *x, const int32_t *counts, T *y, int32_t *same, kind_tiling t)
{
    tile_each(i, t.n)
        y[i] = (T)(t.scale * (float)x[i] + t.shift);
    tile_each(i, t.m)
        same[i] = counts[i];
}

static const char *one_block(kiln_tiler *p, const every_kind *a, kind_tiling *t, kiln_no_knobs k)
{
    (void)k;
    int64_t shift = a->shift;
    for (int64_t i = 0; i < a->more.count; i++)
        shift += a->more.at[i];
    *t = (kind_tiling){ a->n, a->same.dtype ? a->m : 0, (float)(a->sign == sign_minus ? -a->scale : a->scale),
                        (float)shift };
    kiln_launch(p, scale_and_copy, 1);
    return NULL;
}

KILN_VARIANTS(every_kind, kind_tiling, kiln_no_knobs, NULL) = {
    { KILN_KEY_SIMT, "one_block", one_block },
};
