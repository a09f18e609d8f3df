/* When a run needs no command to clear its status. The operator tests poison the workspace, and so show that
   the first kernel does clear it. */
#include "runtime/plan.h"
#include "tests/compiler/packages.h"

/* What a run clears ahead of its launches, for so many planes of 64 x 64 entries. */
static uint64_t cleared_bytes(const char *target, int64_t planes)
{
    const char *line =
        test_format("x=f16[1,%d,64,64] indices=i64[1,%d,64,64] kernel=2", (int)planes, (int)planes);
    succeeded(run_compiler(source_path("ops/max_unpool2d.c"), "--target", target, "--shapes",
                           temp_file("shapes.txt", line), "-o", temp_path("%s_%d", target, (int)planes)));
    const int64_t shape[] = { 1, planes, 64, 64 };
    const kiln_arg args[] = { kiln_arg_tensor("x", KILN_F16, 4, shape),
                              kiln_arg_tensor("indices", KILN_I64, 4, shape),
                              kiln_arg_ints("kernel", 1, (const int64_t[]){ 2 }) };
    kiln_plan_options options = { .size = sizeof options };
    kiln_package *package;
    kiln_plan *plan;
    kiln_error error;
    must(kiln_profile_find(target, &options.profile, &error));
    must(kiln_package_open(temp_path("%s_%d/max_unpool2d.so", target, (int)planes), &package, &error));
    must(
        kiln_plan_create(kiln_package_at(package, 0), NULL, args, TEST_COUNT(args), &options, &plan, &error));
    const uint64_t bytes = plan->schedule.zeroed_bytes;
    kiln_plan_destroy(plan);
    kiln_package_close(package);
    return bytes;
}

Test(status, the_first_kernel_clears_it)
{
    cr_expect_eq(cleared_bytes("sm_80", 8), 0);
    cr_expect_eq(cleared_bytes("vulkan", 8), 0);
}

Test(status, but_not_beside_zeroed_scratch_nor_with_descriptors)
{
    cr_expect_gt(cleared_bytes("sm_80", 4096), SCHEDULE_STATUS_BYTES);
    cr_expect_eq(cleared_bytes("vulkan1.1", 8), SCHEDULE_STATUS_BYTES);
}
