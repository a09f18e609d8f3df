/* layer_norm and rms_norm. However far from zero a row lies, its distances from the mean must be right to a
   small part of its deviation. */
#include "tests/reference/reference.h"

#include <math.h>

expected reference_norm(tensor x, tensor weight, tensor bias, double eps, bool centred)
{
    expected y = expected_ranges(x.dtype, x.shape);
    int64_t length = x.shape.at[x.shape.rank - 1];
    for (int64_t first = 0; first < shape_count(x.shape); first += length) {
        double sum = 0, squares = 0;
        for (int64_t i = 0; centred && i < length; i++)
            sum += tensor_get(&x, first + i);
        double mean = sum / (double)length;
        for (int64_t i = 0; i < length; i++)
            squares += pow(tensor_get(&x, first + i) - mean, 2);
        double deviation = sqrt(squares / (double)length + eps);

        for (int64_t i = 0; i < length; i++) {
            double w = weight.data ? tensor_get(&weight, i) : 1, b = bias.data ? tensor_get(&bias, i) : 0;
            double product = (tensor_get(&x, first + i) - mean) / deviation * w;
            range r = range_around(product, ERROR_OF_FUNCTION, centred ? fabs(w) + fabs(b) : 0);
            expected_set(&y, first + i, (range){ r.low + b, r.high + b });
        }
    }
    return y;
}
