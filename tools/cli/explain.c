/* kiln explain: what a plan decided and why, for people or as JSON. Nothing runs. */
#include "runtime/plan.h"
#include "tools/cli/job.h"

#include <inttypes.h>

static const char *build_name(const manifest_build *build)
{
    return !build ? NULL : build->fast ? "fast" : "general";
}

/* The package knows it for machine code. For any other, only a device's driver can. */
static manifest_usage usage_of(const kiln_plan *plan, uint32_t index)
{
    manifest_usage usage = plan->schedule.launches.at[index].build->usage;
    return usage.registers || !plan->kernels || !plan->device->driver->kernel_usage
               ? usage
               : plan->device->driver->kernel_usage(plan->device, plan->kernels[index]);
}

static void print_usage(const kiln_plan *plan, uint32_t index)
{
    manifest_usage usage = usage_of(plan, index);
    if (usage.registers)
        printf("      registers: %u per lane%s, and %u bytes of private memory\n", usage.registers,
               usage.scalar_registers ? cli_format(", %u scalar", usage.scalar_registers) : "",
               usage.private_bytes);
    else if (plan->profile->vendor == KILN_VENDOR_NVIDIA && !plan->device)
        puts("      registers: the driver allots them; --device cuda shows how many");
    else
        puts("      registers: not known for this binary");
}

/* Even a fast build has narrow accesses, where no proof was found. */
static void print_accesses(const manifest_build *build)
{
    const char *list = "";
    for (uint32_t i = 0; i < build->slots.count; i++) {
        const manifest_slot *slot = &build->slots.at[i];
        uint32_t sizes =
            slot->kind == SLOT_STATUS || slot->kind == SLOT_STATUS_TO_CLEAR ? 0 : slot->access_bytes;
        if (sizes)
            list = cli_format("%s%s %s %u", list, *list ? "," : "", slot->name, sizes & -sizes);
        if (sizes & (sizes - 1))
            list = cli_format("%s to %u", list, 1U << (31 - __builtin_clz(sizes)));
    }
    if (*list)
        printf("      bytes per access:%s\n", list);
}

static void print_launch(const kiln_plan *plan, uint32_t index)
{
    const scheduled_launch *launch = &plan->schedule.launches.at[index];
    const manifest_build *build = launch->build;
    printf("  %s: grid %u x %u x %u", launch->kernel->name, launch->blocks[0], launch->blocks[1],
           launch->blocks[2]);
    if (!build) {
        puts(", not built for this target");
        return;
    }
    if (build->native)
        puts(", host code");
    else if (plan->profile->vector_bytes && strcmp(build->isa, plan->profile->isa) != 0)
        printf(", built for %s, where %s is preferred\n", build->isa, plan->profile->isa);
    else if (plan->profile->vector_bytes)
        printf(", %u bytes of stack\n", build->shared_bytes);
    else
        printf(", %u lanes, %u shared bytes, %s build\n", build->lanes, build->shared_bytes,
               build_name(build));
    if (launch->misfit)
        printf("      a faster build does not fit: %s\n", launch->misfit);
    for (uint32_t i = 0; i < build->tiles.count; i++)
        printf("      %s\n", build->tiles.at[i]);
    if (!build->native && !plan->profile->vector_bytes) {
        print_accesses(build);
        print_usage(plan, index);
    }
}

static const char *verdict(const kiln_candidate *candidate)
{
    if (candidate->chosen)
        return !candidate->preferred ? "chosen, though not preferred"
               : candidate->tuned    ? "chosen by a tuning record"
                                     : "chosen";
    const char *standing = candidate->rule          ? "struck"
                           : !candidate->applicable ? "not applicable"
                           : candidate->preferred   ? "preferred"
                                                    : "lost";
    return cli_format("%s: %s", standing, candidate->reason);
}

/* What steered the choice from outside the operator. */
static void print_steering(const kiln_schedule *schedule)
{
    if (schedule->record)
        printf("tuning     a record in %s %s\n", schedule->record->source,
               schedule->choice->tuned
                   ? "decided"
                   : cli_format("names %s, which could not be taken", schedule->record->variant));
    const kiln_candidate *all = schedule->candidates.at;
    for (uint32_t i = 0, first; i < schedule->candidates.count; i++) {
        for (first = 0; all[first].rule != all[i].rule;)
            first++;
        if (!all[i].rule || first < i)
            continue;
        printf("rule       %s strikes %s", all[i].rule, all[i].variant);
        for (uint32_t other = i + 1; other < schedule->candidates.count; other++)
            if (all[other].rule == all[i].rule && all[other].variant != all[other - 1].variant)
                printf(", %s", all[other].variant);
        putchar('\n');
    }
}

static void print_plan(const cli_job *job)
{
    const kiln_schedule *schedule = &job->plan->schedule;
    const kiln_candidate *choice = schedule->choice, *candidate;
    printf("operator   %s\ntarget     %s\n", kiln_operator_name(job->op), job->profile->name);
    if (job->device)
        printf("device     %s, %s\n", kiln_device_name(job->device), kiln_device_description(job->device));
    if (job->options->driver)
        printf("driver     %s, simulated\n", job->options->driver);
    printf("key        %u\nvariant    %s\nkernel     %s\nknobs      %s\nworkspace  %" PRIu64 " bytes\n",
           choice->key, choice->variant, choice->kernel, choice->knob_count ? knobs_text(choice) : "none",
           schedule->workspace_bytes);
    if (schedule->choice_why)
        printf("heuristic  %s\n", schedule->choice_why);
    print_steering(schedule);

    puts("\noutputs:");
    for (uint32_t i = 0; i < schedule->tensors.count; i++) {
        const kiln_tensor *tensor = &schedule->tensors.at[i].described;
        if (tensor->output && tensor->dtype)
            printf("  %s: %s%s\n", tensor->name, shape_text(tensor->dtype, tensor->rank, tensor->shape),
                   schedule->tensors.at[i].data_dim == NO_INDEX
                       ? ""
                       : " at most; the data decide the first extent");
    }
    puts(schedule->launches.count ? "\nlaunches:" : "\nlaunches: none");
    for (uint32_t i = 0; i < schedule->launches.count; i++)
        print_launch(job->plan, i);
    puts("\ncandidates:");
    for (size_t number = 1; (candidate = kiln_plan_candidate(job->plan, number)); number++)
        printf("%c %2zu  %s%s\n        %s\n", candidate->chosen ? '*' : ' ', number,
               candidate_text(candidate),
               candidate->workspace_bytes
                   ? cli_format(", %" PRIu64 " bytes of workspace", candidate->workspace_bytes)
                   : "",
               verdict(candidate));
}

static void write_outputs(const kiln_schedule *schedule, json_writer *json)
{
    json_open(json, "outputs", '[');
    for (uint32_t i = 0; i < schedule->tensors.count; i++) {
        const kiln_tensor *tensor = &schedule->tensors.at[i].described;
        if (!tensor->output || !tensor->dtype)
            continue;
        json_open(json, NULL, '{');
        json_string(json, "name", tensor->name);
        json_string(json, "type", kiln_dtype_name(tensor->dtype));
        json_integers(json, "shape", tensor->rank, tensor->shape);
        json_bool(json, "data_dependent", schedule->tensors.at[i].data_dim != NO_INDEX);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_launch(const kiln_plan *plan, uint32_t index, json_writer *json)
{
    const scheduled_launch *launch = &plan->schedule.launches.at[index];
    const manifest_build *build = launch->build;
    json_open(json, NULL, '{');
    json_string(json, "name", launch->kernel->name);
    json_integers(json, "grid", 3, (int64_t[]){ launch->blocks[0], launch->blocks[1], launch->blocks[2] });
    json_string(json, "build", build_name(build));
    if (build) {
        json_integer(json, "lanes", build->lanes);
        json_integer(json, "shared_bytes", build->shared_bytes);
        manifest_usage usage = usage_of(plan, index);
        if (usage.registers) {
            json_integer(json, "registers", usage.registers);
            json_integer(json, "scalar_registers", usage.scalar_registers);
            json_integer(json, "private_bytes", usage.private_bytes);
        }
        json_open(json, "tiles", '[');
        for (uint32_t i = 0; i < build->tiles.count; i++)
            json_string(json, NULL, build->tiles.at[i]);
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void write_candidates(const kiln_plan *plan, json_writer *json)
{
    const kiln_candidate *candidate;
    json_open(json, "candidates", '[');
    for (size_t number = 1; (candidate = kiln_plan_candidate(plan, number)); number++) {
        json_open(json, NULL, '{');
        json_integer(json, "number", (int64_t)number);
        write_candidate(candidate, json);
        json_bool(json, "applicable", candidate->applicable);
        json_bool(json, "built", candidate->built);
        json_bool(json, "preferred", candidate->preferred);
        json_bool(json, "chosen", candidate->chosen);
        json_string(json, "reason", candidate->reason);
        json_string(json, "rule", candidate->rule);
        json_integer(json, "workspace", (int64_t)candidate->workspace_bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_plan(const cli_job *job)
{
    const kiln_schedule *schedule = &job->plan->schedule;
    json_writer json = { .to = stdout };
    json_open(&json, NULL, '{');
    job_write_choice(job, &json);
    json_integer(&json, "workspace", (int64_t)schedule->workspace_bytes);
    json_string(&json, "heuristic", schedule->choice_why);
    json_string(&json, "record", schedule->record ? schedule->record->source : NULL);
    write_outputs(schedule, &json);
    json_open(&json, "launches", '[');
    for (uint32_t i = 0; i < schedule->launches.count; i++)
        write_launch(job->plan, i, &json);
    json_close(&json, ']');
    write_candidates(job->plan, &json);
    json_close(&json, '}');
}

static int explain_job(cli_job *job)
{
    (job->options->json ? write_plan : print_plan)(job);
    return 0;
}

static int explain(const cli_options *options)
{
    return job_do(options, true, explain_job);
}

const cli_command cli_explain = {
    .name = "explain",
    .synopsis = " OP|FILE.c|PACKAGE.so [--target T] [--driver NAME[:VERSION]] ARG... [--json]",
    .summary = "show the variant that a plan takes, and why the others lost",
    .options = JOB_OPTIONS " --no-tuning --driver --target --json",
    .details =
        "Plans an operator without running it. Shows the key, variant, knobs, outputs and launches, where\n"
        "tiles live, and why each other candidate lost.\n\n" ARGUMENTS_HELP,
    .examples = "  kiln explain softmax 'x=f16[32768,4096]'\n"
                "  kiln explain my_op.c --target sm_90 'x=f16[1000]' --json\n",
    .run = explain,
};
