/* What layer_norm and rms_norm share: y = (x - mean) / sqrt(variance + eps) * weight + bias, over the last
   axis. Unless it is CENTRED, the mean counts as 0 and there is no bias. The including file declares T.

   A mean in f32 is too coarse where the values lie far from zero and close together. So it is kept in two
   parts: a first estimate, the pivot, and the mean of what is left after subtracting that, the offset. */
#ifndef NORM_H
#define NORM_H

#include <kiln/dsl.h>

typedef struct {
    int64_t rows, length;
    int64_t weights, biases; /* `length`, or 0 for an absent tensor, which then loads as its fill */
    float eps;
} norm_tiling;

typedef struct {
    int ROWS, COLS, LANES;
} norm_knobs;

enum { LINE = 64 / sizeof(T) };

/* Rows that are LONG are read twice, COLS elements at a time; the others once. Each piece is measured about
   its own mean, and then merged with those before it by Chan's formula. */
static inline void normalise(bool CENTRED, const T *x, const T *weight, const T *bias, T *y, norm_tiling t,
                             int ROWS, int COLS, bool LONG)
{
    float v[ROWS][COLS], squares[ROWS][COLS], sum[ROWS], rest[ROWS], square_sum[ROWS];
    float pivot[ROWS], offset[ROWS], spread[ROWS]; /* the last is the variance times the length */
    const int64_t row = tile_block(0) * ROWS, end = LONG ? t.length : COLS;

    if (!LONG && tile_block(0) == 0) /* with few rows, a second wait for memory would be much of the time */
        tile_each(j, COLS / LINE) {
            if (j * LINE < t.weights)
                kiln_prefetch(weight + j * LINE);
            if (CENTRED && j * LINE < t.biases)
                kiln_prefetch(bias + j * LINE);
        }
    tile_fill(offset, 0);
    tile_fill(spread, 0);
    tile_fill(pivot, 0);
    for (int64_t col = 0; col < end; col += COLS) {
        const int count = (int)kiln_min(t.length - col, COLS);
        tile_load(v, tile_view(x, t.rows, t.length), row, col, 0);
        if (CENTRED) {
            tile_row_sum(sum, v);
            tile_each(i, ROWS)
                sum[i] /= (float)count;
            tile_each(i, ROWS)
                tile_each(j, COLS)
                    v[i][j] -= sum[i];
            if (count < COLS)
                tile_each(i, ROWS)
                    tile_each(j, COLS)
                        v[i][j] = j < count ? v[i][j] : 0;
            tile_row_sum(rest, v);
        }
        tile_each(i, ROWS)
            tile_each(j, COLS)
                squares[i][j] = v[i][j] * v[i][j];
        tile_row_sum(square_sum, squares);
        tile_each(i, ROWS) {
            spread[i] += square_sum[i];
            if (CENTRED) {
                pivot[i] = col == 0 ? sum[i] : pivot[i];
                float residue = rest[i] / (float)count, gap = (sum[i] - pivot[i]) + residue - offset[i];
                float step = gap * ((float)count / (float)(col + count));
                offset[i] += step;
                spread[i] += gap * step * (float)col - residue * rest[i];
            }
        }
    }

    float scale[ROWS], w[COLS], b[COLS];
    tile_each(i, ROWS)
        scale[i] = kiln_rsqrtf((spread[i] < 0 ? 0 : spread[i]) / (float)t.length + t.eps);
    for (int64_t col = 0; col < end; col += COLS) {
        if (LONG)
            tile_load(v, tile_view(x, t.rows, t.length), row, col, 0);
        tile_load(w, tile_view(weight, t.weights), col, 1);
        if (CENTRED)
            tile_load(b, tile_view(bias, t.biases), col, 0);
        tile_each(i, ROWS)
            tile_each(j, COLS) {
                float left = LONG ? v[i][j] - pivot[i] : v[i][j];
                v[i][j] = CENTRED ? fmaf(fmaf(left, scale[i], -offset[i] * scale[i]), w[j], b[j])
                                  : v[i][j] * scale[i] * w[j];
            }
        tile_store(tile_view(y, t.rows, t.length), row, col, v);
    }
}

/* Refuses or scores a knob set of the variant "rows". */
static inline const char *judge_rows(kiln_tiler *p, const norm_tiling *t, norm_knobs k)
{
    if (t->length > k.COLS)
        return "a row is longer than COLS";
    if (p->profile->vector_bytes && k.COLS > 128 && t->length <= k.COLS - 512)
        kiln_score(p, -1, "much of the tile would lie outside the tensor, and a CPU works on that too");
    return NULL;
}

static inline const char *check_eps(kiln_tiler *p, double eps)
{
    if (eps >= 0 && eps <= __FLT_MAX__)
        return NULL;
    return kiln_say(p, "eps is %g, but must be finite and not negative", eps);
}

/* The including file has the tiling functions `rows` and `long_rows`, which launch its own kernels. */
#define NORM_VARIANTS \
    { \
        { KILN_KEY_DIMENSION_BASE, \
          "rows", \
          rows, \
          { { 16, 128, 128 }, \
            { 8, 512, 128 }, \
            { 4, 1024, 128 }, \
            { 1, 2048, 64 }, \
            { 1, 4096, 128 }, \
            { 1, 5120, 128 }, \
            { 1, 8192, 512 } } }, \
        { KILN_KEY_DIMENSION_BASE + 1, \
          "long_rows", \
          long_rows, \
          { { .COLS = 4096, .LANES = 256 } }, \
          .isas = "gpu,twin" }, \
        { KILN_KEY_DIMENSION_BASE + 2, "pieces", long_rows, { { .COLS = 512 } }, .isas = "cpu" }, \
    }

#endif
