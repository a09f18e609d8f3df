/* The tensors of tensor.h. Every element passes through a double, and nothing here is meant to be fast. */
#include "tests/support/tensor.h"

#include <math.h>

int64_t shape_count(test_shape shape)
{
    int64_t count = 1;
    for (int d = 0; d < shape.rank; d++)
        count *= shape.at[d];
    return count;
}

bool shape_equal(test_shape a, test_shape b)
{
    return a.rank == b.rank && memcmp(a.at, b.at, a.rank * sizeof *a.at) == 0;
}

const char *shape_text(test_shape shape)
{
    const char *text = "";
    for (int d = 0; d < shape.rank; d++)
        text = test_format("%s%s%lld", text, d ? ", " : "", (long long)shape.at[d]);
    return test_format("[%s]", text);
}

test_shape shape_place(test_shape shape, int64_t index)
{
    test_shape place = { shape.rank };
    for (int d = shape.rank - 1; d >= 0; d--) {
        place.at[d] = index % shape.at[d];
        index /= shape.at[d];
    }
    return place;
}

static const int64_t *lasting_copy(test_shape shape)
{
    return memcpy(test_alloc(sizeof shape.at), shape.at, sizeof shape.at);
}

uint64_t random_bits(void)
{
    static uint64_t state = 1;
    uint64_t bits = 0;
    for (int half = 0; half < 2; half++) { /* only the high half of a congruential generator is any good */
        state = state * 6364136223846793005U + 1442695040888963407U;
        bits = bits << 32 | state >> 32;
    }
    return bits;
}

int64_t random_below(int64_t limit)
{
    return (int64_t)(random_bits() % (uint64_t)limit);
}

tensor tensor_zeros(kiln_dtype dtype, test_shape shape)
{
    return (tensor){ dtype, shape, NULL, test_alloc(shape_count(shape) * kiln_dtype_bytes(dtype)) };
}

tensor tensor_of(kiln_dtype dtype, test_shape shape, const double *values)
{
    tensor t = tensor_zeros(dtype, shape);
    for (int64_t i = 0, count = shape_count(shape); i < count; i++)
        tensor_set(&t, i, values[i]);
    return t;
}

tensor tensor_filled(kiln_dtype dtype, test_shape shape, double value)
{
    tensor t = tensor_zeros(dtype, shape);
    size_t filled = kiln_dtype_bytes(dtype), bytes = shape_count(shape) * filled;
    if (bytes)
        tensor_set(&t, 0, value);
    for (; filled < bytes; filled *= 2)
        memcpy((char *)t.data + filled, t.data, filled < bytes - filled ? filled : bytes - filled);
    return t;
}

tensor tensor_random(kiln_dtype dtype, test_shape shape, double low, double high)
{
    tensor t = tensor_zeros(dtype, shape);
    for (int64_t i = 0, count = shape_count(shape); i < count; i++)
        tensor_set(&t, i, low + (high - low) * ldexp((double)(random_bits() >> 11), -53));
    return t;
}

tensor tensor_random_bits(kiln_dtype dtype, test_shape shape)
{
    tensor t = tensor_zeros(dtype, shape);
    for (size_t i = 0, bytes = shape_count(shape) * kiln_dtype_bytes(dtype); i < bytes; i++)
        ((uint8_t *)t.data)[i] = random_bits() & (dtype == KILN_BOOL ? 1 : 0xff);
    return t;
}

tensor tensor_converted(tensor from, kiln_dtype dtype)
{
    tensor t = tensor_zeros(dtype, from.shape);
    for (int64_t i = 0, count = shape_count(t.shape); i < count; i++)
        tensor_set(&t, i, tensor_get(&from, i));
    return t;
}

tensor tensor_reshaped(tensor dense, test_shape shape)
{
    cr_assert(!dense.strides && shape_count(shape) == shape_count(dense.shape));
    dense.shape = shape;
    return dense;
}

tensor tensor_view(tensor dense, test_shape shape, test_shape strides)
{
    tensor view = { dense.dtype, shape, lasting_copy(strides), dense.data };
    cr_assert(!dense.strides && strides.rank == shape.rank);
    cr_assert(tensor_at(&view, shape_count(shape) - 1) <= tensor_at(&dense, shape_count(dense.shape) - 1));
    return view;
}

void *tensor_at(const tensor *t, int64_t index)
{
    if (t->strides) {
        test_shape place = shape_place(t->shape, index);
        index = 0;
        for (int d = 0; d < place.rank; d++)
            index += place.at[d] * t->strides[d];
    }
    return (char *)t->data + index * kiln_dtype_bytes(t->dtype);
}

typedef union {
    float value;
    uint32_t bits;
} float_bits;

static uint16_t round_to_bf16(float value)
{
    uint32_t bits = (float_bits){ .value = value }.bits;
    return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#define PLAIN_TYPES(X) \
    X(KILN_F32, float) \
    X(KILN_F64, double) \
    X(KILN_S8, int8_t) \
    X(KILN_U8, uint8_t) \
    X(KILN_I16, int16_t) \
    X(KILN_U16, uint16_t) \
    X(KILN_I32, int32_t) \
    X(KILN_U32, uint32_t) \
    X(KILN_I64, int64_t) \
    X(KILN_U64, uint64_t) \
    X(KILN_BOOL, uint8_t)
#define GET(dtype, type) \
    case dtype: return (double)*(const type *)element;
#define SET(dtype, type) \
    case dtype: *(type *)element = (type)value; break;

double tensor_get(const tensor *t, int64_t index)
{
    const void *element = tensor_at(t, index);
    switch (t->dtype) {
        PLAIN_TYPES(GET)
    case KILN_F16: return (float)*(const _Float16 *)element;
    case KILN_BF16: return (float_bits){ .bits = (uint32_t)*(const uint16_t *)element << 16 }.value;
    default: return NAN;
    }
}

void tensor_set(const tensor *t, int64_t index, double value)
{
    void *element = tensor_at(t, index);
    switch (t->dtype) {
        PLAIN_TYPES(SET)
    case KILN_F16: *(_Float16 *)element = (_Float16)(float)value; break;
    case KILN_BF16: *(uint16_t *)element = round_to_bf16((float)value); break;
    default: cr_assert_fail("%s holds no plain number", kiln_dtype_name(t->dtype));
    }
}

double tensor_get_broadcast(const tensor *t, test_shape whole, int64_t index)
{
    test_shape place = shape_place(whole, index);
    int64_t own = 0;
    for (int d = 0; d < t->shape.rank; d++)
        own = own * t->shape.at[d] + (t->shape.at[d] == 1 ? 0 : place.at[whole.rank - t->shape.rank + d]);
    return tensor_get(t, own);
}

kiln_arg tensor_arg(const char *name, tensor t)
{
    kiln_arg arg = kiln_arg_host(name, t.dtype, t.shape.rank, lasting_copy(t.shape), t.data);
    arg.strides = t.strides;
    return arg;
}

tensor tensor_from_arg(const kiln_arg *arg)
{
    tensor t = { arg->dtype, { arg->rank }, arg->strides, (void *)arg->data };
    for (int d = 0; d < arg->rank; d++)
        t.shape.at[d] = arg->shape[d];
    return t;
}
