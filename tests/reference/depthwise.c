/* Depthwise convolution, one output at a time. A double holds every 8-bit sum exactly. */
#include "tests/reference/depthwise.h"

#include <math.h>

static int64_t extent(const depthwise_problem *d, int axis)
{
    int64_t padded = d->pad[axis] + d->x.shape.at[2 + axis] + d->pad[2 + axis];
    return (padded - 1 - d->dilation[axis] * (d->w.shape.at[1 + axis] - 1)) / d->stride[axis] + 1;
}

test_shape depthwise_shape(const depthwise_problem *d, bool nhwc)
{
    int64_t batch = d->x.shape.at[0], channels = d->w.shape.at[0];
    return nhwc ? SHAPE(batch, extent(d, 0), extent(d, 1), channels)
                : SHAPE(batch, channels, extent(d, 0), extent(d, 1));
}

static double padded_input(const depthwise_problem *d, int64_t n, int64_t c, int64_t row, int64_t column)
{
    const int64_t *size = d->x.shape.at;
    row -= d->pad[0];
    column -= d->pad[1];
    if (row < 0 || row >= size[2] || column < 0 || column >= size[3])
        return 0;
    return tensor_get(&d->x, ((n * size[1] + c) * size[2] + row) * size[3] + column) - (double)d->x_zero;
}

static range convolve(const depthwise_problem *d, int64_t n, int64_t o, int64_t i, int64_t j)
{
    const int64_t *size = d->w.shape.at, c = o / (size[0] / d->x.shape.at[1]);
    double sum = d->bias.dtype ? tensor_get(&d->bias, o) : 0, magnitude = fabs(sum);
    for (int64_t p = 0; p < size[1]; p++)
        for (int64_t q = 0; q < size[2]; q++) {
            double weight = tensor_get(&d->w, (o * size[1] + p) * size[2] + q) - (double)d->w_zero;
            double product = weight * padded_input(d, n, c, i * d->stride[0] + p * d->dilation[0],
                                                   j * d->stride[1] + q * d->dilation[1]);
            sum += product;
            magnitude += fabs(product);
        }
    if (kiln_dtype_bytes(d->x.dtype) > 1)
        return range_around(sum, ERROR_OF_ROUNDING, magnitude);
    double w_scale = d->w_scale.dtype ? tensor_get(&d->w_scale, o % shape_count(d->w_scale.shape)) : 1;
    return range_around(sum * (float)d->x_scale * w_scale, 2 * ERROR_OF_ROUNDING, 0);
}

static double saturated(const depthwise_problem *d, double steps)
{
    double least = d->x.dtype == KILN_S8 ? -128 : 0;
    return fmin(fmax(nearbyint(steps) + (double)d->y_zero, least), least + 255);
}

static range quantised(const depthwise_problem *d, range real)
{
    double scale = (float)d->y_scale;
    return (range){ saturated(d, range_around(real.low / scale, ERROR_OF_ROUNDING, 0).low),
                    saturated(d, range_around(real.high / scale, ERROR_OF_ROUNDING, 0).high) };
}

expected reference_depthwise(const depthwise_problem *d, const post_chain *chain, bool nhwc)
{
    test_shape shape = depthwise_shape(d, nhwc);
    expected y = expected_ranges(d->x.dtype, shape);
    for (int64_t index = 0, count = shape_count(shape); index < count; index++) {
        test_shape place = shape_place(shape, index);
        const int64_t *at = place.at;
        range r = nhwc ? convolve(d, at[0], at[3], at[1], at[2]) : convolve(d, at[0], at[1], at[2], at[3]);
        if (chain)
            r = post_chain_apply(chain, r, shape, index);
        expected_set(&y, index, kiln_dtype_bytes(d->x.dtype) == 1 ? quantised(d, r) : r);
    }
    return y;
}
