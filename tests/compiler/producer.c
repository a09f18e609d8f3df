/* The knob PRODUCER on Hopper: the PTX, what the CUDA driver is told, and that the interpreter, which is all
   that runs such kernels in CI, would notice a fault in them. */
#include "runtime/plan.h"
#include "tests/compiler/packages.h"
#include "tests/lanes/lanes.h"
#include "tests/lanes/program.h"
#include "tests/mocks/mock_gpu.h"

#include <dlfcn.h>

enum { KEY_FED = 10006, KEY_FED_ATTENTION = 10003, NONE = -1, EVERY = -2 };

static kiln_error error;
static kiln_package *package;
static kiln_device *device;
static kiln_plan *plan;

static void close_all(void)
{
    kiln_plan_destroy(plan);
    kiln_package_close(package);
    kiln_device_close(device);
}

TestSuite(producer, .fini = close_all);

static void open_fed(const char *compiler, const char *op, int key)
{
    succeeded(run_program(build_path("%s", compiler), source_path("ops/%s.c", op), "--target", "sm_90",
                          "--types", "f16", "--keys", test_format("%d", key), "-o", temp_path(".")));
    must(kiln_package_open(temp_path("%s.so", op), &package, &error));
}

static const manifest_build *plan_product(int64_t batch, int64_t m, int64_t n, int64_t k)
{
    kiln_arg args[] = { kiln_arg_tensor("a", KILN_F16, 3, (int64_t[]){ batch, m, k }),
                        kiln_arg_tensor("b", KILN_F16, 3, (int64_t[]){ batch, n, k }),
                        kiln_arg_int("trans_b", 1) };
    kiln_plan_options options = { sizeof options, .key = KEY_FED };
    kiln_plan_destroy(plan);
    must(kiln_plan_create(kiln_package_at(package, 0), device, args, TEST_COUNT(args), &options, &plan,
                          &error));
    return plan->schedule.launches.at[0].build;
}

/* a, b and y lie `apart` bytes from each other in one buffer. */
static kiln_status run_in(kiln_buffer *all, uint64_t apart)
{
    const kiln_binding none = { 0 },
                       tensors[] = { { all, apart }, { all, 2 * apart }, none, none, { all, 3 * apart } };
    kiln_stream *stream;
    must(kiln_stream_create(device, &stream, &error));
    kiln_status status = kiln_run(plan, tensors, TEST_COUNT(tensors), none, stream, &error);
    kiln_stream_destroy(stream);
    return status;
}

Test(producer, cuda_gets_tensor_maps_and_a_block_for_each_core)
{
    mock_gpu_state *mock = dlsym(dlopen(build_path("tests/mocks/libcuda.so.1"), RTLD_NOW), "mock_gpu");
    must(kiln_device_open("cuda", &device, &error));
    open_fed("kiln-compile", "matmul", KEY_FED);
    const manifest_build *build = plan_product(5, 4000, 1000, 72);
    const char *ptx = test_format("%.*s", (int)build->code.count, build->code.at);
    for (const char *const *wanted =
             (const char *[]){ "cp.async.bulk.tensor.3d", "mbarrier.arrive.expect_tx",
                               "mbarrier.try_wait.parity", "wgmma.wait_group.sync.aligned 1", ".maxnreg 168",
                               "setmaxnreg.dec.sync.aligned.u32 40", "setmaxnreg.inc.sync.aligned.u32 232",
                               "bar.sync \t1, 256", NULL };
         *wanted; wanted++)
        cr_expect(strstr(ptx, *wanted) != NULL, "there is no %s", *wanted);
    cr_expect(!strstr(ptx, ".local") && !strstr(ptx, "cp.async.c"));

    kiln_buffer *all;
    must(kiln_buffer_wrap(device, NULL, KILN_ALL_MEMORY, &all, &error));
    must(run_in(all, 1ULL << 40));
    const mock_launch *launch = &mock->launches[0];
    cr_expect_arr_eq(launch->blocks, ((unsigned[]){ kiln_device_profile(device)->cores, 1, 1 }),
                     sizeof launch->blocks);
    cr_expect_arr_eq(launch->first_block, ((uint32_t[]){ 32 * 4, 5, 1 }), sizeof launch->first_block);
    cr_expect(launch->lanes == 384 && mock->map_count == 2);
    const mock_tensor_map *b = &mock->maps[1];
    cr_expect((uintptr_t)b->address == 2ULL << 40 && b->type == 1 && b->swizzle == 3 && b->rank == 3);
    cr_expect_arr_eq(b->box, ((unsigned[5]){ 64, 256, 1 }), sizeof b->box);
    cr_expect_arr_eq(b->extents, ((uint64_t[5]){ 72, 1000, 5 }), sizeof b->extents);
    cr_expect_arr_eq(b->strides, ((uint64_t[4]){ 144, 144000 }), sizeof b->strides);

    cr_expect_eq(plan_product(1, 8, 8, 0)->views.count, 0, "the engine takes no empty view");
    cr_expect_eq(plan_product(1, 8, 8, 36)->views.count, 0, "nor rows that are not aligned");
    kiln_buffer_destroy(all);
}

/* Runs the plan with the step that is number `which` of its kind changed. Returns the fault. */
static const char *fault_with(ir_op op, int which, lane_step (*change)(lane_step))
{
    const lane_program *sound = (const lane_program *)plan->kernels[0];
    lane_program *program = memcpy(test_alloc(sound->bytes), sound, sound->bytes);
    int seen = 0;
    lane_step *steps = LANE_LIST(lane_step, program, steps);
    for (lane_step *step = steps; step < steps + program->step_count; step++)
        if (step->op == op && (which == EVERY || which == seen++))
            *step = change(*step);
    kiln_buffer *all;
    must(kiln_buffer_create(device, 4 << 20, &all, &error));
    plan->kernels[0] = (driver_kernel *)program;
    kiln_status status = run_in(all, 1 << 20);
    plan->kernels[0] = (driver_kernel *)sound;
    kiln_buffer_destroy(all);
    return status ? error.message : "no fault";
}

static lane_step removed(lane_step step)
{
    step.op = IR_COPY_COMMIT;
    return step;
}

static lane_step one_more(lane_step step)
{
    step.imm++;
    return step;
}

Test(producer, the_interpreter_catches_each_kind_of_slip)
{
    must(lanes_open("lanes@sm_90", &device, &error));
    open_fed("tests/lanes-compile", "matmul", KEY_FED);
    cr_assert_eq(plan_product(3, 16, 16, 384)->views.count, 2);
    expect_contains(fault_with(IR_PHASE_WAIT, NONE, removed), "no fault");
    expect_contains(fault_with(IR_PHASE_WAIT, 0, removed), "too many arrivals");
    expect_contains(fault_with(IR_PHASE_WAIT, 1, removed), "unwritten shared memory");
    expect_contains(fault_with(IR_PHASE_ARRIVE, 0, removed), "a deadlock");
    expect_contains(fault_with(IR_PHASE_ARRIVE, 1, removed), "a deadlock");
    expect_contains(fault_with(IR_PHASE_EXPECT, 0, one_more), "a deadlock");
    expect_contains(fault_with(IR_MATRIX_SYNC, 1, one_more), "while a product still reads it");
}

static lane_step without_fence(lane_step step)
{
    step.imm &= ~IR_FOR_UNITS;
    return step;
}

Test(producer, the_interpreter_catches_a_missing_fence)
{
    must(lanes_open("lanes@sm_90", &device, &error));
    open_fed("tests/lanes-compile", "matmul", KEY_FED);
    cr_assert_eq(plan_product(1, 16, 16, 36)->views.count, 0);
    expect_contains(fault_with(IR_BARRIER, NONE, without_fence), "no fault");
    expect_contains(fault_with(IR_BARRIER, EVERY, without_fence), "a missing fence");
}

/* The queries reach shared memory before the pipeline, and so does the barrier that shows them. */
Test(producer, warp_groups_do_not_keep_step_in_attention)
{
    must(lanes_open("lanes@sm_90", &device, &error));
    open_fed("tests/lanes-compile", "attention", KEY_FED_ATTENTION);
    const int64_t shape[] = { 1, 1, 8, 128 };
    kiln_arg args[] = { kiln_arg_tensor("q", KILN_F16, 4, shape), kiln_arg_tensor("k", KILN_F16, 4, shape),
                        kiln_arg_tensor("v", KILN_F16, 4, shape) };
    kiln_plan_options options = { sizeof options, .key = KEY_FED_ATTENTION };
    must(kiln_plan_create(kiln_package_at(package, 0), device, args, TEST_COUNT(args), &options, &plan,
                          &error));
    const lane_program *program = (const lane_program *)plan->kernels[0];
    const lane_step *steps = LANE_LIST(lane_step, program, steps);
    int barriers = 0, turns = 0;
    for (const lane_step *step = steps; step < steps + program->step_count; step++) {
        barriers = step->op == IR_PHASE_WAIT ? 0 : barriers + (step->op == IR_BARRIER);
        turns += step->op == IR_PHASE_ARRIVE;
        cr_expect(step->op != IR_PHASE_ARRIVE || barriers == 0, "a turn has a barrier");
    }
    cr_expect_eq(turns, 1);

    /* The interpreter has no baton, and a wrong order would hang a card. */
    int64_t next = IR_BATON_FIRST;
    for (const lane_step *step = steps; step < steps + program->step_count; step++)
        if (step->op == IR_BATON)
            cr_expect_eq(step->imm, next++);
    cr_expect_eq(next, IR_BATON_LAST + 1);
}
