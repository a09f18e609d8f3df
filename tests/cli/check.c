/* kiln check, on an operator that makes each kind of mistake on request. */
#include "tests/cli/command.h"

#include <stdlib.h>

#define MISTAKES source_path("tests/golden/check/mistakes.c")

Test(check, reports_each_mistake_briefly_and_at_its_line)
{
    cr_expect_str_eq(output_of(kiln("check", MISTAKES, "--device", "cpu", "x=f32[20]")),
                     "ok  candidate 1 (10000 tiles SIZE=8) on twin:0, forward, reversed and in place\n"
                     "ok  candidate 2 (10000 tiles SIZE=4) on twin:0, forward, reversed and in place\n"
                     "ok  candidate 3 (10001 for_cpus SIZE=8) on twin:0, forward, reversed and in place\n"
                     "ok  candidate 1 (10000 tiles SIZE=8) on cpu:0\n"
                     "ok  candidate 2 (10000 tiles SIZE=4) on cpu:0\n"
                     "ok  candidate 3 (10001 for_cpus SIZE=8) on cpu:0\n");
    char *source = read_file(MISTAKES, NULL);
    int number = 1, tried = 0;
    for (char *line; (line = strsep(&source, "\n")); number++) {
        const char *words = strstr(line, "HERE") ? strstr(line, "; // ") ?: strstr(line, "} // ") : NULL;
        if (!words)
            continue;
        words += strlen("; // ");
        program_result result =
            kiln("check", MISTAKES, "--device", "cpu", "x=f32[20]", test_format("line=%d", number));
        cr_expect_eq(result.status, 1, "line %d: %s", number, result.err);
        cr_expect(strlen(result.err) < 1000, "%s", result.err);
        expect_contains(result.err, "\n  in ");
        if (*words == '*') {
            expect_contains(result.err, words + 2);
        } else {
            expect_contains(result.err, test_format("\n%5d | %s\n", number, line));
            const char *first = strsep(&result.err, "\n");
            expect_contains(first, test_format("mistakes.c:%d:", number));
            expect_contains(first, words);
        }
        tried++;
    }
    cr_expect_eq(tried, 29);

    /* The rest is here because it finds the operator in the cache. */
    const char *x = strchr(list_argument("x", KILN_F32, 9, (float[9]){ 1, 2, 3 }), '=') + 1;
    const char *out = output_of(
        kiln_within(test_format("cat '%s' | \"$@\"", x), "check", MISTAKES, "--device=cpu", "x=/dev/stdin"));
    expect_contains(out, "on cpu:0");
    cr_expect_str_eq(output_of(kiln("check", MISTAKES, "--target", "neon", "--key", "10001", "x=f32[9]")),
                     "ok  candidate 3 (10001 for_cpus SIZE=8) on twin:0, forward, reversed and in place\n");
    expect_contains(output_of(on_twin("check", MISTAKES, "x=f32[0]")), "(20000 ");
    expect_refusal(on_twin("check", MISTAKES, "x=f32[2,2]"), 1, "x");
    expect_refusal(on_twin("check", MISTAKES, "x"), 2, "'x' is not of the form name=value");
}

Test(check, lets_floats_differ_by_the_tolerance_that_is_asked_for)
{
    static const char text[] =
        "#include <kiln/dsl.h>\n"
        "KILN_OP(nearly) { KILN_DIM(n); KILN_IN(float, x, n); KILN_OUT(float, y, n); };\n"
        "typedef struct { int64_t n; } tiling;\n"
        "typedef struct { int OFF; } knobs;\n"
        "KILN_KERNEL add(const float *x, float *y, tiling t, KILN_KNOB OFF)\n"
        "{ if (tile_block(0) < t.n) y[tile_block(0)] = 0 * x[0] + 1000 + OFF; }\n"
        "static const char *all(kiln_tiler *p, const nearly *a, tiling *t, knobs k)\n"
        "{ t->n = a->n; kiln_launch(p, add, a->n); return NULL; }\n"
        "KILN_VARIANTS(nearly, tiling, knobs, NULL) =\n"
        "{ { 10000, \"all\", all, { { .OFF = 1 }, { .OFF = 11 } } } };\n";
    const char *source = temp_path("nearly.c");
    write_file(source, text, strlen(text));
    expect_contains(on_twin("check", source, "x=f32[3]").err, "element 0 of y is 1011, not 1001");
    cr_expect_eq(on_twin("check", source, "x=f32[3]", "--tolerance", "0.004").status, 1);
    expect_contains(output_of(on_twin("check", source, "x=f32[3]", "--tolerance", "0.006")),
                    "ok  candidate 2");
    expect_refusal(on_twin("check", source, "x=f32[3]", "--tolerance", "-1"), 2, "a number above 0");
}

Test(check, passes_an_operator_of_the_library_with_scratch_and_a_real_extent)
{
    const char *out = output_of(kiln("check", EXAMPLE_SLICE, "--target", "gfx90a"));
    expect_contains(out, "(10000 tiles");
    expect_refusal(kiln("check", EVERY_KIND), 2, "a package cannot be checked");
}

Test(check, knows_that_zeroed_scratch_is_written)
{
    const char *out = output_of(kiln("check", "max_unpool2d", "x=f32[1,2,4,4]", "indices=i64[1,2,4,4]:0..64",
                                     "kernel=2", "--variant", "rows", "--device", "twin"));
    expect_contains(out, "(10000 rows");
}
