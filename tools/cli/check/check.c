/* kiln check, in two processes. AddressSanitizer has to be loaded before all else, and GPU drivers do not all
   bear it. So the command first starts itself again with that runtime, to run the twin. In a file in memory
   this child finds the device's profile, so that it plans as the device will, and leaves the outputs. Then
   the first process holds the device against them. */
#include "tools/cli/agree.h"
#include "tools/cli/check/report.h"
#include "tools/cli/check/watch.h"
#include "tools/cli/check/watched_run.h"
#include "tools/cli/job.h"
#include "tools/cli/library.h"
#include "tools/cli/measure.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESULTS_VARIABLE "KILN_CHECK_RESULTS_" /* marks the child, and gives it the file's descriptor */

/* It heads the file. */
typedef struct {
    kiln_profile profile;
    char name[64], isa[64];
} sent_profile;

static FILE *results;

static size_t count_words(const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

static size_t count_tensors(const kiln_plan *plan)
{
    size_t count = 0;
    while (kiln_plan_tensor(plan, count))
        count++;
    return count;
}

static const char *describe_candidate(const cli_job *job, uint32_t number)
{
    return cli_format("candidate %u (%s)", number, candidate_text(kiln_plan_candidate(job->plan, number)));
}

static void print_passed(const cli_job *job, uint32_t number, const char *how)
{
    printf("ok  %s on %s%s\n", describe_candidate(job, number), kiln_device_name(job->device), how);
    fflush(stdout);
}

static int save_outputs(const npy_array *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fwrite(&outputs[i], sizeof *outputs, 1, results);
        if (outputs[i].data)
            fwrite(outputs[i].data, 1, npy_bytes(&outputs[i]), results);
    }
    return fflush(results) || ferror(results)
               ? cli_fail("cannot keep the twin's outputs: %s", strerror(errno))
               : 0;
}

static int load_outputs(npy_array *outputs, size_t count)
{
    fseek(results, sizeof(sent_profile), SEEK_SET);
    for (npy_array *output = outputs; output < outputs + count; output++) {
        bool read = fread(output, sizeof *output, 1, results) == 1;
        if (read && output->data) {
            output->data = cli_alloc(npy_bytes(output) + 1, 1);
            read = fread(output->data, 1, npy_bytes(output), results) == npy_bytes(output);
        }
        if (!read)
            return cli_fail("the twin left no outputs");
    }
    return 0;
}

/* The first run of all gives the outputs that the others are held against. */
static int check_on_twin(cli_job *job)
{
    static const char *const manners[] = { "run forward", "run in reverse", "run in place" };
    size_t count = count_tensors(job->plan);
    npy_array *expected = cli_alloc(count, sizeof *expected), *found = cli_alloc(count, sizeof *found);
    const char *first = NULL;
    int status = job_fill(job);
    for (uint32_t number = 1; !status && kiln_plan_candidate(job->plan, number); number++) {
        kiln_plan *plan;
        kiln_error error;
        if (job_plan_candidate(job, number, &plan, &error))
            return cli_fail("%s", error.message);
        if (!plan)
            continue;
        run_manner last = can_run_in_place(plan) ? RUN_IN_PLACE : RUN_REVERSED;
        for (run_manner manner = RUN_FORWARD; !status && manner <= last; manner++) {
            report_now = (report_scene){ describe_candidate(job, number), manners[manner] };
            watched_run(plan, &job->arguments, manner, found);
            output_place place;
            const char *difference = outputs_differ(plan, expected, found, job->options->tolerance, &place);
            if (difference)
                report_fault(watched_writer(place.tensor, place.element),
                             "a disagreement: %s as from %s, run forward", difference, first);
            if (!first)
                status = save_outputs(found, count) ?: load_outputs(expected, count);
            first = first ?: report_now.candidate;
        }
        report_now = (report_scene){ 0 };
        if (!status)
            print_passed(job, number,
                         last == RUN_IN_PLACE ? ", forward, reversed and in place"
                                              : ", forward and reversed");
        kiln_plan_destroy(plan);
    }
    return status;
}

/* NULL, or what is wrong. */
static const char *run_on_device(const cli_job *job, const kiln_plan *plan, const npy_array *expected)
{
    size_t count = count_tensors(plan);
    npy_array *found = cli_alloc(count, sizeof *found);
    kiln_error error;
    rig *memory;
    const char *failure = NULL;
    if (rig_create(job->device, plan, &job->arguments, &memory, &error) || rig_fetch_outputs(memory, found))
        failure = cli_format("%s", error.message);
    else if ((failure = outputs_differ(plan, expected, found, job->options->tolerance, NULL)))
        failure = cli_format("a disagreement: %s as on the twin", failure);
    rig_destroy(memory);
    for (size_t i = 0; i < count; i++)
        free(found[i].data);
    return failure;
}

static int check_on_device(cli_job *job)
{
    npy_array *expected = cli_alloc(count_tensors(job->plan), sizeof *expected);
    if (load_outputs(expected, count_tensors(job->plan)) || job_fill(job))
        return CLI_FAILED;
    for (uint32_t number = 1; kiln_plan_candidate(job->plan, number); number++) {
        kiln_plan *plan;
        kiln_error error;
        if (!job_allows(job, number))
            continue;
        const char *failure = job_plan_candidate(job, number, &plan, &error) ? error.message
                              : plan ? run_on_device(job, plan, expected)
                                     : "it applies, but is not built";
        kiln_plan_destroy(plan);
        if (failure)
            return cli_fail("%s\n  in %s, run on %s", failure, describe_candidate(job, number),
                            kiln_device_name(job->device));
        print_passed(job, number, "");
    }
    return 0;
}

static int be_the_child(cli_options options, const char *descriptor)
{
    sent_profile sent;
    if (!(results = fopen(cli_format("/dev/fd/%s", descriptor), "r+e")) ||
        fread(&sent, sizeof sent, 1, results) != 1 || fseek(results, 0, SEEK_END))
        return cli_fail("cannot read the device's profile: %s", strerror(errno));
    sent.profile.name = sent.name;
    sent.profile.isa = sent.isa;
    sent.profile.model = sent.profile.driver = NULL;
    options.planned_as = &sent.profile;
    options.target = NULL;
    size_t count = count_words(options.compiler_flags);
    options.compiler_flags =
        memcpy(cli_alloc(count + 2, sizeof(char *)), options.compiler_flags, count * sizeof(char *));
    options.compiler_flags[count] = WATCH_FLAG;
    options.device = "twin";
    return sanitizer_attach() ?: job_do(&options, true, check_on_twin);
}

/* Both processes read the arguments, so what comes through a pipe is first put in a file. */
static int make_rereadable(const cli_options *options, const char **operand)
{
    const char *value = strchr(*operand, '=');
    const char *type = cli_ends_with(*operand, ":bf16") ? ":bf16" : "";
    const char *path = value ? cli_format("%.*s", (int)(strlen(value + 1) - strlen(type)), value + 1) : "";
    struct stat status;
    if (stat(path, &status) || !S_ISFIFO(status.st_mode))
        return 0;
    char bytes[1 << 16];
    int from = open(path, O_RDONLY | O_CLOEXEC), to = memfd_create("argument", 0);
    ssize_t got;
    while ((got = read(from, bytes, sizeof bytes)) > 0 && write(to, bytes, (size_t)got) == got)
        continue;
    if (got)
        return cli_fail("cannot copy %s: %s", path, strerror(errno));
    close(from);
    const char **word = options->words;
    while (*word != *operand)
        word++;
    *word = *operand = cli_format("%.*s=/dev/fd/%d%s", (int)(value - *operand), *operand, to, type);
    return 0;
}

static int send_profile(const cli_options *options)
{
    kiln_error error;
    kiln_device *device = NULL;
    const kiln_profile *profile = NULL;
    if (options->target && options->device)
        return cli_misuse("--target and --device exclude each other");
    if (options->target ? kiln_profile_find(options->target, &profile, &error)
                        : kiln_device_open(options->device, &device, &error))
        return cli_fail("%s", error.message);
    sent_profile sent = { *(profile ?: kiln_device_profile(device)) };
    snprintf(sent.name, sizeof sent.name, "%s", sent.profile.name);
    snprintf(sent.isa, sizeof sent.isa, "%s", sent.profile.isa);
    kiln_device_close(device);
    if (!(results = fdopen(memfd_create("results", 0), "w+")) ||
        fwrite(&sent, sizeof sent, 1, results) != 1 || fflush(results))
        return cli_fail("cannot make a file in memory: %s", strerror(errno));
    return 0;
}

static int run_the_child(const cli_options *options)
{
    size_t count = count_words(options->words);
    const char **argv = cli_alloc(count + 2, sizeof *argv);
    argv[0] = "kiln";
    memcpy(argv + 1, options->words, count * sizeof *argv);
    int status;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv(RESULTS_VARIABLE, cli_format("%d", fileno(results)), 1);
        if (!sanitizer_prepare() && execv("/proc/self/exe", (char *const *)argv))
            cli_say("cannot start itself again: %s", strerror(errno));
        _exit(CLI_FAILED);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return cli_fail("cannot run the twin in a process of its own: %s", strerror(errno));
    if (!WIFEXITED(status))
        return cli_fail("the twin died: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == CLI_USAGE)
        exit(CLI_USAGE); /* the child has printed the usage */
    return WEXITSTATUS(status) ? CLI_FAILED : 0;
}

static int check(const cli_options *given)
{
    cli_options options = *given;
    options.no_tuning = true;
    const char **subject = options.operands, *descriptor = getenv(RESULTS_VARIABLE);
    if (*subject && library_is_name(*subject) && !strchr(*subject, '=') &&
        library_file(*subject, ".c", subject))
        return CLI_FAILED;
    if (!*subject || !cli_ends_with(*subject, ".c"))
        return cli_misuse("name an operator or a FILE.c first; a package cannot be checked");
    if (descriptor)
        return be_the_child(options, descriptor);

    for (const char **operand = subject + 1; *operand; operand++)
        if (make_rereadable(&options, operand))
            return CLI_FAILED;
    signal(SIGCHLD, SIG_DFL);
    int status = send_profile(&options) ?: run_the_child(&options);
    bool twin_alone = options.target || (options.device && !strcmp(options.device, "twin"));
    return status || twin_alone ? status : job_do(&options, true, check_on_device);
}

const cli_command cli_check = {
    .name = "check",
    .synopsis = " OP|FILE.c [--device D | --target T] [--key N] [--tolerance R] ARG...",
    .summary = "look for races, stray accesses, unwritten outputs and disagreements",
    .options = "--device --target --key --variant --candidate --max-workspace --tolerance --seed -I "
               "-D " RULE_OPTIONS,
    .details = "Runs every applicable variant and knob set on the twin under AddressSanitizer, forward and\n"
               "reversed, and then on a device. Stops at the first fault, and names its line of the source.\n"
               "Take small arguments whose extents are no multiples of the tiles.\n\n" ARGUMENTS_HELP,
    .examples = "  kiln check my_op.c 'x=f16[3,1000]'\n"
                "  kiln check my_op.c --target sm_90 'x=f16[3,1000]'\n",
    .run = check,
};
