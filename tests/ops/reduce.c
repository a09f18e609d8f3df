/* reduce against its reference. A candidate may spend a whole tile on each output, so shapes with many go to
   the chosen candidate alone. */
#include "tests/reference/reference.h"
#include "tests/support/thorough.h"

#include <math.h>

static const kiln_dtype types[] = { KILN_F32, KILN_F16, KILN_BF16 };
static const char *const kinds[] = { "sum", "mean", "max", "min" };

enum { ROWS = KILN_KEY_DIMENSION_BASE, COLUMNS };

static void open_operator(void)
{
    harness_open("reduce");
}

TestSuite(reduce, .init = open_operator, .fini = harness_close);

/* Bit d of `axes` names axis d. The list has them backwards, and some counted from the end. */
static test_case reduction(tensor x, const char *kind, unsigned axes, case_effort effort)
{
    int64_t *list = test_alloc(KILN_MAX_RANK * sizeof *list);
    int count = 0;
    for (int d = x.shape.rank - 1; d >= 0; d--)
        if (axes >> d & 1)
            list[count++] = d - random_below(2) * x.shape.rank;
    bool keep_dims = random_below(2);
    expected y = reference_reduce(x, kind, axes, keep_dims);
    return (test_case){
        test_format("%s of %s%s, axes %#x", kind, kiln_dtype_name(x.dtype), shape_text(x.shape), axes),
        { tensor_arg("x", x), kiln_arg_word("kind", kind), kiln_arg_ints("axis", count, list),
          kiln_arg_int("keep_dims", keep_dims) },
        { { "y", y } },
        .key = shape_count(y.low.shape) ? 0 : KILN_KEY_EMPTY_OUTPUT,
        .effort = effort,
    };
}

static void check_reduce(tensor x, const char *kind, unsigned axes, case_effort effort)
{
    test_case c = reduction(x, kind, axes, effort);
    check_case(&c);
}

/* The kinds take turns. Padding with zeros would win a maximum of negative values, or a minimum of positive.
 */
static void check_random(kiln_dtype dtype, test_shape shape, unsigned axes, case_effort effort)
{
    static int turn;
    int kind = turn++ % 4;
    tensor x =
        tensor_random(dtype, shape, (double[]){ -1, -1, -9, 1 }[kind], (double[]){ 1.5, 3, -1, 9 }[kind]);
    check_reduce(x, kinds[kind], axes, effort);
}

static void check_shapes(kiln_dtype dtype)
{
    check_random(dtype, SHAPE(3, 40), 2, EVERY_CANDIDATE);
    check_random(dtype, SHAPE(2, 37, 8), 2, EVERY_CANDIDATE);
    check_random(dtype, SHAPE(3, 2, 35), 5, EVERY_CANDIDATE);
    check_random(dtype, SHAPE(3, 2, 17, 3), 5, EVERY_CANDIDATE);
    check_random(dtype, SHAPE(70, 24), 2, CHOSEN_CANDIDATE);
    check_random(dtype, SHAPE(19, 264), 2, CHOSEN_CANDIDATE);
    check_random(dtype, SHAPE(2, 30, 264), 2, CHOSEN_CANDIDATE);
    check_random(dtype, SHAPE(1100, 2), 2, CHOSEN_CANDIDATE);
    check_random(dtype, SHAPE(2, 1100), 1, CHOSEN_CANDIDATE);

    /* Two launches. */
    for (int kind = 0; kind < 4; kind++) {
        check_random(dtype, SHAPE(2, 17000 + kind), 2, CHOSEN_CANDIDATE);
        check_random(dtype, SHAPE(1100, 14 + kind), 1, CHOSEN_CANDIDATE);
        check_random(dtype, SHAPE(2, 50, 2, 90), 10, CHOSEN_CANDIDATE);
    }
    check_random(dtype, SHAPE(9, 2, 5), 5, EVERY_CANDIDATE);

    for (int i = 0; i < 24; i++) {
        test_shape shape = { i % KILN_MAX_RANK + 1 };
        for (int d = 0; d < shape.rank; d++)
            shape.at[d] = 1 + random_below(shape.rank < 3 ? 70 : shape.rank < 5 ? 9 : 3);
        check_random(dtype, shape, random_below(1 << shape.rank), CHOSEN_CANDIDATE);
    }
}

/* Rows, then columns, with a NaN in each place, and with infinities. */
static void check_special_values(kiln_dtype dtype)
{
    tensor x = tensor_reshaped(VECTOR(dtype, NAN, 1, 2, 1, NAN, 2, INFINITY, -INFINITY, NAN, 3, 4, 5,
                                      -INFINITY, -INFINITY, -INFINITY, 7, INFINITY, -INFINITY),
                               SHAPE(6, 3));
    tensor transposed = tensor_converted(tensor_view(x, SHAPE(3, 6), SHAPE(1, 3)), dtype);
    tensor late = tensor_filled(dtype, SHAPE(20000), 1);
    tensor_set(&late, 19999, NAN);
    for (size_t i = 0; i < TEST_COUNT(kinds); i++) {
        check_reduce(x, kinds[i], 2, EVERY_CANDIDATE);
        check_reduce(transposed, kinds[i], 1, EVERY_CANDIDATE);
        check_reduce(late, kinds[i], 1, CHOSEN_CANDIDATE);
        check_reduce(tensor_zeros(dtype, SHAPE(2, 0)), kinds[i], 2, EVERY_CANDIDATE);
        check_reduce(tensor_zeros(dtype, SHAPE(2, 0)), kinds[i], 1, EVERY_CANDIDATE);
    }
}

static void check_type(kiln_dtype dtype)
{
    check_reduce(tensor_filled(dtype, SHAPE(20000), 300), "mean", 1,
                 CHOSEN_CANDIDATE); /* the sum overflows f16 */
    check_random(dtype, SHAPE(30, 256), 1, CHOSEN_CANDIDATE);
    expect_types("x", types, TEST_COUNT(types));
    if (dtype != KILN_F32 && !harness_is_thorough())
        return;

    check_shapes(dtype);
    check_special_values(dtype);
    expect_every_candidate_ran();
}

static void check_default_sum(tensor x, double sum, uint32_t key, case_effort effort)
{
    tensor y = tensor_filled(x.dtype, SCALAR, sum);
    check_case(&(test_case){ test_format("the sum %g", sum),
                             { tensor_arg("x", x) },
                             { { "y", exactly(y) } },
                             .key = key,
                             .effort = effort });
}

static void check_known_answers(void)
{
    const int counts[] = { 7, 33, 65, 257 }, sums[] = { 28, 561, 2145, 33153 };
    for (size_t i = 0; i < TEST_COUNT(counts); i++) {
        tensor x = tensor_zeros(KILN_F32, SHAPE(counts[i]));
        for (int j = 0; j < counts[i]; j++)
            tensor_set(&x, j, j + 1);
        check_default_sum(x, sums[i], 0, EVERY_CANDIDATE);
    }
    check_default_sum(tensor_filled(KILN_F32, SCALAR, 5), 5, 0, EVERY_CANDIDATE);
    check_default_sum(tensor_zeros(KILN_F32, SHAPE(3, 0, 2)), 0, 0, EVERY_CANDIDATE);
    check_default_sum(tensor_filled(KILN_F32, SHAPE(300, 1001), 1), 300300, ROWS, CHOSEN_CANDIDATE);
}

Test(reduce, f32)
{
    check_type(KILN_F32);
    check_known_answers();
    tensor x = tensor_random(KILN_F32, SHAPE(2, 3, 2, 2, 2, 2, 3, 2), -1, 1);
    for (unsigned axes = 0; axes < 256; axes += 5)
        check_reduce(x, kinds[axes % 4], axes, CHOSEN_CANDIDATE);
    test_case c = reduction(tensor_random(KILN_F32, SHAPE(64, 256), -1, 1), "sum", 1, CHOSEN_CANDIDATE);
    c.key = COLUMNS;
    check_case(&c);
}

Test(reduce, f16)
{
    check_type(KILN_F16);
}

Test(reduce, bf16)
{
    check_type(KILN_BF16);
}

Test(reduce, refusals)
{
    kiln_arg x = tensor_arg("x", tensor_zeros(KILN_F32, SHAPE(2, 3)));
    const int64_t outside[] = { 2, -3, (INT64_C(1) << 32) + 1, INT64_MIN, INT64_MAX };
    for (size_t i = 0; i < TEST_COUNT(outside); i++)
        check_refusal("outside", x, kiln_arg_int("axis", outside[i]));
    check_refusal("axis 1 is named twice", x, kiln_arg_ints("axis", 3, ((int64_t[]){ 1, 0, -1 })));
    check_refusal("keep_dims", x, kiln_arg_int("keep_dims", 2));
    check_refusal("product", x, kiln_arg_word("kind", "product"));
    check_refusal("i32", tensor_arg("x", tensor_zeros(KILN_I32, SHAPE(2, 3))));
    check_refusal("y", kiln_arg_host("x", KILN_F32, 3, ((int64_t[]){ 0, INT64_MAX, INT64_MAX }), NULL),
                  kiln_arg_int("axis", 0));
}
