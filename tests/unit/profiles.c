/* Element types and named profiles. */
#include "tests/support/support.h"
#include "tiling/dtype.h"

#include <math.h>

Test(dtypes, have_names_and_sizes)
{
    for (kiln_dtype dtype = KILN_F32; dtype <= KILN_ANY64; dtype++)
        cr_expect_eq(kiln_dtype_named(kiln_dtype_name(dtype)), dtype);
    cr_expect_eq(kiln_dtype_bytes(kiln_dtype_named("bf16")), 2);
    cr_expect_eq(kiln_dtype_bytes(KILN_C64), 8);
    cr_expect_eq(kiln_dtype_named("f33"), KILN_NO_TYPE);
    cr_expect_eq(kiln_dtype_named(NULL), KILN_NO_TYPE);
    cr_expect_null(kiln_dtype_name(KILN_NO_TYPE));
    cr_expect_eq(kiln_dtype_bytes((kiln_dtype)-1), 0);
    cr_expect_eq(kiln_dtype_takes(KILN_ANY8), 1 << KILN_S8 | 1 << KILN_U8 | 1 << KILN_BOOL);
}

Test(dtypes, read_as_numbers)
{
    static const struct {
        kiln_dtype dtype;
        uint64_t bits;
        double value;
    } cases[] = {
        { KILN_F16, 0xc500, -5 },
        { KILN_F16, 1, 0x1p-24 },
        { KILN_F16, 0x7c00, INFINITY },
        { KILN_BF16, 0x3fc0, 1.5 },
        { KILN_F32, 0x3e800000, 0.25 },
        { KILN_F64, 0xc008000000000000, -3 },
        { KILN_S8, 0x1ff, -1 },
        { KILN_U8, 0x1ff, 255 },
        { KILN_I32, 0x80000000, -0x1p31 },
        { KILN_U64, 1ULL << 63, 0x1p63 },
    };
    for (size_t i = 0; i < TEST_COUNT(cases); i++) {
        double value;
        cr_expect(kiln_dtype_read(cases[i].dtype, &cases[i].bits, &value) && value == cases[i].value,
                  "case %zu", i);
    }
}

Test(profiles, are_found_by_name_up_to_a_colon)
{
    const kiln_profile *profile, *listed;
    for (size_t i = 0; (listed = kiln_profile_at(i)); i++) {
        cr_expect_eq(kiln_profile_find(listed->name, &profile, NULL), KILN_OK);
        cr_expect_eq(profile, listed);
    }
    cr_assert_eq(kiln_profile_find("gfx90a:sramecc+:xnack-", &profile, NULL), KILN_OK);
    cr_expect_str_eq(profile->isa, "gfx90a");
    cr_expect(profile->subgroup_size == 64 && profile->shared_bytes == 65536 &&
              profile->vendor == KILN_VENDOR_AMD);

    kiln_error error;
    cr_expect_eq(kiln_profile_find("gfx90", &profile, &error), KILN_NOT_FOUND);
    expect_contains(error.message, "unknown target 'gfx90'; the targets are vulkan, twin, gfx908");
    cr_expect_eq(kiln_profile_find("gfx11000", &profile, NULL), KILN_NOT_FOUND);
}
