/* max_unpool2d: y is real zero, but for each value of x at its index. Of equal indices the last wins.

   Scattering takes three launches: clear an owner for each output, let the inputs claim theirs by an atomic
   maximum, and copy from the owners. But indices nearly always lie in their windows, and then one gather does
   it all. It raises a flag at any index that does not; the scatter follows, and returns at once without it.
 */
#include "pooling.h"

KILN_TYPE(T, any8, any16, any32);
KILN_TYPE(I, i64, u32);

KILN_OP(max_unpool2d)
{
    KILN_DIM(n);
    KILN_DIM(d1);
    KILN_DIM(d2);
    KILN_DIM(d3);
    KILN_DIMS(unpooled);
    KILN_IN(T, x, n, d1, d2, d3);
    KILN_IN(I, indices, n, d1, d2, d3);
    KILN_OUT(T, y, unpooled);
    KILN_INTS(kernel);
    KILN_OPTIONAL_INTS(stride);
    KILN_OPTIONAL_INTS(pad);
    KILN_OPTIONAL_INTS(size);
    KILN_CHOICE(layout, nchw, nhwc);
    KILN_CHOICE(index_mode, plane, batch, tensor);
    KILN_QUANTISATION(x);
    KILN_DATA_ERROR(outside, "an index is outside the output");
};

enum { WIDE = sizeof(T) == 4 ? 4 : 8, CHUNK = 512, PART = 4096, MOST_FLAGS = 256 };

/* The axes are those of the pooling that is undone: `in` is an extent of y, and `out` of x. */
typedef struct {
    kiln_divisor across, cols, rows; /* a gather's runs in the depth, runs in a row of cells, rows of cells */
    int32_t runs, band;              /* the latter on a CPU: rows of cells to a block */
    int32_t flags;                   /* in `stray`, if each block of the gather has its own; else 0 */
    T zero;
    int64_t images;
    kiln_divisor depth;
    pool_numbering numbering;
    kiln_window_axis h, w;
    kiln_divisor places; /* of x */
    int64_t inputs, outputs, sweep;
    int32_t owner_shift;
    bool gathered;
} unpool_tiling;

/* An owner has 32 bits, so for vast inputs it names a group of 2^OWNER_SHIFT of them, which is then searched.
 */
typedef struct {
    int REACH, RUN, LANES, OWNER_SHIFT;
} unpool_knobs;

/* A gather's positions fit in 32 bits, so an index that does not becomes one that matches none. */
static inline int32_t narrowed(I index)
{
    return index >> 31 ? -1 : (int32_t)index;
}

/* The index of an output, less that of its plane's first. Outside the output it is none that an input has. */
static inline int32_t index_at(const unpool_tiling *t, int32_t row, int32_t col)
{
    bool inside = (uint32_t)row < (uint32_t)t->h.in && (uint32_t)col < (uint32_t)t->w.in;
    return inside ? (row * (int32_t)t->w.in + col) * (int32_t)t->numbering.per_place : INT32_MIN;
}

/* A flag that all blocks share must first be cleared, which takes as long as a small gather. */
static inline void report_strays(int LANES, int32_t (*strayed)[LANES], int32_t *stray, const unpool_tiling *t)
{
    if (t->flags) {
        int32_t any;
        tile_row_max(any, *strayed);
        stray[tile_block(0)] = any;
        return;
    }
    tile_each(i, LANES)
        if ((*strayed)[i])
            kiln_atomic_or(stray, 1);
}

/* The output is cut into cells of one stride, and a lane writes RUN channels of one. Window (row, col) starts
   in cell (row, col), and covers at most REACH cells each way. */
KILN_KERNEL unpool_cells(const T *x, const I *indices, T *y, int32_t *stray, unpool_tiling t, KILN_KNOB REACH,
                         KILN_KNOB RUN, KILN_KNOB LANES)
{
    int32_t images = (int32_t)t.images, height = (int32_t)t.h.out, width = (int32_t)t.w.out,
            depth = (int32_t)t.depth.value;
    kiln_view from = tile_view(x, images, height, width, depth),
              where = tile_view(indices, images, height, width, depth),
              to = tile_view(y, images, (int32_t)t.h.in, (int32_t)t.w.in, depth);
    int32_t strayed[LANES];

    tile_each(i, LANES) {
        strayed[i] = false;
        int32_t image = (int32_t)tile_block(0) * LANES + i;
        if (image >= t.runs)
            continue;
        int32_t d = pool_peel(image, t.across) * RUN, col = pool_peel(image, t.cols),
                row = pool_peel(image, t.rows);
        int32_t top = row * (int32_t)t.h.stride - (int32_t)t.h.before,
                left = col * (int32_t)t.w.stride - (int32_t)t.w.before;
        T v[REACH * REACH][RUN], out[RUN];
        I given[RUN];
        int32_t at[REACH * REACH][RUN], served = 0;

        for (int k = 0; k < REACH * REACH; k++) { /* in input order, so the cell's own window is last */
            int32_t r = row - (REACH - 1) + k / REACH, c = col - (REACH - 1) + k % REACH;
            tile_load(v[k], from, image, r, c, d, 0);
            tile_load(given, where, image, r, c, d, (I)-1);
            for (int j = 0; j < RUN; j++)
                at[k][j] = narrowed(given[j]) - pool_first_index(t.numbering, image, d + j);
        }
        for (int32_t dy = 0; dy < (int32_t)t.h.stride; dy++)
            for (int32_t dx = 0; dx < (int32_t)t.w.stride; dx++) {
                int32_t here = index_at(&t, top + dy, left + dx);
                for (int j = 0; j < RUN; j++) {
                    out[j] = t.zero;
                    for (int k = 0; k < REACH * REACH; k++)
                        out[j] = at[k][j] == here ? v[k][j] : out[j];
                    served += REACH == 1 && at[0][j] == here;
                }
                tile_store(to, image, top + dy, left + dx, d, out);
            }
        /* A window that reaches into other cells is searched by itself. */
        for (int32_t ky = 0; ky < (REACH > 1 ? (int32_t)t.h.kernel : 0); ky++)
            for (int32_t kx = 0; kx < (int32_t)t.w.kernel; kx++)
                for (int j = 0; j < RUN; j++)
                    served += at[REACH * REACH - 1][j] == index_at(&t, top + ky, left + kx);
        strayed[i] = served < RUN && row < height && col < width;
    }
    report_strays(LANES, &strayed, stray, &t);
}

/* The same for depth 1, where rows double in length: a lane writes RUN neighbouring cells. */
KILN_KERNEL unpool_rows(const T *x, const I *indices, T *y, int32_t *stray, unpool_tiling t, KILN_KNOB RUN,
                        KILN_KNOB LANES)
{
    int32_t strayed[LANES];
    tile_each(i, LANES) {
        strayed[i] = false;
        int32_t image = (int32_t)tile_block(0) * LANES + i;
        if (image >= t.runs)
            continue;
        int32_t col = pool_peel(image, t.cols) * RUN, row = pool_peel(image, t.rows);
        int32_t top = row * (int32_t)t.h.stride - (int32_t)t.h.before, served = 0;
        T v[RUN], out[2 * RUN];
        I at[RUN];

        tile_load(v, tile_view(x, t.images, t.h.out, t.w.out), image, row, col, 0);
        tile_load(at, tile_view(indices, t.images, t.h.out, t.w.out), image, row, col, (I)-1);
        for (int32_t r = kiln_max(top, 0); r < kiln_min(top + (int32_t)t.h.stride, (int32_t)t.h.in); r++) {
            int32_t first = pool_first_index(t.numbering, image, 0) + r * (int32_t)t.w.in + 2 * col;
            for (int j = 0; j < 2 * RUN; j++) {
                out[j] = narrowed(at[j / 2]) == first + j ? v[j / 2] : t.zero;
                served += narrowed(at[j / 2]) == first + j;
            }
            tile_store(tile_view(y, t.images, t.h.in, t.w.in), image, r, 2 * col, out);
        }
        strayed[i] = served < RUN && row < t.h.out;
    }
    report_strays(LANES, &strayed, stray, &t);
}

/* The row of y at which a row of cells starts. */
static inline int64_t top_of(const unpool_tiling *t, int64_t row)
{
    return kiln_min(kiln_max(row * t->h.stride - t->h.before, 0), t->h.in);
}

/* On a CPU a block clears a band of y that fits its cache, and scatters into it in order: from the band's own
   inputs, and from those of the REACH - 1 rows above that land in it. */
KILN_KERNEL unpool_bands(const T *x, const I *indices, T *y, int32_t *stray, unpool_tiling t, KILN_KNOB REACH)
{
    int64_t image = tile_block(0), first = pool_peel(image, t.rows) * t.band, top = top_of(&t, first);
    int64_t depth = t.depth.value, per_row = t.w.in * t.numbering.per_place,
            pitch = t.numbering.per_depth ? 1 : depth;
    uint64_t least = pool_first_index(t.numbering, image, 0) + top * per_row;
    uint64_t span = (top_of(&t, first + t.band) - top) * per_row;
    T *band = y + (image * t.h.in + top) * t.w.in * depth;

    tile_each(e, (int64_t)span * pitch)
        band[e] = t.zero;
    for (int64_t row = kiln_max(first - (REACH - 1), 0); row < kiln_min(first + t.band, t.h.out); row++) {
        int64_t from = (image * t.h.out + row) * t.w.out * depth, d = 0;
        uint64_t reach = (top_of(&t, row + REACH) - top) * per_row; /* where later bands look for this row */
        for (int64_t e = from; e < from + t.w.out * depth; e++, d = d + 1 < pitch ? d + 1 : 0) {
            uint64_t at = (uint64_t)indices[e] - least;
            if (at < span)
                band[at * pitch + d] = x[e];
            else if (row >= first && at >= reach)
                kiln_atomic_or(stray, 1);
        }
    }
}

/* The offset in y that an input goes to, or -1. */
static inline int64_t target(const I *indices, const unpool_tiling *t, int64_t e)
{
    int64_t image = e, d = pool_peel(image, t->depth), index = indices[e];
    image = kiln_divide(image, t->places);
    if (index < 0 || index >= t->numbering.limit)
        return -1;
    int64_t start = kiln_divide(image, t->numbering.images) * t->numbering.images.value;
    return start * t->h.in * t->w.in * t->depth.value +
           (t->numbering.per_depth ? index : index * t->depth.value + d);
}

/* Few blocks sweep the elements chunk by chunk, so that a launch with nothing to do is over soon. */
static inline int64_t sweep_end(const unpool_tiling *t, const int32_t *stray, int64_t count)
{
    return !t->gathered || *stray ? count : 0;
}

KILN_KERNEL unpool_clear(uint32_t *owners, const int32_t *stray, unpool_tiling t)
{
    int64_t end = sweep_end(&t, stray, t.outputs);
    for (int64_t first = tile_block(0) * CHUNK; first < end; first += t.sweep)
        tile_each(i, (int32_t)kiln_min(end - first, CHUNK))
            owners[first + i] = 0;
}

KILN_KERNEL unpool_claim(const I *indices, uint32_t *owners, const int32_t *stray, unpool_tiling t)
{
    int64_t end = sweep_end(&t, stray, t.inputs);
    for (int64_t first = tile_block(0) * CHUNK; first < end; first += t.sweep)
        tile_each(i, (int32_t)kiln_min(end - first, CHUNK)) {
            int64_t to = target(indices, &t, first + i);
            if (to < 0)
                kiln_data_error(outside, first + i);
            else
                kiln_atomic_max(&owners[to], (uint32_t)((first + i) >> t.owner_shift) + 1);
        }
}

KILN_KERNEL unpool_copy(const T *x, const I *indices, const uint32_t *owners, T *y, const int32_t *stray,
                        unpool_tiling t)
{
    int64_t end = sweep_end(&t, stray, t.outputs);
    for (int64_t first = tile_block(0) * CHUNK; first < end; first += t.sweep)
        tile_each(i, (int32_t)kiln_min(end - first, CHUNK)) {
            int64_t e = kiln_min((int64_t)owners[first + i] << t.owner_shift, t.inputs) - 1;
            while (t.owner_shift && e >= 0 && target(indices, &t, e) != first + i)
                e--;
            y[first + i] = e < 0 ? t.zero : x[e];
        }
}

/* The whole scatter in one launch, for small tensors: a block has PART outputs, and looks at every input. */
KILN_KERNEL unpool_parts(const T *x, const I *indices, uint32_t *owners, T *y, const int32_t *stray,
                         unpool_tiling t)
{
    int32_t flags[MOST_FLAGS], any;
    tile_load(flags, tile_view(stray, kiln_max(t.flags, 1)), 0, 0);
    tile_row_max(any, flags);
    if (!any)
        return;
    const int64_t first = tile_block(0) * PART;
    const int32_t count = (int32_t)kiln_min(t.outputs - first, PART);
    tile_each(i, count)
        owners[first + i] = 0;
    tile_each(e, (int32_t)t.inputs) {
        const int64_t to = target(indices, &t, e);
        if (to < 0)
            kiln_data_error(outside, e);
        else if (to >= first && to < first + count)
            kiln_atomic_max(&owners[to], (uint32_t)e + 1);
    }
    tile_each(i, count)
        y[first + i] = owners[first + i] ? x[owners[first + i] - 1] : t.zero;
}

static bool find_extent(kiln_window_axis *a)
{
    return !__builtin_mul_overflow(a->out - 1, a->stride, &a->in) &&
           !__builtin_add_overflow(a->in, a->kernel, &a->in) &&
           !__builtin_sub_overflow(a->in, a->before, &a->in) &&
           !__builtin_sub_overflow(a->in, a->after, &a->in);
}

static const char *prepare(kiln_tiler *p, max_unpool2d *a, unpool_tiling *t)
{
    bool nhwc = a->layout == layout_nhwc;
    kiln_quantisation kept; /* y has it too */
    kiln_window w = kiln_window_over(a->x, nhwc);
    w.h.out = w.h.in;
    w.w.out = w.w.in;
    const char *refusal = kiln_quantisation_prepare(p, a, x, &kept)
                              ?: kiln_window_kernel(p, &w, a->kernel)
                              ?: kiln_window_steps(p, &w, a->stride, a->pad, (kiln_ints){ 0 }, true)
                              ?: kiln_read_pair(p, "size", a->size, 0, &w.h.in, &w.w.in);
    if (refusal)
        return refusal;
    if (a->size.count == 0 && !(find_extent(&w.h) && find_extent(&w.w)))
        return "the output's extents are too large for 64 bits";
    if (w.h.in < 0 || w.w.in < 0)
        return kiln_say(p, "the padding is larger than the windows, and leaves an output of %lldx%lld",
                        (long long)w.h.in, (long long)w.w.in);
    *t = (unpool_tiling){ .zero = (uint8_t)kept.zero,
                          .images = nhwc ? w.batch : w.batch * w.channels,
                          .depth = kiln_make_divisor(nhwc ? w.channels : 1),
                          .h = w.h,
                          .w = w.w,
                          .places = kiln_make_divisor(w.h.out * w.w.out),
                          .inputs = a->x.count };
    kiln_set_shape(p, &a->y, 4,
                   nhwc ? (const int64_t[]){ w.batch, w.h.in, w.w.in, w.channels }
                        : (const int64_t[]){ w.batch, w.channels, w.h.in, w.w.in });
    return NULL;
}

static void start_scatter(kiln_tiler *p, const max_unpool2d *a, unpool_tiling *t)
{
    t->outputs = a->y.count;
    t->numbering = pool_number_by_mode(a, t->images, t->h.in * t->w.in, t->depth.value);
    kiln_scratch(p, uint32_t, owners, t->outputs);
}

static const char *scatter(kiln_tiler *p, const max_unpool2d *a, unpool_tiling *t, unpool_knobs k)
{
    if (t->inputs >> k.OWNER_SHIFT >= UINT32_MAX)
        return "there are too many inputs for owners of 32 bits";
    start_scatter(p, a, t);
    t->owner_shift = k.OWNER_SHIFT;
    int64_t chunks = kiln_ceil_div(kiln_max(t->inputs, t->outputs), CHUNK);
    int64_t blocks = kiln_min(chunks, kiln_max(8 * (int64_t)p->profile->cores, kiln_ceil_div(chunks, 1024)));
    t->sweep = blocks * CHUNK;
    if (!t->gathered)
        kiln_scratch(p, int32_t, stray, 1);
    kiln_launch(p, unpool_clear, blocks);
    kiln_launch(p, unpool_claim, blocks);
    kiln_launch(p, unpool_copy, blocks);
    return NULL;
}

/* On a GPU, launches that find nothing to do would be most of a small call's time. */
static const char *after_gather(kiln_tiler *p, const max_unpool2d *a, unpool_tiling *t, unpool_knobs k)
{
    /* Each part reads all indices. With a limit that went by the cores, a package made for given shapes would
       lack this kernel on a larger GPU. */
    enum { MOST_READS = 1 << 26 };
    const int64_t parts = kiln_max(kiln_ceil_div(a->y.count, PART), 1);
    const int64_t blocks = kiln_ceil_div(t->runs, k.LANES);
    const bool small = t->inputs <= MOST_READS / parts;
    t->flags = small && blocks <= MOST_FLAGS ? (int32_t)blocks : 0;
    if (t->flags)
        kiln_scratch(p, int32_t, stray, t->flags);
    else
        kiln_zeroed_scratch(p, int32_t, stray, 1);
    if (!small)
        return scatter(p, a, t, k);
    start_scatter(p, a, t);
    kiln_launch(p, unpool_parts, parts);
    return NULL;
}

/* Enough cells for all of the output, and for every window. */
static int64_t count_cells(const kiln_window_axis *a)
{
    return kiln_max(a->out, kiln_ceil_div(a->in + a->before, a->stride));
}

static bool is_modest(const kiln_window_axis *a)
{
    return a->stride <= 16 && a->before <= 32 && a->in < 1 << 24 && a->out < 1 << 24;
}

static const char *start_gather(kiln_tiler *p, unpool_tiling *t, int REACH, int along_depth, int along_row)
{
    if (!is_modest(&t->h) || !is_modest(&t->w))
        return "a stride, a pad or an extent is too large for a lane to walk its cell";
    if (t->h.kernel > REACH * t->h.stride || t->w.kernel > REACH * t->w.stride)
        return "a window covers more than REACH strides";
    int64_t rows = count_cells(&t->h), cols = count_cells(&t->w), covered;
    if (__builtin_mul_overflow(t->images * t->depth.value, rows * t->h.stride * cols * t->w.stride,
                               &covered) ||
        !pool_fits_32_bits(covered))
        return "positions do not fit in 32 bits";
    t->across = kiln_make_divisor(t->depth.value / along_depth);
    t->cols = kiln_make_divisor(cols / along_row);
    t->rows = kiln_make_divisor(rows);
    t->runs = (int32_t)(t->images * rows * t->cols.value * t->across.value);
    t->gathered = true;
    return NULL;
}

static const char *rows(kiln_tiler *p, const max_unpool2d *a, unpool_tiling *t, unpool_knobs k)
{
    if (t->depth.value > 1)
        return "the columns are not the last axis";
    if (t->w.stride != 2 || t->w.before || t->w.in != 2 * t->w.out || t->w.out % k.RUN)
        return "the rows of x are no multiple of RUN, or are not exactly doubled";
    const char *refusal = start_gather(p, t, k.REACH, 1, k.RUN);
    if (refusal)
        return refusal;
    kiln_launch(p, unpool_rows, kiln_ceil_div(t->runs, k.LANES));
    return after_gather(p, a, t, k);
}

static const char *cells(kiln_tiler *p, const max_unpool2d *a, unpool_tiling *t, unpool_knobs k)
{
    if (t->depth.value % k.RUN)
        return "the last axis is not channels in a multiple of RUN";
    const char *refusal = start_gather(p, t, k.REACH, k.RUN, 1);
    if (refusal)
        return refusal;
    kiln_launch(p, unpool_cells, kiln_ceil_div(t->runs, k.LANES));
    return after_gather(p, a, t, k);
}

static const char *bands(kiln_tiler *p, const max_unpool2d *a, unpool_tiling *t, unpool_knobs k)
{
    const char *refusal = start_gather(p, t, k.REACH, 1, 1);
    if (refusal)
        return refusal;
    int64_t row_bytes = kiln_max(t->h.stride * t->w.in * t->depth.value * (int64_t)sizeof(T), 1);
    t->band = (int32_t)(k.REACH * kiln_ceil_div(p->profile->cache_bytes / 32, row_bytes));
    t->rows = kiln_make_divisor(kiln_ceil_div(t->rows.value, t->band));
    kiln_zeroed_scratch(p, int32_t, stray, 1);
    kiln_launch(p, unpool_bands, t->images * t->rows.value);
    return scatter(p, a, t, k);
}

KILN_VARIANTS(max_unpool2d, unpool_tiling, unpool_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE, "rows", rows, { { 1, WIDE / 2, 256 } }, .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 1,
      "cells",
      cells,
      { { 1, WIDE, 256 }, { 2, 4, 256 }, { 1, 1, 256 }, { 2, 1, 256 } },
      .isas = "gpu,twin" },
    { KILN_KEY_DIMENSION_BASE + 2, "bands", bands, { { .REACH = 1 }, { .REACH = 2 } }, .isas = "cpu" },
    { KILN_KEY_SIMT, "scatter", scatter, { { .LANES = 256 }, { .LANES = 256, .OWNER_SHIFT = 8 } } },
};
