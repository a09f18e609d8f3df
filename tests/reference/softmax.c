/* softmax: exp(x - max) over its sum. So a line with a NaN, with +inf, or with nothing but -inf is all NaN.
 */
#include "tests/reference/reference.h"

#include <math.h>

static void softmax_line(const tensor *x, const expected *y, int64_t first, int64_t length, int64_t step)
{
    int64_t end = first + length * step;
    double top = -INFINITY, sum = 0;
    for (int64_t i = first; i < end; i += step)
        top = fmax(top, tensor_get(x, i));
    for (int64_t i = first; i < end; i += step)
        sum += exp(tensor_get(x, i) - top);
    for (int64_t i = first; i < end; i += step)
        expected_set(y, i, range_around(exp(tensor_get(x, i) - top) / sum, ERROR_OF_FUNCTION, 0));
}

expected reference_softmax(tensor x, int axis)
{
    if (axis < 0)
        axis += x.shape.rank;
    int64_t length = x.shape.at[axis], inner = 1;
    for (int d = axis + 1; d < x.shape.rank; d++)
        inner *= x.shape.at[d];

    expected y = expected_ranges(x.dtype, x.shape);
    for (int64_t plane = 0; plane < shape_count(x.shape); plane += length * inner)
        for (int64_t i = 0; i < inner; i++)
            softmax_line(&x, &y, plane + i, length, inner);
    return y;
}
