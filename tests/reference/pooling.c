/* The references of pooling. They count windows by sliding them, and unpool by storing in input order. */
#include "tests/reference/pooling.h"

#include <math.h>

typedef struct {
    int64_t n, c, h, w;
} spot;

test_shape image_shape(bool nhwc, int64_t n, int64_t c, int64_t h, int64_t w)
{
    return nhwc ? SHAPE(n, h, w, c) : SHAPE(n, c, h, w);
}

static spot spot_of(bool nhwc, test_shape s)
{
    return nhwc ? (spot){ s.at[0], s.at[3], s.at[1], s.at[2] } : (spot){ s.at[0], s.at[1], s.at[2], s.at[3] };
}

static int64_t offset_of(bool nhwc, spot all, spot at)
{
    return nhwc ? ((at.n * all.h + at.h) * all.w + at.w) * all.c + at.c
                : ((at.n * all.c + at.c) * all.h + at.h) * all.w + at.w;
}

static int64_t count_windows(const pooling *p, int axis, int64_t in)
{
    int64_t span = (p->kernel[axis] - 1) * p->dilation[axis] + 1, end = in + p->pad[axis + 2], count = 0;
    int64_t start = -p->pad[axis];
    for (; start + span <= end; start += p->stride[axis])
        count++;
    if (count == 0 || !p->ceil_mode)
        return count;
    if (start - p->stride[axis] + span < end) { /* a part is left over */
        count++;
        start += p->stride[axis];
    }
    return count > 1 && start - p->stride[axis] >= in ? count - 1 : count;
}

/* Its h is -1 if the window holds padding alone. */
static spot find_winner(const tensor *x, const pooling *p, spot window)
{
    spot all = spot_of(p->nhwc, x->shape), winner = { .h = -1 }, at = window;
    double best = 0;
    for (int64_t tap = 0; tap < p->kernel[0] * p->kernel[1]; tap++) {
        at.h = window.h * p->stride[0] - p->pad[0] + tap / p->kernel[1] * p->dilation[0];
        at.w = window.w * p->stride[1] - p->pad[1] + tap % p->kernel[1] * p->dilation[1];
        if (at.h < 0 || at.h >= all.h || at.w < 0 || at.w >= all.w)
            continue;
        double value = tensor_get(x, offset_of(p->nhwc, all, at));
        if (winner.h < 0 || value > best || (isnan(value) && !isnan(best))) {
            best = value;
            winner = at;
        }
    }
    return winner;
}

pooled reference_max_pool2d(tensor x, const pooling *p, kiln_dtype index_type)
{
    spot all = spot_of(p->nhwc, x.shape);
    int64_t rows = count_windows(p, 0, all.h), cols = count_windows(p, 1, all.w);
    if (rows == 0 || cols == 0)
        return (pooled){ .refusal = "larger than the padded" };
    test_shape shape = image_shape(p->nhwc, all.n, all.c, rows, cols);
    pooled result = { tensor_zeros(x.dtype, shape), tensor_zeros(index_type, shape) };

    for (int64_t i = 0; i < shape_count(shape); i++) {
        spot winner = find_winner(&x, p, spot_of(p->nhwc, shape_place(shape, i)));
        if (winner.h < 0)
            return (pooled){ .refusal = "padding alone" };
        int64_t offset = offset_of(p->nhwc, all, winner);
        int64_t by_mode[] = { winner.h * all.w + winner.w, offset % (all.c * all.h * all.w), offset };
        tensor_set(&result.y, i, tensor_get(&x, offset));
        tensor_set(&result.indices, i, (double)by_mode[p->mode]);
    }
    return result;
}

tensor reference_max_unpool2d(tensor x, tensor indices, const pooling *p, test_shape shape, double zero)
{
    tensor y = tensor_filled(x.dtype, shape, zero);
    spot all = spot_of(p->nhwc, shape);
    for (int64_t i = 0; i < shape_count(x.shape); i++) {
        spot from = spot_of(p->nhwc, shape_place(x.shape, i));
        int64_t index = (int64_t)tensor_get(&indices, i);
        int64_t by_mode[] = { offset_of(p->nhwc, all, (spot){ from.n, from.c, index / all.w, index % all.w }),
                              from.n * all.c * all.h * all.w + index, index };
        memcpy(tensor_at(&y, by_mode[p->mode]), tensor_at(&x, i), kiln_dtype_bytes(x.dtype));
    }
    return y;
}
