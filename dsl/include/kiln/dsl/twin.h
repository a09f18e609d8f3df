/* The twin: the primitives' plain, sequential meaning. It shares no code with the compiler, and is its
   oracle. tiles.h includes it. */
#ifndef KILN_DSL_TWIN_H
#define KILN_DSL_TWIN_H

#include <kiln/dsl/twin_values.h>
#include <kiln/package.h>

/* Set before a kernel is called. */
static _Thread_local struct {
    uint32_t block[3];
    bool reversed; /* tile_each runs backwards, which exposes turns that depend on each other */
    void *status;
} kiln_twin __attribute__((unused));

/* Under `kiln check` the twin tells that command of its loops and atomics; see tools/cli/check/watch.c. */
#ifdef KILN_WATCHED_
void kiln_watch_primitives_(const char *start, const char *end);
int kiln_watch_loop_(void);
bool kiln_watch_turn_(bool more);
void kiln_watch_atomic_(const void *word);

__attribute__((constructor)) static void kiln_twin_announce_(void)
{
    extern const char kiln_start_[] __asm__("__start_kiln_primitives");
    extern const char kiln_end_[] __asm__("__stop_kiln_primitives");
    kiln_watch_primitives_(kiln_start_, kiln_end_);
}
#define KILN_UNWATCHED_ __attribute__((no_sanitize("address")))
#else
#define kiln_watch_loop_() 0
#define kiln_watch_turn_(more) (more)
#define kiln_watch_atomic_(word) ((void)0)
#define KILN_UNWATCHED_
#endif

enum { KILN_TWIN_RANK_ = 4 };

typedef struct {
    void *data;
    int dtype, rank;
    int64_t extent[KILN_TWIN_RANK_]; /* 1 beyond the rank */
} kiln_twin_tile_;

/* A tile's description, from its type: a pointer is peeled one axis at a time until it points at an element.
 */
#define KILN_IS_ARRAY_(x) (__builtin_classify_type(x) == __builtin_classify_type(""))
#define KILN_PEEL_(p) \
    __builtin_choose_expr(KILN_IS_ARRAY_(*(p)), &__builtin_choose_expr(KILN_IS_ARRAY_(*(p)), *(p), "")[0], p)
#define KILN_RESULT_(variable) \
    ({ \
        __auto_type kiln_p0_ = &(variable); \
        __auto_type kiln_p1_ = KILN_PEEL_(kiln_p0_); \
        __auto_type kiln_p2_ = KILN_PEEL_(kiln_p1_); \
        __auto_type kiln_p3_ = KILN_PEEL_(kiln_p2_); \
        __auto_type kiln_p4_ = KILN_PEEL_(kiln_p3_); \
        (kiln_twin_tile_){ (void *)kiln_p0_, \
                           kiln_dtype_of(*kiln_p4_), \
                           KILN_IS_ARRAY_(*kiln_p0_) + KILN_IS_ARRAY_(*kiln_p1_) + \
                               KILN_IS_ARRAY_(*kiln_p2_) + KILN_IS_ARRAY_(*kiln_p3_), \
                           { KILN_EXTENT_(kiln_p0_, kiln_p1_), KILN_EXTENT_(kiln_p1_, kiln_p2_), \
                             KILN_EXTENT_(kiln_p2_, kiln_p3_), KILN_EXTENT_(kiln_p3_, kiln_p4_) } }; \
    })
#define KILN_EXTENT_(outer, inner) ((int64_t)sizeof *(outer) / (int64_t)sizeof *(inner))
#define KILN_TILE_(tile) \
    ({ \
        _Static_assert(!__builtin_types_compatible_p(__typeof__(tile), __typeof__(&(tile)[0])), \
                       "a tile must be an array, not a pointer"); \
        KILN_RESULT_(tile); \
    })
#define KILN_SCALAR_(value) \
    ({ \
        const __auto_type kiln_scalar_ = (value); \
        kiln_twin_read_(&kiln_scalar_, kiln_dtype_of(kiln_scalar_), 0); \
    })
#define KILN_WORD_AT_(pointer) (uint32_t *)(pointer), kiln_dtype_of(*(pointer)) == KILN_I32

#define KILN_EACH_(index, count) \
    for (KILN_INDEX_TYPE_(count) kiln_count_##index = (count), kiln_turn_##index = kiln_watch_loop_(), \
                                 index __attribute__((unused)); \
         kiln_watch_turn_(kiln_turn_##index < kiln_count_##index) && \
         ((index) = kiln_twin.reversed ? kiln_count_##index - 1 - kiln_turn_##index : kiln_turn_##index, \
         true); \
         kiln_turn_##index++)

static inline int64_t kiln_block_(int axis)
{
    return kiln_twin.block[axis];
}

static inline void *kiln_status_(void)
{
    return kiln_twin.status;
}

/* The read lets the sanitizer see an element that does not exist. */
static inline void kiln_prefetch_(const void *pointer)
{
    (void)*(const volatile char *)pointer;
}

static inline void kiln_texels_(const void *pointer, bool condition)
{
    (void)pointer;
    (void)condition;
}

/* A knob set that fails the condition is never launched. */
static inline void kiln_require_(bool condition, const char *text)
{
    (void)text;
    if (!condition)
        __builtin_trap();
}

static inline int64_t kiln_twin_elements_(kiln_twin_tile_ tile, int from_axis)
{
    int64_t count = 1;
    for (int axis = from_axis; axis < tile.rank; axis++)
        count *= tile.extent[axis];
    return count;
}

/* A row of a tile, along its last axis, as it lies in a view: the elements from `first` to before `end` are
   inside. */
typedef struct {
    int64_t first, end, offset, stride;
} kiln_twin_row_;

static inline kiln_twin_row_ kiln_twin_locate_(const kiln_twin_tile_ *tile, int64_t row,
                                               const kiln_view *view, const kiln_indices_ *origin)
{
    enum { LAST = KILN_VIEW_RANK_ - 1 };
    kiln_twin_row_ found = { kiln_max(-origin->at[LAST], 0),
                             kiln_min(view->extent[LAST] - origin->at[LAST], tile->extent[tile->rank - 1]),
                             origin->at[LAST] * view->stride[LAST], view->stride[LAST] };
    for (int back = 2; back <= view->rank; back++) {
        int axis = KILN_VIEW_RANK_ - back;
        int64_t index = origin->at[axis];
        if (back <= tile->rank) {
            index += row % tile->extent[tile->rank - back];
            row /= tile->extent[tile->rank - back];
        }
        if (index < 0 || index >= view->extent[axis])
            return (kiln_twin_row_){ 0, 0, 0, 0 };
        found.offset += index * view->stride[axis];
    }
    return found;
}

static inline void kiln_fill_(kiln_twin_tile_ tile, kiln_twin_value_ value)
{
    int64_t size = kiln_twin_bytes_(tile.dtype), total = kiln_twin_elements_(tile, 0) * size;
    kiln_twin_write_(tile.data, tile.dtype, 0, value);
    for (; size < total; size *= 2)
        __builtin_memcpy((char *)tile.data + size, tile.data, (size_t)kiln_min(size, total - size));
}

static inline void kiln_load_(kiln_twin_tile_ tile, kiln_view view, kiln_indices_ origin,
                              kiln_twin_value_ fill)
{
    int64_t length = tile.extent[tile.rank - 1], rows = kiln_twin_elements_(tile, 0) / length;
    kiln_fill_(tile, fill);
    for (int64_t i = 0; i < rows; i++) {
        kiln_twin_row_ row = kiln_twin_locate_(&tile, i, &view, &origin);
        for (int64_t j = row.first; j < row.end; j++)
            kiln_twin_write_(tile.data, tile.dtype, i * length + j,
                             kiln_twin_read_(view.base, view.dtype, row.offset + j * row.stride));
    }
}

static inline void kiln_store_(kiln_twin_tile_ tile, kiln_view view, kiln_indices_ origin)
{
    int64_t length = tile.extent[tile.rank - 1], rows = kiln_twin_elements_(tile, 0) / length;
    for (int64_t i = 0; i < rows; i++) {
        kiln_twin_row_ row = kiln_twin_locate_(&tile, i, &view, &origin);
        for (int64_t j = row.first; j < row.end; j++)
            kiln_twin_write_((void *)view.base, view.dtype, row.offset + j * row.stride,
                             kiln_twin_read_(tile.data, tile.dtype, i * length + j));
    }
}

static inline float kiln_twin_fold_floats_(const float *values, int64_t step, int64_t count, int kind)
{
    if (count <= 8) {
        float result = values[0];
        for (int64_t i = 1; i < count; i++)
            result = kiln_twin_combine_floats_(kind, result, values[i * step]);
        return result;
    }
    int64_t half = count / 2;
    return kiln_twin_combine_floats_(kind, kiln_twin_fold_floats_(values, step, half, kind),
                                     kiln_twin_fold_floats_(values + half * step, step, count - half, kind));
}

/* By halves, so that a long float sum is about as accurate as on a device. */
static inline kiln_twin_value_ kiln_twin_fold_(const kiln_twin_tile_ *tile, int64_t first, int64_t step,
                                               int64_t count, int dtype, int kind)
{
    if (tile->dtype == KILN_F32 && dtype == KILN_F32) /* the usual case, several times faster */
        return KILN_SCALAR_(kiln_twin_fold_floats_((const float *)tile->data + first, step, count, kind));
    if (count == 1)
        return kiln_twin_as_(dtype, kiln_twin_read_(tile->data, tile->dtype, first));
    int64_t half = count / 2;
    return kiln_twin_combine_(kind, kiln_twin_fold_(tile, first, step, half, dtype, kind),
                              kiln_twin_fold_(tile, first + half * step, step, count - half, dtype, kind));
}

static inline void kiln_reduce_(kiln_twin_tile_ result, kiln_twin_tile_ tile, int axis, int kind)
{
    axis += axis < 0 ? tile.rank : 0;
    int64_t length = tile.extent[axis], inner = kiln_twin_elements_(tile, axis + 1);
    int64_t count = kiln_twin_elements_(result, 0);
    for (int64_t i = 0; i < count; i++) {
        int64_t first = i / inner * length * inner + i % inner;
        kiln_twin_write_(result.data, result.dtype, i,
                         kiln_twin_fold_(&tile, first, inner, length, result.dtype, kind));
    }
}

static inline void kiln_scan_(kiln_twin_tile_ result, kiln_twin_tile_ tile, kiln_twin_tile_ total)
{
    kiln_twin_value_ sum = kiln_twin_as_(result.dtype, KILN_SCALAR_(0));
    for (int64_t i = 0; i < tile.extent[0]; i++) {
        kiln_twin_value_ next = kiln_twin_as_(result.dtype, kiln_twin_read_(tile.data, tile.dtype, i));
        kiln_twin_write_(result.data, result.dtype, i, sum);
        sum = kiln_twin_combine_(KILN_SUM, sum, next);
    }
    kiln_twin_write_(total.data, total.dtype, 0, sum);
}

static inline int kiln_stages_(int stages)
{
    (void)stages;
    return 0;
}

static inline void kiln_mma_(kiln_twin_tile_ sum, kiln_twin_tile_ a, kiln_twin_tile_ b, int transposed)
{
    const int64_t rows = sum.extent[0], columns = sum.extent[1], depth = kiln_twin_elements_(a, 0) / rows;
    for (int64_t k = 0; k < depth; k++) {
        float reals[columns];
        uint32_t wholes[columns];
        for (int64_t j = 0; j < columns; j++) {
            kiln_twin_value_ v =
                kiln_twin_read_(b.data, b.dtype, transposed & KILN_TRANS_B ? j * depth + k : k * columns + j);
            reals[j] = v.real;
            wholes[j] = (uint32_t)v.whole;
        }
        for (int64_t i = 0; i < rows; i++) {
            kiln_twin_value_ v =
                kiln_twin_read_(a.data, a.dtype, transposed & KILN_TRANS_A ? k * rows + i : i * depth + k);
            if (sum.dtype == KILN_F32)
                for (int64_t j = 0; j < columns; j++)
                    ((float *)sum.data)[i * columns + j] += v.real * reals[j];
            else
                for (int64_t j = 0; j < columns; j++)
                    ((uint32_t *)sum.data)[i * columns + j] += (uint32_t)v.whole * wholes[j];
        }
    }
}

KILN_UNWATCHED_ static inline uint32_t kiln_atomic_(int kind, uint32_t *word, bool is_signed, uint32_t value,
                                                    uint32_t expected)
{
    kiln_watch_atomic_(word);
    uint32_t old = *word;
    bool less = is_signed ? (int32_t)value < (int32_t)old : value < old;
    switch (kind) {
    case KILN_SUM: *word = old + value; break;
    case KILN_MIN: *word = less ? value : old; break;
    case KILN_MAX: *word = less ? old : value; break;
    case KILN_AND_: *word = old & value; break;
    case KILN_OR_: *word = old | value; break;
    case KILN_XOR_: *word = old ^ value; break;
    case KILN_EXCHANGE_: *word = value; break;
    default: *word = old == expected ? value : old; break;
    }
    return old;
}

#endif
