/* depthwise_conv2d: output channel o is input channel c = o / multiplier, under a filter of its own.

       y[n, o, i, j] = post(bias[o] + sum over p, q of w[o, p, q] * x[n, c, row(i, p), column(j, q)])

   A lane keeps a small tile of sums in registers, and leaves it to the cache to share inputs with its
   neighbours. 8-bit elements lose their zero point as they are loaded, so one text serves all types. */
#include <kiln/dsl.h>
#include <kiln/post_ops.h>
#include <kiln/quantise.h>
#include <kiln/window.h>

#include "depthwise_rules.h"

KILN_TYPE(T, f32, f16, bf16, u8, s8);
KILN_TYPE(W, f32, f16, bf16, u8, s8);
KILN_TYPES_WHERE(kiln_is_float(T) ? kiln_dtype_of(W) == kiln_dtype_of(T) : !kiln_is_float(W));

enum { QUANTISED = !kiln_is_float(T), CHAIN_RUN = 4 };
typedef KILN_TYPE_IF(QUANTISED, int32_t, T) bias_type;
typedef KILN_TYPE_IF(QUANTISED, int32_t, float) term;
typedef KILN_TYPE_IF(QUANTISED, uint32_t, float) sum; /* unsigned, so that an overflow wraps */

KILN_OP(depthwise_conv2d)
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
    KILN_OUT(T, y, y_shape);
    KILN_OPTIONAL_INTS(stride);
    KILN_OPTIONAL_INTS(pad);
    KILN_OPTIONAL_INTS(dilation);
    KILN_CHOICE(layout, nchw, nhwc);
    KILN_QUANTISATION(x);
    KILN_INT(w_zero, 0);
    KILN_QUANTISATION(y);
    KILN_OPTIONAL_STRING(post);
    KILN_FURTHER_IN(operands, KILN_POST_OPERANDS);
};

typedef struct {
    int32_t in, out, kernel, stride, dilation, before;
} small_axis;

/* What the tiled kernels read most comes first, where a launch passes it by value. */
typedef struct {
    int32_t batch, channels, outputs; /* the last counts output channels */
    small_axis h, w;
    int32_t band; /* rows of y to a strip, or to a block on a CPU */
    bool chained, scale_per_channel, nhwc;
    float least, most;    /* a clamp that ends the chain is taken out of it */
    kiln_divisor grid[3]; /* the inner extents of the grid of lanes, innermost first */
    kiln_divisor multiplier;
    kiln_quantisation x, y;
    int32_t w_zero;
    kiln_window window; /* the same geometry, in 64 bits */
    int64_t count;
    kiln_post post;
} depthwise_tiling;

#define TENSORS \
    const T *x, const W *w, const bias_type *bias, const float *w_scale, T *y, const void *const operands[]

/* Takes the innermost coordinate off a flat index. */
#define peel(index, extent) \
    ({ \
        const __auto_type whole = (index); \
        (index) = kiln_divide(whole, extent); \
        whole - (index) * (__typeof__(whole))(extent).value; \
    })

/* tile_load for a row of N terms. Padding is real zero. */
#define load_terms(N, row, zero, ...) \
    do { \
        tile_load(row, __VA_ARGS__, QUANTISED ? (zero) : 0); \
        if (QUANTISED) \
            for (int at = 0; at < (N); at++) \
                (row)[at] -= (zero); \
    } while (0)

static inline float scale_of(const float *w_scale, int64_t channel, const depthwise_tiling *t)
{
    return QUANTISED && w_scale ? w_scale[t->scale_per_channel ? channel : 0] : 1;
}

static inline float real_of(sum total, float w_scale, const depthwise_tiling *t)
{
    return QUANTISED ? (float)(int32_t)total * (t->x.scale * w_scale) : (float)total;
}

static inline float element_of(float real, const depthwise_tiling *t)
{
    return kiln_quantise(T, kiln_post_clamp_(real, t->least, t->most), t->y);
}

/* Applies the chain to v, and stores it at (outer, line, at) of y, which is seen as [outers, lines, length].
   A chain's code is large, so v rotates through one copy of it, PIECE values at a time, in runs of RUN. */
static inline void finish(int N, int V, int RUN, float v[N][V], T *y, int32_t outers, int32_t lines,
                          int32_t length, int32_t outer, int32_t line, int32_t at, const depthwise_tiling *t,
                          const void *const operands[])
{
    const int PIECE = kiln_min(V, CHAIN_RUN), RUNS = PIECE / RUN;
    for (int32_t turn = 0, turns = t->chained ? N * V / PIECE : 0; turn < turns; turn++) {
        const int32_t i = line + turn * PIECE / V, j = at + turn * PIECE % V;
        float piece[RUNS][RUN];
        int64_t position[RUNS];
        for (int r = 0; r < RUNS; r++) {
            const bool inside = outer < outers && i < lines && j + r * RUN < length;
            position[r] = inside ? ((int64_t)outer * lines + i) * length + (j + r * RUN) : 0;
        }
        for (int k = 0; k < PIECE; k++)
            piece[k / RUN][k % RUN] = v[0][k];
        kiln_post_apply(RUNS, RUN, piece, position, &t->post, operands);
        for (int k = 0; k < N * V - PIECE; k++)
            v[k / V][k % V] = v[(k + PIECE) / V][(k + PIECE) % V];
        for (int k = 0; k < PIECE; k++)
            v[N - 1][V - PIECE + k] = piece[k / RUN][k % RUN];
    }
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < V; j++)
            v[i][j] = element_of(v[i][j], t);
        tile_store(tile_view(y, outers, lines, length), outer, line + i, at, v[i]);
    }
}

/* Sets held[k] to the inputs of N0 output channels from `o` on. With a multiplier they are all the same. */
static inline void load_pixel(int N0, term held[][N0], int k, bool multiplied, const T *x, int32_t n,
                              int32_t row, int32_t column, int32_t o, const depthwise_tiling *t)
{
    if (multiplied) {
        term one[1];
        load_terms(1, one, t->x.zero, tile_view(x, t->batch, t->h.in, t->w.in, t->channels), n, row, column,
                   kiln_divide(o, t->multiplier));
        tile_fill(held[k], one[0]);
    } else {
        load_terms(N0, held[k], t->x.zero, tile_view(x, t->batch, t->h.in, t->w.in, t->outputs), n, row,
                   column, o);
    }
}

/* nhwc: N0 channels of M0 neighbouring columns. Lanes go across the channels and then down, so that a block
   meets each row of the input several times.

   M0 pixels slide along a row of the filter, and where the stride equals the dilation only the last is new at
   each tap. */
static inline void pixels(TENSORS, const depthwise_tiling *t, int32_t index, int N0, int M0, int RUN)
{
    const int32_t o = peel(index, t->grid[0]) * N0, i = peel(index, t->grid[1]);
    const int32_t j = peel(index, t->grid[2]) * M0, n = index;
    const int32_t width = t->w.kernel, first = j * t->w.stride - t->w.before;
    const bool multiplied = t->channels != t->outputs, slides = t->w.stride == t->w.dilation;
    term start[N0], held[M0][N0], weight[N0];
    sum total[M0][N0];

    tile_fill(start, 0);
    if (bias)
        tile_load(start, tile_view(bias, t->outputs), o, 0);
    for (int m = 0; m < M0; m++)
        for (int c = 0; c < N0; c++)
            total[m][c] = (sum)start[c];

    for (int32_t p = 0; p < t->h.kernel; p++) {
        const int32_t row = i * t->h.stride - t->h.before + p * t->h.dilation;
        for (int32_t q = 0; q < width; q++) {
            const int32_t column = first + q * t->w.dilation, pitch = t->w.stride;
            if (slides && q > 0)
                for (int k = 0; k < M0 - 1; k++)
                    for (int c = 0; c < N0; c++)
                        held[k][c] = held[k + 1][c];
            else
                for (int k = 0; k < M0 - 1; k++)
                    load_pixel(N0, held, k, multiplied, x, n, row, column + k * pitch, o, t);
            load_pixel(N0, held, M0 - 1, multiplied, x, n, row, column + (M0 - 1) * pitch, o, t);

            load_terms(N0, weight, t->w_zero, tile_view(w, t->h.kernel, width, t->outputs), p, q, o);
            for (int m = 0; m < M0; m++)
                for (int c = 0; c < N0; c++)
                    total[m][c] += (sum)held[m][c] * (sum)weight[c];
        }
    }

    float v[M0][N0];
    for (int c = 0; c < N0; c++) {
        const float scale = scale_of(w_scale, kiln_min(o + c, t->outputs - 1), t);
        for (int m = 0; m < M0; m++)
            v[m][c] = real_of(total[m][c], scale, t);
    }
    finish(M0, N0, RUN, v, y, t->batch * t->h.out, t->w.out, t->outputs, n * t->h.out + i, j, o, t, operands);
}

KILN_KERNEL depthwise_nhwc(TENSORS, depthwise_tiling t, KILN_KNOB N0, KILN_KNOB M0, KILN_KNOB LANES)
{
    tile_each(lane, LANES)
        pixels(x, w, bias, w_scale, y, operands, &t, (int32_t)tile_block(0) * LANES + lane, N0, M0,
               CHAIN_RUN);
}

/* Arm's rules take no notice of a chain's operands, so these are read one value at a time. */
KILN_KERNEL depthwise_mali(TENSORS, depthwise_tiling t, KILN_KNOB N0, KILN_KNOB M0, KILN_KNOB IMAGE,
                           KILN_KNOB LANES)
{
    kiln_read_as_texels(w, IMAGE);
    tile_each(lane, LANES)
        pixels(x, w, bias, w_scale, y, operands, &t, (int32_t)tile_block(0) * LANES + lane, N0, M0, 1);
}

/* nchw: ROWS by M0 outputs of one plane, under a square filter whose left pad is half its width. Each row of
   the input is loaded once, as an aligned body between two edges, and goes into every sum that it touches. */
KILN_KERNEL depthwise_nchw(TENSORS, depthwise_tiling t, KILN_KNOB ROWS, KILN_KNOB M0, KILN_KNOB TAPS,
                           KILN_KNOB STRIDE, KILN_KNOB LANES)
{
    const int BODY = M0 * STRIDE, EDGE = (TAPS / 2 + 1) & -2; /* even, to be read in pairs */
    const kiln_view planes = tile_view(x, t.batch * t.channels, t.h.in, t.w.in);

    tile_each(lane, LANES) {
        int32_t index = (int32_t)tile_block(0) * LANES + lane;
        const int32_t j = peel(index, t.grid[0]) * M0, i = peel(index, t.grid[1]) * ROWS, plane = index;
        const int32_t source = kiln_divide(plane, t.multiplier), o = peel(index, t.grid[2]);
        term weight[TAPS][TAPS], left[EDGE], body[BODY], right[EDGE];
        sum total[ROWS][M0];

        tile_fill(total, bias ? (sum)bias[o] : 0);
        for (int p = 0; p < TAPS; p++)
            for (int q = 0; q < TAPS; q++)
                weight[p][q] = (term)w[((int64_t)o * TAPS + p) * TAPS + q] - (QUANTISED ? t.w_zero : 0);

        for (int r = 0; r < (ROWS - 1) * STRIDE + TAPS; r++) {
            const int32_t row = i * STRIDE - t.h.before + r;
            load_terms(EDGE, left, t.x.zero, planes, source, row, j * STRIDE - EDGE);
            load_terms(BODY, body, t.x.zero, planes, source, row, j * STRIDE);
            load_terms(EDGE, right, t.x.zero, planes, source, row, j * STRIDE + BODY);
            for (int m = 0; m < M0; m++)
                for (int q = 0; q < TAPS; q++) {
                    const int k = m * STRIDE + q - TAPS / 2;
                    const term input = k < 0 ? left[EDGE + k] : k < BODY ? body[k] : right[k - BODY];
                    for (int line = 0; line < ROWS; line++)
                        if (r >= line * STRIDE && r < line * STRIDE + TAPS)
                            total[line][m] += (sum)input * (sum)weight[r - line * STRIDE][q];
                }
        }

        const float scale = scale_of(w_scale, o, &t);
        float v[ROWS][M0];
        for (int line = 0; line < ROWS; line++)
            for (int m = 0; m < M0; m++)
                v[line][m] = real_of(total[line][m], scale, &t);
        finish(ROWS, M0, CHAIN_RUN, v, y, t.batch * t.outputs, t.h.out, t.w.out, plane, i, j, &t, operands);
    }
}

/* Any valid input: one output per lane, with coordinates of 64 bits. */
KILN_KERNEL depthwise_elements(TENSORS, depthwise_tiling t, KILN_KNOB LANES)
{
    const kiln_window_axis rows = t.window.h, columns = t.window.w;
    const int64_t channels = t.window.channels, outputs = channels * t.multiplier.value;

    tile_each(lane, LANES) {
        const int64_t position[1] = { tile_block(0) * LANES + lane };
        if (position[0] >= t.count)
            continue;
        int64_t n = position[0];
        const int64_t inner = peel(n, t.grid[0]), middle = peel(n, t.grid[1]), outer = peel(n, t.grid[2]);
        const int64_t o = t.nhwc ? inner : outer, i = t.nhwc ? outer : middle, j = t.nhwc ? middle : inner;
        const int64_t c = kiln_divide(o, t.multiplier);

        sum total = bias ? (sum)bias[o] : 0;
        for (int64_t p = 0; p < rows.kernel; p++)
            for (int64_t q = 0; q < columns.kernel; q++) {
                const int64_t row = i * rows.stride - rows.before + p * rows.dilation;
                const int64_t column = j * columns.stride - columns.before + q * columns.dilation;
                const int64_t tap = p * columns.kernel + q;
                const term weight =
                    (term)w[t.nhwc ? tap * outputs + o : o * rows.kernel * columns.kernel + tap];
                term input = 0;
                if (row >= 0 && row < rows.in && column >= 0 && column < columns.in)
                    input = (term)x[t.nhwc ? ((n * rows.in + row) * columns.in + column) * channels + c
                                           : ((n * channels + c) * rows.in + row) * columns.in + column] -
                            (QUANTISED ? t.x.zero : 0);
                total += (sum)input * (sum)(weight - (QUANTISED ? t.w_zero : 0));
            }

        float v[1][1] = { { real_of(total, scale_of(w_scale, o, &t), &t) } };
        kiln_post_apply(1, 1, v, position, &t.post, operands);
        y[position[0]] = kiln_convert(T, element_of(v[0][0], &t));
    }
}

static const char *prepare_quantisation(kiln_tiler *p, depthwise_conv2d *a, depthwise_tiling *t,
                                        int64_t outputs)
{
    if (!QUANTISED && (a->w_scale.dtype || kiln_given(p, a->w_zero)))
        return "w_scale and w_zero are only for a u8 or s8 w";
    if (QUANTISED && !kiln_given(p, a->y_scale))
        return "a u8 or s8 result needs y_scale";
    if (a->w_scale.dtype && (a->w_scale.rank > 1 || (a->w_scale.count != 1 && a->w_scale.count != outputs)))
        return kiln_say(p,
                        "w_scale must be one number, or a list of one for each of the %lld output channels",
                        (long long)outputs);
    t->scale_per_channel = a->w_scale.dtype && a->w_scale.count > 1;
    t->w_zero = (int32_t)a->w_zero;
    const char *refusal = kiln_check_zero(p, "w", a->w.dtype, (double)a->w_zero);
    refusal = refusal ?: kiln_quantisation_prepare(p, a, x, &t->x);
    return refusal ?: kiln_quantisation_prepare(p, a, y, &t->y);
}

/* Most chains are a lone clamp, which then costs no trip through the chain's code. */
static const char *prepare_chain(kiln_tiler *p, depthwise_conv2d *a, depthwise_tiling *t)
{
    const char *refusal = kiln_post_prepare(p, a->post, a->y.rank, a->y.shape, &t->post);
    kiln_post_take_clamp(&t->post, &t->least, &t->most);
    t->chained = !kiln_post_is_empty(&t->post);
    kiln_bake(p, t->chained);
    if (t->least == 0 || isinf(t->least))
        kiln_bake(p, t->least);
    if (t->most == 6 || isinf(t->most)) /* ReLU6 follows these layers in most mobile networks */
        kiln_bake(p, t->most);
    return refusal;
}

static const char *prepare(kiln_tiler *p, depthwise_conv2d *a, depthwise_tiling *t)
{
    const bool nhwc = t->nhwc = a->layout == layout_nhwc;
    if (a->x.rank != 4)
        return kiln_say(p, "x must have 4 axes, but has %d", a->x.rank);
    if (a->w.rank != 3)
        return kiln_say(p, "w must have the 3 axes %s, but has %d", nhwc ? "[KH, KW, C*M]" : "[C*M, KH, KW]",
                        a->w.rank);
    kiln_window *s = &t->window;
    *s = kiln_window_over(a->x, nhwc);
    s->h.kernel = a->w.shape[nhwc ? 0 : 1];
    s->w.kernel = a->w.shape[nhwc ? 1 : 2];

    const int64_t outputs = a->w.shape[nhwc ? 2 : 0];
    if (s->channels ? outputs % s->channels != 0 : outputs != 0)
        return kiln_say(p, "w has %lld channels, which is not a multiple of the %lld of x",
                        (long long)outputs, (long long)s->channels);
    if (a->bias.dtype && a->biases != outputs)
        return kiln_say(p, "bias has %lld elements, but there are %lld output channels", (long long)a->biases,
                        (long long)outputs);
    t->multiplier = kiln_make_divisor(s->channels ? outputs / s->channels : 1);

    const char *refusal = kiln_window_steps(p, s, a->stride, a->pad, a->dilation, false);
    refusal = refusal ?: kiln_window_slide(p, s, false) ?: kiln_window_output(p, s, &a->y, nhwc, outputs);
    if (!refusal)
        kiln_work(p, 2 * (double)a->y.count * (double)s->h.kernel * (double)s->w.kernel);
    return refusal ?: prepare_quantisation(p, a, t, outputs) ?: prepare_chain(p, a, t);
}

static small_axis narrowed(kiln_window_axis a)
{
    return (small_axis){ (int32_t)a.in,     (int32_t)a.out,      (int32_t)a.kernel,
                         (int32_t)a.stride, (int32_t)a.dilation, (int32_t)a.before };
}

/* Sets up a tiled kernel for t->count lanes, on a grid of [batch, outer, middle, inner]. */
static const char *lay_out(const depthwise_conv2d *a, depthwise_tiling *t, int64_t outer, int64_t middle,
                           int64_t inner)
{
    const kiln_window *s = &t->window;
    const int64_t outputs = a->y.shape[t->nhwc ? 3 : 1], limit = 1 << 30;
    if (a->y.count == 0)
        return "the output is empty";
    t->count = s->batch * outer * middle * inner;
    if (!kiln_window_is_small(&s->h) || !kiln_window_is_small(&s->w) || outputs >= limit || t->count >= limit)
        return "a coordinate would not fit in 32 bits";
    t->batch = (int32_t)s->batch;
    t->channels = (int32_t)s->channels;
    t->outputs = (int32_t)outputs;
    t->h = narrowed(s->h);
    t->w = narrowed(s->w);
    t->grid[0] = kiln_make_divisor(inner);
    t->grid[1] = kiln_make_divisor(middle);
    t->grid[2] = kiln_make_divisor(outer);
    return NULL;
}

static const char *lay_out_pixels(const depthwise_conv2d *a, depthwise_tiling *t, depthwise_knobs k)
{
    if (!t->nhwc)
        return "the layout is not nhwc";
    if (t->multiplier.value > 1 && t->multiplier.value % k.N0 != 0)
        return "the multiplier is neither 1 nor a multiple of N0";
    return lay_out(a, t, kiln_ceil_div(t->window.w.out, k.M0), t->window.h.out,
                   kiln_ceil_div(a->y.shape[3], k.N0));
}

static const char *check_axis(kiln_window_axis axis, depthwise_knobs k)
{
    bool fits = !k.TAPS || (axis.kernel == k.TAPS && axis.stride == k.STRIDE && axis.dilation == 1);
    return fits ? NULL : "the filter is dilated, or differs from TAPS or STRIDE";
}

static const char *nhwc(kiln_tiler *p, const depthwise_conv2d *a, depthwise_tiling *t, depthwise_knobs k)
{
    if (is_mali(p->profile))
        return "Mali has rules of its own";
    const char *refusal = lay_out_pixels(a, t, k);
    kiln_post_use_runs(&t->post, CHAIN_RUN, a->y.shape[3]);
    if (!refusal)
        kiln_launch(p, depthwise_nhwc, kiln_ceil_div(t->count, k.LANES));
    return refusal;
}

/* The twin takes every knob set, so that all can be checked without the GPU. */
static const char *mali(kiln_tiler *p, const depthwise_conv2d *a, depthwise_tiling *t, depthwise_knobs k)
{
    const char *refusal = lay_out_pixels(a, t, k);
    if (refusal)
        return refusal;
    if (is_mali(p->profile)) {
        depthwise_knobs rule = mali_choice(p->profile, sizeof(T), &t->window, t->multiplier.value);
        if (k.N0 != rule.N0 || k.M0 != rule.M0 || k.IMAGE != rule.IMAGE)
            return kiln_say(p, "Arm's rules give N0=%d M0=%d IMAGE=%d", rule.N0, rule.M0, rule.IMAGE);
        kiln_score(p, 1, "Arm's rules for this GPU give these knobs");
    } else {
        kiln_score(p, -2, "this is not a Mali GPU");
    }
    kiln_launch(p, depthwise_mali, kiln_ceil_div(t->count, k.LANES));
    return NULL;
}

static const char *nchw(kiln_tiler *p, const depthwise_conv2d *a, depthwise_tiling *t, depthwise_knobs k)
{
    const kiln_window *s = &t->window;
    if (t->nhwc)
        return "the layout is not nchw";
    const char *refusal = check_axis(s->h, k) ?: check_axis(s->w, k);
    if (refusal || s->w.before != k.TAPS / 2)
        return refusal ?: "the left pad is not half of TAPS";
    kiln_post_use_runs(&t->post, CHAIN_RUN, a->y.shape[3]);
    refusal = lay_out(a, t, a->y.shape[1], kiln_ceil_div(s->h.out, k.ROWS), kiln_ceil_div(s->w.out, k.M0));
    if (!refusal)
        kiln_launch(p, depthwise_nchw, kiln_ceil_div(t->count, k.LANES));
    return refusal;
}

static const char *elements(kiln_tiler *p, const depthwise_conv2d *a, depthwise_tiling *t, depthwise_knobs k)
{
    t->count = a->y.count;
    for (int d = 0; d < 3; d++)
        t->grid[d] = kiln_make_divisor(a->y.shape[3 - d]);
    kiln_launch(p, depthwise_elements, kiln_ceil_div(t->count, k.LANES));
    return NULL;
}

#include "depthwise_cpu.h"
#include "depthwise_strips.h"

KILN_VARIANTS(depthwise_conv2d, depthwise_tiling, depthwise_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE, "nhwc", nhwc, { NHWC_SETS }, .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 1, "nchw", nchw, { NCHW_SETS }, .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 2, "mali", mali, { KILN_BY_TYPE(MALI_SETS_, T, f32) }, "", "vulkan1.1,twin" },
    { KILN_KEY_DIMENSION_BASE + 3, "cpu_nhwc", cpu_nhwc, { KILN_BY_TYPE(CPU_NHWC_, T, f32) }, .isas = "cpu" },
    { KILN_KEY_DIMENSION_BASE + 4, "cpu_nchw", cpu_nchw, { KILN_BY_TYPE(CPU_NCHW_, T, f32) }, .isas = "cpu" },
    { KILN_KEY_DIMENSION_BASE + 5, "strips", strips, { STRIP_SETS }, .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 6, "early_strips", strips, { EARLY_STRIP_SETS }, .isas = "vulkan" },
    { KILN_KEY_SIMT, "elements", elements, { { .LANES = 256 } } },
};
