/* matmul: y = post(a b + bias), over leading axes that broadcast as in NumPy.

   A block has BM x BN of the result, and walks along the common axis BK at a time. */
#include "gemm.h"

KILN_OP(matmul)
{
    KILN_DIMS(a_shape);
    KILN_DIMS(b_shape);
    KILN_DIMS(y_shape);
    KILN_DIMS(scales);
    KILN_DIM(biases);
    KILN_IN(T, a, a_shape);
    KILN_IN(W, b, b_shape);
    KILN_OPTIONAL_IN(bias_type, bias, biases);
    KILN_OPTIONAL_IN(float, b_scale, scales);
    KILN_OUT(Y, y, y_shape);
    KILN_INT(trans_a, 0);
    KILN_INT(trans_b, 0);
    KILN_QUANTISATION(a);
    KILN_INT(b_zero, 0);
    KILN_QUANTISATION(y);
    KILN_OPTIONAL_STRING(post);
    KILN_FURTHER_IN(operands, KILN_POST_OPERANDS);
};

/* A leading axis of the result, and how many matrices of a and of b a step along it passes. */
typedef struct {
    kiln_divisor extent;
    int64_t a_step, b_step;
} batch_axis;

typedef struct {
    int64_t depth, a_matrices, b_matrices;
    int32_t down, across; /* blocks to a matrix */
    int32_t transposed, batch_rank;
    kiln_divisor band, last_height; /* the blocks of a whole band, and the rows of them in the last */
    gemm_result r;
    batch_axis axes[KILN_MAX_RANK - 2]; /* innermost first */
} matmul_tiling;

typedef struct {
    int BM, BN, BK, STAGES, TRANSPOSED, RUN, LANES, PRODUCER, STAGED;
} matmul_knobs;

/* For TRANSPOSED: the kernel goes by strides, and takes a and b either way round. */
enum { EITHER_WAY = 4 };

/* Blocks that run together should share rows of a and columns of b, so they go down a band before across. */
enum { BAND = 16 };

enum { LARGE_BN = 192 };

/* Loads R x C from (row, column) of a matrix that has this many rows and columns before it is `turned`. */
#define load_matrix(tile, R, C, as, pointer, matrices, rows, columns, matrix, row, column, turned) \
    load_factors(R, C, &(tile), as, \
                 tile_strided(tile_view(pointer, matrices, rows, columns), (rows) * (columns), \
                              (turned) ? 1 : (columns), (turned) ? (rows) : 1), \
                 matrix, row, column)

KILN_KERNEL matmul_tiles(const T *a, const W *b, const bias_type *bias, const float *b_scale, Y *y,
                         const void *const operands[], matmul_tiling t, KILN_KNOB BM, KILN_KNOB BN,
                         KILN_KNOB BK, KILN_KNOB STAGES, KILN_KNOB TRANSPOSED, KILN_KNOB RUN, KILN_KNOB LANES,
                         KILN_KNOB STAGED)
{
    const bool TRANS_A = TRANSPOSED & KILN_TRANS_A, TRANS_B = TRANSPOSED & KILN_TRANS_B;
    const int32_t turned = TRANSPOSED == EITHER_WAY ? t.transposed : 0;
    const int64_t depth = TRANSPOSED == EITHER_WAY ? t.depth : (int32_t)t.depth, rows = t.r.rows,
                  columns = t.r.columns, matrix = tile_block(1);
    const float *const scales = b_scale;

    const int32_t block = (int32_t)tile_block(0), band = kiln_divide(block, t.band);
    const int32_t within = block - band * (int32_t)t.band.value,
                  height = kiln_min(t.down - band * BAND, BAND);
    const uint32_t across = height == BAND ? (uint32_t)within / BAND : kiln_divide(within, t.last_height);
    const int64_t top = (int64_t)(band * BAND + within - across * height) * BM, left = (int64_t)across * BN;

    int64_t of_a = 0, of_b = 0, rest = matrix;
    for (int32_t d = 0; d < t.batch_rank; d++) {
        const int64_t outer = kiln_divide(rest, t.axes[d].extent), at = rest - outer * t.axes[d].extent.value;
        of_a += at * t.axes[d].a_step;
        of_b += at * t.axes[d].b_step;
        rest = outer;
    }

    if (RUN == WIDE_RUN)
        prefetch_operands(BM, BN, &t.r, operands, matrix, top, left, columns);
    DECLARE_SUMS(BM, BN);
    tile_pipeline(turn, kiln_ceil_div(depth, BK), STAGES)
    {
        factor as[TRANS_A ? BK : BM][TRANS_A ? BM : BK], bs[TRANS_B ? BN : BK][TRANS_B ? BK : BN];
        const int64_t k = turn * BK;
        if (TRANS_A)
            load_matrix(as, BK, BM, t.r.a, a, t.a_matrices, depth, rows, of_a, k, top, false);
        else
            load_matrix(as, BM, BK, t.r.a, a, t.a_matrices, rows, depth, of_a, top, k, turned & KILN_TRANS_A);
        if (TRANS_B)
            load_matrix(bs, BN, BK, t.r.b, b, t.b_matrices, columns, depth, of_b, left, k, false);
        else
            load_matrix(bs, BK, BN, t.r.b, b, t.b_matrices, depth, columns, of_b, k, left,
                        turned & KILN_TRANS_B);
        multiply(BM, BN, BK, as, bs, TRANSPOSED % EITHER_WAY, t.r);
    }
    if (RUN == CPU_RUN)
        store_rows(BM, BN, RUN, sums_, row_terms_, column_terms_, bias, scales, y, operands, &t.r, matrix,
                   top, left, columns);
    else
        store_sums(BM, BN, RUN, LANES, STAGED, &t.r, false, matrix, top, left, columns);
}

/* An extent of an operand, counted from its last; 1 beyond its rank. */
static int64_t from_end(kiln_operand x, int back)
{
    return back <= x.rank ? x.shape[x.rank - back] : 1;
}

/* Sets the leading `rank` extents of `shape`. */
static const char *broadcast(kiln_tiler *p, const matmul *a, matmul_tiling *t, int rank, int64_t *shape)
{
    t->a_matrices = t->b_matrices = t->r.batch = 1;
    for (int d = 0; d < rank; d++) {
        const int64_t of_a = from_end(a->a, d + 3), of_b = from_end(a->b, d + 3);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return kiln_say(p, "the leading axes of a and b do not broadcast: %lld and %lld", (long long)of_a,
                            (long long)of_b);
        const int64_t extent = shape[rank - 1 - d] = of_a == 1 ? of_b : of_a;
        t->axes[d] = (batch_axis){ kiln_make_divisor(extent), of_a == 1 ? 0 : t->a_matrices,
                                   of_b == 1 ? 0 : t->b_matrices };
        if (__builtin_mul_overflow(t->r.batch, extent, &t->r.batch) ||
            __builtin_mul_overflow(t->a_matrices, of_a, &t->a_matrices) ||
            __builtin_mul_overflow(t->b_matrices, of_b, &t->b_matrices))
            return "the leading axes have more than 2^63 elements";
    }
    t->batch_rank = rank;
    return NULL;
}

/* As in NumPy, an a of one axis is a row and such a b is a column, and the result lacks that axis. */
static const char *prepare(kiln_tiler *p, matmul *a, matmul_tiling *t)
{
    if (a->a.rank < 1 || a->b.rank < 1)
        return "a and b must have at least one axis";
    if ((a->trans_a | a->trans_b) & ~1)
        return "trans_a and trans_b must be 0 or 1";
    const bool trans_a = a->trans_a && a->a.rank > 1, trans_b = a->trans_b || a->b.rank == 1;
    t->transposed = trans_a * KILN_TRANS_A + trans_b * KILN_TRANS_B;
    t->r.rows = from_end(a->a, 2 - trans_a);
    t->r.columns = from_end(a->b, 1 + trans_b);
    t->depth = from_end(a->a, 1 + trans_a);
    if (t->depth != from_end(a->b, 2 - trans_b))
        return kiln_say(p, "a has %lld columns, but b has %lld rows", (long long)t->depth,
                        (long long)from_end(a->b, 2 - trans_b));

    int64_t shape[KILN_MAX_RANK];
    int rank = kiln_max(kiln_max(a->a.rank, a->b.rank) - 2, 0);
    const char *refusal = broadcast(p, a, t, rank, shape);
    if (refusal)
        return refusal;
    if (a->a.rank > 1)
        shape[rank++] = t->r.rows;
    if (a->b.rank > 1)
        shape[rank++] = t->r.columns;
    kiln_set_shape(p, &a->y, rank, shape);

    kiln_matrix_work(p, 2 * (double)a->y.count * (double)t->depth, a->a.dtype);

    if (t->b_matrices == 1 && !trans_a && a->y.count > 0) { /* the matrices of a are then one tall one */
        t->r.rows *= t->r.batch;
        t->r.batch = t->a_matrices = 1;
        t->batch_rank = 0;
    }
    const quantised_tensor b = { "b", a->b.dtype, 1, a->b_zero, kiln_given(p, a->b_zero) };
    return prepare_result(p, &t->r, QUANTISED_TENSOR(p, a, a), b, a->b_scale, a->bias, t->r.columns, &a->y,
                          QUANTISED_TENSOR(p, a, y), kiln_given(p, a->y_scale), a->post);
}

static const char *tiles(kiln_tiler *p, const matmul *a, matmul_tiling *t, matmul_knobs k)
{
    if (k.TRANSPOSED != EITHER_WAY && k.TRANSPOSED != t->transposed)
        return "trans_a and trans_b differ from TRANSPOSED";
    if (k.TRANSPOSED != EITHER_WAY && t->depth > INT32_MAX)
        return "the common axis does not fit in 32 bits";
    const int64_t down = kiln_ceil_div(t->r.rows, k.BM), across = kiln_ceil_div(t->r.columns, k.BN);
    if (across > INT32_MAX / BAND || down > INT32_MAX)
        return "a matrix would need more than 2^31 blocks";
    t->down = (int32_t)down;
    t->across = (int32_t)across;
    t->band = kiln_make_divisor(BAND * across);
    t->last_height = kiln_make_divisor(down % BAND);
    kiln_launch(p, matmul_tiles, down * across, t->r.batch);
    kiln_post_use_runs(&t->r.post, k.RUN, t->r.columns);
    return NULL;
}

static const char *few_rows(kiln_tiler *p, const matmul *a, matmul_tiling *t, matmul_knobs k)
{
    if (t->r.rows <= 4 * k.BM)
        kiln_score(p, 3, "larger tiles would be mostly empty");
    else
        kiln_score(p, -1, "there are many rows");
    return tiles(p, a, t, k);
}

static const char *large(kiln_tiler *p, const matmul *a, matmul_tiling *t, matmul_knobs k)
{
    const char *refusal = tiles(p, a, t, k);
    if ((int64_t)t->down * t->across * t->r.batch >= p->profile->cores * 3 / 4)
        kiln_score(p, 1 + k.PRODUCER, "even these tiles keep the cores busy");
    return refusal;
}

/* Two of these share a core, and take a fiftieth longer than `large` for a column. But their last round may
   be fuller. */
static const char *square(kiln_tiler *p, const matmul *a, matmul_tiling *t, matmul_knobs k)
{
    const char *refusal = large(p, a, t, k);
    if (refusal)
        return refusal;
    const int64_t cores = p->profile->cores, strips = t->down * t->r.batch, blocks = strips * t->across;
    const int64_t large_rounds = kiln_ceil_div(strips * kiln_ceil_div(t->r.columns, LARGE_BN), cores);
    if (!(p->profile->features & KILN_FEATURE_MATRIX16_F16))
        kiln_score(p, -3, "without matrix units, a lane has too many sums");
    else if (blocks > cores &&
             2.04 * k.BN * (double)kiln_ceil_div(blocks, 2 * cores) < LARGE_BN * (double)large_rounds)
        kiln_score(p, 2, "larger tiles would leave more cores idle in the last round");
    return NULL;
}

/* Each block copies its factors into tiles, so the largest that give every core work are best. */
static const char *cached(kiln_tiler *p, const matmul *a, matmul_tiling *t, matmul_knobs k)
{
    const char *refusal = tiles(p, a, t, k);
    if (k.BM > 16 && t->r.rows <= 32)
        kiln_score(p, -1, "the tiles would be mostly empty");
    else if (k.BM > 64 && (int64_t)t->down * t->across * t->r.batch < p->profile->cores)
        kiln_score(p, -1, "so few tiles would leave cores idle");
    else if (k.BM > 64 && (t->r.rows * 4 < t->down * k.BM * 3L || t->r.columns * 4 < t->across * k.BN * 3L))
        kiln_score(p, -1, "the tiles would be a quarter empty");
    return refusal;
}

static const char *strided(kiln_tiler *p, const matmul *a, matmul_tiling *t, matmul_knobs k)
{
    kiln_score(p, -2, "it reads one element at a time");
    return tiles(p, a, t, k);
}

enum { NN = 0, TN = KILN_TRANS_A, NT = KILN_TRANS_B, LINE = 64 / sizeof(T) };

#define TILE(bm, bn, bk, transposed, lanes) { bm, bn, bk, 4, transposed, WIDE_RUN, lanes }
#define TWO_WAYS(bm, bn, bk, lanes) TILE(bm, bn, bk, NT, lanes), TILE(bm, bn, bk, NN, lanes)
#define THREE_WAYS(bm, bn, bk, lanes) TWO_WAYS(bm, bn, bk, lanes), TILE(bm, bn, bk, TN, lanes)

/* The largest tiles are costly to build, so only 16-bit types have them every way round. */
#define LARGE_kiln_f16(bn) THREE_WAYS(128, bn, 2 * LINE, 256)
#define LARGE_kiln_bf16 LARGE_kiln_f16
#define LARGE_kiln_f32(bn) TWO_WAYS(128, 128, 2 * LINE, 256)
#define LARGE_kiln_any8(bn) TILE(128, 128, 2 * LINE, NT, 256)
#define LARGE(bn) KILN_BY_TYPE(LARGE_, T, f32)(bn)

/* As many stages as leave room for the results' way out. */
#define FED_TILE(bn, stages, transposed) { 128, bn, 64, stages, transposed, WIDE_RUN, 256, true, 64 * (bn) }
#define SQUARE_TILE(transposed) { 128, 128, LINE, 2, transposed, WIDE_RUN, 128 }
#define MORE_kiln_f16 \
    { KILN_KEY_DIMENSION_BASE + 6, \
      "fed", \
      large, \
      { FED_TILE(256, 3, NT), FED_TILE(256, 3, NN), FED_TILE(128, 5, NT) }, \
      .isas = "sm_90" }, \
        { KILN_KEY_DIMENSION_BASE + 7, \
          "square", \
          square, \
          { SQUARE_TILE(NT), SQUARE_TILE(NN) }, \
          .isas = "vulkan" },
#define MORE_kiln_bf16 MORE_kiln_f16
#define MORE_kiln_f32
#define MORE_kiln_any8

#define CPU_TILE(bm, bn, bk, transposed) { bm, bn, bk, 1, transposed, CPU_RUN }
#define CACHED(bm, bn, bk) CPU_TILE(bm, bn, bk, NT), CPU_TILE(bm, bn, bk, NN)
#define CACHED_kiln_f32 CACHED(256, 256, 128), CACHED(64, 128, 128), CACHED(16, 64, 256)
#define CACHED_kiln_f16 CACHED(64, 128, 128)
#define CACHED_kiln_bf16 CACHED_kiln_f16
#define CACHED_kiln_any8 CACHED_kiln_f16

/* The large tiles are the largest that fit Vulkan's 48 KiB on NVIDIA's cards, and Hopper's registers. */
KILN_VARIANTS(matmul, matmul_tiling, matmul_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE, "tiles", tiles, { THREE_WAYS(64, 64, LINE, 128) }, .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 1,
      "few_rows",
      few_rows,
      { TWO_WAYS(16, 64, 4 * LINE, 128) },
      .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 2, "hopper", large, { LARGE(256) }, .isas = "sm_90" },
    { KILN_KEY_DIMENSION_BASE + 3,
      "large",
      large,
      { LARGE(LARGE_BN) },
      .isas = "vulkan,opencl,sm_80,sm_90,gfx908,gfx90a,gfx942,gfx950" },
    { KILN_KEY_DIMENSION_BASE + 8,
      "rdna",
      large,
      { TWO_WAYS(128, 128, LINE, 256) },
      .isas = "gfx1030,gfx1100,gfx1201" },
    { KILN_KEY_DIMENSION_BASE + 4, "strided", strided, { { 32, 32, 32, 2, EITHER_WAY, 1, 128 } } },
    { KILN_KEY_DIMENSION_BASE + 5, "cached", cached, { KILN_BY_TYPE(CACHED_, T, f32) }, .isas = "cpu" },
    KILN_BY_TYPE(MORE_, T, f32)
};
