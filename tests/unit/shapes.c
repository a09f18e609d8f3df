/* Extents, strides and the shapes of outputs. */
#include "tests/unit/toy_package.h"

#define KEEP(n, r) kiln_arg_tensor("keys", KILN_I32, SHAPE(n, r)), kiln_arg_int("limit", 1)

static void expect_tensor(const kiln_plan *plan, size_t index, const char *expected)
{
    const kiln_tensor *tensor = kiln_plan_tensor(plan, index);
    const char *text =
        test_format("%s %s", tensor->name, tensor->dtype ? kiln_dtype_name(tensor->dtype) : "absent");
    for (int d = 0; d < tensor->rank; d++)
        text = test_format("%s %lld", text, (long long)tensor->shape[d]);
    cr_expect_str_eq(test_format("%s: %llu", text, (unsigned long long)tensor->bytes), expected);
}

static kiln_arg strided(kiln_arg arg, int rank, const int64_t *strides)
{
    cr_assert_eq(rank, arg.rank);
    arg.strides = strides;
    return arg;
}

Test(shapes, pass_from_inputs_to_outputs)
{
    int64_t shape[] = { 2, 3, 4 };
    const kiln_plan *plan = toy_plan("scale", ARGS(kiln_arg_tensor("x", KILN_F32, 3, shape)));
    shape[0] = 9;
    expect_tensor(plan, 0, "x f32 2 3 4: 96");
    expect_tensor(plan, 1, "bias absent: 0");
    expect_tensor(plan, 2, "y f32 2 3 4: 96");
    cr_expect(kiln_plan_tensor(plan, 2)->output && !kiln_plan_tensor(plan, 0)->output);
    expect_tensor(toy_plan("scale", ARGS(kiln_arg_tensor("x", KILN_F32, 0, NULL))), 2, "y f32: 4");
    expect_tensor(toy_plan("keep", ARGS(F32("values", 5), KEEP(5, 1))), 3, "kept f32 5: 20");
}

Test(shapes, must_agree)
{
    expect_refusal(KILN_INVALID, "keys has the shape [3, 1], but must be [n, r], where n is 2 in values",
                   "keep", ARGS(F32("values", 2), KEEP(3, 1)));
    expect_refusal(KILN_INVALID, "limit has the shape [1], but must be [r], where r is 2 in keys", "keep",
                   ARGS(F32("values", 3), KEEP(3, 2)));
    expect_refusal(KILN_INVALID, "keys has the shape [3, 5], but must be [n, r], where r must be from 1 to 4",
                   "keep", ARGS(F32("values", 3), KEEP(3, 5)));
    expect_refusal(KILN_INVALID, "values has the shape [3, 1], but must be [n]", "keep",
                   ARGS(F32("values", 3, 1), KEEP(3, 1)));
    expect_refusal(KILN_INVALID, "weights has the shape [3, 3], but must be [n, 2]", "keep",
                   ARGS(F32("values", 3), KEEP(3, 1), F32("weights", 3, 3)));
    expect_refusal(KILN_INVALID,
                   "bias has the shape [3, 2], but must be [shape...], where shape... is [2, 3] in x",
                   "scale", ARGS(F32("x", 2, 3), F32("bias", 3, 2)));
}

Test(shapes, may_have_a_group_between_other_axes)
{
    manifest_member *members = toy_manifest.operators.at[TOY_SCALE].members.at;
    members[1].words = (manifest_words){ (const char *[]){ "2", "shape", "3" }, 3 };
    expect_tensor(toy_plan("scale", ARGS(F32("x", 2, 4, 5, 3))), 2, "y f32 4 5: 80");
    expect_tensor(toy_plan("scale", ARGS(F32("x", 2, 3))), 2, "y f32: 4");
    expect_refusal(KILN_INVALID, "x has the shape [2], but must be [2, shape..., 3]", "scale",
                   ARGS(F32("x", 2)));
}

Test(shapes, must_be_possible)
{
    expect_refusal(KILN_INVALID, "axis 1 of x has the negative extent -3", "scale", ARGS(F32("x", 0, -3)));
    expect_refusal(KILN_INVALID, "x has 9 axes, but a tensor has 0 to 8", "scale",
                   ARGS(F32("x", 1, 1, 1, 1, 1, 1, 1, 1, 1)));
    expect_refusal(KILN_INVALID, "the shape of x is NULL", "scale",
                   ARGS(kiln_arg_tensor("x", KILN_F32, 1, NULL)));
    expect_refusal(KILN_INVALID,
                   "x is too large: the shape [2305843009213693952] comes to 2^63 bytes or more", "scale",
                   ARGS(F32("x", 1LL << 61)));
    expect_refusal(KILN_INVALID,
                   "x is too large: the shape [4294967296, 4294967296, 0] comes to 2^63 bytes or more",
                   "scale", ARGS(F32("x", 1LL << 32, 1LL << 32, 0)));
    kiln_arg x = F32("x", 2);
    x.alignment = 12;
    expect_refusal(KILN_INVALID, "the alignment of x is 12, which is no power of two", "scale", &x, 1);
}

Test(strides, are_refused_unless_they_make_no_difference)
{
    expect_tensor(toy_plan("scale", ARGS(strided(F32("x", 2, 1, 3), SHAPE(3, -77, 1)))), 0,
                  "x f32 2 1 3: 24");
    expect_tensor(toy_plan("scale", ARGS(strided(F32("x", 2, 0), SHAPE(9, 9)))), 0, "x f32 2 0: 0");
    expect_refusal(KILN_INVALID, "x must be dense and row-major, but its axis 0 has stride 1, not 3", "scale",
                   ARGS(strided(F32("x", 2, 3), SHAPE(1, 2))));
    expect_refusal(KILN_INVALID, "y must be dense and row-major, but its axis 0 has stride 2, not 1", "scale",
                   ARGS(F32("x", 2), strided(F32("y", 2), SHAPE(2))));
}

Test(strides, set_the_span_where_they_are_allowed)
{
    const kiln_plan *plan = toy_plan("cast", ARGS(strided(F32("x", 2, 3), SHAPE(0, 10))));
    expect_tensor(plan, 0, "x f32 2 3: 84");
    cr_expect_eq(plan->schedule.tensors.at[0].strides[1], 10);
    expect_refusal(KILN_INVALID, "axis 0 of x has the negative stride -1", "cast",
                   ARGS(strided(F32("x", 2), SHAPE(-1))));
    expect_refusal(KILN_INVALID, "the strides of x span 2^63 bytes or more", "cast",
                   ARGS(strided(F32("x", 3), SHAPE(1LL << 60))));
}

Test(outputs, may_be_shaped_by_the_prepare_function)
{
    const kiln_plan *plan = toy_plan("cast", ARGS(F32("x", 2, 2)));
    expect_tensor(plan, 1, "y f16 4: 8");
    expect_tensor(plan, 2, "z f16 4 3: 24");
    expect_tensor(plan, 3, "pairs absent: 0");
    expect_tensor(toy_plan("cast", ARGS(F32("x", 4), kiln_arg_output("pairs"))), 3, "pairs f16 4 3 2: 48");
    expect_refusal(KILN_INVALID, "k comes to 101, but k must be from 0 to 100", "cast", ARGS(F32("x", 101)));
}

static const char *set_only_k(kiln_tiler *p, void *arguments)
{
    (void)p;
    toy_cast *a = arguments;
    if (a->in == 1)
        a->k = 1;
    return NULL;
}

Test(outputs, must_get_a_shape)
{
    toy_prepare = set_only_k;
    expect_refusal(KILN_BAD_PACKAGE,
                   "a fault in the operator: neither an input nor the prepare function sets k", "cast",
                   ARGS(F32("x", 2)));
    expect_refusal(KILN_BAD_PACKAGE,
                   "a fault in the operator: neither an input nor the prepare function sets out", "cast",
                   ARGS(F32("x", 1)));
}

Test(outputs, must_be_what_the_caller_says)
{
    expect_tensor(toy_plan("scale", ARGS(F32("x", 2, 3), F32("y", 2, 3))), 2, "y f32 2 3: 24");
    expect_refusal(KILN_INVALID, "y is given as f32[6], but comes out as f32[2, 3]", "scale",
                   ARGS(F32("x", 2, 3), F32("y", 6)));
    expect_refusal(KILN_INVALID, "y is given as f16[2], but comes out as f32[2]", "scale",
                   ARGS(F32("x", 2), kiln_arg_tensor("y", KILN_F16, SHAPE(2))));
    expect_refusal(KILN_INVALID, "y has a shape or strides, so it needs a dtype too", "scale",
                   ARGS(F32("x", 2), kiln_arg_tensor("y", KILN_NO_TYPE, SHAPE(2))));
}
