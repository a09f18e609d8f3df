/* reduce: each element of x is folded into the output that has its place on the kept axes. */
#include "tests/reference/reference.h"

#include <math.h>

typedef struct {
    double sum, size, least, most; /* the second is the sum of magnitudes */
    bool has_nan;
} summary;

static range result(const summary *s, const char *kind, double terms)
{
    if (strcmp(kind, "sum") == 0)
        return range_around(s->sum, 0, s->size);
    if (strcmp(kind, "mean") == 0)
        return range_around(s->sum / terms, ERROR_OF_CANCELLING, s->size / terms);
    double extreme = s->has_nan ? NAN : strcmp(kind, "max") == 0 ? s->most : s->least;
    return (range){ extreme, extreme };
}

expected reference_reduce(tensor x, const char *kind, unsigned axes, bool keep_dims)
{
    test_shape shape = { 0 };
    double terms = 1;
    for (int d = 0; d < x.shape.rank; d++) {
        bool reduced = axes >> d & 1;
        terms *= reduced ? (double)x.shape.at[d] : 1;
        if (!reduced || keep_dims)
            shape.at[shape.rank++] = reduced ? 1 : x.shape.at[d];
    }
    int64_t outputs = shape_count(shape);
    summary *summaries = test_alloc(outputs * sizeof *summaries);
    for (int64_t i = 0; i < outputs; i++)
        summaries[i] = (summary){ .least = INFINITY, .most = -INFINITY };

    for (int64_t i = 0, count = shape_count(x.shape); i < count; i++) {
        test_shape place = shape_place(x.shape, i);
        int64_t output = 0;
        for (int d = 0; d < x.shape.rank; d++)
            output = axes >> d & 1 ? output : output * x.shape.at[d] + place.at[d];
        summary *s = &summaries[output];
        double value = tensor_get(&x, i);
        *s = (summary){ s->sum + value, s->size + fabs(value), fmin(s->least, value), fmax(s->most, value),
                        s->has_nan || isnan(value) };
    }

    expected y = expected_ranges(x.dtype, shape);
    for (int64_t i = 0; i < outputs; i++)
        expected_set(&y, i, result(&summaries[i], kind, terms));
    return y;
}
