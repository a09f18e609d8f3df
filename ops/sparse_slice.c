/* sparse_slice: the entries of a sparse tensor that lie in a window, in their order, with indices counted
   from the window's start.

   Both real variants work in three launches: each block counts the entries that it keeps, a few turn the
   counts into offsets, and each block writes its entries from its offset on. */
#include <kiln/dsl.h>

enum { RANK_LIMIT = 24, PLACE_BITS = 12, CHUNK = 256, MOST_SPANS = 64 };

KILN_TYPE(T, any8, any16, any32, any64);

KILN_OP(sparse_slice)
{
    KILN_DIM(n);
    KILN_DIM(r, 1, RANK_LIMIT);
    KILN_DATA_DIM(m, n);
    KILN_IN(int64_t, indices, n, r);
    KILN_IN(T, values, n);
    KILN_HOST(int64_t, shape, r);
    KILN_HOST(int64_t, start, r);
    KILN_HOST(int64_t, size, r);
    KILN_OUT(int64_t, y_indices, m, r);
    KILN_OUT(T, y_values, m);
    KILN_OUT(int64_t, y_shape, r);
};

typedef struct {
    int64_t n, blocks, span;
    kiln_divisor rank;
    bool packs; /* a kept entry's new indices fit in its record */
    struct {
        int64_t start, size;
        uint64_t mask; /* of its field in a record, once shifted down */
        int32_t shift;
    } window[RANK_LIMIT];
} slice_tiling;

typedef struct {
    int ENTRIES, MAX_RANK, LANES;
} slice_knobs;

static inline bool in_window(int64_t index, const slice_tiling *t, int d)
{
    return (uint64_t)index - (uint64_t)t->window[d].start < (uint64_t)t->window[d].size;
}

KILN_KERNEL slice_shape(int64_t *y_shape, slice_tiling t)
{
    tile_each(d, t.rank.value)
        y_shape[d] = t.window[d].size;
}

/* A few blocks take a span of the counts each, and add up all before it themselves. */
KILN_KERNEL slice_offsets(const int32_t *counts, int64_t *offsets, int64_t *y_shape, slice_tiling t)
{
    enum { RUN = 16 };
    const int64_t first = tile_block(0) * t.span, end = kiln_min(first + t.span, t.blocks);
    int64_t earlier[CHUNK], total;
    tile_each(lane, CHUNK) {
        earlier[lane] = 0;
        for (int64_t at = 0; at < first; at += CHUNK * RUN) {
            int32_t run[RUN], sum = 0;
            tile_load(run, tile_view(counts, first), at + lane * RUN, 0);
            for (int k = 0; k < RUN; k++)
                sum += run[k];
            earlier[lane] += sum;
        }
    }
    tile_row_sum(total, earlier);
    for (int64_t at = first; at < end; at += CHUNK) {
        int32_t own[CHUNK], before[CHUNK];
        int64_t starts[CHUNK];
        tile_load(own, tile_view(counts, end), at, 0);
        const int32_t sum = tile_scan(before, own);
        tile_each(b, CHUNK)
            starts[b] = total + before[b];
        tile_store(tile_view(offsets, end), at, starts);
        total += sum;
    }
    if (end == t.blocks) {
        kiln_set_extent(m, total);
        slice_shape(y_shape, t);
    }
}

/* Dimension-base. The first pass also leaves a record of each entry that it keeps: its place in the block
   and, for all but vast windows, its new indices. So the second pass seldom reads the old ones, and writes
   with no gaps. */
KILN_KERNEL slice_list(const int64_t *indices, int32_t *counts, uint64_t *records, slice_tiling t,
                       KILN_KNOB ENTRIES, KILN_KNOB MAX_RANK)
{
    int64_t index[ENTRIES][MAX_RANK], first = tile_block(0) * ENTRIES;
    uint64_t record[ENTRIES];
    int32_t keep[ENTRIES], place[ENTRIES];
    kiln_require(ENTRIES <= 1 << PLACE_BITS);

    tile_load(index, tile_view(indices, t.n, t.rank.value), first, 0, 0);
    tile_each(e, ENTRIES) {
        keep[e] = first + e < t.n;
        record[e] = e;
        for (int d = 0; d < MAX_RANK; d++) {
            keep[e] &= in_window(index[e][d], &t, d);
            record[e] |= (((uint64_t)index[e][d] - t.window[d].start) & t.window[d].mask)
                         << t.window[d].shift;
        }
    }
    counts[tile_block(0)] = tile_scan(place, keep);
    tile_each(e, ENTRIES)
        if (keep[e])
            records[first + place[e]] = record[e];
}

KILN_KERNEL slice_gather(const int64_t *indices, const T *values, const int32_t *counts,
                         const int64_t *offsets, const uint64_t *records, int64_t *y_indices, T *y_values,
                         slice_tiling t, KILN_KNOB ENTRIES)
{
    int64_t first = tile_block(0) * ENTRIES, to = offsets[tile_block(0)];
    int32_t count = counts[tile_block(0)], r = (int32_t)t.rank.value;

    tile_each(e, count)
        y_values[to + e] = values[first + (int32_t)(records[first + e] % (1 << PLACE_BITS))];
    tile_each(word, count * r) {
        int32_t e = kiln_divide(word, t.rank), d = word - e * r;
        uint64_t record = records[first + e];
        int64_t from = first + (int32_t)(record % (1 << PLACE_BITS));
        y_indices[to * r + word] = t.packs ? (int64_t)(record >> t.window[d].shift & t.window[d].mask)
                                           : indices[from * r + d] - t.window[d].start;
    }
}

/* SIMT. A lane walks the indices of its own entry, in both passes. */
static inline int32_t keeps(const int64_t *indices, int64_t entry, const slice_tiling *t)
{
    bool keep = entry < t->n;
    for (int d = 0; keep && d < t->rank.value; d++)
        keep = in_window(indices[entry * t->rank.value + d], t, d);
    return keep;
}

KILN_KERNEL slice_count(const int64_t *indices, int32_t *counts, slice_tiling t, KILN_KNOB ENTRIES)
{
    int32_t keep[ENTRIES], count;
    tile_each(e, ENTRIES)
        keep[e] = keeps(indices, tile_block(0) * ENTRIES + e, &t);
    tile_row_sum(count, keep);
    counts[tile_block(0)] = count;
}

KILN_KERNEL slice_write(const int64_t *indices, const T *values, const int64_t *offsets, int64_t *y_indices,
                        T *y_values, slice_tiling t, KILN_KNOB ENTRIES)
{
    int64_t first = tile_block(0) * ENTRIES, r = t.rank.value;
    int32_t keep[ENTRIES], place[ENTRIES];

    tile_each(e, ENTRIES)
        keep[e] = keeps(indices, first + e, &t);
    tile_scan(place, keep);
    tile_each(e, ENTRIES) {
        if (!keep[e])
            continue;
        int64_t to = offsets[tile_block(0)] + place[e];
        y_values[to] = values[first + e];
        for (int d = 0; d < r; d++)
            y_indices[to * r + d] = indices[(first + e) * r + d] - t.window[d].start;
    }
}

static void lay_out_records(slice_tiling *t)
{
    int shift = PLACE_BITS;
    for (int d = 0; d < t->rank.value && shift <= 64; d++) {
        int bits = t->window[d].size > 1 ? 64 - __builtin_clzll((uint64_t)t->window[d].size - 1) : 0;
        t->window[d].mask = shift < 64 ? (1ULL << bits) - 1 : 0;
        t->window[d].shift = shift % 64;
        shift += bits;
    }
    t->packs = shift <= 64;
}

static const char *prepare(kiln_tiler *p, sparse_slice *a, slice_tiling *t)
{
    t->n = a->n;
    t->rank = kiln_make_divisor(a->r);
    for (int d = 0; d < a->r; d++) {
        if (a->shape[d] < 0)
            return kiln_say(p, "shape[%d] is negative: %lld", d, (long long)a->shape[d]);
        if (a->size[d] < 0)
            return kiln_say(p, "size[%d] is negative: %lld", d, (long long)a->size[d]);
        int64_t room;
        if (__builtin_sub_overflow(a->shape[d], a->start[d], &room))
            room = INT64_MAX;
        t->window[d].start = a->start[d];
        t->window[d].size = kiln_max(kiln_min(a->size[d], room), 0);
    }
    for (int d = (int)a->r; d < RANK_LIMIT; d++) /* takes the zeros that fill a tile past the rank */
        t->window[d].size = 1;
    lay_out_records(t);
    return NULL;
}

static bool can_keep_nothing(const slice_tiling *t)
{
    for (int d = 0; d < t->rank.value; d++)
        if (t->window[d].size == 0)
            return true;
    return t->n == 0;
}

static const char *empty(kiln_tiler *p, const sparse_slice *a, slice_tiling *t, slice_knobs k)
{
    if (!can_keep_nothing(t))
        return "there are entries, and the window is not empty";
    kiln_launch(p, slice_shape, 1);
    return NULL;
}

static const char *split_into_blocks(kiln_tiler *p, slice_tiling *t, slice_knobs k)
{
    t->blocks = kiln_ceil_div(t->n, k.ENTRIES);
    const int64_t spans = kiln_min(kiln_max(p->profile->cores, 1U), (uint32_t)MOST_SPANS);
    t->span = kiln_max(kiln_ceil_div(t->blocks, CHUNK * spans), 1) * CHUNK;
    kiln_scratch(p, int32_t, counts, t->blocks);
    kiln_scratch(p, int64_t, offsets, t->blocks);
    return can_keep_nothing(t) ? "there are no entries, or the window is empty" : NULL;
}

static const char *simt(kiln_tiler *p, const sparse_slice *a, slice_tiling *t, slice_knobs k)
{
    const char *refusal = split_into_blocks(p, t, k);
    if (refusal)
        return refusal;
    int64_t busiest = kiln_min(a->n, kiln_ceil_div(t->blocks, kiln_max(p->profile->cores, 1U)) * k.ENTRIES);
    if (a->r <= 2)
        kiln_score(p, -1, "the rank is at most 2");
    else if (busiest * a->r > p->profile->simt_words)
        kiln_score(p, -1, "the busiest core would read more index words than the profile's SIMT limit");
    kiln_launch(p, slice_count, t->blocks);
    kiln_launch(p, slice_offsets, kiln_ceil_div(t->blocks, t->span));
    kiln_launch(p, slice_write, t->blocks);
    return NULL;
}

static const char *tiles(kiln_tiler *p, const sparse_slice *a, slice_tiling *t, slice_knobs k)
{
    if (a->r > k.MAX_RANK)
        return "the rank is above MAX_RANK";
    const char *refusal = split_into_blocks(p, t, k);
    if (refusal)
        return refusal;
    kiln_scratch(p, uint64_t, records, a->n);
    kiln_launch(p, slice_list, t->blocks);
    kiln_launch(p, slice_offsets, kiln_ceil_div(t->blocks, t->span));
    kiln_launch(p, slice_gather, t->blocks);
    return NULL;
}

KILN_VARIANTS(sparse_slice, slice_tiling, slice_knobs, prepare) = {
    { KILN_KEY_EMPTY_OUTPUT, "empty", empty },
    { KILN_KEY_SIMT, "simt", simt, { { .ENTRIES = 256 } } },
    { KILN_KEY_DIMENSION_BASE,
      "tiles",
      tiles,
      { { 2048, 3, 256 }, { 1024, 4, 256 }, { 512, 8, 256 }, { 256, RANK_LIMIT, 256 } } },
};
