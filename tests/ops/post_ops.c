/* post_ops against its reference, and against cases worked out on paper. */
#include "tests/reference/reference.h"
#include "tests/support/harness.h"

#include <float.h>
#include <math.h>

static const kiln_dtype types[] = { KILN_F32, KILN_F16, KILN_BF16, KILN_U8, KILN_S8 };

/* The further arguments of a case. */
#define WITH(...) ((const kiln_arg[]){ __VA_ARGS__, { 0 } })
#define ALONE ((const kiln_arg[]){ { 0 } })

static void open_operator(void)
{
    harness_open("post_ops");
}

TestSuite(post_ops, .init = open_operator, .fini = harness_close);

static test_case case_giving(tensor x, const char *post, const kiln_arg *further, expected y)
{
    test_case c = {
        test_format("%s of %s%s", post, kiln_dtype_name(x.dtype), shape_text(x.shape)),
        { tensor_arg("x", x), kiln_arg_word("post", post) },
        { { "y", y } },
        .key = shape_count(x.shape) ? 0 : KILN_KEY_EMPTY_OUTPUT,
    };
    for (const kiln_arg *arg = further; arg->name; arg++) {
        case_add_arg(&c, *arg);
        if (arg->kind == KILN_ARG_TENSOR)
            c.name = test_format("%s, %s %s%s%s", c.name, arg->name, kiln_dtype_name(arg->dtype),
                                 shape_text(tensor_from_arg(arg).shape), arg->strides ? " strided" : "");
    }
    return c;
}

static void check_chain(tensor x, const char *post, const kiln_arg *further)
{
    test_case c = case_giving(x, post, further, reference_post_ops(x, post, further));
    check_case(&c);
}

/* Equal as numbers: any NaN, and either zero. */
static void check_answer(tensor x, const char *post, const kiln_arg *further, tensor y)
{
    test_case c = case_giving(x, post, further, (expected){ y, y });
    check_case(&c);
}

static tensor noise(kiln_dtype dtype, test_shape shape)
{
    return tensor_random(dtype, shape, -2, 2);
}

static kiln_arg operand(const char *name, kiln_dtype dtype, test_shape shape)
{
    return tensor_arg(name, noise(dtype, shape));
}

/* Where steps bend, and where exp, a square or a cube leaves the range of f32 or f16; each with both signs.
   Then a sweep. The odd count makes the special values fall in a vector's body as well as in a tail. */
static tensor special_values(kiln_dtype dtype)
{
    const double sizes[] = { NAN, INFINITY, 0,   FLT_MIN, 1e-30, 1e-20, 0x1p-24, 1e-5, 1e-3, 0.1,  0.5,
                             1,   2.999,    3,   3.001,   5.5,   6,     9,       17,   40,   44.5, 87,
                             89,  104,      120, 256,     710,   65504, 1e10,    1e13, 2e19, 3e38, FLT_MAX };
    const int64_t specials = 2 * TEST_COUNT(sizes), count = 515;
    tensor x = tensor_random(dtype, SHAPE(count), -10, 10);
    for (int64_t i = 0; i < specials; i++) {
        double value = i % 2 ? -sizes[i / 2] : sizes[i / 2];
        tensor_set(&x, i, value);
        tensor_set(&x, count - 1 - i, value);
    }
    tensor_set(&x, specials, 1e-39);
    return x;
}

static void check_each_step(kiln_dtype dtype)
{
    const char *const steps[] = {
        "identity",
        "relu",
        "bounded_relu(6)",
        "bounded_relu(0.3)",
        "lu_bounded_relu(5,-1.5)",
        "lu_bounded_relu(-1,2)",
        "leaky_relu(0.1)",
        "leaky_relu(-3)",
        "soft_relu",
        "elu(1)",
        "elu(-0.7)",
        "abs",
        "square",
        "sqrt",
        "linear(0.3,-1.5)",
        "linear(-2e1,0)",
        "logistic",
        "tanh",
        "tanh(2)",
        "tanh(1.7,-0.6)",
        "hard_swish",
        "swish",
        "swish(1.702)",
        "swish(-0.5)",
        "gelu",
        "gelu_tanh",
        "add(2.5)",
        "mul(-0.1)",
        "prelu(1.5)",
        "prelu(-2,1)",
    };
    tensor x = special_values(dtype);
    for (size_t i = 0; i < TEST_COUNT(steps); i++)
        check_chain(x, steps[i], ALONE);
}

/* Every pair of special values. */
static void check_each_operand_step(kiln_dtype dtype)
{
    tensor t =
        VECTOR(dtype, NAN, INFINITY, -INFINITY, 0, -0.0, 1e-30, -1e-7, 1.5, -1.5, 0.3, -60000, 3e38, -3e38);
    int64_t count = t.shape.at[0];
    tensor x = tensor_converted(tensor_view(t, SHAPE(count, count), SHAPE(1, 0)), dtype);
    const char *const steps[] = { "add(t)", "mul(t)", "prelu(t)", "prelu(t,1)" };
    for (size_t i = 0; i < TEST_COUNT(steps); i++)
        check_chain(x, steps[i], WITH(tensor_arg("t", t)));
}

static void check_known_answers(kiln_dtype dtype)
{
    kiln_arg r = tensor_arg("r", VECTOR(dtype, 5)), slope = tensor_arg("slope", VECTOR(dtype, 1.5));
    check_answer(VECTOR(dtype, -3), "add(r),relu", WITH(r), VECTOR(dtype, 2));
    check_answer(VECTOR(dtype, -3), "relu,add(r)", WITH(r), VECTOR(dtype, 5));
    check_answer(VECTOR(dtype, INFINITY, -INFINITY, NAN, -6), "prelu(slope)", WITH(slope),
                 VECTOR(dtype, INFINITY, -INFINITY, NAN, -9));
    check_answer(VECTOR(dtype, 3, 3), "prelu(t,1)", WITH(tensor_arg("t", VECTOR(dtype, 2, -2))),
                 VECTOR(dtype, 2, -6));
    check_answer(VECTOR(dtype, -120, 120), "tanh", ALONE, VECTOR(dtype, -1, 1));
    check_answer(VECTOR(dtype, -40, 40), "gelu_tanh", ALONE, VECTOR(dtype, 0, 40));

    /* Nothing is rounded or overflows between steps, and the one rounding takes a tie to the even side. */
    check_answer(VECTOR(dtype, 1, 3), "add(4096),add(-4096)", ALONE, VECTOR(dtype, 1, 3));
    check_answer(VECTOR(dtype, 1024), "square,mul(0.0009765625)", ALONE, VECTOR(dtype, 1024));
    double ulp = dtype == KILN_F32 ? 0x1p-23 : dtype == KILN_F16 ? 0x1p-10 : 0x1p-7;
    tensor nudges = VECTOR(KILN_F32, 0.5 * ulp, 1.5 * ulp, 0.75 * ulp, 0.25 * ulp);
    check_answer(VECTOR(dtype, 1, 1, 1, 1), "add(t)", WITH(tensor_arg("t", nudges)),
                 VECTOR(dtype, 1, 1 + 2 * ulp, 1 + ulp, 1));

    /* A NaN whose payload would carry into the sign, or be cut off, when it is narrowed. */
    tensor nans = { KILN_F32, SHAPE(2), NULL, (uint32_t[]){ 0x7fffffff, 0x7f800001 } };
    check_answer(VECTOR(dtype, 1, 1), "mul(t)", WITH(tensor_arg("t", nans)), VECTOR(dtype, NAN, NAN));
}

static void check_shapes(kiln_dtype dtype)
{
    const int64_t counts[] = { 1, 2, 7, 8, 9, 255, 256, 1023, 1025, 4096, 8200, 20011 };
    for (size_t i = 0; i < TEST_COUNT(counts); i++)
        check_chain(noise(dtype, SHAPE(counts[i])), "add(r),leaky_relu(0.5)",
                    WITH(operand("r", dtype, SHAPE(counts[i]))));

    const test_shape shapes[] = { SHAPE(3, 4096), SHAPE(2, 4099), SHAPE(37, 264), SHAPE(1500, 3),
                                  SHAPE(700, 8),  SHAPE(129, 1),  SHAPE(0, 5),    SHAPE(5, 0) };
    for (size_t i = 0; i < TEST_COUNT(shapes); i++)
        check_chain(noise(dtype, shapes[i]), "mul(column),add(r),prelu(row)",
                    WITH(operand("r", dtype, shapes[i]), operand("row", dtype, SHAPE(shapes[i].at[1])),
                         operand("column", dtype, SHAPE(shapes[i].at[0], 1))));

    check_chain(noise(dtype, SCALAR), "add(r),abs", WITH(operand("r", dtype, SCALAR)));
    check_chain(noise(dtype, SHAPE(2, 0, 3)), "relu", ALONE);
    check_chain(noise(dtype, SHAPE(5, 7, 11, 13)), "relu", ALONE);
}

/* The shape with 1 on the axes whose bit is not set. */
static test_shape keeping(test_shape shape, unsigned axes)
{
    for (int d = 0; d < shape.rank; d++)
        if (!(axes >> d & 1))
            shape.at[d] = 1;
    return shape;
}

static void check_broadcast_patterns(kiln_dtype dtype, test_shape shape)
{
    tensor x = noise(dtype, shape);
    for (unsigned axes = 0; axes < 1U << shape.rank; axes++)
        check_chain(x, "add(t)", WITH(operand("t", dtype, keeping(shape, axes))));
}

static void check_broadcasts(kiln_dtype dtype)
{
    check_broadcast_patterns(dtype, SHAPE(3, 5, 7));
    check_broadcast_patterns(dtype, SHAPE(2, 5, 9, 16));

    test_shape whole = SHAPE(2, 3, 2, 2, 3, 2, 2, 3);
    tensor x = noise(dtype, whole);
    for (int rank = 0; rank <= whole.rank; rank++) {
        test_shape last = { rank };
        memcpy(last.at, whole.at + whole.rank - rank, rank * sizeof *last.at);
        check_chain(x, "mul(t)", WITH(operand("t", dtype, last)));
    }
    /* Operands that alternate, so that no two axes can be merged. */
    check_chain(x, "add(a),mul(b),prelu(c)",
                WITH(operand("a", dtype, keeping(whole, 0x55)), operand("b", dtype, keeping(whole, 0xaa)),
                     operand("c", dtype, keeping(whole, 0x33))));
    check_chain(noise(dtype, SHAPE(1, 6, 1, 5, 1)), "add(t)", WITH(operand("t", dtype, SHAPE(6, 1, 1, 1))));
}

static void check_operand_kinds(kiln_dtype dtype)
{
    for (int64_t width = 23; width <= 24; width++) {
        tensor x = noise(dtype, SHAPE(50, width));
        check_chain(x, "add(a),mul(b),prelu(c)",
                    WITH(operand("a", KILN_F32, x.shape), operand("b", KILN_F16, x.shape),
                         operand("c", KILN_BF16, x.shape)));
        check_chain(x, "add(a),mul(b),prelu(c)",
                    WITH(operand("a", KILN_F16, SHAPE(width)), operand("b", KILN_BF16, SHAPE(50, 1)),
                         operand("c", KILN_F32, SCALAR)));

        /* Transposed, padded rows (aligned and not), every other element, repeated, overlapping. */
        const test_shape strides[] = { SHAPE(1, 50), SHAPE(32, 1), SHAPE(27, 1), SHAPE(64, 2),
                                       SHAPE(0, 1),  SHAPE(3, 0),  SHAPE(0, 0),  SHAPE(1, 1) };
        tensor memory = noise(dtype, SHAPE(50 * 64));
        for (size_t i = 0; i < TEST_COUNT(strides); i++)
            check_chain(x, "add(t)", WITH(tensor_arg("t", tensor_view(memory, x.shape, strides[i]))));
        check_chain(x, "add(t)", WITH(tensor_arg("t", tensor_view(memory, SHAPE(1, width), SHAPE(999, 3)))));
    }
    tensor x = noise(dtype, SHAPE(9, 11));
    check_chain(x, "mul(gain),add(offset)", WITH(kiln_arg_float("gain", -0.3), kiln_arg_int("offset", 2)));
    check_chain(x, "add(t),mul(t),add(2.5),prelu(t,1)", WITH(operand("t", dtype, SHAPE(11))));
}

static void check_long_chains(kiln_dtype dtype)
{
    for (int64_t width = 39; width <= 40; width++) {
        tensor x = noise(dtype, SHAPE(3, 10, width));
        check_chain(
            x,
            "linear(1.5,0.25),gelu,add(r),prelu(alpha),tanh(3,0.5),hard_swish,elu(0.8),lu_bounded_relu(2,-1)",
            WITH(operand("r", dtype, x.shape), operand("alpha", dtype, SHAPE(10, 1))));
        check_chain(x,
                    "soft_relu,square,logistic,sqrt,linear(-8,7),gelu_tanh,leaky_relu(4),swish(2),abs,"
                    "bounded_relu(1)",
                    ALONE);

        /* The arguments come in another order than the steps name them. */
        kiln_arg further[9] = { 0 };
        for (unsigned i = 0; i < 8; i++)
            further[i] = operand(test_format("t%u", 7 - i), types[i % 3], keeping(x.shape, i));
        check_chain(x,
                    "add(t0),tanh(2),mul(t1),elu(1),add(t2),prelu(t3),swish,add(t4),leaky_relu(0.5),mul(t5),"
                    "add(t6),identity,prelu(t7),add(t0),linear(0.5,1),mul(t3)",
                    further);
    }
}

static void check_in_place(kiln_dtype dtype)
{
    for (int64_t width = 127; width <= 128; width++) {
        tensor x = noise(dtype, SHAPE(70, width));
        const char *post = "add(t),linear(2,1)";
        const kiln_arg *further = WITH(operand("t", dtype, SHAPE(width)));
        test_case c = case_giving(x, post, further, reference_post_ops(x, post, further));
        c.name = test_format("%s, in place", c.name);
        c.outputs[0].in_place_of = "x";
        check_case(&c);
    }
}

static kiln_arg bytes(const char *name, kiln_dtype dtype, test_shape shape)
{
    return tensor_arg(name, tensor_random_bits(dtype, shape));
}

#define QUANTISED(name, scale, zero) kiln_arg_float(name "_scale", scale), kiln_arg_int(name "_zero", zero)

static void check_quantised_operands(kiln_dtype dtype)
{
    for (int64_t width = 23; width <= 24; width++) {
        tensor x = noise(dtype, SHAPE(30, width));
        check_chain(x, "add(a),mul(b),prelu(c),add(a)",
                    WITH(bytes("a", KILN_U8, x.shape), QUANTISED("a", 0.013, 131),
                         bytes("b", KILN_S8, SHAPE(width)), QUANTISED("b", 0.02, -7),
                         bytes("c", KILN_S8, SHAPE(30, 1)), kiln_arg_float("c_scale", 0.01)));
    }
    check_answer(VECTOR(dtype, 0, 0), "add(t)", WITH(tensor_arg("t", VECTOR(KILN_S8, -128, 127))),
                 VECTOR(dtype, -128, 127));
    check_answer(VECTOR(dtype, 0, 0), "add(t)",
                 WITH(tensor_arg("t", VECTOR(KILN_U8, 0, 255)), QUANTISED("t", 0.5, 255)),
                 VECTOR(dtype, -127.5, 0));
}

static void check_type(kiln_dtype dtype)
{
    check_quantised_operands(dtype);
    check_each_step(dtype);
    check_each_operand_step(dtype);
    check_known_answers(dtype);
    check_shapes(dtype);
    check_broadcasts(dtype);
    check_operand_kinds(dtype);
    check_long_chains(dtype);
    check_in_place(dtype);
    expect_types("x", types, TEST_COUNT(types));
    expect_every_candidate_ran();
}

Test(post_ops, f32)
{
    check_type(KILN_F32);
    check_broadcast_patterns(KILN_F32, SHAPE(2, 3, 2, 2, 2, 2, 2, 2));
}

Test(post_ops, f16)
{
    check_type(KILN_F16);
}

Test(post_ops, bf16)
{
    check_type(KILN_BF16);
}

static void check_quantised_type(kiln_dtype dtype)
{
    const int least = dtype == KILN_S8 ? -128 : 0, middle = least + 128, most = least + 255;
    const char *const chains[] = { "identity",
                                   "bounded_relu(6)",
                                   "hard_swish",
                                   "logistic,linear(9,-4)",
                                   "add(r),relu",
                                   "mul(row),add(r),gelu",
                                   "prelu(column),mul(r),tanh(4)" };
    for (size_t i = 0; i < 4 * TEST_COUNT(chains); i++) {
        const char *post = chains[i / 4];
        test_shape shape = SHAPE(1 + random_below(40), (1 + random_below(12)) * (i % 2 ? 8 : 3));
        kiln_arg further[10] = {
            QUANTISED("x", (double)(1 + random_below(99)) / 1000, least + random_below(256)),
            QUANTISED("y", (double)(9 + random_below(99)) / 1000, least + random_below(256))
        };
        kiln_arg *next = further + 4;
        if (strstr(post, "(r)")) {
            *next++ = bytes("r", i % 4 < 2 ? KILN_U8 : KILN_S8, shape);
            *next++ = kiln_arg_float("r_scale", 0.031);
            *next++ = kiln_arg_int("r_zero", 100);
        }
        if (strstr(post, "row"))
            *next = operand("row", KILN_F16, SHAPE(shape.at[1]));
        if (strstr(post, "column"))
            *next = operand("column", KILN_F32, SHAPE(shape.at[0], 1));
        check_chain(tensor_random_bits(dtype, shape), post, further);
    }

    tensor x = tensor_random_bits(dtype, SHAPE(3000));
    check_answer(x, "identity", ALONE, x);
    check_answer(x, "identity", WITH(QUANTISED("x", 0.37, most), QUANTISED("y", 0.37, most)), x);
    check_chain(tensor_zeros(dtype, SHAPE(0, 3)), "relu", ALONE);

    /* Ties go to the even step before the zero is added; infinities saturate; NaN becomes real zero. */
    tensor real = VECTOR(KILN_F32, 0.125, 0.375, -0.375, 1e20, INFINITY, -INFINITY, NAN);
    check_answer(tensor_zeros(dtype, real.shape), "add(t)",
                 WITH(tensor_arg("t", real), QUANTISED("y", 0.25, middle + 3)),
                 VECTOR(dtype, middle + 3, middle + 5, middle + 1, most, most, least, middle + 3));

    const kiln_arg *further = WITH(QUANTISED("x", 0.1, middle), QUANTISED("y", 0.05, least));
    test_case c = case_giving(x, "abs", further, reference_post_ops(x, "abs", further));
    c.outputs[0].in_place_of = "x";
    check_case(&c);
    expect_every_candidate_ran();
}

Test(post_ops, u8)
{
    check_quantised_type(KILN_U8);
}

Test(post_ops, s8)
{
    check_quantised_type(KILN_S8);
}

Test(post_ops, many_blocks)
{
    bool has_room = kiln_device_profile(harness_device())->max_buffer_bytes >= 1 << 29; /* a phone has not */
    tensor ones = tensor_filled(KILN_F32, SHAPE((1 << (has_room ? 26 : 24)) + 1), 1);
    test_case c = case_giving(ones, "relu", ALONE, exactly(ones));
    c.effort = SINGLE_RUN;
    check_case(&c);
}

static void check_bad_chain(const char *words, const char *post, const kiln_arg *further)
{
    test_case c = case_giving(tensor_zeros(KILN_F32, SHAPE(2, 1, 3)), post, further, (expected){ 0 });
    c.refusal = words;
    check_case(&c);
}

Test(post_ops, refusals)
{
    check_bad_chain("mish", "relu,mish", ALONE);
    check_bad_chain("gelu_tan", "gelu_tan", ALONE);
    check_bad_chain("relux", "relux", ALONE);
    check_bad_chain("relu", "relu(1)", ALONE);
    check_bad_chain("bounded_relu", "bounded_relu", ALONE);
    check_bad_chain("linear", "linear(1)", ALONE);
    check_bad_chain("tanh", "tanh(1,2,3)", ALONE);
    check_bad_chain("add", "add", ALONE);
    check_bad_chain("')'", "elu(1", ALONE);
    check_bad_chain("x)", "elu(1x)", ALONE);
    check_bad_chain("step", "relu,,abs", ALONE);
    check_bad_chain("step", "relu,", ALONE);

    kiln_arg skip = operand("skip", KILN_F32, SHAPE(3));
    check_bad_chain("skip", "add(skip)", ALONE);
    check_bad_chain("skip", "relu", WITH(skip));
    check_bad_chain("prelu", "prelu(skip,2)", WITH(skip));
    check_bad_chain("skip", "elu(skip)", WITH(skip));
    check_bad_chain("skip", "add(skip)", WITH(operand("skip", KILN_I64, SHAPE(3))));
    const test_shape misfits[] = { SHAPE(2), SHAPE(0), SHAPE(4, 3), SHAPE(3, 1, 3), SHAPE(1, 2, 1, 3) };
    for (size_t i = 0; i < TEST_COUNT(misfits); i++)
        check_bad_chain("broadcast", "add(skip)", WITH(operand("skip", KILN_F32, misfits[i])));

    kiln_arg q = bytes("q", KILN_S8, SHAPE(3));
    check_bad_chain("q_scale", "add(q)", WITH(q, kiln_arg_float("q_scale", 0)));
    check_bad_chain("q_scale", "add(q)", WITH(q, operand("q_scale", KILN_F32, SHAPE(3))));
    check_bad_chain("-128 to 127", "add(q)", WITH(q, kiln_arg_int("q_zero", 128)));
    check_bad_chain("whole", "add(q)", WITH(q, kiln_arg_float("q_zero", 0.5)));
    check_bad_chain("skip_scale", "add(skip)", WITH(skip, kiln_arg_float("skip_scale", 2)));
    check_bad_chain("u8 or s8 x", "relu", WITH(kiln_arg_float("x_scale", 2)));
    check_bad_chain("u8 or s8 y", "relu", WITH(kiln_arg_int("y_zero", 0)));

    const char *endless = "abs";
    for (int i = 0; i < 200; i++)
        endless = test_format("%s,abs", endless);
    check_bad_chain("steps", endless, ALONE);

    kiln_arg crowd[17] = { 0 };
    const char *crowded = "";
    for (int i = 0; i < 16; i++) {
        crowd[i] = operand(test_format("t%d", i), KILN_F32, SHAPE(3));
        crowded = test_format("%s%sadd(t%d)", crowded, i ? "," : "", i);
    }
    check_bad_chain("8", crowded, crowd);

    check_refusal("post", operand("x", KILN_F32, SHAPE(3)));
    check_refusal("i64", operand("x", KILN_I64, SHAPE(3)), kiln_arg_word("post", "relu"));
    check_refusal("mish", operand("x", KILN_F32, SHAPE(0)), kiln_arg_word("post", "mish"));
}
