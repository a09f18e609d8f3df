/* kiln_run, what a run leaves in its workspace, and kiln_call. */
#include "tests/unit/toy_package.h"

static kiln_buffer *memory; /* 1024 bytes, with the float i at index i */
static kiln_stream *stream;
static kiln_error error;
static const kiln_binding none;

static void set_up(void)
{
    float numbers[256];
    for (int i = 0; i < 256; i++)
        numbers[i] = (float)i;
    cr_assert(!kiln_buffer_create(toy_device(), sizeof numbers, &memory, NULL) &&
              !kiln_buffer_write(memory, 0, numbers, sizeof numbers, NULL) &&
              !kiln_stream_create(toy_device(), &stream, NULL));
}

TestSuite(run, .init = set_up);

#define AT(offset) ((kiln_binding){ memory, offset })
#define TENSORS(...) (kiln_binding[]){ __VA_ARGS__ }, TEST_COUNT(((kiln_binding[]){ __VA_ARGS__ }))
#define KEEP(n) \
    ARGS(F32("values", n), kiln_arg_tensor("keys", KILN_I32, SHAPE(n, 1)), kiln_arg_int("limit", 5))

static void expect_outcome(kiln_status got, kiln_status status, const char *message)
{
    cr_expect_eq(got, status, "status %d, not %d: %s", got, status, got ? error.message : "");
    if (status)
        cr_expect_str_eq(error.message, message);
}

#define expect_done(call) expect_outcome(call, KILN_OK, NULL)
#define expect_invalid(call, message) expect_outcome(call, KILN_INVALID, message)

static void expect_floats(uint64_t offset, const float *expected, size_t count)
{
    float got[16];
    cr_assert_eq(kiln_buffer_read(memory, offset, got, count * sizeof *got, NULL), KILN_OK);
    cr_expect_arr_eq(got, expected, count * sizeof *got);
}

Test(run, hands_kernels_their_arguments)
{
    const kiln_plan *plan = toy_plan("scale", ARGS(F32("x", 5), kiln_arg_int("factor", 2)));
    expect_done(kiln_run(plan, TENSORS(AT(16), AT(512), AT(64)), none, stream, &error));
    expect_floats(64, (float[]){ 8, 10, 12, 14, 16, 21 }, 6);
    uint64_t words[7];
    memcpy(words, toy_last_launch, sizeof words);
    uint64_t present = 1 | 4,
             expected[] = { 1, present << 32, memory->address + 16, 0, memory->address + 64, 0, 0 };
    cr_expect_arr_eq(words, expected, sizeof words);

    plan = toy_plan("scale", ARGS(F32("x", 2), F32("bias", 2)));
    expect_done(kiln_run(plan, TENSORS(AT(16), AT(16), AT(64)), none, stream, &error));
    expect_floats(64, (float[]){ 14, 17.5F }, 2);
}

Test(run, needs_no_buffers_for_empty_tensors)
{
    expect_done(
        kiln_run(toy_plan("scale", ARGS(F32("x", 0, 3))), TENSORS(none, none, none), none, stream, &error));
    cr_expect_eq(toy_blocks_run, 0);
}

static const char *claim_r(kiln_tiler *p, void *arguments)
{
    (void)arguments;
    return kiln_further_tensor(p, "r", &(kiln_operand){ 0 }) ? "r is not in place 0" : NULL;
}

Test(run, lets_kernels_tell_an_empty_tensor_from_an_absent_one)
{
    toy_prepare = claim_r;
    const kiln_plan *plan = toy_plan("scale", ARGS(F32("x", 1), F32("r", 0)));
    expect_done(kiln_run(plan, TENSORS(AT(0), none, AT(64), none), none, stream, &error));
    uint64_t words[7];
    memcpy(words, toy_last_launch, sizeof words);
    cr_expect_eq(words[1] >> 32, 1 | 4 | 8);
    cr_expect(words[5] && !words[6]);
}

Test(run, checks_its_bindings_before_any_launch)
{
    const kiln_plan *plan = toy_plan("scale", ARGS(F32("x", 8)));
    expect_invalid(kiln_run(plan, TENSORS(AT(0), AT(64)), none, stream, &error),
                   "scale: the plan has 3 tensors, but the run binds 2");
    expect_invalid(kiln_run(plan, TENSORS(AT(0), none, none), none, stream, &error),
                   "scale: y has no buffer");
    expect_invalid(kiln_run(plan, TENSORS(AT(0), none, AT(1008)), none, stream, &error),
                   "scale: y needs 32 bytes at offset 1008, but its buffer has 1024");
    expect_invalid(kiln_run(plan, TENSORS(AT(-16), none, AT(64)), none, stream, &error),
                   "scale: x needs 32 bytes at offset 18446744073709551600, but its buffer has 1024");
    expect_invalid(kiln_run(plan, TENSORS(AT(4), none, AT(64)), none, stream, &error),
                   "scale: x is at offset 4, but the plan needs it aligned to 16 bytes");
    expect_invalid(kiln_run(plan, TENSORS(AT(0), none, AT(64)), none, NULL, &error),
                   "scale: the stream is NULL");
    expect_invalid(kiln_run(NULL, NULL, 0, none, stream, &error), "the plan is NULL");

    kiln_device *other;
    kiln_binding foreign = { 0 };
    kiln_stream *foreign_stream;
    cr_assert(!kiln_device_open("twin:1", &other, NULL) &&
              !kiln_buffer_create(other, 32, &foreign.buffer, NULL) &&
              !kiln_stream_create(other, &foreign_stream, NULL));
    expect_invalid(kiln_run(plan, TENSORS(foreign, none, AT(64)), none, stream, &error),
                   "scale: the buffer of x belongs to another device than the plan");
    expect_invalid(kiln_run(plan, TENSORS(AT(0), none, AT(64)), none, foreign_stream, &error),
                   "scale: the stream belongs to another device than the plan");
    kiln_stream_destroy(foreign_stream);
    kiln_buffer_destroy(foreign.buffer);
    kiln_device_close(other);
    cr_expect_eq(toy_blocks_run, 0);
}

Test(run, wants_elements_aligned_whatever_was_promised)
{
    kiln_arg x = F32("x", 2);
    x.alignment = 1;
    const kiln_plan *plan = toy_plan("scale", &x, 1);
    expect_done(kiln_run(plan, TENSORS(AT(4), none, AT(64)), none, stream, &error));
    expect_invalid(kiln_run(plan, TENSORS(AT(2), none, AT(64)), none, stream, &error),
                   "scale: x is at offset 2, but the plan needs it aligned to 4 bytes");
}

Test(run, allows_overlap_only_exactly_in_place)
{
    const kiln_plan *plan = toy_plan("scale", ARGS(F32("x", 8), F32("bias", 8), kiln_arg_int("factor", 2)));
    expect_invalid(kiln_run(plan, TENSORS(AT(0), AT(64), AT(16)), none, stream, &error),
                   "scale: the output y overlaps x; in place, they must match element for element");
    expect_invalid(kiln_run(plan, TENSORS(AT(0), AT(64), AT(64)), none, stream, &error),
                   "scale: the output y overlaps bias");
    expect_done(kiln_run(plan, TENSORS(AT(0), AT(32), AT(0)), none, stream, &error));
    expect_floats(0, (float[]){ 8, 11, 14 }, 3);

    kiln_arg x = F32("x", 2, 2), same = kiln_arg_word("to", "f32");
    const char *mismatch = "cast: the output y overlaps x; in place, they must match element for element";
    expect_done(
        kiln_run(toy_plan("cast", ARGS(x, same)), TENSORS(AT(0), AT(0), AT(64), none), none, stream, &error));
    expect_invalid(
        kiln_run(toy_plan("cast", ARGS(x)), TENSORS(AT(0), AT(0), AT(64), none), none, stream, &error),
        mismatch);
    expect_invalid(
        kiln_run(toy_plan("cast", ARGS(x)), TENSORS(AT(0), AT(64), AT(64), none), none, stream, &error),
        "cast: the output y overlaps z");
    x.strides = (int64_t[]){ 1, 2 };
    expect_invalid(
        kiln_run(toy_plan("cast", ARGS(x, same)), TENSORS(AT(0), AT(0), AT(64), none), none, stream, &error),
        mismatch);
}

Test(run, checks_the_workspace)
{
    const kiln_plan *plan = toy_plan("keep", KEEP(4));
    kiln_binding tensors[] = { AT(0), AT(16), none, AT(32) };
    expect_invalid(kiln_run(plan, tensors, 4, none, stream, &error), "keep: the workspace has no buffer");
    expect_invalid(kiln_run(plan, tensors, 4, AT(960), stream, &error),
                   "keep: the workspace needs 96 bytes at offset 960, but its buffer has 1024");
    expect_invalid(kiln_run(plan, tensors, 4, AT(520), stream, &error),
                   "keep: the workspace is at offset 520, but the plan needs it aligned to 16 bytes");
    expect_invalid(kiln_run(plan, tensors, 4, AT(16), stream, &error), "keep: the workspace overlaps keys");
    expect_invalid(kiln_run_check(plan, none, &error), "keep: the workspace has no buffer");
}

static const kiln_plan *run_keep(const int32_t keys[4])
{
    const kiln_plan *plan = toy_plan("keep", KEEP(4));
    cr_assert_eq(kiln_buffer_write(memory, 16, keys, 16, NULL), KILN_OK);
    expect_done(kiln_run(plan, TENSORS(AT(0), AT(16), none, AT(32)), AT(512), stream, &error));
    expect_done(kiln_stream_sync(stream, &error));
    return plan;
}

Test(run, yields_real_extents_within_their_bound)
{
    const kiln_plan *plan = run_keep((int32_t[]){ 9, 1, 9, 2 });
    int64_t shape[2];
    expect_done(kiln_run_check(plan, AT(512), &error));
    expect_done(kiln_run_shape(plan, AT(512), 3, shape, &error));
    cr_expect_eq(shape[0], 2);
    expect_floats(32, (float[]){ 1, 3 }, 2);
    expect_done(kiln_run_shape(plan, none, 1, shape, &error));
    cr_expect(shape[0] == 4 && shape[1] == 1);
    expect_invalid(kiln_run_shape(plan, AT(512), 4, shape, &error),
                   "keep: the plan has 4 tensors, so there is none at index 4");

    cr_assert_eq(kiln_buffer_write(memory, 512, &(int64_t){ 5 }, 8, NULL), KILN_OK);
    cr_expect_eq(kiln_run_shape(plan, AT(512), 3, shape, &error), KILN_DEVICE_FAILED);
    expect_contains(error.message, "keep: the workspace gives m as 5, outside 0 to 4");
}

Test(run, reports_the_lowest_data_error_and_forgets_it)
{
    expect_outcome(kiln_run_check(run_keep((int32_t[]){ 0, -2, -1, 0 }), AT(512), &error), KILN_DATA_ERROR,
                   "keep: a key is -2, at position 1");
    expect_outcome(kiln_run_check(run_keep((int32_t[]){ -1, -2, 0, 0 }), AT(512), &error), KILN_DATA_ERROR,
                   "keep: a key is -1, at position 0");
    const kiln_plan *plan = run_keep((int32_t[]){ 0, 0, 0, 0 });
    expect_done(kiln_run_check(plan, AT(512), &error));
    cr_assert_eq(kiln_buffer_write(memory, 520, &(uint32_t){ ~KILN_LAST_ERROR_POSITION }, 4, NULL), KILN_OK);
    expect_outcome(kiln_run_check(plan, AT(512), &error), KILN_DATA_ERROR,
                   "keep: a key is -1, at position 4294967294 or later");
}

static kiln_status call_keep(int64_t count, const int32_t *keys, kiln_result **result)
{
    return kiln_call(toy_operator("keep"), toy_device(),
                     ARGS(kiln_arg_int("limit", 5), kiln_arg_host("keys", KILN_I32, SHAPE(count, 1), keys),
                          kiln_arg_host("values", KILN_U32, SHAPE(count), (uint32_t[]){ 10, 20, 30 })),
                     NULL, result, &error);
}

Test(call, gives_outputs_at_their_real_size)
{
    kiln_result *result;
    cr_assert_eq(call_keep(3, (int32_t[]){ 1, 9, 2 }, &result), KILN_OK, "%s", error.message);
    const kiln_tensor *kept = kiln_result_find(result, "kept");
    cr_assert(kept == kiln_result_at(result, 0) && kept->dtype == KILN_U32 && kept->shape[0] == 2 &&
              kept->bytes == 8);
    cr_expect_arr_eq(kept->data, ((uint32_t[]){ 10, 30 }), 8);
    cr_expect(!kiln_result_at(result, 1) && !kiln_result_find(result, "values"));
    cr_expect_eq(kiln_plan_choice(kiln_result_plan(result))->key, KILN_KEY_SIMT);
    kiln_result_destroy(result);

    cr_assert_eq(call_keep(0, NULL, &result), KILN_OK, "%s", error.message);
    cr_expect_eq(kiln_result_at(result, 0)->shape[0], 0);
    kiln_result_destroy(result);
}

Test(call, gives_nothing_when_it_fails)
{
    kiln_result *result;
    expect_outcome(call_keep(3, (int32_t[]){ 1, 1, -1 }, &result), KILN_DATA_ERROR,
                   "keep: a key is -1, at position 2");
    cr_expect_null(result);
    expect_invalid(call_keep(3, NULL, &result), "keep: the input keys has no data");
    cr_expect_null(result);
}
