/* That tile_mma reaches each target's matrix instructions, and tile_pipeline its background copies. amdgpu.c
   has AMD's. */
#include "tests/compiler/packages.h"

#include <glob.h>
#include <unistd.h>

static const char *first_match(const char *pattern)
{
    glob_t files;
    cr_assert_eq(glob(pattern, 0, NULL, &files), 0);
    const char *path = test_format("%s", files.gl_pathv[0]);
    globfree(&files);
    return path;
}

/* The file with this ending, of the one build that this line of shapes takes. */
static const char *build_of(const char *op, const char *target, const char *line, const char *ending)
{
    static int calls;
    const char *folder = temp_path("product_%d", calls++), *shapes = temp_path("shapes.txt");
    write_file(shapes, line, strlen(line));
    succeeded(run_compiler(source_path("ops/%s.c", op), "--target", target, "--shapes", shapes, "--emit",
                           "bin", "-o", folder));
    return first_match(test_format("%s/*%s", folder, ending));
}

static const char *product_of(const char *target, const char *line, const char *ending)
{
    return build_of("matmul", target, line, ending);
}

static const char *product_for(const char *target, const char *type, const char *ending)
{
    return product_of(target, test_format("a=%s[4096,4096] b=%s[4096,4096] trans_b=1", type, type), ending);
}

static void expect_all(const char *listing, const char *const *instructions)
{
    for (; *instructions; instructions++)
        cr_expect(strstr(listing, *instructions) != NULL, "there is no %s", *instructions);
}

static int occurrences(const char *listing, const char *instruction)
{
    int count = 0;
    for (const char *at = listing; (at = strstr(at, instruction)); at++)
        count++;
    return count;
}

Test(matrices, ampere_has_mma_sync_and_background_copies)
{
    const char *ptx = read_file(product_for("sm_80", "f16", "_fast.ptx"), NULL);
    expect_all(ptx, (const char *[]){ "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "ldmatrix.sync",
                                      "cp.async.cg.shared.global", "cp.async.wait_group 2", NULL });
    const char *wide_load = strstr(ptx, "ld.global.nc.v4") ?: "";
    cr_expect_null(strstr(wide_load, "mma.sync"), "some factors still pass through registers");
    cr_expect_null(strstr(ptx, ".local"));
}

/* Compiles a pipeline with this body, and gives the path of its fast build without the ending. */
static const char *compile_pipeline(const char *target, const char *body)
{
    const char *file = temp_path("walk.c"), *folder = temp_path("walk");
    const char *source =
        test_format("#include <language.h>\n"
                    "CASE(walk) { tile_pipeline(turn, t.seven, 3) { %s } }\n"
                    "KILN_VARIANTS(language, tiling, knobs, prepare) = { RUN(walk, 128) };\n",
                    body);
    write_file(file, source, strlen(source));
    succeeded(run_compiler(file, "-I", source_path("tests/operators"), "--target", target, "--emit", "bin",
                           "-o", folder));
    return test_format("%s/%s_walk_LANES128_fast", folder, target);
}

/* The PTX of a pipeline that has a plain copy, and this loader of `two`. */
static const char *ptx_with(const char *loader)
{
    const char *body = test_format("float one[512], two[512]; tile_each(i, 512) one[i] = f[turn * 512 + i];"
                                   "tile_each(i, 512) { %s } tile_each(i, 512) g[i] += one[i] * two[i];",
                                   loader);
    return read_file(test_format("%s.ptx", compile_pipeline("sm_80", body)), NULL);
}

/* A loop whose loaders are not all plain copies never waits for one; and two copies to a place may end in
   either order. */
Test(matrices, copies_run_in_the_background_only_where_that_is_safe)
{
    expect_contains(ptx_with("two[i] = f[i];"), "cp.async.wait");
    cr_expect_null(strstr(ptx_with("two[i] = s[i];"), "cp.async"));
    cr_expect_null(strstr(ptx_with("two[i] = f[i]; if (turn) two[i] = f[512 + i];"), "cp.async"));
}

Test(matrices, a_tile_too_large_for_a_ring_stays_in_registers)
{
    const char *build =
        compile_pipeline("lavapipe", "float large[9216]; tile_load(large, tile_view(f, 9216), 0, 0);"
                                     "tile_store(tile_view(g, 9216), turn, large);");
    cr_expect_eq(access(test_format("%s.spv", build), F_OK), 0, "the build was refused");
}

Test(matrices, hopper_has_wgmma_that_runs_on_into_the_next_turn)
{
    const char *ptx = read_file(product_for("sm_90", "bf16", "_fast.ptx"), NULL);
    expect_all(ptx, (const char *[]){ "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16",
                                      "wgmma.wait_group.sync.aligned 1", "fence.proxy.async", NULL });
    cr_expect_null(strstr(ptx, ".local"));
}

Test(matrices, f32_never_becomes_tf32)
{
    const char *ptx = read_file(product_for("sm_80", "f32", "_fast.ptx"), NULL);
    expect_contains(ptx, "fma.rn.f32");
    cr_expect_null(strstr(ptx, "mma."));
}

/* Debian 12's SPIRV-Tools, which the compiler may have been built with, cannot check cooperative matrices. */
static const char *valid_listing(const char *module)
{
    succeeded(run_program(source_path(".deps/vulkan/bin/spirv-val"), "--target-env", "vulkan1.2", module));
    return succeeded(run_program(source_path(".deps/vulkan/bin/spirv-dis"), module)).out;
}

Test(matrices, vulkan_has_valid_cooperative_matrices)
{
    for (const char *const *type = (const char *[]){ "f16", "bf16", "s8", NULL }; *type; type++)
        expect_all(valid_listing(product_for("vulkan", *type, "_matrices_fast.spv")),
                   (const char *[]){ "OpCooperativeMatrixLoadKHR", "OpCooperativeMatrixMulAddKHR", NULL });
}

/* A turn of `flash` has 32 products, and its loop stands twice. In the first, scores and weights stay in
   registers, so its only barriers are those of the ring. */
Test(matrices, on_vulkan_a_probe_chooses_a_loop_that_converts_fragments_in_registers)
{
    for (const char *const *type = (const char *[]){ "f16", "bf16", NULL }; *type; type++) {
        const char *line = test_format("q=%1$s[1,8,512,128] k=%1$s[1,8,512,128] v=%1$s[1,8,512,128]", *type);
        const char *listing = valid_listing(build_of("attention", "vulkan", line, "_matrices_fast.spv"));
        cr_expect_eq(occurrences(listing, "OpGroupNonUniformAll"), 2);
        cr_assert_eq(occurrences(listing, "OpCooperativeMatrixMulAdd"), 2 * 32);
        const char *direct = strstr(listing, "DontUnroll"), *through_rooms = strstr(direct + 1, "DontUnroll");
        direct = test_format("%.*s", (int)(through_rooms - direct), direct);
        cr_expect_eq(occurrences(direct, "OpControlBarrier"), 2);
        cr_expect_null(strstr(direct, "OpCooperativeMatrixStore"));
        expect_contains(through_rooms, "OpCooperativeMatrixStore");
    }
}

/* A turn of the variant `square` has two steps along k, of 16 products each. */
Test(matrices, on_vulkan_the_last_products_run_while_the_ring_is_filled)
{
    const char *binary =
        product_of("vulkan", "a=f16[4096,4096] b=f16[256,4096] trans_b=1", "_matrices_fast.spv");
    const char *listing = valid_listing(binary);
    const char *barrier = strstr(strstr(listing, "OpCooperativeMatrixMulAdd"), "OpControlBarrier");
    cr_expect_eq(occurrences(barrier, "OpCooperativeMatrixMulAdd"), 16);
}

Test(matrices, a_lane_loads_its_columns_bias_once_and_stores_its_sums_where_they_are)
{
    const char *shapes = "a=f16[4096,64] b=f16[4096,64] bias=f16[4096] trans_b=1";
    const char *ptx = read_file(product_of("sm_90", shapes, "_fast.ptx"), NULL);
    cr_expect_eq(occurrences(ptx, "ld.global.nc.v4"), 1);
    cr_expect_eq(occurrences(ptx, "st.shared.v2"), 64, "the stores of the two parts were merged");
}

/* The count of copies that may still be in flight shows how far they run ahead. */
Test(matrices, where_two_blocks_share_a_core_the_copies_start_under_the_product)
{
    const char *shapes = temp_file("shapes.txt", "x=f16[8,28,28,128] w=f16[128,3,3,128] layout=nhwc\n");
    succeeded(run_compiler(source_path("ops/conv2d.c"), "--target", "sm_90", "--shapes", shapes, "--emit",
                           "bin", "-o", temp_path("conv")));
    const char *ptx = read_file(first_match(temp_path("conv/*_fast.ptx")), NULL);
    expect_all(ptx,
               (const char *[]){ "wgmma.mma_async", "cp.async.wait_group 1", "griddepcontrol.wait", NULL });
    cr_expect_null(strstr(ptx, "launch_dependents"));
}

Test(matrices, vulkan_prefetches_by_a_load_but_not_in_a_loop)
{
    const char *program = "#include \"%s\"\nKILN_KERNEL kernel(PARAMETERS) { %s }";
    const char *const bodies[] = { "tile_each(i, 64) kiln_prefetch(x + i + 64); y[0] = 0;",
                                   "for (int i = 0; x[i]; i++) { kiln_prefetch(x + i + 64); y[i] = 0; }" };
    for (int looped = 0; looped < 2; looped++) {
        const char *text = test_format(program, source_path("tests/golden/one_kernel.h"), bodies[looped]);
        succeeded(run_compiler(temp_file("kernel.c", text), "--target", "vulkan", "--emit", "asm", "-o",
                               temp_path("%d", looped)));
        const char *listing = read_file(first_match(temp_path("%d/vulkan*_fast.*", looped)), NULL);
        cr_expect_eq(strstr(listing, "Volatile") == NULL, looped);
    }
}

Test(matrices, bytes_of_mixed_signedness_take_mma_sync)
{
    const char *build = compile_pipeline(
        "sm_90", "uint8_t one[64][32]; int8_t two[16][32]; int32_t sums[64][16];"
                 "tile_load(one, tile_view(s, 64, 32), 0, 0, 0); tile_load(two, tile_view(s, 16, 32), 0, 0, "
                 "0); tile_fill(sums, 0);"
                 "tile_mma(sums, one, two, KILN_TRANS_B); tile_store(tile_view(g, 64, 16), 0, 0, sums);");
    const char *ptx = read_file(test_format("%s.ptx", build), NULL);
    expect_contains(ptx, ".u8.s8");
    cr_expect_null(strstr(ptx, "wgmma"));
}
