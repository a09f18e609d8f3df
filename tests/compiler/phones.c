/* Builds for the isa vulkan1.1: what a phone can load, and variants that exist for it alone. */
#include "tests/compiler/packages.h"

#include <glob.h>
#include <spirv/unified1/spirv.h>

static bool is_for_phones(const manifest_build *build)
{
    return strcmp(build->isa, "vulkan1.1") == 0;
}

/* Lists what is allowed, which leaves out Int64, PhysicalStorageBufferAddresses and all subgroup operations.
 */
static void check_binary(const manifest_build *build, const char *name)
{
    enum { HEADER_WORDS = 5 };
    const uint32_t *words = (const uint32_t *)build->code.at;
    cr_assert_gt(build->code.count / 4, HEADER_WORDS, "%s has no code", name);
    cr_expect_eq(words[1], 0x10300, "%s is not SPIR-V 1.3", name);
    cr_expect_eq(build->features & (KILN_FEATURE_INT64 | KILN_FEATURE_FLOAT16), 0, "%s", name);
    const uint32_t *at = words + HEADER_WORDS;
    for (; (*at & SpvOpCodeMask) == SpvOpCapability; at += 2)
        cr_expect(at[1] == SpvCapabilityShader || at[1] == SpvCapabilitySampledBuffer ||
                      at[1] == SpvCapabilityStorageBuffer8BitAccess ||
                      at[1] == SpvCapabilityStorageBuffer16BitAccess ||
                      at[1] == SpvCapabilityStorageBufferArrayDynamicIndexing,
                  "%s declares the capability %u", name, at[1]);
    cr_expect_gt(at, words + HEADER_WORDS, "%s declares nothing", name);
}

static int check_signature(const manifest_signature *signature)
{
    int count = 0;
    for (uint32_t k = 0; k < signature->kernels.count; k++) {
        const manifest_kernel *kernel = &signature->kernels.at[k];
        for (uint32_t b = 0; b < kernel->builds.count; b++)
            if (is_for_phones(&kernel->builds.at[b]) && !kernel->builds.at[b].refusal) {
                check_binary(&kernel->builds.at[b], kernel->name);
                count++;
            }
    }
    return count;
}

Test(phones, the_library_is_spirv_1_3_without_64_bit_integers_or_addresses)
{
    glob_t packages;
    cr_assert_eq(glob(build_path("ops/*.so"), 0, NULL, &packages), 0);
    for (size_t i = 0; i < packages.gl_pathc; i++) {
        manifest_operator op = manifest_of(packages.gl_pathv[i]).operators.at[0];
        for (uint32_t s = 0; s < op.signatures.count; s++)
            cr_expect_gt(check_signature(&op.signatures.at[s]), 0, "%s has a signature with no binary",
                         op.name);
    }
    globfree(&packages);
}

Test(phones, a_variant_for_one_isa_is_built_for_no_other)
{
    succeeded(run_compiler(source_path("tests/operators/texel_sum.c"), "--target", "vulkan,mali-g52,mali-g77",
                           "-o", temp_path(".")));
    manifest_signature signature = manifest_of(temp_path("texel_sum.so")).operators.at[0].signatures.at[0];
    cr_expect_str_eq(signature.variants.at[0].isas.at[0], "vulkan1.1");
    const char *found = "";
    for (uint32_t k = 0; k < signature.kernels.count; k++)
        for (uint32_t b = 0; b < signature.kernels.at[k].builds.count; b++) {
            const manifest_build *build = &signature.kernels.at[k].builds.at[b];
            found = test_format("%s%u:%s:%u ", found, k, build->isa, build->slots.at[1].texel_bytes);
        }
    cr_expect_str_eq(found, "0:vulkan1.1:16 0:vulkan1.1:4 1:vulkan1.1:8 1:vulkan1.1:4 "
                            "2:vulkan:0 2:vulkan:0 2:vulkan1.1:0 2:vulkan1.1:0 ");
    cr_expect_eq(check_signature(&signature), 6);
}
