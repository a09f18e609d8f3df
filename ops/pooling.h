/* What max_pool2d and max_unpool2d share.

   Both layouts are seen as [images, rows, columns, depth]: nhwc has N images of depth C, and nchw has N * C
   images of depth 1. A place is row * columns + column. */
#ifndef OPS_POOLING_H
#define OPS_POOLING_H

#include <kiln/quantise.h>
#include <kiln/window.h>

/* The index of (image, place, d) is image % images * per_image + place * per_place + d * per_depth. */
typedef struct {
    kiln_divisor images; /* that are numbered together */
    int64_t per_image, per_place, per_depth, limit;
} pool_numbering;

/* Divides the variable `rest` by an extent, and gives the remainder: one coordinate of a flat position. */
#define pool_peel(rest, extent) \
    ({ \
        const __auto_type whole_ = (rest); \
        (rest) = kiln_divide(whole_, extent); \
        whole_ - (rest) * (__typeof__(rest))(extent).value; \
    })

/* The index of (image, 0, d), in the type of `image`. */
#define pool_first_index(numbering, image, d) \
    ({ \
        __typeof__((image) + 0) group_ = (image), within_ = pool_peel(group_, (numbering).images); \
        (__typeof__(group_))(within_ * (numbering).per_image + (d) * (numbering).per_depth); \
    })

/* `group` is how many images are numbered together, or 0 if each plane is numbered alone. */
static inline pool_numbering pool_number(int64_t group, int64_t places, int64_t depth)
{
    if (group == 0)
        return (pool_numbering){ kiln_make_divisor(1), 0, 1, 0, places };
    return (pool_numbering){ kiln_make_divisor(group), places * depth, depth, 1, group * places * depth };
}

/* For the prototype `a` of either operator. */
#define pool_number_by_mode(a, images, places, depth) \
    pool_number((a)->index_mode == index_mode_plane    ? 0 \
                : (a)->index_mode == index_mode_tensor ? (images) \
                                                       : (images) / kiln_max((a)->x.shape[0], 1), \
                places, depth)

/* Leaves room for a last block that overshoots. */
static inline bool pool_fits_32_bits(int64_t count)
{
    return count < INT32_MAX - (1 << 16);
}

#endif
