/* The primitives of a kernel. Each rests on a hook that ends in an underscore: a bodiless marker for the
   front end (markers.h), or plain sequential C (twin.h). */
#ifndef KILN_DSL_TILES_H
#define KILN_DSL_TILES_H

#include <kiln/dsl/macros.h>
#include <kiln/dsl/math.h>
#include <kiln/dsl/scalars.h>
#include <kiln/package.h>

#define KILN_VIEW_RANK_ 6

/* Global memory seen as an array. The members are not for operators. Its `rank` axes are the last ones of
   `extent` and `stride`. */
typedef struct {
    const void *base;
    int32_t dtype, rank;
    int64_t extent[KILN_VIEW_RANK_], stride[KILN_VIEW_RANK_];
} kiln_view;

/* An index per axis of a view, placed in the same way. */
typedef struct {
    int32_t rank;
    int64_t at[KILN_VIEW_RANK_];
} kiln_indices_;

/* How tile_reduce and the atomics combine values. */
enum { KILN_SUM, KILN_MIN, KILN_MAX, KILN_AND_, KILN_OR_, KILN_XOR_, KILN_EXCHANGE_, KILN_COMPARE_EXCHANGE_ };

/* Which operands of tile_mma are transposed. */
enum { KILN_TRANS_A = 1, KILN_TRANS_B = 2 };

#define KILN_INDEX_TYPE_(n) KILN_TYPE_IF(sizeof((n) + 0) > 4, int64_t, int32_t)

#ifdef KILN_FRONT_END
#include <kiln/dsl/markers.h>
#else
#include <kiln/dsl/twin.h>
#endif

/* The block's index along an axis of the grid, as an int64_t. */
#define tile_block(axis) kiln_block_(axis)

/* A loop whose turns are independent: none touches what another writes, except through atomics. */
#define tile_each(index, count) KILN_EACH_(index, count)

/* A `for` from 0 to count, whose loads may run up to stages - 1 turns early. That holds for a tile which is
   declared in the body and first written, by a tile_load or a tile_each, from what no turn changes. */
#define tile_pipeline(index, count, stages) \
    for (KILN_INDEX_TYPE_(count) index = kiln_stages_(stages); (index) < (count); (index)++)

/* A dense, row-major view with one to six extents; and the same view with other strides, in elements. */
#define tile_view(pointer, ...) \
    kiln_dense_view_(pointer, kiln_dtype_of(*(pointer)), KILN_INDICES_(1, __VA_ARGS__))
#define tile_strided(view, ...) kiln_strided_view_(view, KILN_INDICES_(0, __VA_ARGS__))

/* tile_load(tile, view, origin..., fill) and tile_store(view, origin..., tile). The origin has an index per
   axis of the view and may be negative; the tile spans the last axes. Outside the view, a load gives `fill`
   and a store does nothing. Elements convert as by kiln_convert. */
#define tile_load(tile, view, ...) KILN_LAST_FIRST_(KILN_LOAD_, tile, view, __VA_ARGS__)
#define tile_store(view, ...) KILN_LAST_FIRST_(KILN_STORE_, view, , __VA_ARGS__)
#define tile_fill(tile, value) kiln_fill_(KILN_TILE_(tile), KILN_SCALAR_(value))

/* Combines `tile` along a constant axis, counted from the end if negative, with KILN_SUM, KILN_MIN or
   KILN_MAX. The result has the other axes, or is a scalar variable; the arithmetic is in its type. NaN wins.
 */
#define tile_reduce(result, tile, axis, kind) kiln_reduce_(KILN_RESULT_(result), KILN_TILE_(tile), axis, kind)
#define tile_row_sum(result, tile) tile_reduce(result, tile, -1, KILN_SUM)
#define tile_row_min(result, tile) tile_reduce(result, tile, -1, KILN_MIN)
#define tile_row_max(result, tile) tile_reduce(result, tile, -1, KILN_MAX)

/* Sets result[i] to the sum of the elements of a one-axis tile before i, and returns the sum of all. */
#define tile_scan(result, tile) \
    ({ \
        __typeof__((result)[0]) kiln_total_; \
        kiln_scan_(KILN_TILE_(result), KILN_TILE_(tile), KILN_RESULT_(kiln_total_)); \
        kiln_total_; \
    })

/* tile_mma(sum, a, b) adds the product of a[M][K] and b[K][N] to sum[M][N]. A constant fourth argument says
   which operands are stored the other way round. Both are f32, f16 or bf16 and the sum is float, or both have
   8 bits and it is int32_t, and wraps. The order of a float sum is the device's. */
#define tile_mma(sum, a, ...) KILN_MMA_(sum, a, __VA_ARGS__, 0, )

/* A conversion that rounds to nearest even and, to an integer type, saturates and turns NaN into 0. */
#define kiln_convert(type, value) \
    ({ \
        type kiln_converted_; \
        kiln_fill_(KILN_RESULT_(kiln_converted_), KILN_SCALAR_(value)); \
        kiln_converted_; \
    })

/* Atomics on an int32_t or uint32_t, in global memory or in a tile. They return the old value and order
   nothing. */
#define kiln_atomic_add(pointer, value) KILN_ATOMIC_(KILN_SUM, pointer, value, 0)
#define kiln_atomic_min(pointer, value) KILN_ATOMIC_(KILN_MIN, pointer, value, 0)
#define kiln_atomic_max(pointer, value) KILN_ATOMIC_(KILN_MAX, pointer, value, 0)
#define kiln_atomic_and(pointer, value) KILN_ATOMIC_(KILN_AND_, pointer, value, 0)
#define kiln_atomic_or(pointer, value) KILN_ATOMIC_(KILN_OR_, pointer, value, 0)
#define kiln_atomic_xor(pointer, value) KILN_ATOMIC_(KILN_XOR_, pointer, value, 0)
#define kiln_atomic_exchange(pointer, value) KILN_ATOMIC_(KILN_EXCHANGE_, pointer, value, 0)
#define kiln_atomic_compare_exchange(pointer, expected, value) \
    KILN_ATOMIC_(KILN_COMPARE_EXCHANGE_, pointer, value, expected)

/* A condition on knobs and types. A knob set that fails it is not applicable. */
#define kiln_require(...) kiln_require_(__VA_ARGS__, #__VA_ARGS__)

/* A hint, under a constant condition: read this input through the texture unit. It is taken where the profile
   has KILN_FEATURE_TEXELS and all the kernel's loads of that input have one size, of 4, 8 or 16 bytes. */
#define kiln_read_as_texels(pointer, condition) kiln_texels_(pointer, condition)

/* A hint: this element of a tensor, and those near it, will be read soon. It must exist, as for a read. */
#define kiln_prefetch(pointer) kiln_prefetch_(pointer)

/* Sets a KILN_DATA_DIM; it is 0 until then. */
#define kiln_set_extent(name, value) ((void)(((int64_t *)kiln_status_())[kiln_extent_##name] = (value)))

/* Reports a KILN_DATA_ERROR at a position >= 0, and goes on. The caller learns of the lowest. */
#define kiln_data_error(name, position) kiln_data_error_(kiln_error_##name, position)

/* The rest is plumbing. */

#define KILN_LOAD_(tile, view, fill, ...) \
    kiln_load_(KILN_TILE_(tile), view, KILN_INDICES_(0, __VA_ARGS__), KILN_SCALAR_(fill))
#define KILN_STORE_(view, unused, tile, ...) \
    kiln_store_(KILN_TILE_(tile), view, KILN_INDICES_(0, __VA_ARGS__))
#define KILN_MMA_(sum, a, b, transposed, ...) \
    kiln_mma_(KILN_TILE_(sum), KILN_TILE_(a), KILN_TILE_(b), transposed)
#define KILN_ATOMIC_(kind, pointer, value, expected) \
    ({ (__typeof__(*(pointer)))kiln_atomic_(kind, KILN_WORD_AT_(pointer), value, expected); })

#define KILN_INDICES_(pad, ...) \
    ((const kiln_indices_){ KILN_COUNT_(__VA_ARGS__), \
                            { KILN_BY_COUNT_(KILN_PAD_, __VA_ARGS__)(pad) __VA_ARGS__ } })
#define KILN_PAD_1_(x) x, x, x, x, x,
#define KILN_PAD_2_(x) x, x, x, x,
#define KILN_PAD_3_(x) x, x, x,
#define KILN_PAD_4_(x) x, x,
#define KILN_PAD_5_(x) x,
#define KILN_PAD_6_(x)

static inline kiln_view kiln_dense_view_(const void *base, int32_t dtype, const kiln_indices_ extents)
{
    const int64_t *e = extents.at;
    const int64_t s3 = e[4] * e[5], s2 = e[3] * s3, s1 = e[2] * s2;
    return (const kiln_view){
        base, dtype, extents.rank, { e[0], e[1], e[2], e[3], e[4], e[5] }, { e[1] * s1, s1, s2, s3, e[5], 1 }
    };
}

static inline kiln_view kiln_strided_view_(const kiln_view view, const kiln_indices_ strides)
{
    const int64_t *e = view.extent, *s = strides.at;
    return (const kiln_view){ view.base,
                              view.dtype,
                              view.rank == strides.rank ? view.rank : -1,
                              { e[0], e[1], e[2], e[3], e[4], e[5] },
                              { s[0], s[1], s[2], s[3], s[4], s[5] } };
}

static inline void kiln_data_error_(int entry, int64_t position)
{
    uint32_t complement = ~(uint32_t)kiln_min((uint64_t)position, (uint64_t)KILN_LAST_ERROR_POSITION);
    kiln_atomic_max((uint32_t *)kiln_status_() + (int64_t)2 * entry, complement);
}

#endif
