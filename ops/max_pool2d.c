/* max_pool2d: the greatest element of each window, and optionally its index. Of equals the first in row-major
   order wins, and NaN beats numbers.

   No kernel ever reads padding. The fast ones, whose windows have a fixed size, read the nearest element of
   the window in its stead: a repeat wins no tie, so it changes nothing. */
#include "pooling.h"

KILN_TYPE(T, f32, f16, bf16, u8, s8);
KILN_TYPE(I, i64, u32);

KILN_OP(max_pool2d)
{
    KILN_DIM(n);
    KILN_DIM(d1);
    KILN_DIM(d2);
    KILN_DIM(d3);
    KILN_DIMS(pooled);
    KILN_IN(T, x, n, d1, d2, d3);
    KILN_OUT(T, y, pooled);
    KILN_OPTIONAL_OUT(I, indices, pooled);
    KILN_INTS(kernel);
    KILN_OPTIONAL_INTS(stride);
    KILN_OPTIONAL_INTS(pad);
    KILN_OPTIONAL_INTS(dilation);
    KILN_INT(ceil_mode, 0);
    KILN_CHOICE(layout, nchw, nhwc);
    KILN_CHOICE(index_mode, plane, batch, tensor);
    KILN_OPTIONAL_TYPE_NAME(index_type, I);
    KILN_QUANTISATION(x);
};

typedef KILN_TYPE_IF(kiln_is_float(T), float, int32_t) value;

enum { WIDE = sizeof(T) == 4 ? 4 : 8 }; /* elements in one load */

typedef struct {
    kiln_divisor across, cols, rows; /* runs in the depth, runs in a row, and rows of y */
    int64_t count, depth;
    bool indexed;
    pool_numbering numbering;
    kiln_window_axis h, w;
    kiln_divisor row_gap, col_gap; /* the dilations */
} pool_tiling;

/* A block makes RUNS runs of RUN neighbouring outputs. TAPS bounds the window's side, unless it is 0. */
typedef struct {
    int TAPS, RUN, RUNS, LANES, STRIDE;
} pool_knobs;

static inline bool beats(value v, value best)
{
    return !(v <= best) && !(kiln_is_float(T) && isnan(best));
}

static inline void challenge(value *best, int32_t *best_place, value v, int32_t place, bool first)
{
    bool wins = first || beats(v, *best);
    *best = wins ? v : *best;
    *best_place = wins ? place : *best_place;
}

/* Where tap k of window o reads, along an axis without dilation. */
static inline int32_t tap(const kiln_window_axis *a, int32_t o, int32_t k)
{
    int32_t start = o * (int32_t)a->stride - (int32_t)a->before;
    return kiln_min(kiln_max(start, 0) + k, kiln_min(start + (int32_t)a->kernel, (int32_t)a->in) - 1);
}

/* A run's indices are up to 64 bytes, so they pass through a shared tile, from which neighbouring lanes write
   neighbouring words. Its spare column keeps the lanes in different banks. */
static inline void write_indices(I *indices, const pool_tiling *t, int RUNS, int RUN,
                                 int32_t found[RUNS][RUN | 1])
{
    int32_t first = (int32_t)tile_block(0) * RUNS * RUN;
    if (t->indexed)
        tile_each(e, RUNS * RUN)
            if (first + e < (int32_t)t->count)
                indices[first + e] = (uint32_t)found[e / RUN][e % RUN];
}

/* A run lies along the depth. */
KILN_KERNEL pool_channels(const T *x, T *y, I *indices, pool_tiling t, KILN_KNOB TAPS, KILN_KNOB RUN,
                          KILN_KNOB RUNS)
{
    int32_t found[RUNS][RUN | 1];
    tile_each(i, RUNS) {
        int32_t run = (int32_t)tile_block(0) * RUNS + i, image = kiln_min(run, (int32_t)t.count / RUN - 1);
        int32_t d = pool_peel(image, t.across) * RUN, col = pool_peel(image, t.cols),
                row = pool_peel(image, t.rows);
        int32_t at[RUN];
        value best[RUN], v[TAPS ? TAPS * TAPS : 1][RUN]; /* a row per tap, so that all loads are in flight */

        tile_fill(best, 0);
        tile_fill(at, 0);
        for (int ky = 0; ky < (TAPS ? TAPS : (int32_t)kiln_min(t.h.kernel, t.h.in)); ky++)
            for (int kx = 0; kx < (TAPS ? TAPS : (int32_t)kiln_min(t.w.kernel, t.w.in)); kx++) {
                int32_t place = tap(&t.h, row, ky) * (int32_t)t.w.in + tap(&t.w, col, kx);
                int k = TAPS ? ky * TAPS + kx : 0;
                tile_each(j, RUN)
                    v[k][j] = (value)x[(image * t.h.in * t.w.in + place) * t.depth + d + j];
                for (int j = 0; j < RUN; j++)
                    challenge(&best[j], &at[j], v[k][j], place, ky == 0 && kx == 0);
            }
        tile_store(tile_view(y, t.count), run * RUN, best);
        for (int j = 0; j < RUN; j++)
            found[i][j] =
                pool_first_index(t.numbering, image, d + j) + at[j] * (int32_t)t.numbering.per_place;
    }
    write_indices(indices, &t, RUNS, RUN, found);
}

/* A run lies along a row that is halved. Its windows cover 2 * RUN columns, and one to the left if TAPS is 3.
 */
KILN_KERNEL pool_rows(const T *x, T *y, I *indices, pool_tiling t, KILN_KNOB TAPS, KILN_KNOB RUN,
                      KILN_KNOB RUNS)
{
    int32_t found[RUNS][RUN | 1];
    tile_each(i, RUNS) {
        int32_t run = (int32_t)tile_block(0) * RUNS + i, image = kiln_min(run, (int32_t)t.count / RUN - 1);
        int32_t col = pool_peel(image, t.cols) * 2 * RUN, row = pool_peel(image, t.rows);
        int32_t at[RUN], left = TAPS == 3 && col > 0;
        value best[RUN], v[TAPS][2 * RUN];

        tile_fill(best, 0);
        tile_fill(at, 0);
        for (int ky = 0; ky < TAPS; ky++) {
            int32_t place = tap(&t.h, row, ky) * (int32_t)t.w.in + col;
            const T *from = x + (image * t.h.in * t.w.in + place);
            tile_each(j, 2 * RUN)
                v[ky][j] = (value)from[j];
            for (int j = 0; j < RUN; j++)
                for (int kx = 2 - TAPS; kx < 2; kx++) {
                    int k = 2 * j + kx;
                    value next = k < 0 ? (value)from[-left] : v[ky][kiln_max(k, 0)];
                    challenge(&best[j], &at[j], next, place + (k < 0 ? -left : k), ky == 0 && kx == 2 - TAPS);
                }
        }
        tile_store(tile_view(y, t.count), run * RUN, best);
        for (int j = 0; j < RUN; j++)
            found[i][j] = pool_first_index(t.numbering, image, 0) + at[j];
    }
    write_indices(indices, &t, RUNS, RUN, found);
}

/* How many taps of window o lie in the input, and where the first is. */
static inline int64_t clip(const kiln_window_axis *a, kiln_divisor gap, int64_t o, int64_t *first)
{
    int64_t start = o * a->stride - a->before, skipped = start < 0 ? kiln_divide(-start - 1, gap) + 1 : 0;
    *first = start + skipped * a->dilation;
    return kiln_min(a->kernel - skipped, kiln_divide(a->in - 1 - *first, gap) + 1);
}

/* Any window on a tensor of any size. */
KILN_KERNEL pool_windows(const T *x, T *y, I *indices, pool_tiling t, KILN_KNOB RUNS)
{
    tile_each(i, RUNS) {
        int64_t e = tile_block(0) * RUNS + i, image = e, top, left;
        if (e >= t.count)
            continue;
        int64_t d = pool_peel(image, t.across), col = pool_peel(image, t.cols),
                row = pool_peel(image, t.rows);
        int64_t height = clip(&t.h, t.row_gap, row, &top), width = clip(&t.w, t.col_gap, col, &left);
        int64_t at = top * t.w.in + left;
        value best = kiln_convert(value, -INFINITY);

        for (int64_t ky = 0; ky < height; ky++)
            for (int64_t kx = 0; kx < width; kx++) {
                int64_t place = (top + ky * t.h.dilation) * t.w.in + left + kx * t.w.dilation;
                value v = (value)x[(image * t.h.in * t.w.in + place) * t.depth + d];
                at = beats(v, best) ? place : at;
                best = beats(v, best) ? v : best;
            }
        y[e] = (T)best;
        if (t.indexed)
            indices[e] = (I)(pool_first_index(t.numbering, image, d) + at * t.numbering.per_place);
    }
}

/* On a CPU a block makes one row of y, with its turns along the last axis. Here that is the depth. */
KILN_KERNEL pool_cpu_channels(const T *x, T *y, I *indices, pool_tiling t)
{
    int64_t image = tile_block(0), top, left;
    int64_t height = clip(&t.h, t.row_gap, pool_peel(image, t.rows), &top);
    int32_t first = (int32_t)pool_first_index(t.numbering, image, 0);
    for (int64_t col = 0; col < t.w.out; col++) {
        int64_t width = clip(&t.w, t.col_gap, col, &left), to = (tile_block(0) * t.w.out + col) * t.depth;
        tile_each(d, t.depth) {
            int32_t at = (int32_t)(top * t.w.in + left);
            value best = kiln_convert(value, -INFINITY);
            for (int64_t ky = 0; ky < height; ky++)
                for (int64_t kx = 0; kx < width; kx++) {
                    int64_t place = (top + ky * t.h.dilation) * t.w.in + left + kx * t.w.dilation;
                    challenge(&best, &at, (value)x[(image * t.h.in * t.w.in + place) * t.depth + d],
                              (int32_t)place, false);
                }
            y[to + d] = (T)best;
            if (t.indexed)
                indices[to + d] =
                    (uint32_t)(first + (t.numbering.per_depth ? at * (int32_t)t.depth + (int32_t)d : at));
        }
    }
}

/* Here it is the columns. Padding loads as the least value, which wins nothing. */
KILN_KERNEL pool_cpu_rows(const T *x, T *y, I *indices, pool_tiling t, KILN_KNOB TAPS, KILN_KNOB STRIDE)
{
    int64_t image = tile_block(0), top;
    int64_t height = clip(&t.h, t.row_gap, pool_peel(image, t.rows), &top), to = tile_block(0) * t.w.out;
    int32_t first = (int32_t)pool_first_index(t.numbering, image, 0);
    tile_each(col, t.w.out) {
        int64_t left = (int64_t)col * STRIDE - t.w.before;
        int32_t at = (int32_t)(top * t.w.in) + kiln_max((int32_t)left, 0);
        value best = kiln_convert(value, -INFINITY), v[1];
        for (int64_t row = top; row < top + height; row++)
            for (int kx = 0; kx < (TAPS ? TAPS : (int32_t)t.w.kernel); kx++) {
                tile_load(v, tile_view(x + (image * t.h.in + row) * t.w.in, t.w.in), left + kx, -INFINITY);
                challenge(&best, &at, v[0], (int32_t)(row * t.w.in + left + kx), false);
            }
        y[to + col] = (T)best;
        if (t.indexed)
            indices[to + col] = (uint32_t)(first + at);
    }
}

/* Besides the windows at the ends, a dilated one may step over the whole input. Where they first land in it
   repeats within `in` windows. */
static bool misses_input(const kiln_window_axis *a)
{
    if (a->before > (a->kernel - 1) * a->dilation || (a->out - 1) * a->stride - a->before >= a->in)
        return true;
    for (int64_t o = 0; a->dilation > a->in && o < a->out && o <= a->in && o * a->stride < a->before; o++)
        if (a->dilation - 1 - (a->before - o * a->stride - 1) % a->dilation >= a->in)
            return true;
    return false;
}

static const char *prepare(kiln_tiler *p, max_pool2d *a, pool_tiling *t)
{
    bool nhwc = a->layout == layout_nhwc;
    kiln_quantisation kept; /* y has it too */
    if (a->ceil_mode != 0 && a->ceil_mode != 1)
        return kiln_say(p, "ceil_mode must be 0 or 1, but is %lld", (long long)a->ceil_mode);
    kiln_window w = kiln_window_over(a->x, nhwc);
    const char *refusal = kiln_quantisation_prepare(p, a, x, &kept)
                              ?: kiln_window_kernel(p, &w, a->kernel)
                              ?: kiln_window_steps(p, &w, a->stride, a->pad, a->dilation, true)
                              ?: kiln_window_slide(p, &w, a->ceil_mode);
    if (refusal)
        return refusal;
    if (misses_input(&w.h) || misses_input(&w.w))
        return kiln_say(p, "a window holds padding alone: it misses every %s of the input",
                        misses_input(&w.h) ? "row" : "column");

    int64_t depth = nhwc ? w.channels : 1, images = nhwc ? w.batch : w.batch * w.channels;
    *t = (pool_tiling){ .rows = kiln_make_divisor(w.h.out),
                        .depth = depth,
                        .indexed = a->indices.dtype != KILN_NO_TYPE,
                        .numbering = pool_number_by_mode(a, images, w.h.in * w.w.in, depth),
                        .h = w.h,
                        .w = w.w,
                        .row_gap = kiln_make_divisor(w.h.dilation),
                        .col_gap = kiln_make_divisor(w.w.dilation) };
    if (t->indexed && sizeof(I) == 4 && a->x.count > 0 && t->numbering.limit - 1 > UINT32_MAX)
        return kiln_say(p, "indices go up to %lld, which index_type u32 cannot hold",
                        (long long)t->numbering.limit - 1);
    kiln_window_output(p, &w, &a->y, nhwc, w.channels);
    return kiln_window_output(p, &w, &a->indices, nhwc, w.channels);
}

/* Returns the number of blocks. */
static int64_t cut_into_runs(const max_pool2d *a, pool_tiling *t, int RUNS, int along_depth, int along_row)
{
    t->count = a->y.count;
    t->across = kiln_make_divisor(t->depth / along_depth);
    t->cols = kiln_make_divisor(t->w.out / along_row);
    return kiln_ceil_div(t->count, (int64_t)RUNS * along_depth * along_row);
}

static const char *why_not_fast(const max_pool2d *a, const pool_tiling *t, pool_knobs k)
{
    if (t->h.dilation > 1 || t->w.dilation > 1)
        return "the window is dilated";
    if (k.TAPS && kiln_max(t->h.kernel, t->w.kernel) > k.TAPS)
        return "a side of the window is longer than TAPS";
    if (!pool_fits_32_bits(kiln_max(a->x.count, a->y.count)) || !kiln_window_is_small(&t->h) ||
        !kiln_window_is_small(&t->w))
        return "positions do not fit in 32 bits";
    return NULL;
}

static const char *rows(kiln_tiler *p, const max_pool2d *a, pool_tiling *t, pool_knobs k)
{
    if (t->depth > 1)
        return "the columns are not the last axis";
    if (t->w.stride != 2 || t->w.kernel != k.TAPS || t->w.before != k.TAPS - 2 || t->w.in < 2 * t->w.out)
        return "the rows are not halved by windows of TAPS columns, padded by TAPS - 2";
    if (t->w.out % k.RUN)
        return "a row of y is no multiple of RUN";
    const char *refusal = why_not_fast(a, t, k);
    if (!refusal)
        kiln_launch(p, pool_rows, cut_into_runs(a, t, k.RUNS, 1, k.RUN));
    return refusal;
}

static const char *channels(kiln_tiler *p, const max_pool2d *a, pool_tiling *t, pool_knobs k)
{
    if (t->depth % k.RUN)
        return "the last axis is not channels in a multiple of RUN";
    const char *refusal = why_not_fast(a, t, k);
    if (!refusal)
        kiln_launch(p, pool_channels, cut_into_runs(a, t, k.RUNS, k.RUN, 1));
    return refusal;
}

/* Where the cores have lanes to spare, a call takes as long as one lane's work. */
static const char *pairs(kiln_tiler *p, const max_pool2d *a, pool_tiling *t, pool_knobs k)
{
    if (a->y.count / WIDE <= (int64_t)p->profile->cores * k.LANES)
        kiln_score(p, 1, "longer runs would leave lanes idle");
    else
        kiln_score(p, -1, "there is work for all lanes");
    return channels(p, a, t, k);
}

static const char *cpu_rows(kiln_tiler *p, const max_pool2d *a, pool_tiling *t, pool_knobs k)
{
    if (t->depth > 1)
        return "the columns are not the last axis";
    if (t->w.stride != k.STRIDE || (k.TAPS ? t->w.kernel != k.TAPS : t->w.kernel > 2 * t->w.in))
        return "the stride along a row is not STRIDE, or the window's width does not suit TAPS";
    const char *refusal = why_not_fast(a, t, (pool_knobs){ 0 });
    if (!refusal)
        kiln_launch(p, pool_cpu_rows, a->y.count / t->w.out);
    return refusal;
}

static const char *cpu_channels(kiln_tiler *p, const max_pool2d *a, pool_tiling *t, pool_knobs k)
{
    if (t->depth == 1)
        return "the last axis is not channels";
    if (!pool_fits_32_bits(kiln_max(a->x.count, a->y.count)))
        return "positions do not fit in 32 bits";
    kiln_launch(p, pool_cpu_channels, a->y.count / (t->w.out * t->depth));
    return NULL;
}

static const char *windows(kiln_tiler *p, const max_pool2d *a, pool_tiling *t, pool_knobs k)
{
    kiln_launch(p, pool_windows, cut_into_runs(a, t, k.RUNS, 1, 1));
    return NULL;
}

KILN_VARIANTS(max_pool2d, pool_tiling, pool_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE,
      "rows",
      rows,
      { { 2, WIDE / 2, 256, 256 }, { 3, WIDE / 2, 256, 256 } },
      .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 1,
      "channels",
      channels,
      { { 2, WIDE, 128, 128 },
        { 3, WIDE, 128, 128 },
        { 0, WIDE, 128, 128 },
        { 2, 1, 256, 128 },
        { 3, 1, 256, 128 } },
      .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 2,
      "cpu_rows",
      cpu_rows,
      { { 2, .STRIDE = 2 }, { 3, .STRIDE = 2 }, { 0, .STRIDE = 1 } },
      .isas = "cpu" },
    { KILN_KEY_DIMENSION_BASE + 3, "cpu_channels", cpu_channels, .isas = "cpu" },
    { KILN_KEY_DIMENSION_BASE + 4,
      "pairs",
      pairs,
      { { 2, 2, 256, 256 }, { 3, 2, 256, 256 } },
      .isas = "gpu,twin" },
    { KILN_KEY_SIMT, "windows", windows, { { .RUNS = 128, .LANES = 128 } } },
};
