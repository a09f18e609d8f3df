/* The drivers cuda and hip with real packages, on mocks of the vendors' libraries that abort when a rule of
   the API is broken. The caller is always on device 0, or on none, and Kiln on device 1. */
#include "tests/compiler/packages.h"
#include "tests/mocks/mock_gpu.h"

#include <kiln/dlpack.h>
#include <stdlib.h>

static const struct {
    const char *device, *library, *target, *allocate;
} vendors[] = {
    { "cuda:1", "libcuda.so.1", "sm_80", "cuMemAlloc_v2" },
    { "hip:1", "libamdhip64.so.7", "gfx90a", "hipMalloc" },
};
enum { CUDA, HIP };

static kiln_error error;
static mock_gpu_state *mock;
static void *library;
static kiln_device *device;
static kiln_package *package;

static void load_mock(int vendor)
{
    library = dlopen(build_path("tests/mocks/%s", vendors[vendor].library), RTLD_NOW);
    cr_assert(library, "%s", dlerror());
    mock = dlsym(library, "mock_gpu");
}

static const kiln_operator *compiled(const char *name, const char *targets)
{
    succeeded(run_compiler(source_path("tests/operators/%s.c", name), "--target", targets, "-o",
                           temp_path("%s", targets)));
    kiln_package_close(package);
    must(kiln_package_open(temp_path("%s/%s.so", targets, name), &package, &error));
    return kiln_package_at(package, 0);
}

static void close_all(void)
{
    kiln_package_close(package);
    kiln_device_close(device);
}

TestSuite(gpu_drivers, .fini = close_all);

/* Plans, and runs on the default stream. The mock runs no kernel, so the tensors need not exist. */
static kiln_status queue(const kiln_operator *op, int rank, const int64_t *shape)
{
    kiln_arg x = kiln_arg_tensor("x", KILN_I32, rank, shape);
    kiln_plan *plan = NULL;
    kiln_buffer *all = NULL;
    kiln_stream *stream = NULL;
    mock->launch_count = 0;
    kiln_status status = kiln_plan_create(op, device, &x, 1, NULL, &plan, &error)
                             ?: kiln_buffer_wrap(device, NULL, KILN_ALL_MEMORY, &all, &error)
                             ?: kiln_stream_wrap(device, NULL, &stream, &error)
                             ?: kiln_run(plan, (kiln_binding[]){ { all, 1ULL << 40 }, { all, 1ULL << 44 } }, 2,
                                         (kiln_binding){ 0 }, stream, &error);
    kiln_stream_destroy(stream);
    kiln_buffer_destroy(all);
    kiln_plan_destroy(plan);
    return status;
}

static void expect_unopened(const char *name, kiln_status status, const char *words)
{
    cr_expect_eq(kiln_device_open(name, &device, &error), status, "%s", name);
    expect_contains(error.message, words);
}

static void expect_default(const char *name)
{
    kiln_device *best;
    must(kiln_device_open(NULL, &best, &error));
    cr_expect_str_eq(kiln_device_name(best), name);
    kiln_device_close(best);
}

Test(gpu_drivers, a_missing_library_is_named)
{
    const char *const files[] = { "libcuda.so.1", "libamdhip64.so", "libamdhip64.so.6", "libamdhip64.so.7" };
    for (size_t i = 0; i < TEST_COUNT(files); i++)
        temp_file(files[i], "");
    setenv("LD_LIBRARY_PATH", temp_path("."), 1);
    program_result run = run_program(build_path("kiln"), "run", DOUBLED, "--device", "cuda", "x=f32[4]");
    cr_expect_eq(run.status, 1);
    expect_contains(run.err, "NVIDIA's driver is not installed");
    if (!file_exists("/opt/rocm/lib/libamdhip64.so"))
        expect_contains(run_program(build_path("kiln"), "run", DOUBLED, "--device", "hip", "x=f32[4]").err,
                        "AMD's HIP runtime, of ROCm 6 or later, is not installed");
}

Test(gpu_drivers, the_default_passes_over_a_driver_with_no_usable_gpu_but_not_a_broken_one)
{
    load_mock(HIP);
    mock_gpu_state *hip = mock;
    load_mock(CUDA);
    expect_default("cuda:0");
    expect_unopened("cuda:2", KILN_NOT_FOUND, "there is no cuda:2; CUDA finds 2 GPUs");
    mock->capability = 75;
    expect_unopened("cuda", KILN_NOT_FOUND, "no target for Mock 0, which is sm_75; try the device vulkan");
    expect_default("hip:0");
    mock->version = 11040;
    expect_unopened("cuda", KILN_NOT_FOUND, "CUDA 11.4 is too old: Kiln needs 11.8");
    mock->start_error = 100;
    expect_unopened("cuda", KILN_NOT_FOUND, "CUDA is installed, but finds no GPU");
    expect_default("hip:0");
    mock->start_error = 803;
    expect_unopened(NULL, KILN_DEVICE_FAILED, "CUDA cannot start: it gives no reason (error 803)");

    expect_unopened("hip@gfx942", KILN_UNSUPPORTED, "Mock 0 cannot stand in for gfx942: it is gfx90a");
    hip->architecture = "gfx906:xnack-";
    expect_unopened("hip", KILN_NOT_FOUND, "which is gfx906");
    hip->devices = 0;
    expect_unopened("hip", KILN_NOT_FOUND, "HIP is installed, but finds no GPU");
    cr_expect(mock->live_objects == 0 && hip->live_objects == 0);
}

Test(gpu_drivers, a_profile_has_what_the_device_reports)
{
    const struct {
        int vendor, version, capability, shared_kib;
        const char *name, *expected;
    } cases[] = {
        { CUDA, 12040, 90, 227, "cuda:1", "sm_90 227 KiB, 51 cores, Mock 1, cuda 12.4" },
        { CUDA, 12040, 90, 227, "cuda@sm_80", "sm_80 163 KiB, 50 cores, Mock 0, cuda 12.4" },
        { CUDA, 11080, 90, 227, "cuda", "sm_80 163 KiB, 50 cores, Mock 0, cuda 11.8" },
        { CUDA, 13000, 86, 99, "cuda", "sm_80 99 KiB, 50 cores, Mock 0, cuda 13.0" },
        { CUDA, 13000, 100, 227, "cuda", "sm_80 163 KiB, 50 cores, Mock 0, cuda 13.0" },
        { HIP, 60342134, 0, 64, "hip:1", "gfx90a 64 KiB, 51 cores, Mock 1, hip 6.3" },
    };
    for (size_t i = 0; i < TEST_COUNT(cases); i++) {
        load_mock(cases[i].vendor);
        mock->version = cases[i].version;
        mock->capability = cases[i].capability;
        mock->shared_bytes = cases[i].shared_kib * 1024;
        kiln_device_close(device);
        must(kiln_device_open(cases[i].name, &device, &error));
        const kiln_profile *p = kiln_device_profile(device);
        const char *found =
            test_format("%s %u KiB, %u cores, %s, %s %u.%u", p->name, p->shared_bytes / 1024, p->cores,
                        p->model, p->driver, p->driver_version[0], p->driver_version[1]);
        cr_expect_str_eq(found, cases[i].expected);
    }
}

Test(gpu_drivers, a_dlpack_tensor_is_reached_by_its_own_gpu_under_any_profile)
{
    load_mock(CUDA);
    mock->capability = 90;
    mock->shared_bytes = 227 * 1024;
    must(kiln_device_open("cuda:1@sm_80", &device, &error));
    DLTensor empty = { NULL, { kDLCUDA, 1 }, 1, { kDLInt, 32, 1 }, (int64_t[]){ 0 } };
    kiln_binding at;
    must(kiln_dlpack_bind(device, &empty, &at, &error));
    empty.device.device_id = 0;
    cr_expect_eq(kiln_dlpack_bind(device, &empty, &at, &error), KILN_INVALID);
}

Test(gpu_drivers, hopper_takes_the_newest_ptx_in_the_package_with_all_its_shared_memory)
{
    load_mock(CUDA);
    must(kiln_device_open("cuda:1", &device, &error));
    must(queue(compiled("reversed_rows", "sm_80,sm_90"), 2, (int64_t[]){ 3, 227L * 256 }));
    expect_contains(mock->code, ".target sm_90a");
    cr_expect(mock->launches[0].shared_bytes == 227 * 1024 && mock->launches[0].lanes == 64);

    const kiln_operator *op = compiled("reversed_rows", "sm_80");
    mock->complaint = "line 7 is wrong";
    cr_expect_eq(queue(op, 2, (int64_t[]){ 3, 5 }), KILN_DEVICE_FAILED);
    expect_contains(error.message, "in reverse: line 7 is wrong");
    mock->complaint = NULL;
    must(queue(op, 2, (int64_t[]){ 3, 5 }));
    expect_contains(mock->code, ".target sm_80");
    cr_expect_eq(queue(op, 2, (int64_t[]){ 3, 227L * 256 }), KILN_UNSUPPORTED);
    expect_contains(error.message, "compile it with --target sm_90");

    cr_expect_eq(queue(compiled("block_place", "vulkan,twin"), 3, (int64_t[]){ 1, 1, 1 }), KILN_UNSUPPORTED);
    expect_contains(error.message, "--target sm_90, or name a device for what it has: vulkan, twin");
}

static void check_large_grids(int vendor, const kiln_operator *op)
{
    mock->modules_loaded = 0;
    must(queue(op, 3, (int64_t[]){ 2, 65536, 3 }));
    cr_assert_eq(mock->launch_count, 2);
    cr_expect_arr_eq(mock->launches[1].blocks, ((unsigned[]){ 3, 1, 2 }), 3 * sizeof(unsigned));
    cr_expect_arr_eq(mock->launches[1].first_block, ((uint32_t[]){ 0, 65535, 0 }), 3 * sizeof(uint32_t));
    int loaded = mock->modules_loaded;
    must(queue(op, 3, (int64_t[]){ 2, 65536, 3 }));
    cr_expect_eq(mock->modules_loaded, loaded);

    must(queue(op, 3, (int64_t[]){ 1, 1, 1 << 27 })); /* of 32 lanes each, and HIP counts lanes in 32 bits */
    cr_assert_eq(mock->launch_count, vendor == HIP ? 2 : 1);
    const mock_launch *last = &mock->launches[mock->launch_count - 1];
    cr_expect_eq(last->first_block[0] + last->blocks[0], 1 << 27);
}

static void check_wrapping(int vendor)
{
    int (*allocate)(void **, size_t) = dlsym(library, vendors[vendor].allocate);
    void *memory[2];
    for (int i = 1; i >= 0; i--) {
        mock->enter(i);
        cr_assert_eq(allocate(&memory[i], 64), 0);
    }
    kiln_buffer *buffer;
    cr_expect_eq(kiln_buffer_wrap(device, test_alloc(64), 64, &buffer, &error), KILN_INVALID);
    expect_contains(error.message, "is no memory that");
    cr_expect_eq(kiln_buffer_wrap(device, memory[0], 64, &buffer, &error), KILN_INVALID);
    expect_contains(error.message, test_format(":0, not on %s", vendors[vendor].device));
    int live = mock->live_objects;
    must(kiln_buffer_wrap(device, (char *)memory[1] + 8, 56, &buffer, &error));
    must(kiln_buffer_write(buffer, 1, "in", 3, &error));
    kiln_buffer_destroy(buffer);
    cr_expect_str_eq((char *)memory[1] + 9, "in");
    cr_expect_eq(mock->live_objects, live);
}

/* Fails each call of the API in turn, while a capture is under way. */
static void check_failures(int vendor, const kiln_operator *op)
{
    int home = mock->current();
    mock->capturing = true;
    for (int calls = 0; mock->calls_before_failure < 0; calls++) {
        mock->calls_before_failure = calls;
        kiln_arg x = kiln_arg_host("x", KILN_I32, 3, (int64_t[]){ 1, 1, 2 }, (int32_t[]){ 4, 5 });
        kiln_result *result = NULL;
        kiln_timer *timer = NULL;
        kiln_status status = kiln_device_open(vendors[vendor].device, &device, &error)
                                 ?: kiln_timer_create(device, &timer, &error)
                                 ?: kiln_call(op, device, &x, 1, NULL, &result, &error);
        cr_assert_eq(status, mock->calls_before_failure < 0 ? KILN_OUT_OF_MEMORY : KILN_OK, "call %d: %s",
                     calls, error.message);
        kiln_result_destroy(result);
        kiln_timer_destroy(timer);
        kiln_device_close(device);
        cr_assert(mock->live_objects == 0 && mock->current() == home, "call %d", calls);
    }
    mock->calls_before_failure = -1;
    mock->capturing = false;
}

static void check_vendor(int vendor)
{
    load_mock(vendor);
    const kiln_operator *op = compiled("block_place", vendors[vendor].target);
    check_failures(vendor, op);
    must(kiln_device_open(vendors[vendor].device, &device, &error));
    check_wrapping(vendor);
    check_large_grids(vendor, op);
    cr_expect_eq(mock->current(), 0);
}

Test(gpu_drivers, cuda_keeps_the_rules)
{
    check_vendor(CUDA);
}

Test(gpu_drivers, hip_keeps_the_rules)
{
    check_vendor(HIP);
}

static const char *explained(const char *option, const char *value)
{
    return succeeded(run_program(build_path("kiln"), "explain", source_path("tests/operators/block_place.c"),
                                 option, value, "x=i32[1,2,3]"))
        .out;
}

Test(gpu_drivers, explain_has_registers_from_the_driver_or_from_the_code_object)
{
    setenv("LD_LIBRARY_PATH", build_path("tests/mocks"), 1);
    expect_contains(explained("--device", "cuda"), "registers: 37 per lane, and 12 bytes of private memory");
    expect_contains(explained("--target", "sm_90"), "--device cuda shows how many");
    expect_contains(explained("--target", "gfx90a"), " scalar, and 0 bytes of private memory");
}

Test(gpu_drivers, only_a_kernel_that_waits_starts_early_and_only_where_graphs_can_hold_that)
{
    const struct {
        const char *target;
        int version;
        bool early;
    } cases[] = { { "sm_90", 12030, true },
                  { "sm_90", 13000, true },
                  { "sm_90", 12020, false },
                  { "sm_80", 13000, false } };
    load_mock(CUDA);
    mock->capability = 90;
    for (size_t i = 0; i < TEST_COUNT(cases); i++) {
        mock->version = cases[i].version;
        kiln_device_close(device);
        must(kiln_device_open("cuda:1", &device, &error));
        must(queue(compiled("block_place", cases[i].target), 3, (int64_t[]){ 5, 6, 7 }));
        cr_expect(mock->launch_count == 1 && mock->launches[0].early == cases[i].early, "case %zu", i);
    }
}
