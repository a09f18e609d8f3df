/* f16 and bf16 differ only in how they split 15 bits between exponent and fraction, so one routine narrows to
   both. It works on the bits of a double: going through float would round twice. */
#include "tools/cli/halves.h"

#include <stdbool.h>
#include <string.h>

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023, SIGN = 0x8000 };

static inline uint16_t narrow(double value, int fraction_bits)
{
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits, one = 1ULL << DOUBLE_FRACTION_BITS;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = bits >> 48 & SIGN, significand = (bits & (one - 1)) | one;
    if (__builtin_isnan(value))
        return (uint16_t)(sign | infinity | 1U << (fraction_bits - 1));

    int exponent = (int)(bits >> DOUBLE_FRACTION_BITS & 0x7ff) - DOUBLE_BIAS + bias;
    int dropped = DOUBLE_FRACTION_BITS - fraction_bits;
    if (exponent < 1) { /* subnormal */
        dropped += 1 - exponent;
        exponent = 1;
    }
    if (dropped > DOUBLE_FRACTION_BITS + 1)
        return (uint16_t)sign;
    uint64_t rounded = (significand + (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    /* The leading one, and any carry from rounding, add to the exponent. */
    uint64_t magnitude = ((uint64_t)(exponent - 1) << fraction_bits) + rounded;
    return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

uint16_t f16_from_double(double value)
{
    return narrow(value, 10);
}

uint16_t bf16_from_double(double value)
{
    return narrow(value, 7);
}

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float f16_to_float(uint16_t bits)
{
    uint32_t shifted = (uint32_t)(bits & ~SIGN) << 13;
    bool finite = (bits & 0x7c00) != 0x7c00;
    float magnitude = finite ? float_from_bits(shifted) * 0x1p112F : float_from_bits(shifted | 0x7f800000);
    return bits & SIGN ? -magnitude : magnitude;
}

float bf16_to_float(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}
