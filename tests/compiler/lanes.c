/* The lane IR interpreter must notice each kind of fault, and say where it is. Some are in a kernel's source,
   and others are put into its lane IR, as a faulty pass would. */
#include "tests/lanes/lanes.h"

#include "codegen/ir/builder.h"
#include "codegen/passes/pipeline.h"
#include "dsl/front_end.h"
#include "runtime/driver.h"
#include "tests/lanes/compiler/flatten.h"
#include "tests/support/support.h"

enum { COUNT = 256 };

static kiln_arena arena;
static kiln_device *device;
static dsl_source *source;
static kiln_error error;
static float x[COUNT], y[COUNT];

static void release(void)
{
    if (source)
        dsl_close(source);
    source = NULL;
    kiln_device_close(device);
    kiln_arena_free(&arena);
}

TestSuite(lanes, .fini = release);

/* A block has 64 lanes. The body starts on line 3 of kernel.c. */
static ir_kernel *lowered(const char *profile, const char *body)
{
    release();
    must(lanes_open(test_format("lanes@%s", profile), &device, &error));
    const char *text = test_format("#include \"%s\"\nKILN_KERNEL kernel(PARAMETERS) {\n%s\n}",
                                   source_path("tests/golden/one_kernel.h"), body);
    static const char *args[1];
    static dsl_options reading;
    args[0] = test_format("-I%s", build_path("include"));
    reading = (dsl_options){ args, 1, stderr };
    cr_assert((source = dsl_open(temp_file("kernel.c", text), &reading)));
    ir_kernel *kernel = dsl_translate(source, 0, 0, &arena);
    cr_assert(kernel);
    lowering_options options = { .fast = true };
    must(kiln_profile_find(profile, &options.profile, &error));
    cr_assert_null(lower_kernel(kernel, &options));
    return kernel;
}

/* Runs one block on x = 0, 1, 2 and so on, which starts `skew` bytes into its buffer. Returns the fault. */
static const char *run_skewed(ir_kernel *kernel, uint64_t skew)
{
    backend_output out;
    cr_assert_null(lane_program_backend.emit(kernel, &device->profile, false, &out));
    kiln_binding tensors[2] = { { .offset = skew } }, bindings[2];
    for (int i = 0; i < COUNT; i++)
        x[i] = (float)i;
    for (int i = 0; i < 2; i++) {
        must(kiln_buffer_create(device, tensors[i].offset + sizeof x, &tensors[i].buffer, &error));
        must(kiln_buffer_write(tensors[i].buffer, tensors[i].offset, x, sizeof x, &error));
    }
    for (uint32_t i = 0; i < kernel->slots.count; i++)
        if (!kernel->slots.at[i]->shared)
            bindings[kernel->slots.at[i]->first_pointer] = tensors[kernel->slots.at[i]->abi.name[0] == 'y'];
    driver_launch launch = { .blocks = { 1, 1, 1 }, .args = test_alloc(64), .bindings = bindings };
    launch.args->pointers[kernel->pointer_count] = COUNT; /* the tiling data */
    manifest_build build = { .entry = out.entry, .code = { out.code, (uint32_t)out.code_bytes } };
    kiln_stream *stream;
    must(kiln_stream_create(device, &stream, &error));
    must(device->driver->kernel_load(device, &build, NULL, &launch.kernel, &error));
    kiln_status status = device->driver->launch(stream, &launch, &error);
    must(kiln_buffer_read(tensors[1].buffer, 0, y, sizeof y, &error));
    kiln_stream_destroy(stream);
    kiln_buffer_destroy(tensors[0].buffer);
    kiln_buffer_destroy(tensors[1].buffer);
    return status ? error.message : "no fault";
}

static void expect_sound(ir_kernel *kernel)
{
    cr_expect_str_eq(run_skewed(kernel, 0), "no fault");
}

static void expect_fault(ir_kernel *kernel, int line, const char *words)
{
    const char *fault = run_skewed(kernel, 0), *place = temp_path("kernel.c:%d:", line);
    cr_expect(strncmp(fault, place, strlen(place)) == 0, "the fault should be on line %d: %s", line, fault);
    expect_contains(fault, words);
}

static ir_inst *nth(const ir_kernel *kernel, ir_op op, int number)
{
    ir_each_nested(inst, kernel->body)
        if (inst->op == op && number-- == 0)
            return inst;
    return NULL;
}

static const char reversal[] = "float v[64]; tile_each(i, 64) v[i] = x[i];\n"
                               "tile_each(i, 64) y[i] = v[63 - i];";
static const char sums[] = "float total = 0; for (int turn = 0; turn < t.n; turn += 64) {\n"
                           "    float v[64], sum; tile_load(v, tile_view(x, t.n), turn, 0);\n"
                           "    tile_row_sum(sum, v);\n"
                           "    total += sum; } y[0] = total;";

Test(lanes, runs_a_reduction_under_every_kind_of_profile)
{
    for (const char *const *name = (const char *[]){ "gfx90a", "gfx1100", "vulkan", "mali-g77", NULL }; *name;
         name++) {
        expect_sound(lowered(*name, sums));
        cr_expect_eq((int)y[0], COUNT * (COUNT - 1) / 2, "%s: %g", *name, y[0]);
    }
}

Test(lanes, catches_a_removed_barrier_even_within_one_wave)
{
    ir_kernel *kernel = lowered("gfx90a", reversal);
    expect_sound(kernel);
    cr_expect(y[0] == 63 && y[63] == 0);
    ir_remove(nth(kernel, IR_BARRIER, 0));
    expect_fault(kernel, 4, "a missing barrier: lane 0 reads bytes of shared memory that lane 63 wrote at");
    expect_contains(error.message, "kernel.c:3:");
}

/* The first keeps a turn's writes from the last turn's reads, and the second the other way round. */
Test(lanes, catches_the_removal_of_either_barrier_of_a_reduction)
{
    for (int i = 0; i < 2; i++) {
        ir_kernel *kernel = lowered("gfx1100", sums);
        ir_remove(nth(kernel, IR_BARRIER, i));
        expect_fault(kernel, 5, i ? "reads bytes of shared memory" : "writes bytes of shared memory");
    }
}

Test(lanes, catches_a_race_on_global_memory)
{
    ir_kernel *kernel = lowered("gfx1100", "tile_each(i, 64) y[i] = x[i] + 1;\n"
                                           "tile_each(i, 64) y[64 + i] = y[63 - i];");
    expect_sound(kernel);
    nth(kernel, IR_BARRIER, 0)->imm = false; /* for shared memory alone */
    expect_fault(kernel, 4, "a missing barrier: lane 0 reads bytes of y that lane 63 wrote");
    expect_fault(lowered("gfx90a", "tile_each(i, 64) y[i / 2] = x[i];"), 3,
                 "lane 1 writes bytes of y that lane 0 wrote");
}

/* Runs the instruction once more at the kernel's end, for the lanes below `count`. */
static ir_kernel *with_branch_around(ir_kernel *kernel, ir_op op, int count)
{
    ir_inst model = *nth(kernel, op, 0);
    ir_builder b = { .kernel = kernel, .block = kernel->body, .position = model.position };
    ir_inst *lane = nth(kernel, IR_LANE_ID, 0);
    ir_begin(&b, IR_IF, ir_with(&b, IR_SLT, lane, count));
    ir_build(&b, &model, model.arg_count, &lane);
    return kernel;
}

Test(lanes, catches_a_barrier_or_a_shuffle_that_some_lanes_miss)
{
    expect_fault(with_branch_around(lowered("gfx1100", sums), IR_BARRIER, 32), 5,
                 "lane 0 reaches a barrier that lane 32 does not");
    expect_sound(with_branch_around(lowered("gfx1100", sums), IR_SHUFFLE_XOR, 32));
    expect_fault(with_branch_around(lowered("gfx90a", sums), IR_SHUFFLE_XOR, 32), 5,
                 "lane 0 reaches a shuffle_xor that lane 32 does not");
}

Test(lanes, catches_accesses_out_of_bounds)
{
    expect_fault(lowered("gfx90a", "tile_each(i, 64) y[i] = x[193 + i];"), 3,
                 "out of bounds: lane 63 reads 4 bytes at offset 1024 of x, which has 1024");
    expect_fault(lowered("gfx90a", "tile_each(i, 64) y[i - 1] = x[i];"), 3,
                 "out of bounds: lane 0 writes 4 bytes at offset -4 of y");
    expect_fault(lowered("gfx90a", "float v[64]; tile_each(i, 64) v[(int)x[i + 1]] = 1;\n"
                                   "tile_each(i, 64) y[i] = v[i];"),
                 3, "out of bounds: lane 63 writes 4 bytes at offset 256 of shared");
    expect_fault(lowered("gfx90a", "tile_each(i, 64) { float own[4] = { 0 };\n"
                                   "    own[(int)x[i]] = 1; y[i] = own[i % 4]; }"),
                 4, "out of bounds: lane 4 writes element 4 of its own array of 4");
}

Test(lanes, catches_a_misaligned_access)
{
    ir_kernel *kernel = lowered("gfx90a", "tile_each(i, 256) y[i] = x[i];");
    expect_sound(kernel);
    expect_contains(run_skewed(kernel, 8), "kernel.c:3:");
    expect_contains(error.message, "misaligned: lane 0 reads 16 bytes at offset 0 of x");
}

Test(lanes, catches_a_read_of_unwritten_shared_memory)
{
    expect_fault(lowered("gfx1100", "float v[64]; tile_each(i, 63) v[i] = x[i];\n"
                                    "tile_each(i, 64) y[i] = v[63 - i];"),
                 4, "unwritten shared memory: lane 0 reads byte 252");
}

Test(lanes, a_prefetch_changes_nothing_but_must_stay_inside_its_tensor)
{
    const char *ahead = "kiln_prefetch(x);\n"
                        "tile_each(i, 64) { kiln_prefetch(x + i + %d); y[i] = x[i] + 1; }";
    ir_kernel *kernel = lowered("sm_80", test_format(ahead, COUNT - 64));
    cr_expect(nth(kernel, IR_PREFETCH, 1) && !nth(kernel, IR_BARRIER, 0) &&
              !kernel->slots.at[0]->abi.written);
    expect_sound(kernel);
    cr_expect_eq(y[63], 64);
    expect_fault(lowered("sm_80", test_format(ahead, COUNT - 63)), 4, "out of bounds");
    cr_expect_null(nth(lowered("gfx90a", test_format(ahead, 0)), IR_PREFETCH, 0));
}

Test(lanes, two_neighbouring_bytes_move_as_one)
{
    ir_kernel *kernel = lowered("sm_80", "tile_each(i, 64) { uint8_t pair[2];\n"
                                         "tile_load(pair, tile_view((const uint8_t *)x, 1024), 2 * i, 0);\n"
                                         "y[i] = pair[0] + 256 * pair[1]; }");
    cr_expect(nth(kernel, IR_LOAD, 0)->element == KILN_U16 && !nth(kernel, IR_LOAD, 1));
    expect_sound(kernel);
    cr_expect_eq(y[3], 0x3f80); /* the upper half of x[1] */
}
