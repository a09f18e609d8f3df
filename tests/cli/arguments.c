/* How the words of a command line become arguments. The operator every_kind shows what it was given. */
#include "tests/cli/command.h"
#include "tools/cli/elements.h"

#include <math.h>

#define every_kind(...) on_twin("run", EVERY_KIND, __VA_ARGS__)

static void expect_printed(program_result result, const char *words)
{
    const char *out = output_of(result);
    expect_contains(out, words);
}

Test(arguments, literals_become_what_the_parameter_needs)
{
    expect_printed(every_kind("x=1,2,3", "counts=7", "scale=2", "shift=-1", "more=10,20", "sign=minus"),
                   "\ny: f32[3]\n[27, 25, 23]\nsame: i32[1]\n[7]\n");
    expect_printed(every_kind("x=inf,-inf,nan,1e-3", "counts=0", "scale=0.5"),
                   "[   inf,   -inf,    nan, 0.0005]");
    expect_printed(every_kind("x=1,257:bf16", "counts=0", "more=0"), "y: bf16[2]\n[  1, 256]");
    expect_printed(on_twin("run", "sparse_slice", "indices=i64[1,1]:4..5", "values=18446744073709551615",
                           "shape=6", "start=3", "size=9223372036854775807"),
                   "y_values: u64[1]\n[18446744073709551615]\ny_shape: i64[1]\n[3]\n");
}

Test(arguments, further_names_become_tensors)
{
    const char *r = list_argument("r", KILN_F32, 2, (float[]){ 1, -10 });
    expect_printed(
        on_twin("run", "post_ops", "x=2,2", "post=add(r),prelu(alpha),mul(m)", r, "alpha=0.5", "m=1,3"),
        "[  3, -12]");
    expect_refusal(on_twin("run", "post_ops", "x=1", "post=relu", "spare=1"), 1, "'spare'");
}

Test(arguments, integers_are_widened_in_silence_and_narrowed_with_a_notice)
{
    expect_printed(every_kind("x=0", list_argument("counts", KILN_S8, 2, (int8_t[]){ -128, 127 })),
                   "same: i32[2]\n[-128,  127]");
    program_result narrowed =
        every_kind("x=0", list_argument("counts", KILN_I64, 1, (int64_t[]){ INT32_MIN }));
    expect_contains(narrowed.out, "[-2147483648]");
    expect_contains(narrowed.err, "notice: counts was narrowed from i64 to i32");
    expect_refusal(every_kind("x=0", list_argument("counts", KILN_I64, 2, (int64_t[]){ 1, 0x100000001 })), 1,
                   "counts: the value 4294967297 does not fit i32");
    expect_refusal(every_kind("x=0", list_argument("counts", KILN_U64, 1, (uint64_t[]){ UINT64_MAX })), 1,
                   "18446744073709551615 does not fit i32");
}

Test(arguments, f64_is_narrowed_with_a_notice)
{
    program_result result = every_kind(list_argument("x", KILN_F64, 2, (double[]){ 0.1, 1e300 }), "counts=0");
    cr_expect_eq(result.status, 0);
    expect_contains(result.out, "y: f32[2]\n[0.1, inf]");
    expect_contains(result.err, "x was narrowed from f64 to f32; 1 of its values became infinite");
}

Test(arguments, bf16_travels_as_u16)
{
    const uint16_t bits[] = { 0x3f80, 0xc020 };
    const char *x = list_argument("x", KILN_U16, 2, bits);
    expect_printed(every_kind(x, "counts=0"), "y: bf16[2]\n[   1, -2.5]");
    expect_printed(
        on_twin("run", "post_ops", "x=0,0", "post=add(r)", test_format("r=%s:bf16", temp_path("x.npy"))),
        "[   1, -2.5]");
    output_of(every_kind(x, "counts=0", "-o", temp_path("out")));
    npy_array y = load_array(temp_path("out/y.npy"));
    cr_expect_eq(y.dtype, KILN_U16);
    cr_expect_arr_eq(y.data, bits, sizeof bits);
    expect_refusal(every_kind(test_format("%s:f16", x), "counts=0"), 1,
                   "holds u16, which cannot be taken as f16");
}

Test(arguments, a_file_may_be_a_pipe)
{
    list_argument("x", KILN_F32, 1, (float[]){ 1.5F });
    expect_printed(kiln_within(test_format("cat '%s' | \"$@\"", temp_path("x.npy")), "run", "--device=twin",
                               EVERY_KIND, "x=/dev/stdin", "counts=0"),
                   "[1.5]");
}

Test(arguments, bad_ones_are_refused_by_name_and_write_nothing)
{
    static const struct {
        const char *word;
        int status;
        const char *words;
    } cases[] = {
        { "x", 2, "'x' is not of the form name=value" },
        { "x=", 2, "x=: expected a .npy file" },
        { "x=1,,2", 2, "x=1,,2: expected" },
        { "x=1e999", 2, "x=1e999: expected" },
        { "x=1e39", 1, "too large for f32" },
        { "x=absent.npy", 1, "x: absent.npy: No such file" },
        { "x=f24[2]", 2, "'f24' is no type" },
        { "x=f32[2,-1]", 2, "extents of 0 or more" },
        { "x=f32[2", 2, "a shape is" },
        { "x=f32[1,1,1,1,1,1,1,1,1]", 2, "up to 8 extents" },
        { "x=f32[4294967296,4294967296]", 1, "too large" },
        { "x=f32[1000000000000000]", 1, "a buffer on twin:0 holds at most" },
        { "x=f32[2]:1..1", 2, "LOW below HIGH" },
        { "x=u8[2]:0..257", 2, "within u8" },
        { "x=bf16[2]:257..258", 1, "bf16 cannot hold" },
        { "x=f16[2]", 1, "x is f16" },
        { "counts=1", 1, "counts is given twice" },
        { "shift=1", 1, "x is missing" },
        { "shift=1,2", 2, "expected one integer" },
        { "shift=many", 2, "expected one integer" },
        { "shift=0.5", 1, "shift takes integers" },
        { "shift=9223372036854775808", 1, "does not fit i64" },
        { "z=1", 1, "unknown argument 'z'; it takes x, counts, scale" },
        { "y=1", 1, "y is an output" },
    };
    for (size_t i = 0; i < TEST_COUNT(cases); i++)
        expect_refusal(every_kind("counts=0", cases[i].word, "-o", temp_path("out")), cases[i].status,
                       cases[i].words);
    expect_refusal(every_kind("counts=0", "x=1", "sign=both"), 1, "'both'");
    expect_refusal(every_kind("counts=0", test_format("x=%s", temp_file("x.npy", "not an array"))), 1,
                   "magic");
    cr_expect_not(file_exists(temp_path("out")));
}

static npy_array random_output(const char *output, const char *x, const char *counts, const char *seed)
{
    output_of(every_kind(x, counts, "--seed", seed, "-o", temp_path("out")));
    return load_array(temp_path("out/%s.npy", output));
}

Test(random, depends_on_the_seed_and_the_name)
{
    npy_array first = random_output("y", "x=f32[8,8]", "counts=0", "1");
    cr_assert(first.rank == 2 && npy_count(&first) == 64);
    cr_expect_arr_eq(random_output("y", "x=f32[8,8]", "counts=i32[5]", "1").data, first.data, 256);
    cr_expect_arr_neq(random_output("y", "x=f32[8,8]", "counts=0", "2").data, first.data, 256);

    const char *doubled = output_of(on_twin("run", "post_ops", "x=f32[8]", "post=linear(2,0)"));
    cr_expect_str_neq(output_of(on_twin("run", "post_ops", "x=f32[8]", "r=f32[8]", "post=add(r)")), doubled);
}

static void expect_spread(npy_array array, double least, double greatest, double mean, double tolerance)
{
    double low = INFINITY, high = -INFINITY, sum = 0;
    for (size_t i = 0; i < npy_count(&array); i++) {
        low = fmin(low, element_real(&array, i));
        high = fmax(high, element_real(&array, i));
        sum += element_real(&array, i);
    }
    cr_expect(low == least && high == greatest, "the values go from %g to %g", low, high);
    cr_expect_float_eq(sum / (double)npy_count(&array), mean, tolerance);
}

Test(random, fills_its_half_open_range_evenly)
{
    expect_spread(random_output("same", "x=0", "counts=i32[20000]:-3..5", "0"), -3, 4, 0.5, 0.08);
    npy_array y = random_output("y", "x=bf16[20000]", "counts=0", "0");
    y.dtype = KILN_BF16;
    expect_spread(y, -1, 1 - 0x1p-8, 0, 0.02);
}
