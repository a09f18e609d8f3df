/* The knobs of depthwise_conv2d, and the tables that choose them. */
#ifndef DEPTHWISE_RULES_H
#define DEPTHWISE_RULES_H

#include <kiln/window.h>

typedef struct {
    int N0, M0, ROWS; /* a lane's outputs: channels, columns, rows */
    int TAPS, STRIDE; /* the filter's width and the stride, where a kernel is made for one; else 0 */
    int IMAGE;        /* the weights are read through the texture unit */
    int EARLY;        /* how many turns of a strip its loads run ahead */
    int LANES;
} depthwise_knobs;

/* clang-format off */

/* Our rules, for every GPU but Mali: the first row that fits wins. Narrow filters are bound by memory, and want
   wide accesses; wide ones leave registers for few channels. A lane with one channel needs no alignment. */
#define WIDEST (sizeof(T) == 4 ? 4 : 8)

#define STRIP_SETS \
    { .TAPS = 3, .STRIDE = 1, .N0 = 4, .M0 = 4, .EARLY = 1, .LANES = 128 }, \
    { .TAPS = 3, .STRIDE = 2, .N0 = 4, .M0 = 2, .EARLY = 1, .LANES = 128 }, \
    { .TAPS = 5, .STRIDE = 1, .N0 = 2, .M0 = 4, .EARLY = 1, .LANES = 128 }, \
    { .TAPS = 7, .STRIDE = 1, .N0 = 2, .M0 = 4, .EARLY = 1, .LANES = 128 }, \
    { .TAPS = 3, .STRIDE = 1, .N0 = 2, .M0 = 4, .EARLY = 1, .LANES = 128 }, \
    { .TAPS = 3, .STRIDE = 1, .N0 = 1, .M0 = 8, .EARLY = 1, .LANES = 128 }, \
    { .TAPS = 3, .STRIDE = 1, .N0 = 1, .M0 = 2, .EARLY = 1, .LANES = 128 }, \
    { .TAPS = 3, .STRIDE = 2, .N0 = 1, .M0 = 4, .EARLY = 1, .LANES = 128 }
#define EARLY_STRIP_SETS \
    { .TAPS = 3, .STRIDE = 1, .N0 = 4, .M0 = 4, .EARLY = 3, .LANES = 128 }, \
    { .TAPS = 3, .STRIDE = 2, .N0 = 4, .M0 = 2, .EARLY = 3, .LANES = 128 }
#define NHWC_SETS { .N0 = 4, .M0 = 4, .LANES = 128 }

#define NCHW_NARROW \
    { .TAPS = 3, .STRIDE = 1, .M0 = WIDEST, .ROWS = 4, .LANES = 128 }, \
    { .TAPS = 3, .STRIDE = 2, .M0 = 4,      .ROWS = 2, .LANES = 128 }
#define NCHW_WIDE \
    { .TAPS = 5, .STRIDE = 1, .M0 = 4,      .ROWS = 4, .LANES = 128 }

#define NCHW_SETS NCHW_NARROW, NCHW_WIDE

/* On a CPU, seven or eight sums hide the latency of two FMA units, and leave room in 16 registers. The types
   that must be widened gain little from a kernel for one filter. */
#define CPU_NHWC_ANY { .M0 = 4 }
#define CPU_NCHW_ANY { .STRIDE = 1, .ROWS = 4 }, { .STRIDE = 2, .ROWS = 4 }

#define CPU_NHWC_kiln_f32 \
    { .TAPS = 3, .STRIDE = 1, .M0 = 7 }, \
    { .TAPS = 3, .STRIDE = 2, .M0 = 7 }, \
    { .TAPS = 5, .STRIDE = 1, .M0 = 7 }, \
    { .TAPS = 7, .STRIDE = 1, .M0 = 7 }, CPU_NHWC_ANY
#define CPU_NCHW_kiln_f32 { .TAPS = 3, .STRIDE = 1, .ROWS = 4 }, CPU_NCHW_ANY

#define CPU_NHWC_kiln_f16  CPU_NHWC_ANY
#define CPU_NHWC_kiln_bf16 CPU_NHWC_ANY
#define CPU_NHWC_kiln_u8   CPU_NHWC_ANY
#define CPU_NHWC_kiln_s8   CPU_NHWC_ANY
#define CPU_NCHW_kiln_f16  CPU_NCHW_ANY
#define CPU_NCHW_kiln_bf16 CPU_NCHW_ANY
#define CPU_NCHW_kiln_u8   CPU_NCHW_ANY
#define CPU_NCHW_kiln_s8   CPU_NCHW_ANY

/* Arm Compute Library's rules for Mali, in nhwc. M is the depth multiplier. */
typedef enum { MALI_G71, MALI_BIFROST, MALI_VALHALL, MALI_G77 } mali_rule_set;

static const mali_rule_set mali_architectures[] = {
    [KILN_MALI_MIDGARD]          = MALI_G71,
    [KILN_MALI_BIFROST]          = MALI_BIFROST,
    [KILN_MALI_VALHALL]          = MALI_VALHALL,
    [KILN_MALI_FIFTH_GENERATION] = MALI_VALHALL,
};

static const struct {
    const char *name;
    mali_rule_set rules;
} mali_exceptions[] = {
    { "mali-g71", MALI_G71 },
    { "mali-g77", MALI_G77 },
};

/* When a lane takes several columns. Both need a stride and a dilation of 1 along x. */
typedef enum { IF_2_TO_8_WIDE, IF_M_IS_1 } mali_condition;

typedef struct {
    bool image;          /* whether IMAGE is allowed */
    int n0, n0_image;    /* when M = 1: without IMAGE, and with it */
    int n0_multiplied;   /* when M > 1: halved until it divides M */
    mali_condition when; /* otherwise M0 is 1 */
    int m0, m0_fives;    /* the latter when the input's width is a multiple of 5 */
} mali_rule;

/* By the bytes of an element, so bf16, for which Arm has no rule, goes with f16. */
static const mali_rule mali_rules[][5] = {
    /*                     image  n0  n0_image  n0_multiplied  when            m0  m0_fives */
    [MALI_G71][4]     = {  false,  4,        0,             4, IF_2_TO_8_WIDE,  2,        2 },
    [MALI_G71][2]     = {  false,  8,        0,             4, IF_2_TO_8_WIDE,  4,        5 },
    [MALI_G71][1]     = {  false,  4,        0,             1, IF_M_IS_1,       2,        2 },

    [MALI_BIFROST][4] = {  true,   4,        4,             4, IF_2_TO_8_WIDE,  2,        2 },
    [MALI_BIFROST][2] = {  true,   8,        4,             4, IF_2_TO_8_WIDE,  4,        5 },
    [MALI_BIFROST][1] = {  false,  4,        0,             1, IF_M_IS_1,       2,        2 },

    [MALI_VALHALL][4] = {  true,   4,        4,             4, IF_2_TO_8_WIDE,  2,        2 },
    [MALI_VALHALL][2] = {  true,   8,        4,             4, IF_2_TO_8_WIDE,  4,        5 },
    [MALI_VALHALL][1] = {  false,  4,        0,             1, IF_M_IS_1,       2,        2 },

    [MALI_G77][4]     = {  true,   4,        4,             4, IF_2_TO_8_WIDE,  2,        2 },
    [MALI_G77][2]     = {  true,   8,        4,             4, IF_2_TO_8_WIDE,  2,        2 },
    [MALI_G77][1]     = {  false,  4,        0,             1, IF_M_IS_1,       2,        2 },
};

/* Every knob set that those can yield, once N0 and M0 are cut down to a small output. */
#define MALI_SET(n0, m0, image) { .N0 = (n0), .M0 = (m0), .IMAGE = (image), .LANES = 64 }
#define M0_TO_2(n0, image) MALI_SET(n0, 1, image), MALI_SET(n0, 2, image)
#define M0_TO_5(n0, image) M0_TO_2(n0, image), MALI_SET(n0, 3, image), MALI_SET(n0, 4, image), MALI_SET(n0, 5, image)
#define N0_TO_4(columns) columns(1, 0), columns(2, 0), columns(3, 0), columns(4, 0)

#define MALI_SETS_kiln_f32  N0_TO_4(M0_TO_2), M0_TO_2(4, 1)
#define MALI_SETS_kiln_f16  N0_TO_4(M0_TO_5), M0_TO_5(4, 1), M0_TO_5(8, 0)
#define MALI_SETS_kiln_bf16 MALI_SETS_kiln_f16
#define MALI_SETS_kiln_u8   N0_TO_4(M0_TO_2)
#define MALI_SETS_kiln_s8   MALI_SETS_kiln_u8

/* clang-format on */

static inline bool is_mali(const kiln_profile *gpu)
{
    return gpu->architecture >= KILN_MALI_MIDGARD && gpu->architecture <= KILN_MALI_FIFTH_GENERATION;
}

static inline mali_rule_set mali_rules_of(const kiln_profile *gpu)
{
    for (size_t i = 0; i < sizeof mali_exceptions / sizeof *mali_exceptions; i++)
        if (__builtin_strcmp(gpu->name, mali_exceptions[i].name) == 0)
            return mali_exceptions[i].rules;
    return mali_architectures[gpu->architecture];
}

static inline depthwise_knobs mali_choice(const kiln_profile *gpu, size_t element_bytes, const kiln_window *s,
                                          int64_t multiplier)
{
    const mali_rule rule = mali_rules[mali_rules_of(gpu)][element_bytes];
    const int64_t channels = s->channels * multiplier, taps = s->h.kernel * s->w.kernel;
    const bool image = rule.image && channels % 4 == 0 && taps > 1 &&
                       (multiplier == 1 || multiplier % 4 == 0) && channels / 4 * taps <= gpu->max_texels;

    int n0 = multiplier > 1 ? rule.n0_multiplied : image ? rule.n0_image : rule.n0;
    while (multiplier > 1 && multiplier % n0 != 0)
        n0 /= 2;
    while (n0 > channels)
        n0 = channels == 3 ? 3 : n0 / 2;

    const bool several = s->w.stride == 1 && s->w.dilation == 1 &&
                         (rule.when == IF_M_IS_1 ? multiplier == 1 : s->w.kernel >= 2 && s->w.kernel <= 8);
    const int m0 = !several ? 1 : s->w.in % 5 == 0 ? rule.m0_fives : rule.m0;
    return (depthwise_knobs)MALI_SET(n0, (int)kiln_min(m0, s->w.out), image);
}

#endif
