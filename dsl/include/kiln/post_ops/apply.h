/* The kernel's half of post-ops.

   A chain applies to N runs of V values. A run's values are neighbours in the dense, row-major result. An
   operand is read one value at a time, unless kiln_post_use_runs has found better. The choice of step is
   made outside the loops over values, so it costs next to nothing. */
#ifndef KILN_POST_OPS_APPLY_H
#define KILN_POST_OPS_APPLY_H

#include <kiln/post_ops/chain.h>

#define KILN_POST_READ_AS_(type, value) \
    tile_each(i, N) \
        tile_each(j, COUNT) { \
            const type element = ((const type *)data)[(offset[i] & -COUNT) + j]; \
            t[i][j] = (float)(value); \
        }

/* Reads the first COUNT values of each run. */
static inline void kiln_post_read_(int N, int V, int COUNT, float t[N][V], const void *data,
                                   const kiln_post_operand_ *operand, const int64_t offset[N])
{
    const int32_t dtype = operand->dtype;
    if (dtype == KILN_F32) {
        KILN_POST_READ_AS_(float, element)
    } else if (dtype == KILN_F16) {
        KILN_POST_READ_AS_(kiln_f16, element)
    } else if (dtype == KILN_BF16) {
        KILN_POST_READ_AS_(kiln_bf16, element)
    } else {
        KILN_POST_READ_AS_(uint8_t, kiln_dequantise(uint8_t, element ^ operand->flip, operand->quantisation))
    }
}

/* Where the operand has the value for place `within` of each run. */
static inline void kiln_post_locate_(int N, int64_t offset[N], const int64_t position[N], int32_t within,
                                     const kiln_post *post, const kiln_post_operand_ *operand)
{
    int64_t rest[N];
    tile_each(i, N) {
        rest[i] = within ? kiln_min(position[i] + within, post->last) : position[i];
        offset[i] = 0;
    }
    const int32_t outermost = operand->rank - 1;
    for (int32_t d = 0; d < outermost; d++)
        tile_each(i, N) {
            int64_t outer = post->small ? kiln_divide((int32_t)rest[i], operand->axes[d].extent)
                                        : kiln_divide(rest[i], operand->axes[d].extent);
            offset[i] += (rest[i] - outer * operand->axes[d].extent.value) * operand->axes[d].stride;
            rest[i] = outer;
        }
    tile_each(i, N)
        offset[i] += rest[i] * operand->axes[outermost].stride;
}

static inline void kiln_post_fetch_(int N, int V, float t[N][V], const int64_t position[N],
                                    const kiln_post *post, const kiln_post_operand_ *operand,
                                    const void *data)
{
    int64_t offset[N];
    if (V == 1 || (operand->in_runs && operand->axes[0].stride == 1)) {
        kiln_post_locate_(N, offset, position, 0, post, operand);
        kiln_post_read_(N, V, V, t, data, operand, offset);
        return;
    }
    for (int32_t within = 0; within < (operand->in_runs ? 1 : V); within++) {
        float one[N][1];
        kiln_post_locate_(N, offset, position, within, post, operand);
        kiln_post_read_(N, 1, 1, one, data, operand, offset);
        tile_each(i, N)
            tile_each(j, V)
                t[i][j] = within == 0 || j == within ? one[i][0] : t[i][j];
    }
}

static inline float kiln_post_clamp_(float x, float least, float most)
{
    float raised = x <= least ? least : x; /* not fmaxf, which would lose a NaN */
    return raised > most ? most : raised;
}

static inline float kiln_post_logistic_(float x)
{
    return 1 / (1 + expf(-x));
}

/* gelu(x) = max(x, 0) - a Phi(-a) with a = |x|. log2 Phi(-a) is nearly a parabola, so a short polynomial fits
   it: to 7e-6 up to a = 6.5, where gelu is within 3e-10 of relu. That takes half the work of erfcf. */
static inline float kiln_post_gelu_(float x)
{
    float tail =
        exp2f(KILN_POLYNOMIAL_(fabsf(x), -1.76984736e-06f, 6.02403488e-05f, -0.000919429818f, 0.00846320204f,
                               -0.0538683012f, -0.458553404f, -1.15121901f, -0.999997139f));
    return fmaxf(x, 0) - fabsf(fminf(x, 20)) * tail; /* the tail carries a NaN; inf * 0 must not make one */
}

#define KILN_POST_MAP_(value) \
    tile_each(i, N) \
        tile_each(j, V) { \
            const float x = v[i][j]; \
            v[i][j] = (value); \
        } \
    break

static inline void kiln_post_combine_(int N, int V, float v[N][V], int32_t kind, float t[N][V])
{
    switch (kind) {
    case KILN_POST_ADD_: KILN_POST_MAP_(x + t[i][j]);
    case KILN_POST_MUL_: KILN_POST_MAP_(x * t[i][j]);
    case KILN_POST_PRELU_: KILN_POST_MAP_(x > 0 ? x : x * t[i][j]);
    default: KILN_POST_MAP_(t[i][j] > 0 && !isnan(x) ? t[i][j] : x * t[i][j]);
    }
}

static inline void kiln_post_activate_(int N, int V, float v[N][V], int32_t kind, float a, float b)
{
    switch (kind) {
    case KILN_POST_CLAMP_: KILN_POST_MAP_(kiln_post_clamp_(x, b, a));
    case KILN_POST_LINEAR_: KILN_POST_MAP_(a * x + b);
    case KILN_POST_LEAKY_RELU_: KILN_POST_MAP_(x > 0 ? x : a * x);
    case KILN_POST_GELU_: KILN_POST_MAP_(kiln_post_gelu_(x));
    case KILN_POST_GELU_TANH_:
        KILN_POST_MAP_(x * kiln_post_logistic_(x * (1.59576912f + 0.0713548163f * x * x)));
    case KILN_POST_SWISH_: KILN_POST_MAP_(x * kiln_post_logistic_(a * x));
    case KILN_POST_HARD_SWISH_: KILN_POST_MAP_(x * (kiln_post_clamp_(x + 3, 0, 6) * (1.0f / 6)));
    case KILN_POST_LOGISTIC_: KILN_POST_MAP_(kiln_post_logistic_(x));
    case KILN_POST_TANH_: KILN_POST_MAP_(a * tanhf(b * x));
    case KILN_POST_ELU_: KILN_POST_MAP_(x > 0 ? x : a * expm1f(x));
    case KILN_POST_SOFT_RELU_: KILN_POST_MAP_(fmaxf(x, 0) + log1pf(expf(-fabsf(x))));
    case KILN_POST_ABS_: KILN_POST_MAP_(fabsf(x));
    case KILN_POST_SQUARE_: KILN_POST_MAP_(x * x);
    default: KILN_POST_MAP_(sqrtf(x));
    }
}

/* Has the caches fetch what the chain will read at a position of the result, from operands of the result's
   size. */
static inline void kiln_post_prefetch(int64_t position, const kiln_post *post, const void *const operands[])
{
    for (int32_t s = 0; s < post->step_count; s++) { /* by steps, since those are what is baked */
        const int32_t o = post->steps[s].operand;
        if (post->steps[s].kind > KILN_POST_LAST_WITH_OPERAND_ || o < 0)
            continue;
        const kiln_post_operand_ *operand = &post->operands[o];
        const int32_t dtype = operand->dtype;
        const int32_t bytes = dtype == KILN_F32 ? 4 : dtype == KILN_F16 || dtype == KILN_BF16 ? 2 : 1;
        if (operand->rank == 1 && operand->axes[0].stride == 1)
            kiln_prefetch((const uint8_t *)operands[o] + position * bytes);
    }
}

/* v may be a tile or, inside tile_each, a private array. For a run that lies outside the result, give
   position 0. */
static inline void kiln_post_apply(int N, int V, float v[N][V], const int64_t position[N],
                                   const kiln_post *post, const void *const operands[])
{
    kiln_require((V & (V - 1)) == 0);
    for (int32_t s = 0; s < post->step_count; s++) {
        const kiln_post_step_ step = post->steps[s];
        if (step.kind > KILN_POST_LAST_WITH_OPERAND_) {
            kiln_post_activate_(N, V, v, step.kind, step.a, step.b);
            continue;
        }
        float t[N][V];
        if (step.operand < 0)
            tile_fill(t, step.a);
        else
            kiln_post_fetch_(N, V, t, position, post, &post->operands[step.operand], operands[step.operand]);
        kiln_post_combine_(N, V, v, step.kind, t);
    }
}

#endif
