/* Building the ranges of expected.h, and holding a tensor against them. */
#include "tests/support/expected.h"

#include <math.h>

range range_around(double value, double relative, double cancelled)
{
    if (!isfinite(value))
        return (range){ value, value };
    double slack = fabs(value) * relative + cancelled * ERROR_OF_CANCELLING;
    range r = { value - slack, value + slack };
    if (value > 0 && value < UNDERFLOW)
        return (range){ fmin(r.low, 0), fmax(r.high, UNDERFLOW) };
    if (value < 0 && value > -UNDERFLOW)
        return (range){ fmin(r.low, -UNDERFLOW), fmax(r.high, 0) };
    return r;
}

expected exactly(tensor t)
{
    return (expected){ .low = t };
}

expected expected_ranges(kiln_dtype dtype, test_shape shape)
{
    return (expected){ tensor_zeros(dtype, shape), tensor_zeros(dtype, shape) };
}

void expected_set(const expected *e, int64_t index, range r)
{
    tensor_set(&e->low, index, r.low);
    tensor_set(&e->high, index, r.high);
}

expected roughly(tensor values, kiln_dtype dtype)
{
    expected e = expected_ranges(dtype, values.shape);
    for (int64_t i = 0, count = shape_count(values.shape); i < count; i++)
        expected_set(&e, i, range_around(tensor_get(&values, i), ERROR_OF_FUNCTION, 1));
    return e;
}

static bool allows(const expected *e, const tensor *found, int64_t index)
{
    if (!e->high.data)
        return memcmp(tensor_at(found, index), tensor_at(&e->low, index), kiln_dtype_bytes(found->dtype)) ==
               0;
    double value = tensor_get(found, index), low = tensor_get(&e->low, index);
    return isnan(low) ? isnan(value) : low <= value && value <= tensor_get(&e->high, index);
}

static const char *element_text(const tensor *t, int64_t index)
{
    int bytes = (int)kiln_dtype_bytes(t->dtype);
    unsigned long long bits = 0;
    memcpy(&bits, tensor_at(t, index), bytes);
    return test_format("%.9g (0x%0*llx)", tensor_get(t, index), 2 * bytes, bits);
}

const char *expected_mismatch(const expected *e, const tensor *found)
{
    int64_t count = shape_count(found->shape), first = 0, wrong = 0;
    if (memcmp(found->data, e->low.data, count * kiln_dtype_bytes(found->dtype)) == 0)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        if (!allows(e, found, i) && wrong++ == 0)
            first = i;
    if (!wrong)
        return NULL;

    const char *wanted = element_text(&e->low, first);
    if (e->high.data && strcmp(wanted, element_text(&e->high, first)) != 0)
        wanted = test_format("from %s to %s", wanted, element_text(&e->high, first));
    return test_format("%s is %s but should be %s; %lld of %lld elements are wrong",
                       shape_text(shape_place(found->shape, first)), element_text(found, first), wanted,
                       (long long)wrong, (long long)count);
}
