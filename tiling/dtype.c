/* One table describes the element types. Elements are little-endian, like every host that Kiln runs on. */
#include "tiling/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Kiln needs a little-endian host");

static const struct {
    const char *name, *kernel_name;
    size_t bytes;
    int64_t least, greatest; /* of an integer type, as far as int64_t reaches; else both 0 */
} types[] = {
    [KILN_F32] = { "f32", "fp32", 4, 0, 0 },
    [KILN_F16] = { "f16", "fp16", 2, 0, 0 },
    [KILN_BF16] = { "bf16", "bf16", 2, 0, 0 },
    [KILN_F64] = { "f64", "fp64", 8, 0, 0 },
    [KILN_S8] = { "s8", "qs8", 1, INT8_MIN, INT8_MAX },
    [KILN_U8] = { "u8", "qu8", 1, 0, UINT8_MAX },
    [KILN_I16] = { "i16", "i16", 2, INT16_MIN, INT16_MAX },
    [KILN_U16] = { "u16", "u16", 2, 0, UINT16_MAX },
    [KILN_I32] = { "i32", "i32", 4, INT32_MIN, INT32_MAX },
    [KILN_U32] = { "u32", "u32", 4, 0, UINT32_MAX },
    [KILN_I64] = { "i64", "i64", 8, INT64_MIN, INT64_MAX },
    [KILN_U64] = { "u64", "u64", 8, 0, INT64_MAX },
    [KILN_BOOL] = { "bool", "bool", 1, 0, 1 },
    [KILN_C64] = { "c64", "c64", 8, 0, 0 },
    [KILN_ANY8] = { "any8", "any8", 1, 0, 0 },
    [KILN_ANY16] = { "any16", "any16", 2, 0, 0 },
    [KILN_ANY32] = { "any32", "any32", 4, 0, 0 },
    [KILN_ANY64] = { "any64", "any64", 8, 0, 0 },
};

enum { TYPE_COUNT = sizeof types / sizeof *types };

size_t kiln_dtype_bytes(kiln_dtype dtype)
{
    return (uint32_t)dtype < TYPE_COUNT ? types[dtype].bytes : 0;
}

const char *kiln_dtype_name(kiln_dtype dtype)
{
    return (uint32_t)dtype < TYPE_COUNT ? types[dtype].name : NULL;
}

const char *kiln_dtype_kernel_name(uint32_t dtype)
{
    return dtype < TYPE_COUNT ? types[dtype].kernel_name : NULL;
}

kiln_dtype kiln_dtype_named(const char *name)
{
    for (uint32_t dtype = KILN_F32; name && dtype < TYPE_COUNT; dtype++)
        if (!strcmp(name, types[dtype].name))
            return dtype;
    return KILN_NO_TYPE;
}

uint64_t kiln_dtype_takes(uint32_t declared)
{
    if (kiln_dtype_is_concrete(declared))
        return UINT64_C(1) << declared;
    uint64_t set = 0;
    for (uint32_t dtype = KILN_F32; kiln_dtype_is_concrete(dtype); dtype++)
        if (types[dtype].bytes == kiln_dtype_bytes(declared))
            set |= UINT64_C(1) << dtype;
    return set;
}

const char *kiln_dtype_names(uint64_t set, const char *separator, kiln_arena *arena)
{
    const char *names = "";
    for (uint32_t dtype = KILN_F32; names && dtype < TYPE_COUNT; dtype++)
        if (set >> dtype & 1)
            names = kiln_arena_format(arena, "%s%s%s", names, *names ? separator : "", types[dtype].name);
    return names;
}

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double widen_f16(uint32_t bits)
{
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 0    ? fraction * 0x1p-24
                       : exponent == 31 ? (fraction ? NAN : INFINITY)
                                        : float_from_bits((exponent + 127 - 15) << 23 | fraction << 13);
    return bits & 0x8000 ? -magnitude : magnitude;
}

bool kiln_dtype_read(uint32_t dtype, const void *element, double *value)
{
    if (!kiln_dtype_is_concrete(dtype) || dtype == KILN_C64)
        return false;
    uint64_t bits = 0;
    memcpy(&bits, element, types[dtype].bytes);
    size_t spare = 64 - 8 * types[dtype].bytes;
    switch (dtype) {
    case KILN_F16: *value = widen_f16((uint32_t)bits); break;
    case KILN_BF16: *value = float_from_bits((uint32_t)bits << 16); break;
    case KILN_F32: *value = float_from_bits((uint32_t)bits); break;
    case KILN_F64: memcpy(value, &bits, sizeof bits); break;
    default: *value = types[dtype].least < 0 ? (double)((int64_t)(bits << spare) >> spare) : (double)bits;
    }
    return true;
}

bool kiln_dtype_write_float(uint32_t dtype, void *element, double value)
{
    if (dtype == KILN_F64) {
        memcpy(element, &value, sizeof value);
        return true;
    }
    if (dtype != KILN_F32 || (isfinite(value) && (value > FLT_MAX || value < -FLT_MAX)))
        return false;
    float narrow = (float)value;
    memcpy(element, &narrow, sizeof narrow);
    return true;
}

bool kiln_dtype_write_int(uint32_t dtype, void *element, int64_t value)
{
    if (!kiln_dtype_is_concrete(dtype) || !types[dtype].greatest)
        return kiln_dtype_write_float(dtype, element, (double)value);
    if (value < types[dtype].least || value > types[dtype].greatest)
        return false;
    memcpy(element, &value, types[dtype].bytes);
    return true;
}
