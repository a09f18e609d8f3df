/* What the three directions of a convolution share: its geometry, and its view as a matrix product.

   A *pixel* is a place (n, p, q) of y, and a *term* is a place in one filter: a tap and an input channel, in
   the order of the weights. The patches are the matrix of pixels by terms that has, for each, the element of
   x which they meet at. Then in each group

       y = patches w'        dw = dy' patches

   The patches are never stored: kernels gather a tile of them at a time. A tile's last axis is the one along
   which memory runs, so it has terms for nhwc and pixels for nchw. */
#ifndef CONV_H
#define CONV_H

#include <kiln/dsl.h>
#include <kiln/window.h>

#define CONV_ATTRIBUTES \
    KILN_OPTIONAL_INTS(stride); \
    KILN_OPTIONAL_INTS(pad); \
    KILN_OPTIONAL_INTS(dilation); \
    KILN_CHOICE(layout, nchw, nhwc); \
    KILN_INT(groups, 1)

/* Strides of a tensor of either layout. A filter's taps are its rows and columns. */
typedef struct {
    int64_t image, group, row, column, channel;
} conv_steps;

/* How to take a pixel's number apart. Where pixels lie in runs, the first divides their runs. */
typedef struct {
    kiln_divisor line_runs, lines;
    int32_t columns;
} conv_plane;

typedef struct {
    kiln_window window;
    int64_t groups, inputs, outputs; /* the channels are those of one group */
    int64_t pixels, terms;
    conv_steps x, w, y;
    conv_plane plane;
    /* A term has three digits: (r, s, c) for nhwc and (c, r, s) for nchw. These are the last two bases. */
    kiln_divisor low_term_runs, middle_terms;
    int64_t low_terms;
    int64_t tap_row, tap_column; /* the strides in x from one tap to the next */
    bool nhwc;
} conv_geometry;

typedef struct {
    int BM, BN, BK, STAGES, CHANNELS_LAST, RUN, LANES, STAGED;
} conv_knobs;

/* Tiles of 128 pixels by 64 channels, for an operator whose type is T. */
#define WIDE (int)(16 / sizeof(T))
#define LINE (int)(64 / sizeof(T))
#define SHORT_LINE (sizeof(T) == 4 ? 16 : 32)
/* clang-format off */
#define NHWC_RUNS { 128, 64, LINE, 4, true, WIDE, 256 }
#define NCHW_RUNS { 64, 128, LINE, 4, false, WIDE, 256 }
#define ELEMENTS { 64, 128, SHORT_LINE, 2, false, 1, 256 }
/* clang-format on */

/* Which stride a kernel knows to be 1, so that it can read runs. */
enum { NO_RUNS, CHANNEL_RUNS, PIXEL_RUNS };
#define RUNS_OF(CHANNELS_LAST, RUN) ((RUN) == 1 ? NO_RUNS : (CHANNELS_LAST) ? CHANNEL_RUNS : PIXEL_RUNS)

/* x and y as (image, group, row, column, channel), and w as (filter, group, row, column, channel). */
#define conv_view_(pointer, g, steps, RUNS, images, rows, columns, channels) \
    tile_strided(tile_view(pointer, images, (g).groups, rows, columns, channels), (steps).image, \
                 (steps).group, (steps).row, (RUNS) == PIXEL_RUNS ? 1 : (steps).column, \
                 (RUNS) == CHANNEL_RUNS ? 1 : (steps).channel)
#define view_x(pointer, g, RUNS) \
    conv_view_(pointer, g, (g).x, RUNS, (g).window.batch, (g).window.h.in, (g).window.w.in, (g).inputs)
#define view_y(pointer, g, RUNS) \
    conv_view_(pointer, g, (g).y, RUNS, (g).window.batch, (g).window.h.out, (g).window.w.out, (g).outputs)
#define view_w(pointer, g, RUNS) \
    conv_view_(pointer, g, (g).w, RUNS, (g).outputs, (g).window.h.kernel, (g).window.w.kernel, (g).inputs)

typedef struct {
    int32_t image, row, column, channel;
} conv_place;

/* A place's indices for one of those views. */
#define AT(place, group) (place).image, group, (place).row, (place).column, (place).channel

/* The run that a number is in. Unsigned, this is a shift, which the compiler knows neighbours to share. */
static inline int32_t run_of(int32_t number, int RUN)
{
    return (int32_t)((uint32_t)number / RUN);
}

static inline conv_place place_of_pixel(const conv_plane *plane, int RUNS, int RUN, int32_t pixel,
                                        int32_t channel)
{
    const int32_t line = kiln_divide(run_of(pixel, RUNS == PIXEL_RUNS ? RUN : 1), plane->line_runs);
    const int32_t column = pixel - line * plane->columns;
    if (RUNS == PIXEL_RUNS) /* an image is then one line */
        return (conv_place){ line, 0, column, channel };
    const int32_t image = kiln_divide(line, plane->lines);
    return (conv_place){ image, line - image * (int32_t)plane->lines.value, column, channel };
}

static inline int32_t input_of(const kiln_window_axis *a, int32_t output, int32_t tap)
{
    return (output * (int32_t)a->stride - (int32_t)a->before) + tap * (int32_t)a->dilation;
}

/* A term's place in a filter. Beyond the last term, its first digit is too large. */
static inline conv_place place_of_term(const conv_geometry *g, bool nhwc, int RUN, int32_t first_term,
                                       int32_t further)
{
    const int32_t rest = kiln_divide(run_of(first_term, RUN) + run_of(further, RUN), g->low_term_runs);
    const int32_t low = first_term + further - rest * (int32_t)g->low_terms;
    const int32_t high = kiln_divide(rest, g->middle_terms);
    const int32_t middle = rest - high * (int32_t)g->middle_terms.value;
    return (conv_place){ 0, nhwc ? high : middle, nhwc ? middle : low, nhwc ? low : high };
}

/* Where an element of the patches is in x. Padding, and what lies beyond the matrix, is outside. */
static inline conv_place place_in_x(const conv_geometry *g, bool nhwc, int RUNS, int RUN, int32_t pixel,
                                    int32_t first_term, int32_t further)
{
    const conv_place y = place_of_pixel(&g->plane, RUNS, RUN, pixel, first_term + further);
    if (RUNS == PIXEL_RUNS) /* only pointwise convolutions have these */
        return y;
    const conv_place w = place_of_term(g, nhwc, RUN, first_term, further);
    const int32_t row =
        nhwc && w.row >= (int32_t)g->window.h.kernel ? -1 : input_of(&g->window.h, y.row, w.row);
    return (conv_place){ y.image, row, input_of(&g->window.w, y.column, w.column), w.channel };
}

typedef struct {
    bool inside;
    int64_t offset;
} conv_element;

/* The same for nhwc, as the sum of a pixel's part and a term's. A walk along the terms then multiplies once
   a turn, and not for each pixel. */
static inline conv_element element_in_x(const conv_geometry *g, int RUN, int32_t group, int32_t pixel,
                                        int32_t first_term, int32_t further)
{
    const kiln_window *s = &g->window;
    const conv_place y = place_of_pixel(&g->plane, CHANNEL_RUNS, RUN, pixel, 0),
                     w = place_of_term(g, true, RUN, first_term, further);
    const int32_t top = input_of(&s->h, y.row, 0), down = w.row * (int32_t)s->h.dilation;
    const int32_t left = input_of(&s->w, y.column, 0), across = w.column * (int32_t)s->w.dilation;
    const uint32_t rows = w.row < (int32_t)s->h.kernel ? (uint32_t)s->h.in : 0;
    const int64_t corner = y.image * g->x.image + group * g->x.group + top * g->x.row + left * g->x.column;
    return (conv_element){ y.image < (int32_t)s->batch && (uint32_t)(top + down) < rows &&
                               (uint32_t)(left + across) < (uint32_t)s->w.in,
                           corner + (w.row * g->tap_row + w.column * g->tap_column + w.channel) };
}

/* Fills a tile whose axes are pixels and something else. `place` is an expression of `pixel` and of `other`,
   the index along that axis, and `value` one of that place, `at`. */
#define gather(tile, PIXELS_FIRST, first_pixel, place, value) \
    tile_each(i_, (int)(sizeof(tile) / sizeof((tile)[0]))) \
        tile_each(j_, (int)(sizeof((tile)[0]) / sizeof((tile)[0][0]))) { \
            const int32_t pixel = (first_pixel) + ((PIXELS_FIRST) ? i_ : j_); \
            const int32_t other = (PIXELS_FIRST) ? j_ : i_; \
            const __auto_type at = (place); \
            (tile)[i_][j_] = (value); \
        }

/* One element of a view; 0 outside it. */
#define element_of(type, ...) \
    ({ \
        type element_[1]; \
        tile_load(element_, __VA_ARGS__, 0); \
        element_[0]; \
    })

/* Sets one element of a view, if it is inside. */
#define set_element(value, ...) \
    do { \
        float element_[1] = { value }; \
        tile_store(__VA_ARGS__, element_); \
    } while (0)

/* The direct kernels work in 64 bits. */
typedef struct {
    int64_t image, group, row, column, channel;
} conv_wide_place;

/* The bases of an index into a dense tensor, innermost first. */
typedef struct {
    kiln_divisor bases[3], channels;
} conv_digits;

/* The channel is counted within its group. */
static inline conv_wide_place place_of_index(int64_t index, const conv_digits *d, bool nhwc)
{
    int64_t digit[3];
    for (int i = 0; i < 3; i++) {
        const int64_t rest = kiln_divide(index, d->bases[i]);
        digit[i] = index - rest * d->bases[i].value;
        index = rest;
    }
    const int64_t channel = nhwc ? digit[0] : digit[2], group = kiln_divide(channel, d->channels);
    return (conv_wide_place){ index, group, nhwc ? digit[2] : digit[1], nhwc ? digit[1] : digit[0],
                              channel - group * d->channels.value };
}

static inline int64_t wide_input_of(const kiln_window_axis *a, int64_t output, int64_t tap)
{
    return output * a->stride - a->before + tap * a->dilation;
}

/* Host code. The checks return NULL or a refusal. */

static inline conv_digits digits_of(kiln_operand t, int64_t channels_of_group)
{
    return (conv_digits){ { kiln_make_divisor(t.shape[3]), kiln_make_divisor(t.shape[2]),
                            kiln_make_divisor(t.shape[1]) },
                          kiln_make_divisor(channels_of_group) };
}

/* Only the extents of an empty tensor can overflow, and nothing reads that. */
static inline int64_t times(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static inline conv_steps steps_of(bool nhwc, int64_t groups, int64_t rows, int64_t columns, int64_t channels)
{
    const int64_t all = groups * channels, plane = times(rows, columns);
    return nhwc ? (conv_steps){ times(plane, all), channels, times(columns, all), all, 1 }
                : (conv_steps){ times(plane, all), times(plane, channels), columns, 1, plane };
}

static inline const char *has_four_axes(kiln_tiler *p, const char *name, kiln_operand t)
{
    return t.rank == 4 ? NULL : kiln_say(p, "%s must have 4 axes, but has %d", name, t.rank);
}

static inline const char *split_channels(kiln_tiler *p, const char *what, int64_t channels, int64_t groups,
                                         int64_t *each)
{
    if (groups < 1)
        return kiln_say(p, "groups must be at least 1, but is %lld", (long long)groups);
    *each = channels / groups;
    return channels % groups ? kiln_say(p, "the %lld %s do not split into %lld groups", (long long)channels,
                                        what, (long long)groups)
                             : NULL;
}

static inline void set_image_shape(kiln_tiler *p, kiln_operand *t, bool nhwc, int64_t images,
                                   int64_t channels, int64_t rows, int64_t columns)
{
    kiln_window_output(p, &(kiln_window){ images, .h.out = rows, .w.out = columns }, t, nhwc, channels);
}

static inline void take_kernel_of(kiln_operand w, conv_geometry *g)
{
    const kiln_window filters = kiln_window_over(w, g->nhwc);
    g->window.h.kernel = filters.h.in;
    g->window.w.kernel = filters.w.in;
}

static inline bool is_pointwise(const conv_geometry *g, int64_t stride)
{
    const kiln_window_axis *h = &g->window.h, *w = &g->window.w;
    return h->kernel == 1 && w->kernel == 1 && !(h->before | h->after | w->before | w->after) &&
           h->stride == stride && w->stride == stride;
}

static inline void measure(conv_geometry *g)
{
    const kiln_window *s = &g->window;
    g->pixels = times(s->batch, times(s->h.out, s->w.out));
    g->terms = times(g->inputs, times(s->h.kernel, s->w.kernel));
    g->x = steps_of(g->nhwc, g->groups, s->h.in, s->w.in, g->inputs);
    g->y = steps_of(g->nhwc, g->groups, s->h.out, s->w.out, g->outputs);
    g->w = steps_of(g->nhwc, 1, s->h.kernel, s->w.kernel, g->inputs);
    g->w.group = times(g->outputs, g->terms);
}

/* Completes a geometry that has its layout, the shape of x, and the kernel. */
#define prepare_geometry(p, a, g, filters) \
    prepare_geometry_(p, g, filters, (a)->groups, (a)->stride, (a)->pad, (a)->dilation)

static inline const char *prepare_geometry_(kiln_tiler *p, conv_geometry *g, int64_t filters, int64_t groups,
                                            kiln_ints stride, kiln_ints pad, kiln_ints dilation)
{
    g->groups = groups;
    const char *refusal = split_channels(p, "input channels", g->window.channels, groups, &g->inputs)
                              ?: split_channels(p, "output channels", filters, groups, &g->outputs)
                              ?: kiln_window_steps(p, &g->window, stride, pad, dilation, false)
                              ?: kiln_window_slide(p, &g->window, false);
    if (!refusal)
        measure(g);
    return refusal;
}

static inline const char *check_dy(kiln_tiler *p, const conv_geometry *g, kiln_operand dy)
{
    const kiln_window *s = &g->window, found = kiln_window_over(dy, g->nhwc);
    if (found.batch == s->batch && found.h.in == s->h.out && found.w.in == s->w.out)
        return NULL;
    return kiln_say(p, "dy has %lld images of %lldx%lld, but the convolution gives %lld of %lldx%lld",
                    (long long)found.batch, (long long)found.h.in, (long long)found.w.in, (long long)s->batch,
                    (long long)s->h.out, (long long)s->w.out);
}

static inline void declare_work(kiln_tiler *p, const conv_geometry *g, uint32_t dtype)
{
    kiln_matrix_work(p, 2 * (double)g->pixels * (double)g->terms * (double)(g->groups * g->outputs), dtype);
}

static inline void score_direct(kiln_tiler *p, const conv_geometry *g)
{
    if (g->inputs * g->outputs <= 4 && g->groups > 1)
        kiln_score(p, 9, "groups this small would leave a product's tiles nearly empty");
    else
        kiln_score(p, -9, "it uses no matrix unit, and reuses nothing");
}

static inline conv_plane plane_of(int64_t rows, int64_t columns, int run)
{
    return (conv_plane){ kiln_make_divisor(columns / run), kiln_make_divisor(rows), (int32_t)columns };
}

static inline int pixel_run(conv_knobs k)
{
    return k.CHANNELS_LAST ? 1 : k.RUN;
}

enum { MOST_PLACES = 1 << 29 };

/* Checks what every GEMM kernel needs. For runs of pixels, it makes each image one line. */
static inline const char *prepare_gemm(kiln_tiler *p, conv_geometry *g, conv_knobs k)
{
    kiln_window *s = &g->window;
    if (pixel_run(k) > 1) {
        if (!is_pointwise(g, 1))
            return "pixels lie in runs only for a 1x1 filter with stride 1 and no padding";
        s->w.in = s->w.out = times(s->h.in, s->w.in);
        s->h.in = s->h.out = 1;
        measure(g);
        if (s->w.out % k.RUN)
            return "an image's pixels are not a multiple of RUN";
    }
    const double batch = (double)kiln_max(s->batch, 1L);
    if (!kiln_window_is_small(&s->h) || !kiln_window_is_small(&s->w) ||
        batch * (double)kiln_max(s->h.in, s->h.out) * (double)kiln_max(s->w.in, s->w.out) > MOST_PLACES ||
        (double)g->inputs * (double)s->h.kernel * (double)s->w.kernel > MOST_PLACES ||
        g->groups * g->outputs > MOST_PLACES)
        return "its coordinates would not fit in 32 bits";
    if (k.RUN > 1)
        kiln_score(p, 2, "it reads runs of 16 bytes");
    return NULL;
}

/* The same, for a kernel that calls place_in_x. */
static inline const char *prepare_patches(kiln_tiler *p, conv_geometry *g, conv_knobs k)
{
    const kiln_window *s = &g->window;
    const int channel_run = k.CHANNELS_LAST ? k.RUN : 1;
    const char *refusal = prepare_gemm(p, g, k);
    if (refusal)
        return refusal;
    g->plane = plane_of(s->h.out, s->w.out, pixel_run(k));
    g->tap_row = times(g->x.row, s->h.dilation);
    g->tap_column = times(g->x.column, s->w.dilation);
    g->low_terms = g->nhwc ? g->inputs : s->w.kernel;
    g->low_term_runs = kiln_make_divisor(g->low_terms / channel_run);
    g->middle_terms = kiln_make_divisor(g->nhwc ? s->w.kernel : s->h.kernel);
    return g->inputs % channel_run ? "a group's input channels are not a multiple of RUN" : NULL;
}

static inline const char *check_layout(const conv_geometry *g, conv_knobs k)
{
    return g->nhwc == k.CHANNELS_LAST ? NULL : "the layout differs from CHANNELS_LAST";
}

/* The solvers of a direction share the convolutions out among them. */
static inline const char *only_pointwise(const conv_geometry *g, int64_t stride)
{
    return is_pointwise(g, stride) ? NULL
           : stride == 1           ? "it takes only a 1x1 filter with stride 1 and no padding"
                                   : "it takes only a 1x1 filter with stride 2 and no padding";
}

static inline const char *not_pointwise(const conv_geometry *g, int64_t stride)
{
    return is_pointwise(g, stride) ? "a pointwise variant takes this" : NULL;
}

#endif
