/* Host helpers for operators that slide a window over images: pooling and convolution. Each returns NULL or
   a refusal, so a prepare function chains them:

       kiln_window w = kiln_window_over(a->x, nhwc);
       kiln_window_kernel(p, &w, a->kernel) ?: kiln_window_steps(p, &w, a->stride, a->pad, a->dilation, false)
           ?: kiln_window_slide(p, &w, false) ?: kiln_window_output(p, &w, &a->y, nhwc, w.channels);

   Once they pass, an axis's padded extent and the window's span fit in an int64_t. */
#ifndef KILN_WINDOW_H
#define KILN_WINDOW_H

#include <kiln/dsl.h>

/* Tap k of output o reads the input at o * stride - before + k * dilation. */
typedef struct {
    int64_t in, out, kernel, stride, dilation, before, after;
} kiln_window_axis;

typedef struct {
    int64_t batch, channels;
    kiln_window_axis h, w;
} kiln_window;

/* Starts a window over a tensor of rank 4. The caller then sets h.kernel and w.kernel, or reads them. */
static inline kiln_window kiln_window_over(kiln_operand x, bool nhwc)
{
    return (kiln_window){
        x.shape[0], x.shape[nhwc ? 3 : 1], { x.shape[nhwc ? 1 : 2] }, { x.shape[nhwc ? 2 : 3] }
    };
}

static inline const char *kiln_ints_at_least_(kiln_tiler *p, const char *name, kiln_ints ints, int64_t least)
{
    for (int64_t i = 0; i < ints.count; i++)
        if (ints.at[i] < least)
            return kiln_say(p, "%s must be at least %lld, but has %lld", name, (long long)least,
                            (long long)ints.at[i]);
    return NULL;
}

/* Reads (h, w), or one number for both. An absent attribute leaves them alone. */
static inline const char *kiln_read_pair(kiln_tiler *p, const char *name, kiln_ints ints, int64_t least,
                                         int64_t *h, int64_t *w)
{
    if (ints.count > 2)
        return kiln_say(p, "%s takes one number or two (h, w), but has %lld", name, (long long)ints.count);
    if (ints.count > 0) {
        *h = ints.at[0];
        *w = ints.at[ints.count - 1];
    }
    return kiln_ints_at_least_(p, name, ints, least);
}

static inline const char *kiln_window_kernel(kiln_tiler *p, kiln_window *w, kiln_ints kernel)
{
    if (kernel.count == 0)
        return "kernel takes one number or two (h, w), but has 0";
    return kiln_read_pair(p, "kernel", kernel, 1, &w->h.kernel, &w->w.kernel);
}

/* Reads the other attributes. An absent stride is the kernel if `abutting`, and else 1. */
static inline const char *kiln_window_steps(kiln_tiler *p, kiln_window *w, kiln_ints stride, kiln_ints pad,
                                            kiln_ints dilation, bool abutting)
{
    if (w->h.kernel < 1 || w->w.kernel < 1)
        return kiln_say(p, "the %lldx%lld window is empty", (long long)w->h.kernel, (long long)w->w.kernel);
    if (pad.count == 3 || pad.count > 4)
        return kiln_say(p,
                        "pad takes one number, two (h, w) or four (top, left, bottom, right), but has %lld",
                        (long long)pad.count);
    int64_t *sides[] = { &w->h.before, &w->w.before, &w->h.after, &w->w.after };
    for (int i = 0; i < 4; i++)
        *sides[i] = pad.count ? pad.at[i % pad.count] : 0;
    w->h.stride = abutting ? w->h.kernel : 1;
    w->w.stride = abutting ? w->w.kernel : 1;
    w->h.dilation = w->w.dilation = 1;
    return kiln_ints_at_least_(p, "pad", pad, 0)
               ?: kiln_read_pair(p, "stride", stride, 1, &w->h.stride, &w->w.stride)
               ?: kiln_read_pair(p, "dilation", dilation, 1, &w->h.dilation, &w->w.dilation);
}

static inline bool kiln_window_measure_(const kiln_window_axis *a, int64_t *span, int64_t *padded)
{
    return !__builtin_mul_overflow(a->kernel - 1, a->dilation, span) &&
           !__builtin_add_overflow(*span, 1, span) && !__builtin_add_overflow(a->in, a->before, padded) &&
           !__builtin_add_overflow(*padded, a->after, padded);
}

/* In ceil mode a last window may hang over the padding's end, if it starts before the input's. */
static inline int64_t kiln_window_count_(const kiln_window_axis *a, int64_t room, bool ceil_mode)
{
    int64_t count = room / a->stride + 1;
    if (!ceil_mode)
        return count;
    count += room % a->stride != 0;
    return count - (count > 1 && count > kiln_ceil_div(a->in + a->before, a->stride));
}

/* Sets h.out and w.out. */
static inline const char *kiln_window_slide(kiln_tiler *p, kiln_window *w, bool ceil_mode)
{
    int64_t span[2], padded[2];
    if (!kiln_window_measure_(&w->h, &span[0], &padded[0]) ||
        !kiln_window_measure_(&w->w, &span[1], &padded[1]))
        return "the dilated window or the padded input is too large for 64 bits";
    if (span[0] > padded[0] || span[1] > padded[1])
        return kiln_say(p, "the %lldx%lld window is larger than the padded %lldx%lld input",
                        (long long)span[0], (long long)span[1], (long long)padded[0], (long long)padded[1]);
    w->h.out = kiln_window_count_(&w->h, padded[0] - span[0], ceil_mode);
    w->w.out = kiln_window_count_(&w->w, padded[1] - span[1], ceil_mode);
    return NULL;
}

/* Gives an output the shape of `channels` planes of h.out by w.out. Always NULL. */
static inline const char *kiln_window_output(kiln_tiler *p, const kiln_window *w, kiln_operand *y, bool nhwc,
                                             int64_t channels)
{
    kiln_set_shape(p, y, 4,
                   nhwc ? (const int64_t[]){ w->batch, w->h.out, w->w.out, channels }
                        : (const int64_t[]){ w->batch, channels, w->h.out, w->w.out });
    return NULL;
}

/* Whether a kernel may hold this axis's coordinates in an int32_t, even for a tile that overshoots the output
   by up to 1024 windows. */
static inline bool kiln_window_is_small(const kiln_window_axis *a)
{
    return a->in + a->before + a->after < 1 << 29 && a->stride < 1 << 19 && a->dilation < 1 << 19;
}

#endif
