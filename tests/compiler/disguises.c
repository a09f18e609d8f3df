/* That SPIR-V lacks the patterns which NVIDIA's driver compiles wrongly. Only a card can run the kernels of
   tests/golden/random/mended.c into those faults. */
#include "tests/compiler/packages.h"

#include <regex.h>

/* Whether the kernel that gives y[0] this value has an instruction of that form. */
static bool has_instruction(const char *value, const char *form)
{
    const char *text = test_format("#include \"%s\"\nKILN_KERNEL kernel(PARAMETERS) { y[0] = (float)(%s); }",
                                   source_path("tests/golden/one_kernel.h"), value);
    succeeded(run_compiler(temp_file("kernel.c", text), "--target", "vulkan", "--emit", "bin", "-o",
                           temp_path("kernel")));
    const char *listing = succeeded(run_program(source_path(".deps/vulkan/bin/spirv-dis"),
                                                temp_path("kernel/vulkan_kernel_SIZE256_LANES64.spv")))
                              .out;
    regex_t pattern;
    cr_assert_eq(regcomp(&pattern, form, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    const bool found = regexec(&pattern, listing, 0, NULL, 0) == 0;
    regfree(&pattern);
    return found;
}

Test(disguises, long_integers_are_divided_in_words)
{
    cr_expect(has_instruction("t.n / (int64_t)x[0]", "OpUDiv %uint"));
    cr_expect_not(has_instruction("t.n / (int64_t)x[0] + (uint64_t)t.n % 1000", "Op(SDiv|UDiv|UMod) %ulong"));
}

Test(disguises, the_mask_of_a_long_integers_lowest_bit_is_no_constant)
{
    const char *const plain_mask = "OpBitwiseAnd .* %uint_1$";
    cr_expect(has_instruction("((int)x[0] & 1) * 900000000", plain_mask));
    cr_expect_not(has_instruction("(int)((int64_t)x[0] & 1) * 900000000", plain_mask));
}

Test(disguises, a_signed_word_is_not_shifted_by_a_constant_31)
{
    const char *const plain_shift = "OpShiftLeftLogical %ulong .* %uint_31$|OpIMul .* %ulong_2147483648$";
    cr_expect(has_instruction("(uint64_t)(uint16_t)x[0] << 31", plain_shift));
    cr_expect_not(has_instruction("(uint64_t)(int)x[0] << 31", plain_shift));
    cr_expect_not(has_instruction("(int)x[0] * 2147483648", plain_shift));
}
