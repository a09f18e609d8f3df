/* convert against its reference, for every pair of types. */
#include "tests/reference/reference.h"
#include "tests/support/harness.h"

#include <float.h>
#include <math.h>

static const kiln_dtype types[] = { KILN_F32, KILN_F16, KILN_BF16, KILN_U8, KILN_S8 };

static void open_operator(void)
{
    harness_open("convert");
}

TestSuite(convert, .init = open_operator, .fini = harness_close);

static test_case conversion(tensor x, kiln_dtype to)
{
    return (test_case){
        test_format("%s%s to %s", kiln_dtype_name(x.dtype), shape_text(x.shape), kiln_dtype_name(to)),
        { tensor_arg("x", x), kiln_arg_word("to", kiln_dtype_name(to)) },
        { { "y" } },
        .key = shape_count(x.shape) ? 0 : KILN_KEY_EMPTY_OUTPUT,
    };
}

static void quantise_at_random(test_case *c, const char *name, kiln_dtype dtype, bool by_power_of_two)
{
    if (kiln_dtype_bytes(dtype) > 1)
        return;
    double scale = by_power_of_two ? ldexp(1, -(int)random_below(6)) : (double)(1 + random_below(999)) / 7000;
    case_add_arg(c, kiln_arg_float(test_format("%s_scale", name), scale));
    case_add_arg(
        c, kiln_arg_int(test_format("%s_zero", name), random_below(256) - (dtype == KILN_S8 ? 128 : 0)));
}

static void check_pair(tensor x, kiln_dtype to, bool by_power_of_two)
{
    test_case c = conversion(x, to);
    quantise_at_random(&c, "x", x.dtype, by_power_of_two);
    quantise_at_random(&c, "y", to, by_power_of_two);
    c.outputs[0].values = reference_convert(x, to, c.args);
    check_case(&c);
}

/* For floats: the ends of each type's range and ties of its rounding, then ties of 8-bit steps, then noise.
 */
static tensor samples(kiln_dtype dtype, int64_t count)
{
    if (kiln_dtype_bytes(dtype) == 1)
        return tensor_random_bits(dtype, SHAPE(count));
    const double sizes[] = {
        NAN,   INFINITY, 0,    FLT_MIN, 0x1p-25,     0x3p-25,     0x1p-24,    65504,
        65519, 65520,    1e20, FLT_MAX, 1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-8, 1 + 0x3p-8
    };
    tensor x = tensor_random(dtype, SHAPE(count), -20, 20);
    for (int64_t i = 0; i < 500; i++) {
        double size = i / 2 < (int64_t)TEST_COUNT(sizes) ? sizes[i / 2] : (double)random_below(512) / 64;
        tensor_set(&x, i, i % 2 ? -size : size);
    }
    return x;
}

static void check_from(kiln_dtype from)
{
    for (size_t i = 0; i < TEST_COUNT(types); i++) {
        check_pair(samples(from, 2064), types[i], false);
        check_pair(samples(from, 512), types[i], true);
        check_pair(samples(from, 501 + 2 * random_below(2000)), types[i], false);
        check_pair(tensor_zeros(from, SHAPE(3, 0)), types[i], true);
    }
    check_pair(tensor_filled(from, SCALAR, 3), KILN_S8, false);
    check_pair(tensor_reshaped(samples(from, 576), SHAPE(2, 3, 2, 2, 3, 2, 2, 2)), KILN_F16, false);
    expect_types("x", types, TEST_COUNT(types));
    expect_types("y", types, TEST_COUNT(types));
    expect_every_candidate_ran();
}

Test(convert, from_floats)
{
    check_from(KILN_F32);
    check_from(KILN_F16);
    check_from(KILN_BF16);
}

Test(convert, from_8_bits)
{
    check_from(KILN_U8);
    check_from(KILN_S8);
}

static void check_answer(tensor x, tensor y, double scale, int zero)
{
    test_case c = conversion(x, y.dtype);
    if (scale != 1) {
        case_add_arg(&c, kiln_arg_float("y_scale", scale));
        case_add_arg(&c, kiln_arg_int("y_zero", zero));
    }
    c.outputs[0].values = (expected){ y, y };
    check_case(&c);
}

Test(convert, known_answers)
{
    tensor bits = { KILN_F32, SHAPE(4), NULL,
                    (uint32_t[]){ 0x3f808000, 0x3f818000, 0x7f800100, 0x7fffffff } };
    check_answer(bits, VECTOR(KILN_BF16, 1, 1 + 0x1p-6, NAN, NAN), 1, 0);
    check_answer(VECTOR(KILN_F32, 0.125, 0.375, -0.375, 1e20), VECTOR(KILN_S8, 3, 5, 1, 127), 0.25, 3);
    check_answer(VECTOR(KILN_F32, INFINITY, -INFINITY, NAN, -3e38), VECTOR(KILN_S8, 127, -128, 3, -128), 0.1,
                 3);
    check_answer(VECTOR(KILN_F32, 2.5, 3.5, -300, 300), VECTOR(KILN_S8, 2, 4, -128, 127), 1, 0);
    check_answer(VECTOR(KILN_F32, FLT_MAX, -1e38, 1, 0), VECTOR(KILN_S8, 5, -1, 0, 0), 7e37, 0);
    check_answer(VECTOR(KILN_F32, 1e-36, -6e-38, 1, 0), VECTOR(KILN_S8, 50, -3, 127, 0), 2e-38, 0);
}

Test(convert, refusals)
{
    kiln_arg x = tensor_arg("x", tensor_zeros(KILN_F32, SHAPE(3))), to = kiln_arg_word("to", "u8");
    kiln_arg q = tensor_arg("x", tensor_zeros(KILN_S8, SHAPE(0)));
    check_refusal("to", x);
    check_refusal("i32", x, kiln_arg_word("to", "i32"));
    check_refusal("half", x, kiln_arg_word("to", "half"));
    check_refusal("i64", tensor_arg("x", tensor_zeros(KILN_I64, SHAPE(3))), to);
    const double scales[] = { 0, -1, NAN, INFINITY, 1e-40, 1e300 };
    for (size_t i = 0; i < TEST_COUNT(scales); i++) {
        check_refusal("y_scale", x, to, kiln_arg_float("y_scale", scales[i]));
        check_refusal("x_scale", q, to, kiln_arg_float("x_scale", scales[i]));
    }
    check_refusal("0 to 255", x, to, kiln_arg_int("y_zero", -1));
    check_refusal("0 to 255", x, to, kiln_arg_int("y_zero", 256));
    check_refusal("0 to 255", x, to, kiln_arg_int("y_zero", INT64_C(1) << 32));
    check_refusal("-128 to 127", q, to, kiln_arg_int("x_zero", 128));
    check_refusal("y_zero", x, to, kiln_arg_float("y_zero", 0.5));
    check_refusal("u8 or s8 x", x, to, kiln_arg_float("x_scale", 1));
    check_refusal("u8 or s8 y", q, kiln_arg_word("to", "f16"), kiln_arg_int("y_zero", 1));
}
