/* The smallest case of each fault that random kernels have found. */
#include "tests/random/frame.h"

/* One past the bound did not fit, so these loops took no turn. */
KERNEL(loop_to_the_last_value, 1)
{
    tile_each(i, 5) {
        for (int k = 1; k <= INT32_MAX; k++) {
            if (k > i)
                break;
            y_i32[i] -= k;
        }
        for (int64_t k = 1; k >= INT64_MIN; k -= 2) {
            if (k < -i)
                break;
            y_i64[i] -= k;
        }
    }
}

/* Rounding the span up to whole steps did not fit either. */
KERNEL(loop_over_most_values, 1)
{
    for (int k = -2000000000; k < 1800000000 + t.ints[1]; k += 1000000000)
        y_i32[0] += k / 1000 + 7;
}

/* For OpenCL, LLVM chose between two vectors by one condition, which SPIR-V 1.0 cannot. */
KERNEL(select_of_vectors, 2)
{
    const kiln_bf16 *row = x_bf16 + 1248 + tile_block(0) * 400;
    uint32_t sums[12][32];
    tile_fill(sums, 1);
    tile_each(i, 12)
        tile_each(j, K)
            sums[i][j + t.ints[0]] += (unsigned)fminf(fmaxf((float)row[j], 0), 4e9f);
    int32_t least[12];
    tile_row_min(least, sums);
    y_i32[tile_block(0)] = least[tile_block(0)];
}

/* For SVE, LLVM aborted on this gather of four 16-bit values. */
KERNEL(short_gather, 2)
{
    const uint16_t *row = x_u16 + 3888 + tile_block(0) * 416;
    int8_t *out = y_s8 + tile_block(0) * (t.ints[0] + 4064);
    tile_each(i, 4)
        if ((float)((kiln_bf16)1.0f - (kiln_bf16)rintf(sqrtf((float)(row[(i + 2) * 4 + i] & 63)))) != 1.0f)
            out[(i + 1) % 4 * 4 + i] += i ? 0 : 32767;
}

/* NVIDIA's Vulkan driver took a sign-extended byte for a small unsigned number, and divided in floats. */
KERNEL(unsigned_division_of_a_negative, 1)
{
    tile_each(i, 64) {
        const uint32_t divisor = x_u32[i] | 1;
        y_u32[i] = t.signs[0] / divisor;
        y_u32[64 + i] = x_i16[i] % divisor;
        y_u32[128 + i] = divisor / (uint32_t)(x_s8[i] | 1);
        y_u64[i] = x_s8[i] / (x_u64[i] | 1);
    }
}

/* It also made a conversion to 32 bits of this, which saturates. */
KERNEL(low_word_of_a_conversion, 1)
{
    tile_each(i, 256) {
        y_u32[i] = (uint32_t)(uint64_t)fminf(fabsf(x_wild[i]), 1e19f);
        y_i32[i] = (int32_t)(int64_t)fminf(fmaxf(x_wild[i], -9e18f), 9e18f);
        y_i16[i] = (int16_t)(int32_t)fminf(fmaxf(x_wild[i], -2e9f), 2e9f);
        y_u8[i] = (uint8_t)(uint32_t)fminf(fabsf(x_wild[i]), 4e9f);
    }
}

/* On Hopper, NVIDIA's assembler lost these negations, through CUDA and Vulkan alike. */
KERNEL(negation_among_three, 1)
{
    tile_each(i, 64) {
        const int32_t a = x_i16[i], b = x_i16[64 + i], c = x_i16[128 + i], d = x_i16[192 + i];
        y_i32[i] = kiln_min(c, kiln_min(a, -b));
        y_i32[64 + i] = kiln_max(kiln_max(-c, d), a);
        y_i64[i] = kiln_min((int64_t)b, kiln_min((int64_t)-d, (int64_t)a));
        int32_t least = x_i16[256 + i], most = -x_i16[320 + i];
        for (int k = 0; k < t.ints[16]; k++) {
            least = kiln_min(least, -x_i16[384 + i + k]);
            if (most <= x_i16[512 + i + k])
                most = x_i16[512 + i + k];
        }
        y_i32[128 + i] = least;
        y_i32[192 + i] = most;
    }
}

/* NVIDIA's assembler stored these floats converted to integers. */
KERNEL(low_bits_of_a_float, 1)
{
    tile_each(i, 32) {
        y_u8[7 * i] = (uint8_t)kiln_float_bits((float)x_i16[i] + 0.125f);
        y_i16[7 * i] = (int16_t)kiln_float_bits((float)x_i16[32 + i] + 0.375f);
    }
}

/* NVIDIA's Vulkan driver multiplied by -2^31. */
KERNEL(signed_word_shifted_by_31, 3)
{
    const int64_t block = tile_block(0);
    y_u64[block] = (uint64_t)t.signs[block] << 31;
    y_i64[block] = x_i32[block] * INT64_C(0x80000000);
}

/* It made a choice of this product, by a mask whose upper half it had not set. */
KERNEL(product_with_a_lowest_bit, 8)
{
    y_i32[tile_block(0)] = (int)((uint64_t)fminf(fmaxf(-t.entry.real, 0), 1e19f) & 1) * 900000000;
}

/* It gave all of a lane's divisions in the branch of kiln_ceil_div the result of the last. */
KERNEL(divisions_in_a_branch, 2, 1, 2)
{
    const int64_t block = tile_block(0) + 2 * (tile_block(1) + tile_block(2));
    int32_t *const y = y_i32 + block * 2032;
    tile_each(i, 4)
        tile_each(j, t.bytes[1])
            y[j * 81 + i] /= ((kiln_ceil_div(block & 0xfff, (i & 15) + 1) + 68) & 15) + 1;
}

/* PTX 8.0 has no wgmma for these factors. */
KERNEL(unsigned_by_signed_bytes, 1)
{
    uint8_t a[64][32];
    int8_t b[16][32];
    int32_t sums[64][16];
    tile_load(a, tile_view(x_u8, 64, 32), 0, 0, 0);
    tile_load(b, tile_view(x_s8, 16, 32), 0, 0, 0);
    tile_fill(sums, 0);
    tile_mma(sums, a, b, KILN_TRANS_B);
    tile_store(tile_view(y_i32, 64, 16), 0, 0, sums);
}

VARIANTS = {
    RUN(loop_to_the_last_value, 32, 1),
    RUN(loop_over_most_values, 32, 1),
    RUN(select_of_vectors, 64, 32),
    RUN(short_gather, 32, 6),
    RUN(unsigned_division_of_a_negative, 32, 1),
    RUN(low_word_of_a_conversion, 32, 1),
    RUN(negation_among_three, 32, 1),
    RUN(low_bits_of_a_float, 32, 1),
    RUN(signed_word_shifted_by_31, 32, 1),
    RUN(product_with_a_lowest_bit, 32, 1),
    RUN(divisions_in_a_branch, 64, 1),
    RUN(unsigned_by_signed_bytes, 128, 1),
};
