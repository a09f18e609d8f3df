/* conv2d: each output channel is a filter slid over the input channels of its group.

       y[n, o, p, q] = post(bias[o] + sum over c, r, s of w[o, c, r, s] * x[n, c, row(p, r), column(q, s)])

   A block has BM x BN of y, as pixels by channels if CHANNELS_LAST and else the other way round, and walks
   along the terms BK at a time. conv.h has those words. */
#include "conv.h"
#include "gemm.h"

KILN_OP(conv2d)
{
    KILN_DIMS(x_shape);
    KILN_DIMS(w_shape);
    KILN_DIMS(y_shape);
    KILN_DIMS(scales);
    KILN_DIM(biases);
    KILN_IN(T, x, x_shape);
    KILN_IN(W, w, w_shape);
    KILN_OPTIONAL_IN(bias_type, bias, biases);
    KILN_OPTIONAL_IN(float, w_scale, scales);
    KILN_OUT(Y, y, y_shape);
    CONV_ATTRIBUTES;
    KILN_QUANTISATION(x);
    KILN_INT(w_zero, 0);
    KILN_QUANTISATION(y);
    KILN_OPTIONAL_STRING(post);
    KILN_FURTHER_IN(operands, KILN_POST_OPERANDS);
};

typedef struct {
    conv_geometry g;
    kiln_divisor channel_blocks;
    as_signed x, w;
    gemm_result r;
    conv_digits digits;
} conv2d_tiling;

#define TENSORS \
    const T *x, const W *w, const bias_type *bias, const float *w_scale, Y *y, const void *const operands[]

/* The runs in which a knob set stores results. Only a CPU's reads runs longer than 16. */
static inline int result_run(int CHANNELS_LAST, int RUN)
{
    return RUN > 16 ? CPU_RUN : CHANNELS_LAST || RUN > 1 ? WIDE_RUN : 1;
}

KILN_KERNEL conv2d_tiles(TENSORS, conv2d_tiling t, KILN_KNOB BM, KILN_KNOB BN, KILN_KNOB BK, KILN_KNOB STAGES,
                         KILN_KNOB CHANNELS_LAST, KILN_KNOB RUN, KILN_KNOB LANES, KILN_KNOB STAGED)
{
    const int RUNS = RUNS_OF(CHANNELS_LAST, RUN), RESULT_RUN = result_run(CHANNELS_LAST, RUN);
    const bool nhwc = CHANNELS_LAST || (RUNS == NO_RUNS && t.g.nhwc);
    const float *const scales = w_scale;

    /* Blocks that run together share their patches. */
    const int32_t block = (int32_t)tile_block(0), group = (int32_t)tile_block(1);
    const int32_t outer = kiln_divide(block, t.channel_blocks), pixels = outer * (CHANNELS_LAST ? BM : BN);
    const int32_t channels = (block - outer * (int32_t)t.channel_blocks.value) * (CHANNELS_LAST ? BN : BM);

    /* Filters over odd channels have odd lengths. A stride that only the host knows keeps the fast build. */
    const kiln_view filters = tile_strided(tile_view(w, t.g.groups, t.g.outputs, t.g.terms), t.g.w.group,
                                           t.g.terms, CHANNELS_LAST && RUNS == NO_RUNS ? t.g.w.channel : 1);
#define gather_patches(tile) \
    gather(tile, CHANNELS_LAST, pixels, place_in_x(&t.g, nhwc, RUNS, RUN, pixel, (turn) * BK, other), \
           load_factor(t.x, view_x(x, t.g, RUNS), AT(at, group)))

    const int64_t first = group * t.g.outputs, end = first + t.g.outputs;
    if (CHANNELS_LAST)
        prefetch_operands(BM, BN, &t.r, operands, 0, pixels, first + channels, end);
    DECLARE_SUMS(BM, BN);
    tile_pipeline(turn, kiln_ceil_div((int32_t)t.g.terms, BK), STAGES)
    {
        factor as[BM][BK], bs[CHANNELS_LAST ? BN : BK][CHANNELS_LAST ? BK : BN];
        if (CHANNELS_LAST) {
            if (RUNS == CHANNEL_RUNS && RESULT_RUN != CPU_RUN) {
                gather(as, true, pixels, element_in_x(&t.g, RUN, group, pixel, turn * BK, other),
                       as_factor(t.x, at.inside ? x[at.offset] : padding_of(t.x)));
            } else {
                gather_patches(as);
            }
            load_factors(BN, BK, &bs, t.w, filters, group, channels, turn * BK);
        } else {
            load_factors(BM, BK, &as, t.w, filters, group, channels, turn * BK);
            gather_patches(bs);
        }
        multiply(BM, BN, BK, as, bs, CHANNELS_LAST ? KILN_TRANS_B : 0, t.r);
    }
    if (RESULT_RUN == CPU_RUN)
        store_rows(BM, BN, CPU_RUN, sums_, row_terms_, column_terms_, bias, scales, y, operands, &t.r, 0,
                   pixels, first + channels, end);
    else if (CHANNELS_LAST)
        store_sums(BM, BN, RESULT_RUN, LANES, STAGED, &t.r, false, 0, pixels, first + channels, end);
    else
        store_sums(BM, BN, RESULT_RUN, LANES, STAGED, &t.r, true, 0, first + channels, pixels, end);
}

/* In nhwc with one group, a row of a filter meets elements of x that are neighbours, however few the
   channels. So a CPU, whose gathers are slow, copies them BK at a time. */
KILN_KERNEL conv2d_rows(TENSORS, conv2d_tiling t, KILN_KNOB BM, KILN_KNOB BN, KILN_KNOB BK)
{
    const kiln_window *s = &t.g.window;
    const int64_t length = s->w.kernel * t.g.inputs;
    const kiln_view filters =
        tile_strided(tile_view(w, s->h.kernel, t.g.outputs, length), length, t.g.terms, 1);
    const int64_t outer = kiln_divide(tile_block(0), t.channel_blocks), pixels = outer * BM;
    const int64_t channels = (tile_block(0) - outer * t.channel_blocks.value) * BN;

    int64_t image[BM], top[BM], left[BM];
    tile_each(i, BM) {
        const conv_place at = place_of_pixel(&t.g.plane, NO_RUNS, 1, (int32_t)pixels + i, 0);
        image[i] = at.image;
        top[i] = wide_input_of(&s->h, at.row, 0);
        left[i] = wide_input_of(&s->w, at.column, 0) * t.g.inputs;
    }
    DECLARE_SUMS(BM, BN);
    for (int64_t r = 0; r < s->h.kernel; r++)
        for (int64_t k = 0; k < length; k += BK) {
            factor as[BM][BK], bs[BN][BK];
            tile_each(i, BM) {
                /* The view ends where the window does. */
                const int64_t n = image[i], row = top[i] + r * s->h.dilation, first = left[i] + k;
                const kiln_view images =
                    tile_strided(tile_view(x, s->batch, s->h.in, kiln_min(left[i] + length, t.g.x.row)),
                                 t.g.x.image, t.g.x.row, 1);
                tile_each(j, BK)
                    as[i][j] = load_factor(t.x, images, n, row, first + j);
            }
            load_factors(BN, BK, &bs, t.w, filters, r, channels, k);
            tile_mma(sums_, as, bs, KILN_TRANS_B);
        }
    store_rows(BM, BN, CPU_RUN, sums_, row_terms_, column_terms_, bias, w_scale, y, operands, &t.r, 0, pixels,
               channels, t.g.outputs);
}

/* A lane to an element of y. */
KILN_KERNEL conv2d_direct(TENSORS, conv2d_tiling t, KILN_KNOB LANES)
{
    const kiln_window *s = &t.g.window;
    sum total[LANES][1];
    int64_t image[LANES], channel[LANES], pixel[LANES];
    tile_each(i, LANES) {
        const conv_wide_place at = place_of_index(tile_block(0) * LANES + i, &t.digits, t.g.nhwc);
        const bool inside = at.image < s->batch;
        KILN_TYPE_IF(QUANTISED, uint32_t, float) so_far = 0; /* unsigned, so that an overflow wraps */
        for (int64_t r = 0, rows = inside && t.g.inputs ? s->h.kernel : 0; r < rows; r++)
            for (int64_t q = 0; q < s->w.kernel; q++)
                for (int64_t c = 0; c < t.g.inputs; c++) {
                    const sum input =
                        load_factor(t.x, view_x(x, t.g, NO_RUNS), at.image, at.group,
                                    wide_input_of(&s->h, at.row, r), wide_input_of(&s->w, at.column, q), c);
                    const sum weight =
                        load_factor(t.w, view_w(w, t.g, NO_RUNS), at.channel, at.group, r, q, c);
                    so_far += QUANTISED ? (input - t.x.zero) * (weight - t.w.zero) : input * weight;
                }
        total[i][0] = (sum)so_far;
        image[i] = at.image;
        channel[i] = inside ? at.group * t.g.outputs + at.channel : t.r.rows;
        pixel[i] = at.row * s->w.out + at.column;
    }
    store_runs(LANES, 1, total, image, channel, pixel, bias, w_scale, y, operands, &t.r, true,
               (result_part){ 0, 0, t.r.rows, t.r.columns });
}

static const char *prepare(kiln_tiler *p, conv2d *a, conv2d_tiling *t)
{
    conv_geometry *g = &t->g;
    g->nhwc = a->layout == layout_nhwc;
    const char *refusal = has_four_axes(p, "x", a->x) ?: has_four_axes(p, "w", a->w);
    if (refusal)
        return refusal;
    g->window = kiln_window_over(a->x, g->nhwc);
    take_kernel_of(a->w, g);
    const kiln_window filters = kiln_window_over(a->w, g->nhwc);
    if ((refusal = prepare_geometry(p, a, g, filters.batch)))
        return refusal;
    if (filters.channels != g->inputs)
        return kiln_say(p, "a filter of w has %lld channels, but x has %lld to a group",
                        (long long)filters.channels, (long long)g->inputs);
    kiln_window_output(p, &g->window, &a->y, g->nhwc, filters.batch);
    declare_work(p, g, a->x.dtype);

    const quantised_tensor w = { "w", a->w.dtype, 1, a->w_zero, kiln_given(p, a->w_zero) };
    refusal = prepare_result(p, &t->r, QUANTISED_TENSOR(p, a, x), w, a->w_scale, a->bias, filters.batch,
                             &a->y, QUANTISED_TENSOR(p, a, y), kiln_given(p, a->y_scale), a->post);
    t->x = t->r.a;
    t->w = t->r.b;
    return refusal;
}

static void shape_result(conv2d_tiling *t, bool channels_last)
{
    const kiln_window *s = &t->g.window;
    gemm_result *r = &t->r;
    const int64_t channels = t->g.groups * t->g.outputs;
    r->batch = channels_last ? 1 : s->batch;
    r->rows = channels_last ? t->g.pixels : channels;
    r->columns = channels_last ? channels : s->h.out * s->w.out;
    r->a = channels_last ? t->x : t->w;
    r->b = channels_last ? t->w : t->x;
    r->line = kiln_make_divisor(r->columns);
    r->turned = t->g.nhwc;
}

/* The knob set that has no runs at all takes either layout, so every convolution has a GEMM kernel. */
static const char *tiles(kiln_tiler *p, conv2d_tiling *t, conv_knobs k)
{
    const conv_geometry *g = &t->g;
    const int run = result_run(k.CHANNELS_LAST, k.RUN);
    const char *refusal = (run > 1 ? check_layout(g, k) : NULL) ?: prepare_patches(p, &t->g, k);
    if (refusal)
        return refusal;
    if (k.CHANNELS_LAST && g->groups > 1 && g->outputs % run)
        return "a run of results would cross from one group into the next";
    if (g->nhwc && run == 1)
        kiln_score(p, -2, "its lanes run across the layout");
    shape_result(t, k.CHANNELS_LAST);
    t->channel_blocks = kiln_make_divisor(kiln_ceil_div(g->outputs, k.CHANNELS_LAST ? k.BN : k.BM));
    kiln_launch(p, conv2d_tiles,
                t->channel_blocks.value * kiln_ceil_div(g->pixels, k.CHANNELS_LAST ? k.BM : k.BN), g->groups);
    kiln_post_use_runs(&t->r.post, run, t->r.columns);
    return NULL;
}

static const char *pointwise(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    return QUANTISED ? "it takes only floats" : only_pointwise(&t->g, 1) ?: tiles(p, t, k);
}

static const char *pointwise_8bit(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    return !QUANTISED ? "it takes only u8 and s8" : only_pointwise(&t->g, 1) ?: tiles(p, t, k);
}

static const char *pointwise_stride2(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    return only_pointwise(&t->g, 2) ?: tiles(p, t, k);
}

static const char *im2col(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    return not_pointwise(&t->g, 1) ?: not_pointwise(&t->g, 2) ?: tiles(p, t, k);
}

static const char *any(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    return tiles(p, t, k);
}

static const char *large(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    const char *refusal = check_layout(&t->g, k) ?: tiles(p, t, k);
    if (t->g.outputs <= 64)
        kiln_score(p, -3, "half of a tile would be empty");
    else
        kiln_score(p, k.RUN > 1 ? 3 : 1, "each patch serves more channels");
    return refusal;
}

static const char *square(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    const char *refusal = large(p, a, t, k);
    if (!(p->profile->features & KILN_FEATURE_MATRIX16_F16))
        kiln_score(p, -3, "without matrix units, a lane has too many sums");
    return refusal;
}

static const char *small(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    const conv_geometry *g = &t->g;
    const char *refusal = tiles(p, t, k);
    const conv_knobs usual = NHWC_RUNS;
    if (!refusal && kiln_ceil_div(g->pixels, usual.BM) * kiln_ceil_div(g->outputs, usual.BN) * g->groups <=
                        p->profile->cores / 2)
        kiln_score(p, 3, "larger tiles would leave most cores idle");
    return refusal;
}

/* For nhwc on a CPU: the percentage of the cores' time that goes to useful products, if the terms come in
   runs of `length`. Copying filters costs about as much as 16 more pixels, and a turn as 16 more terms. */
static void score_for_cpu(kiln_tiler *p, const conv2d_tiling *t, conv_knobs k, int64_t length)
{
    const conv_geometry *g = &t->g;
    const int64_t blocks = t->channel_blocks.value * kiln_ceil_div(g->pixels, k.BM) * g->groups;
    const double rounds = (double)kiln_ceil_div(blocks, p->profile->cores),
                 turns = kiln_ceil_div(length, k.BK);
    const double useful = (double)g->pixels * (double)(g->groups * g->outputs) * (double)length;
    const double spent = rounds * p->profile->cores * (k.BM + 16) * k.BN * turns * (k.BK + 16);
    if (3 * length < k.BK)
        kiln_score(p, -3, "most of a turn would be empty");
    else
        kiln_score(p, 3 + (int)(100 * useful / spent), "it is 3 and the percentage of useful work");
}

static const char *cached(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    const char *refusal = check_layout(&t->g, k) ?: tiles(p, t, k);
    if (!refusal && k.CHANNELS_LAST)
        score_for_cpu(p, t, k, t->g.inputs);
    else if (t->g.outputs >= k.BM)
        kiln_score(p, 3, "its tiles suit a CPU's caches");
    return refusal;
}

static const char *rows(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    const conv_geometry *g = &t->g;
    if (!g->nhwc || g->groups > 1 || g->window.w.dilation > 1)
        return "it takes only nhwc with one group, and no dilation along a row";
    const char *refusal = prepare_patches(p, &t->g, k);
    if (refusal)
        return refusal;
    shape_result(t, true);
    t->channel_blocks = kiln_make_divisor(kiln_ceil_div(g->outputs, k.BN));
    kiln_launch(p, conv2d_rows, t->channel_blocks.value * kiln_ceil_div(g->pixels, k.BM));
    kiln_post_use_runs(&t->r.post, CPU_RUN, t->r.columns);
    score_for_cpu(p, t, k, g->window.w.kernel * g->inputs);
    return NULL;
}

static const char *direct(kiln_tiler *p, const conv2d *a, conv2d_tiling *t, conv_knobs k)
{
    score_direct(p, &t->g);
    shape_result(t, false);
    t->digits = digits_of(a->y, t->g.outputs);
    kiln_launch(p, conv2d_direct, kiln_ceil_div(a->y.count, k.LANES));
    return NULL;
}

/* Every solver has the two knob sets that all types and devices need. Each further one costs a build, so
   those are only for the types that a kind of device is fast in. */
/* clang-format off */
#define SOLVER(number, name) { KILN_KEY_DIMENSION_BASE + (number), #name, name, { NHWC_RUNS, ELEMENTS }, "gemm" }
#define MORE_kiln_f16 \
    { KILN_KEY_DIMENSION_BASE + 4, "odd_channels", any, { { 128, 64, 32, 2, true, 1, 256 } }, "gemm", "gpu,twin" }, \
    { KILN_KEY_DIMENSION_BASE + 5, "planes", any, { NCHW_RUNS }, "gemm", "gpu,twin" }, \
    { KILN_KEY_DIMENSION_BASE + 6, "large", large, \
      { { 128, 128, 64, 3, true, WIDE, 256, 128 * 128 }, { 128, 128, 32, 2, false, 1, 256 } }, "gemm", "sm_90" }, \
    { KILN_KEY_DIMENSION_BASE + 10, "square", square, { { 128, 128, 32, 2, true, WIDE, 128 } }, "gemm", "vulkan" },
#define MORE_kiln_bf16 MORE_kiln_f16
#define MORE_kiln_f32 \
    { KILN_KEY_DIMENSION_BASE + 7, "cached", cached, \
      { { 128, 64, 64, 1, true, 64 }, { 128, 128, 64, 1, false, 1 } }, "gemm", "cpu" }, \
    { KILN_KEY_DIMENSION_BASE + 8, "rows", rows, \
      { { 196, 64, 192, 1, true, 1 }, { 52, 64, 192, 1, true, 1 }, { 96, 64, 24, 1, true, 1 } }, "gemm", "cpu" }, \
    { KILN_KEY_DIMENSION_BASE + 9, "small", small, { { 32, 32, 32, 4, true, WIDE, 128 } }, "gemm", "gpu,twin" },
#define MORE_kiln_any8

KILN_VARIANTS(conv2d, conv2d_tiling, conv_knobs, prepare) = {
    SOLVER(0, pointwise),
    SOLVER(1, pointwise_8bit),
    SOLVER(2, pointwise_stride2),
    SOLVER(3, im2col),
    KILN_BY_TYPE(MORE_, T, f32)
    { KILN_KEY_SIMT, "direct", direct, { { .LANES = 128 } } },
};
/* clang-format on */
