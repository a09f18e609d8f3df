/* PTX, checked without a GPU: that it has the instructions which make it quick, and no local memory. */
#include "tests/compiler/packages.h"

/* The PTX of one kernel of the library, in its fast build. */
static const char *ptx_of(const char *op, const char *target, const char *type, const char *key,
                          const char *kernel)
{
    succeeded(run_compiler(source_path("ops/%s.c", op), "--target", target, "--types", type, "--keys", key,
                           "-o", temp_path(".")));
    manifest_operator manifest = manifest_of(temp_path("%s.so", op)).operators.at[0];
    const char *found = NULL;
    for (uint32_t s = 0; s < manifest.signatures.count; s++) {
        const manifest_signature *signature = &manifest.signatures.at[s];
        for (const manifest_kernel *k = signature->kernels.at;
             k < signature->kernels.at + signature->kernels.count; k++)
            for (uint32_t b = 0; b < k->builds.count; b++) {
                const manifest_build *build = &k->builds.at[b];
                cr_assert_null(build->refusal, "%s: %s", k->name, build->refusal);
                const char *ptx = test_format("%.*s", (int)build->code.count, build->code.at);
                cr_expect_null(strstr(ptx, ".local"), "%s has local memory", k->name);
                cr_expect_null(strstr(ptx, "\tld.b"), "%s loads from an unknown address space", k->name);
                expect_contains(ptx, test_format(".reqntid %u\n", build->lanes));
                cr_expect_eq(build->shared_bytes != 0, strstr(ptx, ".extern .shared .align 1024") != NULL);
                if (!found && build->fast && strstr(k->name, kernel))
                    found = ptx;
            }
    }
    cr_assert(found, "%s has no fast build of %s", op, kernel);
    return found;
}

static void expect_all(const char *ptx, const char *const *instructions)
{
    for (; *instructions; instructions++)
        cr_expect(strstr(ptx, *instructions) != NULL, "the PTX has no %s", *instructions);
}

Test(nvptx, a_masked_tile_moves_16_bytes_at_a_time_and_rounds_in_pairs)
{
    const char *ptx = ptx_of("softmax", "sm_90", "bf16", "10000", "rows");
    expect_all(ptx,
               (const char *[]){ ".target sm_90a", "ld.global.nc.v4", "st.global.v4", "cvt.rn.bf16x2.f32",
                                 "ex2.approx", "div.approx", "shfl.sync.bfly", NULL });
    cr_expect_null(strstr(ptx, "ld.global.nc.b"));
    cr_expect_null(strstr(ptx, ", 32767;"), "some rounding is still done in integers");
}

Test(nvptx, memory_that_may_be_written_in_place_is_read_coherently)
{
    const char *ptx = ptx_of("post_ops", "sm_80", "f16", "10000", "runs");
    expect_all(ptx, (const char *[]){ ".target sm_80", "ld.global.v4", "cvt.rn.f16x2.f32", NULL });
    cr_expect_null(strstr(ptx, "ld.global.nc.v4.b32"));
}

static const char *ptx_of_body(const char *body)
{
    const char *text = test_format(
        "#include \"%s\"\nKILN_KERNEL kernel(PARAMETERS) { tile_each(i, 64) { float v = x[i]; %s } }",
        source_path("tests/golden/one_kernel.h"), body);
    static int count;
    const char *name = test_format("body%d", count++);
    succeeded(
        run_compiler(temp_file("kernel.c", text), "--target", "sm_80", "--name", name, "-o", temp_path(".")));
    const manifest_build *build =
        manifest_of(temp_path("%s.so", name)).operators.at[0].signatures.at[0].kernels.at[0].builds.at;
    return test_format("%.*s", (int)build->code.count, build->code.at);
}

Test(nvptx, a_bound_is_one_instruction_unless_that_would_change_a_zero_or_a_nan)
{
    expect_contains(ptx_of_body("y[i] = v <= 0 ? 0 : v;"), "max.NaN.f32");
    expect_contains(ptx_of_body("y[i] = v > 0 ? 0 : v;"), "min.NaN.f32");
    const char *const kept[] = { "v < 0 ? 0 : v", "v >= 0 ? 0 : v", "v <= -0.0f ? -0.0f : v",
                                 "v < NAN ? NAN : v" };
    for (size_t i = 0; i < TEST_COUNT(kept); i++)
        cr_expect_null(strstr(ptx_of_body(test_format("y[i] = %s;", kept[i])), ".NaN."), "%s", kept[i]);
}

Test(nvptx, a_prefetch_goes_to_the_second_cache)
{
    expect_contains(ptx_of_body("kiln_prefetch(x + i + 64); y[i] = v;"), "prefetch.global.L2");
}

Test(nvptx, on_hopper_a_branch_keeps_every_load_behind_the_wait_for_the_last_kernel)
{
    const char *ptx = ptx_of("softmax", "sm_90", "f16", "10001", "long_rows");
    const char *wait = strstr(ptx, "griddepcontrol.wait;"), *branch = strstr(ptx, "bra");
    cr_expect(wait && wait < branch && branch < strstr(ptx, ".global"));
    cr_expect_gt(strstr(ptx, "griddepcontrol.launch_dependents;"), wait);
    cr_expect_null(strstr(ptx_of_body("y[i] = v;"), "griddepcontrol"));
}

Test(nvptx, no_negation_goes_straight_into_a_signed_minimum)
{
    const char *ptx =
        ptx_of_body("y[i] = (float)kiln_min(kiln_min((int)v, -(int)x[i + 64]), (int)x[i + 128]);");
    const char *negation = strstr(ptx, "neg.s32") ?: strstr(ptx, "sub.s32");
    cr_assert_not_null(negation);
    expect_contains(ptx, ", 31;"); /* the hidden zero */
    cr_expect(strncmp(negation, "sub", 3) == 0 || strstr(negation, "add.s32") < strstr(negation, "min.s32"),
              "%s", negation);
}

Test(nvptx, a_float_becomes_plain_bits_before_its_low_bits_are_stored)
{
    succeeded(run_compiler(source_path("tests/golden/random/mended.c"), "-I", source_path("."), "--target",
                           "sm_90", "--emit", "bin", "-o", temp_path(".")));
    const char *ptx = read_file(temp_path("sm_90_low_bits_of_a_float_K1_LANES32_fast.ptx"), NULL);
    const char *const stores[] = { "st.global.b8", "st.global.b16" };
    for (size_t i = 0; i < TEST_COUNT(stores); i++) {
        const char *store = strstr(ptx, stores[i]);
        cr_assert_not_null(store);
        const char *source = strstr(store, "], ") + 3;
        const int length = (int)strcspn(source, ";");
        expect_contains(
            ptx, test_format("mov.b32 \t%.*s, %.*s;\n\t%s", length, source, length, source, stores[i]));
    }
}
