/* AMD's instructions give a lane neighbouring rows. Kiln hands them the factors in the other order, so a lane
   gets neighbouring columns: those are what a store wants, and what a further product takes as its depth.

   The order of k within an instruction does not matter, as long as both factors have the same. */
#include "codegen/ir/matrix_units.h"

#include "codegen/support.h"

#define NVIDIA(kind, isas, factor, per_word, name) \
    { kind, isas, 0, factor, true, 32, 16, 16, 8 * (per_word), { 1, 2, 3 }, { 2, 0, 2 }, { per_word, 0, 2 }, \
      name }
#define MFMA(isas, factor, k, name) \
    { UNIT_MFMA, isas, 0, factor, false, 64, 16, 16, k, { 1, 0, 4 }, { 4, 4, 2 }, { (k) / 4, 4, 2 }, name }
/* Here both halves of a wave hold all of k, and the sums' columns alternate between them. */
#define RDNA3(factor, name) \
    { UNIT_WMMA, " gfx1100 ", 0, factor, true, 32, 16, 16, 16, { 1, 0, 4 }, { 1, 4, 1 }, { 8, 0, 0 }, name }
#define RDNA4(factor, name) \
    { UNIT_WMMA, " gfx1201 ", 0, factor, true, 32, 16, 16, 16, { 1, 0, 4 }, { 8, 4, 1 }, { 8, 4, 1 }, name }
#define VULKAN(feature, factor, subgroup, side, k, ...) \
    { UNIT_COOPERATIVE, " vulkan ", feature, factor, false, subgroup, side, side, k, __VA_ARGS__ }
/* These guess NVIDIA's layout. */
#define VULKAN16(feature, factor, k) \
    VULKAN(feature, factor, 32, 16, k, { 1, 2, 3 }, { 2, 0, 2 }, { (k) / 8, 0, 2 })

#define CDNA " gfx908 gfx90a gfx942 gfx950 "

static const matrix_unit units[] = {
    NVIDIA(UNIT_WARP_GROUP, " sm_90 ", KILN_F16, 2, "f16"),
    NVIDIA(UNIT_WARP_GROUP, " sm_90 ", KILN_BF16, 2, "bf16"),
    NVIDIA(UNIT_WARP_GROUP, " sm_90 ", KILN_S8, 4, "s8"),
    NVIDIA(UNIT_WARP, " sm_80 sm_90 ", KILN_F16, 2, "f16"),
    NVIDIA(UNIT_WARP, " sm_80 sm_90 ", KILN_BF16, 2, "bf16"),
    NVIDIA(UNIT_WARP, " sm_80 sm_90 ", KILN_S8, 4, "s8"),

    MFMA(CDNA, KILN_F32, 4, "f32.16x16x4f32"),
    MFMA(CDNA, KILN_F16, 16, "f32.16x16x16f16"),
    MFMA(" gfx908 ", KILN_BF16, 8, "f32.16x16x8bf16"),
    MFMA(" gfx90a gfx942 gfx950 ", KILN_BF16, 16, "f32.16x16x16bf16.1k"),
    MFMA(" gfx908 gfx90a ", KILN_S8, 16, "i32.16x16x16i8"),
    MFMA(" gfx942 gfx950 ", KILN_S8, 32, "i32.16x16x32.i8"),
    RDNA3(KILN_F16, "f32.16x16x16.f16.v8f32.v16f16"),
    RDNA3(KILN_BF16, "f32.16x16x16.bf16.v8f32.v16i16"),
    RDNA3(KILN_S8, "i32.16x16x16.iu8.v8i32.v4i32"),
    RDNA4(KILN_F16, "f32.16x16x16.f16.v8f32.v8f16"),
    RDNA4(KILN_BF16, "f32.16x16x16.bf16.v8f32.v8i16"),
    RDNA4(KILN_S8, "i32.16x16x16.iu8.v8i32.v2i32"),

    VULKAN16(KILN_FEATURE_MATRIX16_F16, KILN_F16, 16),
    VULKAN16(KILN_FEATURE_MATRIX16_BF16, KILN_BF16, 16),
    VULKAN16(KILN_FEATURE_MATRIX16_S8, KILN_S8, 32),
    /* On lavapipe a lane has a column. The first of these guesses wrong, so that the tests go both ways. */
    VULKAN(KILN_FEATURE_MATRIX8_F16, KILN_F16, 8, 8, 8, { 1, 0, 3 }, { 8, 0, 0 }, { 8, 0, 0 }),
    VULKAN(KILN_FEATURE_MATRIX8_S8, KILN_S8, 8, 8, 8, { 1, 0, 0 }, { 1, 0, 3 }, { 8, 0, 0 }),
};

const matrix_unit *matrix_unit_at(size_t index)
{
    return index < COUNT_OF(units) ? &units[index] : NULL;
}
