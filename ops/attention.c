/* attention: y = softmax(scale q k^T) v, for each head. Several heads of q may share one of k and v.

   A block has BM queries and meets the keys BN at a time, so the scores never reach memory. It keeps each
   query's highest score so far, and rescales what it has summed whenever that rises. */
#include <kiln/dsl.h>

KILN_TYPE(T, f32, f16, bf16);

KILN_OP(attention)
{
    KILN_DIM(batch);
    KILN_DIM(heads);
    KILN_DIM(key_heads);
    KILN_DIM(queries);
    KILN_DIM(keys);
    KILN_DIM(depth);
    KILN_IN(T, q, batch, heads, queries, depth);
    KILN_IN(T, k, batch, key_heads, keys, depth);
    KILN_IN(T, v, batch, key_heads, keys, depth);
    KILN_OUT(T, y, batch, heads, queries, depth);
    KILN_INT(causal, 0);
    KILN_FLOAT(scale, 0);
};

typedef struct {
    int64_t heads, queries, keys, depth; /* the first counts those of the whole batch */
    float scale;                         /* for powers of two */
    int32_t causal, query_blocks;
    kiln_divisor sharing; /* heads of q to one of k */
} attention_tiling;

typedef struct {
    int BM, BN, D, STAGES, ANY_DEPTH, LANES, PRODUCER;
} attention_knobs;

/* Without ANY_DEPTH, the depth is at most D. With it, a block makes D of the result's columns. */
KILN_KERNEL attend(const T *q, const T *k, const T *v, T *y, attention_tiling t, KILN_KNOB BM, KILN_KNOB BN,
                   KILN_KNOB D, KILN_KNOB STAGES, KILN_KNOB ANY_DEPTH)
{
    /* The last queries see the most keys, so they start first. */
    const int64_t first = (t.query_blocks - 1 - tile_block(0)) * BM, head = tile_block(1);
    const int64_t column = ANY_DEPTH ? tile_block(2) * D : 0, key_head = kiln_divide(head, t.sharing);
    const int64_t seen = t.causal ? kiln_min(first + BM, t.keys) : t.keys;
    const kiln_view all_q = tile_view(q, t.heads, t.queries, t.depth);
    const kiln_view all_k = tile_view(k, t.heads, t.keys, t.depth),
                    all_v = tile_view(v, t.heads, t.keys, t.depth);
    T qs[BM][D];
    float out[BM][D], top[BM], total[BM];

    if (!ANY_DEPTH)
        tile_load(qs, all_q, head, first, 0, 0);
    tile_fill(out, 0);
    tile_fill(top, -0x1p127f);
    tile_fill(total, 0);

    tile_pipeline(turn, kiln_ceil_div(seen, BN), STAGES)
    {
        const int64_t key = turn * BN;
        T ks[BN][D], vs[BN][D], weights[BM][BN];
        float s[BM][BN], highest[BM], sum[BM];

        tile_load(vs, all_v, key_head, key, column, 0);
        tile_fill(s, 0);
        for (int64_t d = 0; d < (ANY_DEPTH ? t.depth : 1); d += D) {
            if (ANY_DEPTH)
                tile_load(qs, all_q, head, first, d, 0);
            tile_load(ks, all_k, key_head, key, d, 0);
            tile_mma(s, qs, ks, KILN_TRANS_B);
        }
        tile_each(i, BM)
            tile_each(j, BN)
                s[i][j] *= t.scale;

        const int32_t keys_left = (int32_t)kiln_min(seen - key, (int64_t)BN);
        const int32_t diagonal = t.causal ? (int32_t)kiln_min(first - key, (int64_t)BN) : BN;
        if (keys_left < BN || diagonal < BN)
            tile_each(i, BM)
                tile_each(j, BN)
                    s[i][j] = j < keys_left && j <= diagonal + i ? s[i][j] : -INFINITY;

        tile_row_max(highest, s);
        tile_each(i, BM) {
            highest[i] = fmaxf(highest[i], top[i]);
            sum[i] = exp2f(top[i] - highest[i]);
            top[i] = highest[i];
            total[i] *= sum[i];
        }
        tile_each(i, BM)
            tile_each(j, D)
                out[i][j] *= sum[i];
        tile_each(i, BM)
            tile_each(j, BN)
                weights[i][j] = (T)(s[i][j] = exp2f(s[i][j] - top[i]));
        tile_row_sum(sum, s);
        tile_each(i, BM)
            total[i] += sum[i];
        tile_mma(out, weights, vs);
    }

    tile_each(i, BM)
        total[i] = t.keys > 0 ? 1 / total[i] : 0;
    tile_each(i, BM)
        tile_each(j, D)
            out[i][j] *= total[i];
    tile_store(tile_view(y, t.heads, t.queries, t.depth), head, first, column, out);
}

static const char *prepare(kiln_tiler *p, attention *a, attention_tiling *t)
{
    if (a->key_heads ? a->heads % a->key_heads != 0 : a->heads != 0)
        return kiln_say(p, "q has %lld heads, which is not a multiple of the %lld of k and v",
                        (long long)a->heads, (long long)a->key_heads);
    if (a->causal & ~1)
        return "causal must be 0 or 1";
    const double scale =
        kiln_given(p, a->scale) ? a->scale : 1 / __builtin_sqrt((double)kiln_max(a->depth, 1));
    *t = (attention_tiling){ a->y.count ? a->batch * a->heads : 0,
                             a->queries,
                             a->keys,
                             a->depth,
                             (float)(scale * 1.4426950408889634),
                             (int32_t)a->causal,
                             .sharing = kiln_make_divisor(a->key_heads ? a->heads / a->key_heads : 1) };
    kiln_matrix_work(p, (a->causal ? 2 : 4) * (double)a->y.count * (double)a->keys, a->q.dtype);
    return isfinite(t->scale) ? NULL : "scale must be finite";
}

static const char *flash(kiln_tiler *p, const attention *a, attention_tiling *t, attention_knobs k)
{
    if (a->depth > k.D && !k.ANY_DEPTH)
        return "the depth is above D";
    const int64_t blocks = kiln_ceil_div(a->queries, k.BM);
    t->query_blocks = (int32_t)blocks;
    kiln_launch(p, attend, blocks, t->heads, kiln_ceil_div(a->depth, k.D));
    return NULL;
}

static const char *large(kiln_tiler *p, const attention *a, attention_tiling *t, attention_knobs k)
{
    if (kiln_ceil_div(a->queries, k.BM) * t->heads >= p->profile->cores && a->queries > k.BM / 2)
        kiln_score(p, 1 + k.PRODUCER, "even the largest tiles keep the cores busy");
    return flash(p, a, t, k);
}

static const char *fed(kiln_tiler *p, const attention *a, attention_tiling *t, attention_knobs k)
{
    const char *refusal = large(p, a, t, k);
    if (a->depth <= k.D / 2)
        kiln_score(p, -1, "half of a tile would be empty");
    else if (k.BN > k.BM && (a->causal || a->keys < 16L * k.BN))
        kiln_score(p, -1, "the last of such long turns would waste too much");
    return refusal;
}

/* clang-format off */
#define MORE_kiln_f16 \
    { KILN_KEY_DIMENSION_BASE + 3, "fed", fed, \
      { { 128, 176, 128, 2, .LANES = 256, .PRODUCER = true }, { 128, 128, 128, 3, .LANES = 256, .PRODUCER = true } }, "", "sm_90" },
#define MORE_kiln_bf16 MORE_kiln_f16
#define MORE_kiln_f32
/* clang-format on */

enum { HALVES = 4 / sizeof(T) };

KILN_VARIANTS(attention, attention_tiling, attention_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE,
      "flash",
      flash,
      { { 64, 16 * HALVES, 64, 3, .LANES = 128 },
        { 32 * HALVES, 16 * HALVES, 128, 3, .LANES = 64 * HALVES } } },
    { KILN_KEY_DIMENSION_BASE + 1,
      "large",
      large,
      { { 64 * HALVES, 64 * HALVES, 64, 3, .LANES = 256 },
        { 64 * HALVES, 64 * HALVES, 128, 3, .LANES = 256 } },
      "",
      "sm_90" },
    { KILN_KEY_DIMENSION_BASE + 2, "any_depth", flash, { { 32, 16, 64, 1, true, 64 } } },
    KILN_BY_TYPE(MORE_, T, f32)
};
