/* depthwise_conv2d against its reference, ONNX Runtime, and cases worked out on paper. A problem is stated in
   nchw, and transposed for nhwc. */
#include "tests/reference/depthwise.h"
#include "tests/support/thorough.h"
#include "tools/cli/npy.h"

#include <math.h>
#include <stdlib.h>

enum {
    KEY_NHWC = 10000,
    KEY_NCHW = 10001,
    KEY_MALI = 10002,
    KEY_CPU_NHWC = 10003,
    KEY_CPU_NCHW = 10004,
    KEY_STRIPS = 10005,
    KEY_EARLY_STRIPS = 10006
};

static const kiln_dtype types[] = { KILN_F32, KILN_F16, KILN_BF16, KILN_U8, KILN_S8 };

/* The filters that have knob sets of their own. */
typedef struct {
    int64_t taps, stride;
} filter;
static const filter common_filters[] = { { 3, 1 }, { 3, 2 }, { 5, 1 }, { 7, 1 } };

/* Of this test. lavapipe and PoCL take seconds to compile a knob set, so there the tests share out the
   common filters. */
static kiln_dtype x_type, w_type;
static filter share;

static void open_operator(void)
{
    harness_open("depthwise_conv2d");
}

TestSuite(depthwise_conv2d, .init = open_operator, .fini = harness_close);

static bool on_mali(void)
{
    return kiln_device_profile(harness_device())->architecture != KILN_ARCHITECTURE_OTHER;
}

static bool shares_out(void)
{
    return strstr(kiln_device_description(harness_device()), "llvmpipe") || harness_forces_one_type();
}

static bool is_for_another_test(const depthwise_problem *d, bool nhwc)
{
    filter f = { d->w.shape.at[2], d->stride[1] };
    bool common = false;
    for (size_t i = 0; i < TEST_COUNT(common_filters); i++)
        common |= f.taps == common_filters[i].taps && f.stride == common_filters[i].stride;
    common &= d->dilation[1] == 1 && d->w.shape.at[1] == f.taps &&
              (!nhwc || (!on_mali() && d->w.shape.at[0] == d->x.shape.at[1]));
    return common && shares_out() && (f.taps != share.taps || f.stride != share.stride);
}

static bool on_cpu(void)
{
    return kiln_device_profile(harness_device())->vector_bytes;
}

static uint32_t tiled_key(bool nhwc)
{
    if (on_cpu())
        return nhwc ? KEY_CPU_NHWC : KEY_CPU_NCHW;
    return !nhwc ? KEY_NCHW : on_mali() ? KEY_MALI : KEY_NHWC;
}

static bool is_8_bit(void)
{
    return kiln_dtype_bytes(x_type) == 1;
}

/* Moves the channels, which are the third axis from the end, to the end. */
static tensor channels_last(tensor t)
{
    const int64_t *e = t.shape.at + t.shape.rank - 3, channels = e[0], plane = e[1] * e[2];
    tensor moved = tensor_zeros(t.dtype, t.shape);
    memcpy(moved.shape.at + t.shape.rank - 3, (int64_t[]){ e[1], e[2], channels }, 3 * sizeof *e);
    for (int64_t i = 0, count = shape_count(t.shape); i < count; i++) {
        int64_t item = i / channels / plane, pixel = i / channels % plane;
        tensor_set(&moved, i, tensor_get(&t, (item * channels + i % channels) * plane + pixel));
    }
    return moved;
}

static test_case case_of(const depthwise_problem *d, bool nhwc)
{
    test_case c = {
        test_format("%s, x %s, w %s, stride %s, pad %s, dilation %s", nhwc ? "nhwc" : "nchw",
                    shape_text(d->x.shape), shape_text(d->w.shape),
                    shape_text(SHAPE(d->stride[0], d->stride[1])),
                    shape_text(SHAPE(d->pad[0], d->pad[1], d->pad[2], d->pad[3])),
                    shape_text(SHAPE(d->dilation[0], d->dilation[1]))),
        { tensor_arg("x", nhwc ? channels_last(d->x) : d->x),
          tensor_arg("w", nhwc ? channels_last(d->w) : d->w), kiln_arg_word("layout", nhwc ? "nhwc" : "nchw"),
          kiln_arg_ints("stride", 2, d->stride), kiln_arg_ints("pad", 4, d->pad),
          kiln_arg_ints("dilation", 2, d->dilation) },
    };
    if (d->bias.dtype)
        case_add_arg(&c, tensor_arg("bias", d->bias));
    if (d->w_scale.dtype)
        case_add_arg(&c, tensor_arg("w_scale", d->w_scale));
    const kiln_arg quantisation[] = { kiln_arg_float("x_scale", d->x_scale),
                                      kiln_arg_float("y_scale", d->y_scale),
                                      kiln_arg_int("x_zero", d->x_zero), kiln_arg_int("w_zero", d->w_zero),
                                      kiln_arg_int("y_zero", d->y_zero) };
    for (size_t i = 0; is_8_bit() && i < TEST_COUNT(quantisation); i++)
        case_add_arg(&c, quantisation[i]);
    return c;
}

/* A chain may name r, of the result's shape; alpha, one per channel; and gate, one per column. */
static void check_problem(const depthwise_problem *d, bool nhwc, const char *post, uint32_t key)
{
    if (is_for_another_test(d, nhwc))
        return;
    test_case c = case_of(d, nhwc);
    test_shape y = depthwise_shape(d, nhwc);
    const struct {
        const char *name;
        kiln_dtype dtype;
        test_shape shape;
    } operands[] = { { "r", KILN_F16, y },
                     { "alpha", KILN_F32, nhwc ? SHAPE(y.at[3]) : SHAPE(y.at[1], 1, 1) },
                     { "gate", KILN_BF16, nhwc ? SHAPE(y.at[2], 1) : SHAPE(y.at[3]) } };
    for (size_t i = 0; post && i < TEST_COUNT(operands); i++)
        if (strstr(post, test_format("(%s", operands[i].name)))
            case_add_arg(
                &c, tensor_arg(operands[i].name, tensor_random(operands[i].dtype, operands[i].shape, -2, 2)));
    if (post) {
        case_add_arg(&c, kiln_arg_word("post", post));
        c.name = test_format("%s, %s", c.name, post);
    }
    c.outputs[0] =
        (test_output){ "y", reference_depthwise(d, post ? post_chain_parse(post, c.args) : NULL, nhwc) };
    c.key = key;
    check_case(&c);
}

static void check_both_layouts(const depthwise_problem *d, const char *post, uint32_t key)
{
    check_problem(d, false, post, key);
    check_problem(d, true, post, key);
}

/* Equal as numbers: any NaN, and either zero. */
static void check_answer(const depthwise_problem *d, const char *post, tensor y)
{
    for (int nhwc = 0; nhwc < 2; nhwc++) {
        test_case c = case_of(d, nhwc);
        tensor values = tensor_reshaped(y, depthwise_shape(d, false));
        values = nhwc ? channels_last(values) : values;
        case_add_arg(&c, kiln_arg_word("post", post));
        c.outputs[0] = (test_output){ "y", { values, values } };
        check_case(&c);
    }
}

static depthwise_problem plain(tensor x, tensor w)
{
    return (depthwise_problem){ x, w, .stride = { 1, 1 }, .dilation = { 1, 1 }, .x_scale = 1, .y_scale = 1 };
}

static int64_t random_zero(kiln_dtype dtype)
{
    return (dtype == KILN_U8 ? 128 : 0) - 40 + random_below(80);
}

/* The scales keep most 8-bit results, but not all, from saturating. */
static depthwise_problem noise(test_shape x, int64_t multiplier, int64_t height, int64_t width)
{
    int64_t outputs = x.at[1] * multiplier;
    test_shape w = SHAPE(outputs, height, width);
    if (!is_8_bit()) {
        depthwise_problem d = plain(tensor_random(x_type, x, -2, 2), tensor_random(w_type, w, -1, 1));
        d.bias = tensor_random(x_type, SHAPE(outputs), -1, 1);
        return d;
    }
    depthwise_problem d = plain(tensor_random_bits(x_type, x), tensor_random_bits(w_type, w));
    d.bias = tensor_random(KILN_I32, SHAPE(outputs), -9000, 9000);
    d.w_scale = tensor_random(KILN_F32, SHAPE(outputs), 0.004, 0.008);
    d.x_scale = 0.0157;
    d.y_scale = 0.0093 * sqrt((double)(height * width));
    d.x_zero = random_zero(x_type);
    d.w_zero = random_zero(w_type);
    d.y_zero = random_zero(x_type);
    return d;
}

static depthwise_problem square(test_shape x, int64_t multiplier, int64_t taps, int64_t stride)
{
    depthwise_problem d = noise(x, multiplier, taps, taps);
    d.stride[0] = d.stride[1] = stride;
    d.pad[0] = d.pad[1] = d.pad[2] = d.pad[3] = taps / 2;
    return d;
}

static const char *const chains[] = {
    "bounded_relu(6)",
    "add(r),relu",
    "relu,add(r)",
    "hard_swish",
    "prelu(alpha),mul(gate)",
    "linear(1.5,0.25),gelu,add(r),prelu(alpha),tanh(3,0.5),swish,prelu(gate,1),lu_bounded_relu(2,-1)",
    NULL,
};

static const char *random_chain(void)
{
    return chains[random_below(TEST_COUNT(chains))];
}

/* With extents that suit wide accesses, and with ragged ones. */
static void check_common_filters(void)
{
    for (size_t i = 0; i < TEST_COUNT(common_filters); i++) {
        int64_t taps = common_filters[i].taps, stride = common_filters[i].stride;
        if (shares_out() && (taps != share.taps || stride != share.stride))
            continue;
        const uint32_t key = tiled_key(true) == KEY_NHWC ? KEY_STRIPS : tiled_key(true);
        depthwise_problem even = square(SHAPE(2, 8, 3, 9), 1, taps, stride);
        const bool early = key == KEY_STRIPS && taps == 3 && !is_8_bit() &&
                           !strcmp(kiln_device_profile(harness_device())->isa, "vulkan");
        check_problem(&even, true, chains[i % 2 ? 5 : 1], early ? KEY_EARLY_STRIPS : key);
        depthwise_problem ragged = square(SHAPE(1, 11, 2, 10), 1, taps, stride);
        ragged.pad[1] = 0;
        check_problem(&ragged, true, chains[i % 2 ? 4 : 0], key);
        if (taps == 7)
            continue;
        even = square(SHAPE(2, 2, 7, 16), 2, taps, stride);
        check_problem(&even, false, chains[5], tiled_key(false));
        ragged = square(SHAPE(2, 3, 9, 13), 1, taps, stride);
        ragged.pad[0] = 0;
        ragged.pad[3] = taps;
        check_problem(&ragged, false, chains[i % 2 ? 3 : 0], tiled_key(false));
    }
}

static void check_random_problems(int count)
{
    const int64_t multipliers[] = { 1, 1, 1, 2, 3, 4, 8 };
    for (int i = 0; i < count; i++) {
        int64_t multiplier = multipliers[random_below(TEST_COUNT(multipliers))];
        int64_t kernel[2], stride[2], dilation[2], pad[4];
        test_shape x = SHAPE(1, 1, 1, 1);
        x.at[0] += random_below(2);
        x.at[1] += random_below(multiplier > 1 ? 3 : 12);
        for (int axis = 0; axis < 2; axis++) {
            kernel[axis] = 1 + random_below(axis ? 9 : 3);
            stride[axis] = random_below(2) ? 1 : 2 + random_below(2);
            dilation[axis] = random_below(2) ? 1 : 2 + random_below(2);
            pad[axis] = random_below(4);
            pad[axis + 2] = random_below(3);
            int64_t least = (kernel[axis] - 1) * dilation[axis] + 1 - pad[axis] - pad[axis + 2];
            x.at[2 + axis] = (least > 1 ? least : 1) + random_below(axis ? 9 : 3);
        }
        depthwise_problem d = noise(x, multiplier, kernel[0], kernel[1]);
        memcpy(d.stride, stride, sizeof stride);
        memcpy(d.dilation, dilation, sizeof dilation);
        memcpy(d.pad, pad, sizeof pad);
        if (random_below(3) == 0)
            d.bias = (tensor){ 0 };
        if (is_8_bit() && random_below(3) == 0)
            d.w_scale = tensor_filled(KILN_F32, i % 2 ? SCALAR : SHAPE(1), 0.005);
        check_both_layouts(&d, random_chain(), 0);
    }
}

static void check_extremes(void)
{
    depthwise_problem d = square(SHAPE(1, 2, 3, 6), 4, 3, 1);
    check_problem(&d, true, chains[4], on_cpu() ? KILN_KEY_SIMT : tiled_key(true));
    d = square(SHAPE(2, 4, 2, 5), 1, 1, 1); /* on Mali, never IMAGE */
    check_both_layouts(&d, NULL, 0);
    d = square(SHAPE(9, 4, 33, 2), 1, share.taps, share.stride); /* several blocks */
    check_both_layouts(&d, NULL, 0);

    d = square(SHAPE(0, 4, 3, 3), 1, share.taps, share.stride);
    check_both_layouts(&d, "add(r)", KILN_KEY_EMPTY_OUTPUT);
    d = square(SHAPE(2, 0, 3, 3), 1, share.taps, share.stride);
    check_both_layouts(&d, NULL, KILN_KEY_EMPTY_OUTPUT);
    d = square(SHAPE(2, 4, 3, 3), 0, share.taps, share.stride);
    check_both_layouts(&d, NULL, KILN_KEY_EMPTY_OUTPUT);
    d = square(SHAPE(1, 4, 0, 8), 1, share.taps,
               share.stride); /* padding alone, to which the bias and the chain still apply */
    d.pad[0] = share.taps;
    check_both_layouts(&d, "add(r),relu", 0);
}

/* Coordinates whose low 32 bits lie inside the input. */
static void check_far_coordinates(void)
{
    const int64_t far = INT64_C(1) << 32;
    depthwise_problem d = noise(SHAPE(1, 4, 2, 3), 1, 2, 2);
    d.stride[0] = d.pad[0] = d.pad[2] = d.dilation[1] = d.pad[3] = far;
    check_both_layouts(&d, NULL, KILN_KEY_SIMT);
}

static void check_float_answers(void)
{
    tensor x = tensor_zeros(x_type, SHAPE(1, 2, 5, 5)), w = tensor_zeros(w_type, SHAPE(4, 2, 2));
    for (int i = 0; i < 50; i++) {
        test_shape place = shape_place(x.shape, i);
        tensor_set(&x, i, (double)(100 * place.at[1] + 5 * place.at[2] + place.at[3]));
    }
    for (int i = 0; i < 16; i++)
        tensor_set(&w, i, i & 4 ? 2 : 1);
    depthwise_problem d = plain(x, w);
    d.dilation[0] = d.dilation[1] = 3;
    check_answer(&d, "",
                 VECTOR(x_type, 36, 40, 56, 60, 72, 80, 112, 120, 436, 440, 456, 460, 872, 880, 912, 920));

    /* The sum is kept in f32: it neither overflows f16 nor loses the 1. */
    d = plain(tensor_reshaped(VECTOR(x_type, 512, 1, -512), SHAPE(1, 1, 3, 1)),
              tensor_reshaped(VECTOR(w_type, 512, 1, 512), SHAPE(1, 3, 1)));
    check_answer(&d, "", VECTOR(x_type, 1));

    /* NaN and infinity reach just the outputs whose window holds them, and a clamp keeps NaN. */
    d = square(SHAPE(1, 8, 4, 8), 1, share.taps, share.stride);
    tensor_set(&d.x, 7, NAN);
    tensor_set(&d.x, 40, INFINITY);
    tensor_set(&d.x, 255, -INFINITY);
    check_both_layouts(&d, NULL, 0);
    check_both_layouts(&d, "bounded_relu(6)", 0);
}

static void check_8_bit_answers(void)
{
    /* Ties go to even, and the ends saturate. w_scale is 1 by default. */
    depthwise_problem d = plain(tensor_reshaped(VECTOR(x_type, 51, 53, 49, 47, 127, 0), SHAPE(1, 1, 1, 6)),
                                tensor_filled(w_type, SHAPE(1, 1, 1), 12));
    d.x_zero = 50;
    d.w_zero = 3;
    d.y_scale = 2;
    d.y_zero = 21;
    double least = x_type == KILN_U8 ? 0 : -128;
    check_answer(&d, "", VECTOR(x_type, 25, 35, 17, 7, least + 255, least));

    /* The sum is an i32, exact where f32 is not: 2^24 + 1 less 2^24. */
    double w_least = w_type == KILN_U8 ? 0 : -128;
    d = plain(tensor_filled(x_type, SHAPE(1, 1, 32, 32), least + 128),
              tensor_filled(w_type, SHAPE(1, 32, 32), w_least));
    d.x_zero = (int64_t)least;
    d.w_zero = (int64_t)w_least + 128;
    d.bias = VECTOR(KILN_I32, 0x1p24 + 1);
    check_answer(&d, "", VECTOR(x_type, 1));
}

static tensor read_golden(const char *name, const char *part)
{
    npy_array array;
    kiln_error error;
    cr_assert(npy_read(source_path("tests/golden/depthwise/%s_%s.npy", name, part), &array, &error), "%s",
              error.message);
    test_shape shape = { array.rank };
    memcpy(shape.at, array.shape, array.rank * sizeof *shape.at);
    tensor t = tensor_converted((tensor){ array.dtype, shape, NULL, array.data }, array.dtype);
    free(array.data);
    return t;
}

/* Exactly ONNX Runtime's value, or within a step of it where the reference sees a tie. */
static expected allowing_ties(tensor y, expected reference)
{
    expected e = expected_ranges(y.dtype, y.shape);
    int64_t count = shape_count(y.shape), ties = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = tensor_get(&y, i), low = tensor_get(&reference.low, i),
               high = tensor_get(&reference.high, i);
        ties += low < high;
        expected_set(&e, i,
                     low < high ? (range){ fmax(low, value - 1), fmin(high, value + 1) }
                                : (range){ value, value });
    }
    cr_expect_leq(ties, count / 100);
    return e;
}

/* Returns how many cases have this test's types. make.py describes the files. */
static int check_goldens(void)
{
    int count = 0;
    char *text = read_file(source_path("tests/golden/depthwise/cases.txt"), NULL);
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!*line || *line == '#')
            continue;
        const char *name = strsep(&line, " ");
        depthwise_problem d = { read_golden(name, "x"), read_golden(name, "w"), read_golden(name, "bias") };
        if (d.x.dtype != x_type || d.w.dtype != w_type)
            continue;
        int64_t *const integers[] = { d.stride,   d.stride + 1,   d.pad,     d.pad + 1, d.pad + 2, d.pad + 3,
                                      d.dilation, d.dilation + 1, &d.x_zero, &d.w_zero, &d.y_zero };
        for (size_t i = 0; i < TEST_COUNT(integers); i++)
            *integers[i] = strtoll(line, &line, 10);
        d.x_scale = strtod(line, &line);
        d.y_scale = strtod(line, &line);
        if (is_8_bit())
            d.w_scale = read_golden(name, "w_scale");
        for (int nhwc = 0; nhwc < 2; nhwc++) {
            tensor y = nhwc ? channels_last(read_golden(name, "y")) : read_golden(name, "y");
            test_case c = case_of(&d, nhwc);
            c.name = test_format("golden %s, %s", name, c.name);
            c.outputs[0] =
                (test_output){ "y", is_8_bit() ? allowing_ties(y, reference_depthwise(&d, NULL, nhwc))
                                               : roughly(y, x_type) };
            check_case(&c);
        }
        count++;
    }
    return count;
}

static void check_types(kiln_dtype x, kiln_dtype w, filter own, int goldens)
{
    x_type = x;
    w_type = w;
    share = own;
    check_common_filters();
    check_random_problems(shares_out() && on_mali() ? 3 : 12); /* on Mali, each may need a new knob set */
    check_extremes();
    check_far_coordinates();
    if (is_8_bit())
        check_8_bit_answers();
    else
        check_float_answers();
    cr_expect_eq(check_goldens(), goldens);

    expect_types("x", types, TEST_COUNT(types));
    expect_types("w", types, TEST_COUNT(types));
    if (!shares_out() && !on_mali()) /* on Mali, only the rules' choice applies in nhwc */
        expect_every_candidate_ran();
}

/* Enough lanes that a strip has several rows on any device, and a height that leaves the last one short. */
Test(depthwise_conv2d, long_strips)
{
    x_type = w_type = KILN_F16;
    share = (filter){ 3, 1 };
    const int64_t batch = 1 + kiln_device_profile(harness_device())->cores / 2;
    for (size_t i = 0; i < (shares_out() ? 1 : TEST_COUNT(common_filters)); i++) {
        depthwise_problem d =
            square(SHAPE(batch, 16, 67, 9), 1, common_filters[i].taps, common_filters[i].stride);
        test_case c = case_of(&d, true);
        c.outputs[0] = (test_output){ "y", reference_depthwise(&d, NULL, true) };
        c.effort = SINGLE_RUN;
        check_case(&c);
    }
}

Test(depthwise_conv2d, f32)
{
    check_types(KILN_F32, KILN_F32, (filter){ 7, 1 }, 1);
}

Test(depthwise_conv2d, f16)
{
    check_types(KILN_F16, KILN_F16, (filter){ 3, 1 }, 0);
}

Test(depthwise_conv2d, bf16)
{
    check_types(KILN_BF16, KILN_BF16, (filter){ 3, 2 }, 0);
}

Test(depthwise_conv2d, u8_by_u8)
{
    check_types(KILN_U8, KILN_U8, (filter){ 3, 1 }, 2);
}

Test(depthwise_conv2d, u8_by_s8)
{
    check_types(KILN_U8, KILN_S8, (filter){ 3, 2 }, 1);
}

Test(depthwise_conv2d, s8_by_u8)
{
    check_types(KILN_S8, KILN_U8, (filter){ 2, 1 }, 0); /* ONNX Runtime lacks this pair */
}

Test(depthwise_conv2d, s8_by_s8)
{
    check_types(KILN_S8, KILN_S8, (filter){ 5, 1 }, 2);
}

static kiln_arg zeros(const char *name, kiln_dtype dtype, test_shape shape)
{
    return tensor_arg(name, tensor_zeros(dtype, shape));
}

Test(depthwise_conv2d, refusals)
{
    kiln_arg x = zeros("x", KILN_F32, SHAPE(1, 2, 4, 4)), w = zeros("w", KILN_F32, SHAPE(4, 3, 3));
    check_refusal("4 axes", zeros("x", KILN_F32, SHAPE(2, 4, 4)), w);
    check_refusal("[C*M, KH, KW]", x, zeros("w", KILN_F32, SHAPE(4, 1, 3, 3)));
    check_refusal("not a multiple", x, zeros("w", KILN_F32, SHAPE(3, 3, 3)));
    check_refusal("not a multiple", x, w, kiln_arg_word("layout", "nhwc"));
    check_refusal("not a multiple", zeros("x", KILN_F32, SHAPE(1, 0, 4, 4)), w);
    check_refusal("empty", x, zeros("w", KILN_F32, SHAPE(4, 0, 3)));
    check_refusal("f16", x, zeros("w", KILN_F16, SHAPE(4, 3, 3)));
    check_refusal("bias", x, w, zeros("bias", KILN_F32, SHAPE(2)));
    check_refusal("bias", x, w, zeros("bias", KILN_I32, SHAPE(4)));
    check_refusal("3x3 window is larger than the padded 2x2", zeros("x", KILN_F32, SHAPE(1, 2, 2, 2)), w,
                  kiln_arg_int("stride", 2));
    check_refusal("5x5 window", x, w, kiln_arg_int("dilation", 2));
    check_refusal("stride", x, w, kiln_arg_int("stride", 0));
    check_refusal("dilation", x, w, kiln_arg_int("dilation", 0));
    check_refusal("pad", x, w, kiln_arg_int("pad", -1));
    check_refusal("64 bits", x, w, kiln_arg_int("pad", INT64_MAX));
    check_refusal("large", x, w, kiln_arg_int("pad", INT64_C(1) << 40));
    check_refusal("layout", x, w, kiln_arg_word("layout", "chwn"));
    check_refusal("mish", x, w, kiln_arg_word("post", "mish"));
    check_refusal("broadcast", x, w, kiln_arg_word("post", "add(r)"), zeros("r", KILN_F32, SHAPE(4)));
    check_refusal("x_scale", x, w, kiln_arg_float("x_scale", 2));
    check_refusal("y_scale", x, w, kiln_arg_float("y_scale", 2));
    check_refusal("w_scale", x, w, zeros("w_scale", KILN_F32, SHAPE(4)));
    check_refusal("w_zero", x, w, kiln_arg_int("w_zero", 0));

    kiln_arg qx = zeros("x", KILN_U8, SHAPE(1, 2, 4, 4)), qw = zeros("w", KILN_S8, SHAPE(4, 3, 3));
    kiln_arg y_scale = kiln_arg_float("y_scale", 1);
    check_refusal("needs y_scale", qx, qw);
    check_refusal("f32", qx, w, y_scale);
    check_refusal("bias", qx, qw, y_scale, zeros("bias", KILN_F32, SHAPE(4)));
    check_refusal("w_scale", qx, qw, y_scale, zeros("w_scale", KILN_F32, SHAPE(2)));
    check_refusal("w_scale", qx, qw, y_scale, zeros("w_scale", KILN_F32, SHAPE(2, 2)));
    check_refusal("y_scale", qx, qw, kiln_arg_float("y_scale", 0));
    check_refusal("x_zero", qx, qw, y_scale, kiln_arg_int("x_zero", -1));
    check_refusal("w_zero", qx, qw, y_scale, kiln_arg_int("w_zero", 128));
    check_refusal("y_zero", qx, qw, y_scale, kiln_arg_int("y_zero", 256));
}

/* Offsets past 2^31 at little cost: a huge stride reads only the corners of a huge image. The harness would
   poison all of it, so this calls the API itself. */
Test(depthwise_conv2d, more_than_2_to_the_31_elements)
{
    const int64_t side = 46342, corners[] = { 0, side - 1, side * (side - 1), side * side - 1 };
    kiln_device *device = harness_device();
    kiln_error error;
    kiln_binding memory[3] = { 0 }; /* x, w, y */
    if ((uint64_t)(side * side) > kiln_device_profile(device)->max_buffer_bytes) {
        cr_expect_neq(kiln_buffer_create(device, side * side, &memory[0].buffer, &error), KILN_OK);
        return;
    }
    for (int i = 0; i < 3; i++)
        must(kiln_buffer_create(device, i ? 4 : side * side, &memory[i].buffer, &error));
    for (int i = 0; i < 4; i++)
        must(kiln_buffer_write(memory[0].buffer, corners[i], &(uint8_t){ 1 + i }, 1, &error));
    must(kiln_buffer_write(memory[1].buffer, 0, &(uint8_t){ 10 }, 1, &error));
    kiln_stream *stream;
    must(kiln_stream_create(device, &stream, &error));

    for (int nhwc = 0; nhwc < 2; nhwc++) { /* a tiled kernel, and the one for any input */
        tensor x = { KILN_U8, nhwc ? SHAPE(1, side, side, 1) : SHAPE(1, 1, side, side) };
        kiln_arg args[] = { tensor_arg("x", x), zeros("w", KILN_U8, SHAPE(1, 1, 1)),
                            kiln_arg_int("stride", side - 1), kiln_arg_float("y_scale", 1),
                            kiln_arg_word("layout", nhwc ? "nhwc" : "nchw") };
        kiln_plan *plan;
        uint8_t y[4] = { 0 };
        must(kiln_plan_create(harness_operator(), device, args, TEST_COUNT(args), NULL, &plan, &error));
        cr_expect_eq(kiln_plan_choice(plan)->key, nhwc ? tiled_key(true) : KILN_KEY_SIMT);
        must(kiln_buffer_write(memory[2].buffer, 0, y, sizeof y, &error));
        const kiln_binding none = { 0 }, bindings[] = { memory[0], memory[1], none, none, memory[2] };
        must(kiln_run(plan, bindings, TEST_COUNT(bindings), none, stream, &error));
        must(kiln_stream_sync(stream, &error));
        must(kiln_buffer_read(memory[2].buffer, 0, y, sizeof y, &error));
        cr_expect_arr_eq(y, ((uint8_t[]){ 10, 20, 30, 40 }), sizeof y);
        kiln_plan_destroy(plan);
    }
    kiln_stream_destroy(stream);
    for (int i = 0; i < 3; i++)
        kiln_buffer_destroy(memory[i].buffer);
}
