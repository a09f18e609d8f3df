/* What the operators that are a matrix product at heart share: their types, a turn of the product, and the
   way from its sums to the result.

   One set of kernels serves u8 and s8. A u8 with its top bit flipped is an s8 whose zero is 128 lower, and
   the zeros are taken out after the product: with K terms,

       sum (a - za)(b - zb) = sum a b - zb sum a - za sum b + K za zb */
#ifndef GEMM_H
#define GEMM_H

#include <kiln/dsl.h>
#include <kiln/post_ops.h>
#include <kiln/quantise.h>

KILN_TYPE(T, f32, f16, bf16, any8);
KILN_TYPE(W, f32, f16, bf16, any8);
KILN_TYPE(Y, f32, f16, bf16, i32, any8);

enum { QUANTISED = !kiln_is_float(T), RAW_SUMS = kiln_dtype_of(Y) == KILN_I32 };
KILN_TYPES_WHERE(kiln_dtype_of(W) == kiln_dtype_of(T) &&
                 (kiln_dtype_of(Y) == kiln_dtype_of(T) || (QUANTISED && RAW_SUMS)));

typedef KILN_TYPE_IF(QUANTISED, int8_t, T) factor;
typedef KILN_TYPE_IF(QUANTISED, int32_t, float) sum;
typedef KILN_TYPE_IF(QUANTISED, int32_t, T) bias_type;

/* How many results make 16 bytes, or as many as a chain should take at once. */
enum { WIDE_RUN = sizeof(Y) == 4 ? 4 : 8, CPU_RUN = 16 };

/* An 8-bit tensor, as if it were s8. */
typedef struct {
    int32_t flip, zero;
} as_signed;

/* The result is [batch][rows][columns], and bias and scales go by column. With CHANNEL_IS_ROW they go by row,
   and a block's columns run on from one matrix into the next. */
typedef struct {
    int64_t batch, rows, columns;
    int64_t biases;    /* 0 if there is no bias */
    kiln_divisor line; /* for CHANNEL_IS_ROW: by `columns` */
    as_signed a, b;
    float scale;
    int32_t scale_per_channel, y_flip;
    int32_t turned;      /* for CHANNEL_IS_ROW and runs of 1: memory has [batch][columns][rows] */
    kiln_quantisation y; /* as if it were u8 */
    kiln_post post;
} gemm_result;

#define RESULT_TENSORS const bias_type *bias, const float *scales, Y *y, const void *const operands[]

/* Real zero, as it is stored; and the factor for a stored element. */
#define padding_of(as) (T)(QUANTISED ? (uint8_t)((as).zero ^ (as).flip) : 0)
#define as_factor(as, element) __builtin_choose_expr(QUANTISED, (factor)((int)(element) ^ (as).flip), element)

/* The factor at a place of a view, for a turn of tile_each. Outside the view it is real zero. */
#define load_factor(as, ...) \
    ({ \
        T element[1]; \
        tile_load(element, __VA_ARGS__, padding_of(as)); \
        as_factor(as, element[0]); \
    })

/* tile_load for factors, from a view of three axes. */
static inline void load_factors(int R, int C, factor (*tile)[R][C], as_signed as, const kiln_view view,
                                int64_t matrix, int64_t row, int64_t column)
{
    if (QUANTISED)
        tile_each(i, R)
            tile_each(j, C)
                (*tile)[i][j] = load_factor(as, view, matrix, row + i, column + j);
    else
        tile_load(*tile, view, matrix, row, column, 0);
}

/* Adds `times` the sums along an axis of a tile of factors to `terms`. */
#define add_sums(N, terms, factors, axis, times) \
    if (QUANTISED && (times) != 0) { \
        int32_t sums[N]; \
        tile_reduce(sums, factors, axis, KILN_SUM); \
        tile_each(at, N) \
            (terms)[at] += (uint32_t)sums[at] * (uint32_t)(times); \
    }

/* A block's sums. The terms are what the zeros add to each row and column; they are unsigned, to wrap. */
#define DECLARE_SUMS(BM, BN) \
    sum sums_[BM][BN]; \
    uint32_t row_terms_[BM], column_terms_[BN]; \
    tile_fill(sums_, 0); \
    tile_fill(row_terms_, 0); \
    tile_fill(column_terms_, 0)

/* One turn of the product, on the sums of DECLARE_SUMS. */
#define multiply(BM, BN, BK, as, bs, transposed, result) \
    do { \
        tile_mma(sums_, as, bs, transposed); \
        add_sums(BM, row_terms_, as, (transposed) & KILN_TRANS_A ? 0 : 1, -(result).b.zero); \
        add_sums(BN, column_terms_, bs, (transposed) & KILN_TRANS_B ? 1 : 0, -(result).a.zero); \
        tile_each(at, BM) \
            row_terms_[at] += (BK) * (result).a.zero * (result).b.zero; \
    } while (0)

#define store_sums(BM, BN, RUN, LANES, STAGED, ...) \
    store_result(BM, BN, RUN, LANES, STAGED, sums_, row_terms_, column_terms_, bias, scales, y, operands, \
                 __VA_ARGS__)

/* A part of the result: where it starts in each matrix, and how far it may reach from there. */
typedef struct {
    int64_t top, left, rows, columns;
} result_part;

/* Takes RUNS runs of sums to the result. A run starts at (matrix, row, column) of the part, or past its last
   row or column. Small numbers there spare a GPU most of its arithmetic in 64 bits. */
static inline void store_runs(int RUNS, int RUN, sum total[RUNS][RUN], const int64_t matrix[RUNS],
                              const int64_t row[RUNS], const int64_t column[RUNS], RESULT_TENSORS,
                              const gemm_result *r, bool CHANNEL_IS_ROW, result_part part)
{
    const bool turned = CHANNEL_IS_ROW && RUN == 1 && r->turned;
    const int64_t down = turned ? 1 : r->columns, across = turned ? r->rows : 1;
    const int64_t start = part.top * down + part.left * across;
    const kiln_view out = tile_strided(tile_view(y + start, r->batch, part.rows, part.columns),
                                       r->rows * r->columns, down, across);
    float v[RUNS][RUN];
    int64_t position[RUNS];

    /* A branch would make a GPU wait for the bias before it asks for the chain's operands. */
    if (bias || RUN == WIDE_RUN)
        tile_each(i, RUNS)
            tile_each(j, RUN) {
                sum added[1];
                tile_load(added, tile_view(bias, r->biases),
                          CHANNEL_IS_ROW ? part.top + row[i] : part.left + (column[i] & -RUN) + j, 0);
                total[i][j] = QUANTISED ? (sum)(int32_t)((uint32_t)total[i][j] + (uint32_t)added[0])
                                        : total[i][j] + added[0];
            }
    if (RAW_SUMS) {
        tile_each(i, RUNS)
            tile_store(out, matrix[i], row[i], column[i] & -RUN, total[i]);
        return;
    }
    tile_each(i, RUNS) {
        /* A run outside the part takes a position within it. A lane's runs often share their column. */
        const bool has_row = row[i] < part.rows;
        position[i] = start + (has_row || !CHANNEL_IS_ROW ? matrix[i] : 0) * r->rows * r->columns +
                      (has_row ? row[i] : 0) * down + (column[i] < part.columns ? column[i] : 0) * across;
        tile_each(j, RUN)
            if (QUANTISED) {
                const int64_t channel = CHANNEL_IS_ROW ? kiln_min(part.top + row[i], r->rows - 1)
                                                       : kiln_min(part.left + column[i] + j, r->columns - 1);
                const float scale = scales ? scales[r->scale_per_channel ? channel : 0] : 1;
                v[i][j] = (float)total[i][j] * (r->scale * scale);
            } else {
                v[i][j] = (float)total[i][j];
            }
    }
    kiln_post_apply(RUNS, RUN, v, position, &r->post, operands);
    tile_each(i, RUNS)
        tile_each(j, RUN) {
            Y stored[1];
            stored[0] = QUANTISED ? (Y)(kiln_convert(uint8_t, kiln_quantise_(v[i][j], r->y)) ^ r->y_flip)
                                  : (Y)v[i][j];
            tile_store(out, matrix[i], row[i], (column[i] & -RUN) + j, stored);
        }
}

/* While the products run, memory has time to bring what the chain will read. Small blocks share a core, and
   hide each other's waits. Channels are columns. */
static inline void prefetch_operands(int BM, int BN, const gemm_result *r, const void *const operands[],
                                     int64_t matrix, int64_t top, int64_t left, int64_t end)
{
    const int STEP = 64 / sizeof(Y), ACROSS = kiln_ceil_div(BN, STEP);
    if (BM * BN >= 128 * 128 && !RAW_SUMS)
        tile_each(i, BM * ACROSS) {
            const int64_t row = top + i / ACROSS, column = left + i % ACROSS * STEP;
            if (row < r->rows && column < end)
                kiln_post_prefetch((matrix * r->rows + row) * r->columns + column, &r->post, operands);
        }
}

/* The sums lie as the matrix unit wants them. A few columns at a time go through a tile that is read along
   its rows, so that memory sees whole runs, and the chain's code is there only once. A knob set with room for
   it makes that tile hold STAGED sums, which are then read in passes. Channels from `end` on are another
   block's. */
static inline void store_result(int BM, int BN, int RUN, int LANES, int STAGED, sum sums[BM][BN],
                                uint32_t row_terms[BM], uint32_t column_terms[BN], RESULT_TENSORS,
                                const gemm_result *r, bool CHANNEL_IS_ROW, int64_t matrix, int64_t top,
                                int64_t left, int64_t end)
{
    const int AT_ONCE = RUN == 1 ? 512 : BM * BN > 128 * 128 ? 8192 : BM * BN >= 64 * LANES ? 4096 : 2048;
    const int COLUMNS = kiln_min(BN, (STAGED ? STAGED : AT_ONCE) / BM), ACROSS = COLUMNS / RUN;
    const int ROWS = kiln_min(BM, AT_ONCE / COLUMNS), RUNS = ROWS * ACROSS;
    kiln_require(BN % COLUMNS == 0 && BM % ROWS == 0);
    if (QUANTISED)
        tile_each(i, BM)
            tile_each(j, BN)
                sums[i][j] = (sum)(int32_t)((uint32_t)sums[i][j] + row_terms[i] + column_terms[j]);

    const int64_t right = CHANNEL_IS_ROW ? r->batch * r->columns : end;
    const int32_t width = (int32_t)kiln_min(right - left, (int64_t)BN),
                  rows = (int32_t)kiln_min((CHANNEL_IS_ROW ? end : r->rows) - top, (int64_t)BM),
                  height = ROWS < BM ? rows : BM;
    const result_part own =
        CHANNEL_IS_ROW ? (result_part){ top, 0, rows, r->columns } : (result_part){ top, left, rows, width };
    for (int32_t part = 0; part < kiln_ceil_div(width, COLUMNS); part++) {
        sum turned[BM][COLUMNS];
        tile_each(i, BM)
            tile_each(j, BN)
                if (j / COLUMNS == part)
                    turned[i][j % COLUMNS] = sums[i][j];
        for (int32_t first = 0; first < height; first += ROWS) {
            sum total[RUNS][RUN];
            int64_t matrices[RUNS], row[RUNS], column[RUNS];
            tile_each(i, RUNS) {
                const int32_t down = first + i / ACROSS, across = part * COLUMNS + i % ACROSS * RUN;
                const int64_t passed = CHANNEL_IS_ROW ? kiln_divide((int32_t)(left + across), r->line) : 0;
                matrices[i] = matrix + passed;
                row[i] = CHANNEL_IS_ROW && across >= width ? own.rows : down;
                column[i] = CHANNEL_IS_ROW ? left + across - passed * r->columns : across;
                tile_each(j, RUN)
                    total[i][j] = turned[down][i % ACROSS * RUN + j];
            }
            store_runs(RUNS, RUN, total, matrices, row, column, bias, scales, y, operands, r, CHANNEL_IS_ROW,
                       own);
        }
    }
}

/* On a CPU the sums are in memory already, and a few whole rows at a time go through the chain. Channels are
 * columns. */
static inline void store_rows(int BM, int BN, int RUN, sum sums[BM][BN], uint32_t row_terms[BM],
                              uint32_t column_terms[BN], RESULT_TENSORS, const gemm_result *r, int64_t matrix,
                              int64_t top, int64_t left, int64_t end)
{
    const int ROWS = 4, ACROSS = BN / RUN, RUNS = ROWS * ACROSS;
    for (int32_t first = 0; first < kiln_min(r->rows - top, (int64_t)BM); first += ROWS) {
        sum total[RUNS][RUN];
        int64_t matrices[RUNS], row[RUNS], column[RUNS];
        tile_each(run, RUNS) {
            const int32_t i = first + run / ACROSS, j = run % ACROSS * RUN;
            matrices[run] = matrix;
            row[run] = left + j < end ? top + i : r->rows;
            column[run] = left + j;
            tile_each(k, RUN)
                total[run][k] =
                    QUANTISED ? (sum)(int32_t)((uint32_t)sums[i][j + k] + row_terms[i] + column_terms[j + k])
                              : sums[i][j + k];
        }
        store_runs(RUNS, RUN, total, matrices, row, column, bias, scales, y, operands, r, false,
                   (result_part){ 0, 0, r->rows, r->columns });
    }
}

/* Host code. The checks return NULL or a refusal. */

/* What an operator's arguments say of one factor or of the result. */
typedef struct {
    const char *name;
    uint32_t dtype;
    double scale;
    int64_t zero;
    bool given; /* the caller passed the scale or the zero */
} quantised_tensor;

#define QUANTISED_TENSOR(p, a, tensor) \
    ((quantised_tensor){ #tensor, (a)->tensor.dtype, (a)->tensor##_scale, (a)->tensor##_zero, \
                         kiln_given(p, (a)->tensor##_scale) || kiln_given(p, (a)->tensor##_zero) })

static inline const char *prepare_factor(kiln_tiler *p, quantised_tensor t, as_signed *as)
{
    kiln_quantisation q;
    if (t.dtype == KILN_BOOL)
        return kiln_say(p, "%s is bool, but must be one of f32, f16, bf16, u8, s8", t.name);
    const char *refusal = kiln_make_quantisation(p, t.name, t.dtype, t.scale, (double)t.zero, t.given, &q);
    const int32_t flip = t.dtype == KILN_U8 ? 0x80 : 0;
    *as = (as_signed){ flip, refusal ? 0 : q.zero - flip };
    return refusal;
}

/* `input` has one scale, and `weights` may have `scales`, one for each of `channels`. With a y_scale the
   result has the input's type; without, 8-bit factors give their sums. y must have its shape. */
static inline const char *prepare_result(kiln_tiler *p, gemm_result *r, quantised_tensor input,
                                         quantised_tensor weights, kiln_operand scales, kiln_operand bias,
                                         int64_t channels, kiln_operand *y, quantised_tensor output,
                                         bool has_y_scale, const char *post)
{
    weights.given |= scales.dtype != KILN_NO_TYPE;
    const char *refusal = prepare_factor(p, input, &r->a) ?: prepare_factor(p, weights, &r->b);
    if (refusal)
        return refusal;
    kiln_set_type(p, y, QUANTISED && !has_y_scale ? KILN_I32 : input.dtype);
    if (RAW_SUMS && (output.given || (post && *post)))
        return "without y_scale the result is the i32 sums, which take neither y_zero nor post";
    if (bias.dtype && bias.count != channels)
        return kiln_say(p, "bias has %lld elements, but there are %lld output channels",
                        (long long)bias.count, (long long)channels);
    if (scales.dtype && (scales.rank > 1 || (scales.count != 1 && scales.count != channels)))
        return kiln_say(p,
                        "%s_scale must be one number, or a list of one for each of the %lld output channels",
                        weights.name, (long long)channels);
    r->biases = bias.dtype ? channels : 0;
    r->scale = (float)input.scale;
    r->scale_per_channel = scales.dtype && scales.count > 1;
    refusal =
        kiln_make_quantisation(p, "y", y->dtype, output.scale, (double)output.zero, output.given, &r->y);
    r->y_flip = y->dtype == KILN_S8 ? 0x80 : 0;
    r->y.zero += r->y_flip;
    return refusal ?: kiln_post_prepare(p, post, y->rank, y->shape, &r->post);
}

#endif
