/* post_ops: a chain of elementwise steps, such as post=add(r),prelu(alpha),bounded_relu(6), in one pass. */
#include <kiln/dsl.h>
#include <kiln/post_ops.h>
#include <kiln/quantise.h>

KILN_TYPE(T, f32, f16, bf16, u8, s8);

KILN_OP(post_ops)
{
    KILN_DIMS(shape);
    KILN_IN(T, x, shape);
    KILN_OUT(T, y, shape);
    KILN_IN_PLACE(y, x);
    KILN_STRING(post);
    KILN_QUANTISATION(x);
    KILN_QUANTISATION(y);
    KILN_FURTHER_IN(operands, KILN_POST_OPERANDS);
};

typedef struct {
    int64_t count;
    kiln_post post;
    kiln_quantisation x, y;
} post_tiling;

typedef struct {
    int RUNS, RUN, LANES;
} post_knobs;

KILN_KERNEL post_runs(const T *x, T *y, const void *const operands[], post_tiling t, KILN_KNOB RUNS,
                      KILN_KNOB RUN)
{
    float v[RUNS][RUN];
    int64_t position[RUNS], first = tile_block(0) * RUNS * RUN;

    tile_each(i, RUNS) {
        int64_t at = first + (int64_t)i * RUN;
        position[i] = at < t.count ? at : 0;
        tile_load(v[i], tile_view(x, t.count), at, 0);
        tile_each(j, RUN)
            v[i][j] = kiln_dequantise(T, v[i][j], t.x);
    }
    kiln_post_apply(RUNS, RUN, v, position, &t.post, operands);
    tile_each(i, RUNS) {
        tile_each(j, RUN)
            v[i][j] = kiln_quantise(T, v[i][j], t.y);
        tile_store(tile_view(y, t.count), first + (int64_t)i * RUN, v[i]);
    }
}

static const char *prepare(kiln_tiler *p, post_ops *a, post_tiling *t)
{
    t->count = a->x.count;
    const char *refusal =
        kiln_quantisation_prepare(p, a, x, &t->x) ?: kiln_quantisation_prepare(p, a, y, &t->y);
    return refusal ?: kiln_post_prepare(p, a->post, a->x.rank, a->x.shape, &t->post);
}

static const char *runs(kiln_tiler *p, const post_ops *a, post_tiling *t, post_knobs k)
{
    if (!kiln_post_use_runs(&t->post, k.RUN, 0) && p->profile->vector_bytes)
        return "an operand is neither dense nor constant along a run of RUN elements";
    const int64_t blocks = kiln_ceil_div(t->count, (int64_t)k.RUNS * k.RUN);
    if (k.RUNS == k.LANES && blocks <= 2L * p->profile->cores)
        kiln_score(p, 1, "there are lanes enough for one run each");
    kiln_launch(p, post_runs, blocks);
    return NULL;
}

enum { WIDE = sizeof(T) == 4 ? 4 : 8 };

KILN_VARIANTS(post_ops, post_tiling, post_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE,
      "runs",
      runs,
      { { .RUNS = 192, .RUN = WIDE, .LANES = 64 }, { .RUNS = 128, .RUN = WIDE, .LANES = 128 } },
      .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 1,
      "vectors",
      runs,
      { { .RUNS = 4, .RUN = 128 }, { .RUNS = 32, .RUN = 16 } },
      .isas = "cpu" },
    { KILN_KEY_SIMT, "elements", runs, { { .RUNS = 1024, .RUN = 1, .LANES = 256 } } },
};
