/* softmax: y = exp(x - max x) / sum exp(x - max x), along one axis.

   The tensor is seen as [outer, length, inner]. */
#include <kiln/dsl.h>

KILN_TYPE(T, f32, f16, bf16);

KILN_OP(softmax)
{
    KILN_DIMS(shape);
    KILN_IN(T, x, shape);
    KILN_OUT(T, y, shape);
    KILN_INT(axis, -1);
};

typedef struct {
    int64_t outer, length, inner;
    kiln_divisor strips; /* blocks across `inner` */
} softmax_tiling;

typedef struct {
    int ROWS, COLS, LANES;
} softmax_knobs;

/* Where a running maximum starts. With -inf, a stretch of -inf would give NaN. */
#define LOWEST (-__FLT_MAX__)

/* Whole rows fit in a tile, so each element is read once. */
KILN_KERNEL softmax_rows(const T *x, T *y, softmax_tiling t, KILN_KNOB ROWS, KILN_KNOB COLS)
{
    float v[ROWS][COLS], top[ROWS], sum[ROWS];
    int64_t row = tile_block(0) * ROWS;

    tile_load(v, tile_view(x, t.outer, t.length), row, 0, -INFINITY);
    tile_row_max(top, v);
    tile_each(i, ROWS)
        tile_each(j, COLS)
            v[i][j] = expf(v[i][j] - top[i]);
    tile_row_sum(sum, v);
    tile_each(i, ROWS)
        tile_each(j, COLS)
            v[i][j] *= 1 / sum[i];
    tile_store(tile_view(y, t.outer, t.length), row, 0, v);
}

/* A row of any length, walked twice. In the first walk each lane keeps a running maximum, and a sum that is
   rescaled whenever the maximum rises. The second goes backward, to start with what is surest to be in cache.
   The row's body is cut to aligned runs; the few elements around it go one to a lane. */
KILN_KERNEL softmax_long_rows(const T *x, T *y, softmax_tiling t, KILN_KNOB ROWS, KILN_KNOB LANES)
{
    enum { RUN = 16 / sizeof(T) };
    const int64_t start = tile_block(0) * t.length, end = start + t.length;
    const int64_t first = (start + RUN - 1) & -RUN, body = kiln_max((end & -RUN) - first, 0);
    float edge[LANES], tops[LANES], sums[LANES], top, sum;
    int64_t edge_at[LANES];

    tile_each(lane, LANES) {
        edge_at[lane] = start + lane < first ? start + lane : start + lane + body;
        edge[lane] = edge_at[lane] < end ? (float)x[edge_at[lane]] : -INFINITY;
        float high = fmaxf(edge[lane], LOWEST), total = expf(edge[lane] - high);
        for (int64_t at = 0; at < body; at += ROWS * LANES * RUN) {
            float v[ROWS][RUN], higher = high;
            bool inside[ROWS];
            for (int i = 0; i < ROWS; i++) {
                tile_load(v[i], tile_view(x + first, body), at + (i * LANES + lane) * RUN, 0);
                inside[i] = at + (i * LANES + lane) * RUN < body;
                float highest = v[i][0];
                for (int k = 1; k < RUN; k++)
                    highest = fmaxf(highest, v[i][k]);
                higher = inside[i] ? fmaxf(higher, highest) : higher;
            }
            total *= expf(high - higher);
            for (int i = 0; i < ROWS; i++) {
                float part = expf(v[i][0] - higher);
                for (int k = 1; k < RUN; k++)
                    part += expf(v[i][k] - higher);
                total += inside[i] ? part : 0;
            }
            high = higher;
        }
        tops[lane] = high;
        sums[lane] = total;
    }
    tile_row_max(top, tops);
    tile_each(lane, LANES)
        sums[lane] *= expf(tops[lane] - top);
    tile_row_sum(sum, sums);

    tile_each(lane, LANES) {
        if (edge_at[lane] < end)
            y[edge_at[lane]] = (T)(expf(edge[lane] - top) * (1 / sum));
        for (int64_t done = 0, pieces = kiln_ceil_div(body, ROWS * LANES * RUN); done < pieces; done++) {
            const int64_t at = (pieces - 1 - done) * (ROWS * LANES * RUN);
            float v[ROWS][RUN];
            for (int i = 0; i < ROWS; i++)
                tile_load(v[i], tile_view(x + first, body), at + (i * LANES + lane) * RUN, 0);
            for (int i = 0; i < ROWS; i++) {
                for (int k = 0; k < RUN; k++)
                    v[i][k] = expf(v[i][k] - top) * (1 / sum);
                tile_store(tile_view(y + first, body), at + (i * LANES + lane) * RUN, v[i]);
            }
        }
    }
}

/* The same two walks on a CPU, COLS elements at a time. The powers of the first ROWS pieces stay in the
   core's cache, each under the maximum so far, and need only be rescaled. */
KILN_KERNEL softmax_pieces(const T *x, T *y, softmax_tiling t, KILN_KNOB ROWS, KILN_KNOB COLS)
{
    const int64_t start = tile_block(0) * t.length, pieces = kiln_ceil_div(t.length, COLS);
    float v[COLS], powers[ROWS + 1][COLS], tops[ROWS + 1], top = LOWEST, sum = 0, part;

    for (int64_t piece = 0; piece < pieces; piece++) {
        const int32_t i = (int32_t)kiln_min(piece, ROWS);
        tile_load(v, tile_view(x + start, t.length), piece * COLS, -INFINITY);
        tile_row_max(part, v);
        const float higher = tops[i] = fmaxf(top, part);
        tile_each(j, COLS)
            powers[i][j] = v[j] = expf(v[j] - higher);
        tile_row_sum(part, v);
        sum = sum * expf(top - higher) + part;
        top = higher;
    }
    for (int64_t i = 0; i < kiln_min(pieces, ROWS); i++) {
        const float scale = expf(tops[i] - top) * (1 / sum);
        tile_each(j, kiln_min(t.length - i * COLS, COLS))
            y[start + i * COLS + j] = (T)(powers[i][j] * scale);
    }
    tile_each(k, t.length - ROWS * COLS)
        y[start + ROWS * COLS + k] = (T)(expf((float)x[start + ROWS * COLS + k] - top) * (1 / sum));
}

/* Any axis: a block takes COLS neighbouring lines, and walks them twice in the same way, ROWS elements at a
 * time. */
KILN_KERNEL softmax_columns(const T *x, T *y, softmax_tiling t, KILN_KNOB ROWS, KILN_KNOB COLS)
{
    int64_t outer = kiln_divide(tile_block(0), t.strips),
            col = (tile_block(0) - outer * t.strips.value) * COLS;
    kiln_view lines = tile_view(x, t.outer, t.length, t.inner);
    float v[ROWS][COLS], top[COLS], sum[COLS], part[COLS];

    tile_fill(top, LOWEST);
    tile_fill(sum, 0);
    for (int64_t row = 0; row < t.length; row += ROWS) {
        tile_load(v, lines, outer, row, col, -INFINITY);
        tile_reduce(part, v, 0, KILN_MAX);
        tile_each(j, COLS) {
            float higher = fmaxf(top[j], part[j]);
            sum[j] *= expf(top[j] - higher);
            top[j] = higher;
        }
        tile_each(i, ROWS)
            tile_each(j, COLS)
                v[i][j] = expf(v[i][j] - top[j]);
        tile_reduce(part, v, 0, KILN_SUM);
        tile_each(j, COLS)
            sum[j] += part[j];
    }
    for (int64_t row = 0; row < t.length; row += ROWS) {
        tile_load(v, lines, outer, row, col, 0);
        tile_each(i, ROWS)
            tile_each(j, COLS)
                v[i][j] = expf(v[i][j] - top[j]) * (1 / sum[j]);
        tile_store(tile_view(y, t.outer, t.length, t.inner), outer, row, col, v);
    }
}

static const char *prepare(kiln_tiler *p, softmax *a, softmax_tiling *t)
{
    int rank = kiln_max(a->x.rank, 1);
    if (a->axis < -rank || a->axis >= rank)
        return kiln_say(p, "axis %lld is outside the %d axes of x", (long long)a->axis, a->x.rank);
    int64_t axis = a->axis < 0 ? a->axis + rank : a->axis;
    t->outer = t->length = t->inner = 1;
    for (int d = 0; d < a->x.rank && a->x.count > 0; d++)
        *(d < axis ? &t->outer : d == axis ? &t->length : &t->inner) *= a->x.shape[d];
    return NULL;
}

static const char *rows(kiln_tiler *p, const softmax *a, softmax_tiling *t, softmax_knobs k)
{
    if (t->inner > 1)
        return "the axis is not the last";
    if (t->length > k.COLS)
        return "a row is longer than COLS";
    if (p->profile->vector_bytes && k.COLS > 256 && t->length <= k.COLS - 512)
        kiln_score(p, -1, "much of the tile would lie outside the tensor, and a CPU works on that too");
    else if (!p->profile->vector_bytes && k.COLS > 1024 && t->length * sizeof(T) % 16 != 0)
        kiln_score(p, -1, "these rows are not aligned, and only long_rows makes up for that");
    else if (!p->profile->vector_bytes && k.COLS > 4096 && t->length < k.COLS / 2)
        kiln_score(p, -1, "most of the tile would lie outside the tensor");
    kiln_launch(p, softmax_rows, kiln_ceil_div(t->outer, k.ROWS));
    return NULL;
}

static const char *long_rows(kiln_tiler *p, const softmax *a, softmax_tiling *t, softmax_knobs k)
{
    if (t->inner > 1)
        return "the axis is not the last";
    if (k.LANES > 256 &&
        t->length < 64 * k.LANES) /* fewer, larger blocks keep their rows in cache for the second walk */
        kiln_score(p, -1, "the rows are too short for so many lanes");
    kiln_launch(p, softmax_long_rows, t->outer);
    return NULL;
}

static const char *pieces(kiln_tiler *p, const softmax *a, softmax_tiling *t, softmax_knobs k)
{
    if (t->inner > 1)
        return "the axis is not the last";
    kiln_launch(p, softmax_pieces, t->outer);
    return NULL;
}

static const char *columns(kiln_tiler *p, const softmax *a, softmax_tiling *t, softmax_knobs k)
{
    if (t->inner <= k.COLS / 4)
        kiln_score(p, -k.COLS, "most of the tile would lie outside the tensor");
    t->strips = kiln_make_divisor(kiln_ceil_div(t->inner, k.COLS));
    kiln_launch(p, softmax_columns, t->outer * t->strips.value);
    return NULL;
}

KILN_VARIANTS(softmax, softmax_tiling, softmax_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE,
      "rows",
      rows,
      { { 128, 16, 128 },
        { 32, 64, 128 },
        { 8, 256, 128 },
        { 4, 1024, 128 },
        { 1, 4096, 128 },
        { 1, 16384, 512 } } },
    { KILN_KEY_DIMENSION_BASE + 1,
      "long_rows",
      long_rows,
      { { .ROWS = 4, .LANES = 512 }, { .ROWS = 2, .LANES = 256 } },
      .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 3, "pieces", pieces, { { .ROWS = 128, .COLS = 512 } }, .isas = "cpu" },
    { KILN_KEY_DIMENSION_BASE + 2, "columns", columns, { { 32, 64, 128 }, { 128, 8, 128 } } },
};
