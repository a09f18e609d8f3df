/* The twin's elements: a value of any type, and the conversions that kiln_convert promises. */
#ifndef KILN_DSL_TWIN_VALUES_H
#define KILN_DSL_TWIN_VALUES_H

#include <kiln/dsl/math.h>

typedef struct {
    int dtype;
    float real;    /* of a float type */
    int64_t whole; /* of an integer type; a u64 above INT64_MAX is negative here */
    uint16_t half; /* an f16's or bf16's bits, so that a copy keeps a NaN's payload */
} kiln_twin_value_;

/* Clang calls this to narrow to bf16, and libgcc 12 lacks it. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,misc-definitions-in-headers) */
__attribute__((weak, visibility("hidden"))) __bf16 __truncsfbf2(float x)
{
    uint32_t bits = kiln_float_bits(x);
    uint16_t upper = bits >> 16, lower = bits & 0xffff;
    if (isnan(x))
        upper |= 0x40;
    else if (lower > 0x8000 || (lower == 0x8000 && (upper & 1)))
        upper++;
    return __builtin_bit_cast(__bf16, upper);
}

/* libgcc has this one, but takes ten times as long, to raise the exception flags. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,misc-definitions-in-headers) */
__attribute__((weak, visibility("hidden"))) _Float16 __truncsfhf2(float x)
{
    uint32_t bits = kiln_float_bits(x), size = bits & 0x7fffffff, half;
    if (size >= 0x47800000) /* 65536 */
        half = isnan(x) ? 0x7e00 : 0x7c00;
    else if (size < 0x38800000) /* a subnormal f16 is a multiple of 2^-24, which is the last place of 0.5f */
        half = kiln_float_bits(kiln_bits_float(size) + 0.5f) - kiln_float_bits(0.5f);
    else
        half = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    return __builtin_bit_cast(_Float16, (uint16_t)(half | (bits >> 16 & 0x8000)));
}

static inline int kiln_twin_bytes_(int dtype)
{
    switch (dtype) {
    case KILN_S8:
    case KILN_U8:
    case KILN_BOOL: return 1;
    case KILN_F16:
    case KILN_BF16:
    case KILN_I16:
    case KILN_U16: return 2;
    case KILN_I64:
    case KILN_U64: return 8;
    default: return 4;
    }
}

static inline kiln_twin_value_ kiln_twin_read_(const void *data, int dtype, int64_t i)
{
    kiln_twin_value_ v = { .dtype = dtype };
    if (dtype == KILN_F16 || dtype == KILN_BF16)
        __builtin_memcpy(&v.half, (const char *)data + 2 * i, 2);
    switch (dtype) {
    case KILN_F32: v.real = ((const float *)data)[i]; break;
    case KILN_F16: v.real = (float)__builtin_bit_cast(_Float16, v.half); break;
    case KILN_BF16: v.real = kiln_bits_float((uint32_t)v.half << 16); break;
    case KILN_F64: v.real = (float)((const double *)data)[i]; break;
    case KILN_S8: v.whole = (int64_t)((const int8_t *)data)[i]; break;
    case KILN_I16: v.whole = ((const int16_t *)data)[i]; break;
    case KILN_U16: v.whole = ((const uint16_t *)data)[i]; break;
    case KILN_I32: v.whole = ((const int32_t *)data)[i]; break;
    case KILN_U32: v.whole = ((const uint32_t *)data)[i]; break;
    case KILN_I64:
    case KILN_U64: v.whole = ((const int64_t *)data)[i]; break;
    default: v.whole = ((const uint8_t *)data)[i]; break;
    }
    return v;
}

static inline float kiln_twin_real_(kiln_twin_value_ v)
{
    return v.dtype <= KILN_F64 ? v.real : v.dtype == KILN_U64 ? (float)(uint64_t)v.whole : (float)v.whole;
}

static inline int64_t kiln_twin_saturate_(kiln_twin_value_ v, int64_t least, uint64_t most)
{
    if (v.dtype <= KILN_F64) {
        float rounded = rintf(v.real);
        if (isnan(rounded))
            return 0;
        if (rounded < 0)
            return rounded <= (float)least ? least : (int64_t)rounded;
        return (int64_t)(rounded >= (float)most ? most : (uint64_t)rounded);
    }
    if (v.dtype != KILN_U64 && v.whole < 0)
        return v.whole < least ? least : v.whole;
    return (uint64_t)v.whole > most ? (int64_t)most : v.whole;
}

static inline void kiln_twin_write_(void *data, int dtype, int64_t i, kiln_twin_value_ v)
{
    if (dtype == v.dtype && (dtype == KILN_F16 || dtype == KILN_BF16)) {
        __builtin_memcpy((char *)data + 2 * i, &v.half, 2);
        return;
    }
    switch (dtype) {
    case KILN_F32: ((float *)data)[i] = kiln_twin_real_(v); break;
    case KILN_F16: ((_Float16 *)data)[i] = (_Float16)kiln_twin_real_(v); break;
    case KILN_BF16: ((__bf16 *)data)[i] = __truncsfbf2(kiln_twin_real_(v)); break;
    case KILN_S8: ((int8_t *)data)[i] = (int8_t)kiln_twin_saturate_(v, INT8_MIN, INT8_MAX); break;
    case KILN_U8: ((uint8_t *)data)[i] = (uint8_t)kiln_twin_saturate_(v, 0, UINT8_MAX); break;
    case KILN_I16: ((int16_t *)data)[i] = (int16_t)kiln_twin_saturate_(v, INT16_MIN, INT16_MAX); break;
    case KILN_U16: ((uint16_t *)data)[i] = (uint16_t)kiln_twin_saturate_(v, 0, UINT16_MAX); break;
    case KILN_I32: ((int32_t *)data)[i] = (int32_t)kiln_twin_saturate_(v, INT32_MIN, INT32_MAX); break;
    case KILN_U32: ((uint32_t *)data)[i] = (uint32_t)kiln_twin_saturate_(v, 0, UINT32_MAX); break;
    case KILN_I64: ((int64_t *)data)[i] = kiln_twin_saturate_(v, INT64_MIN, INT64_MAX); break;
    case KILN_U64: ((int64_t *)data)[i] = kiln_twin_saturate_(v, 0, UINT64_MAX); break;
    default: ((bool *)data)[i] = kiln_twin_real_(v) != 0; break;
    }
}

static inline kiln_twin_value_ kiln_twin_as_(int dtype, kiln_twin_value_ v)
{
    union {
        float real;
        int32_t word;
        int64_t whole;
    } cell = { .whole = 0 };
    kiln_twin_write_(&cell, dtype, 0, v);
    return kiln_twin_read_(&cell, dtype, 0);
}

static inline float kiln_twin_combine_floats_(int kind, float a, float b)
{
    if (kind == KILN_SUM || isnan(a) || isnan(b))
        return a + b;
    return (a < b) == (kind == KILN_MIN) ? a : b;
}

/* Both have the same type, of 32 or 64 bits. Integer sums wrap. */
static inline kiln_twin_value_ kiln_twin_combine_(int kind, kiln_twin_value_ a, kiln_twin_value_ b)
{
    uint64_t sum = (uint64_t)a.whole + (uint64_t)b.whole;
    if (a.dtype == KILN_F32)
        a.real = kiln_twin_combine_floats_(kind, a.real, b.real);
    else if (kind == KILN_SUM)
        a.whole = a.dtype == KILN_I32   ? (int32_t)sum
                  : a.dtype == KILN_U32 ? (int64_t)(uint32_t)sum
                                        : (int64_t)sum;
    else if ((a.dtype == KILN_U64 ? (uint64_t)a.whole < (uint64_t)b.whole : a.whole < b.whole) !=
             (kind == KILN_MIN))
        return b;
    return a;
}

#endif
