/* kiln tune: times the candidates, and records the fastest.

   Tuning must not change an answer, so the heuristic's choice runs first, and every other candidate has to
   give its outputs. If one does not, the twin is asked, in case it is the heuristic's choice that is wrong on
   this device. */
#include "runtime/plan.h"
#include "tools/cli/agree.h"
#include "tools/cli/job.h"
#include "tools/cli/measure.h"
#include "tools/cli/tuning_file.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_RUNS = 3 };
static const double default_budget = 10, most_seconds_each = 0.3;
static const double least_gain = 1.02; /* less is noise, and the heuristic's choice stays */
static const double hopeless = 4;      /* times the best: no further runs are spent on it */
static const double most_twin_bytes = 1 << 26, most_twin_flops = 2e9; /* a few seconds of it */

typedef struct {
    uint32_t number;
    const kiln_candidate *candidate;
    kiln_plan *plan;
    timing time;
    enum { UNTRIED, TIMED, REJECTED, UNBUILT } outcome;
    const char *reason; /* of a rejection */
} trial;

typedef struct {
    cli_job *job;
    kiln_error error;
    rig *rig;
    double deadline;
    trial *trials, *best; /* the first is the heuristic's choice */
    uint32_t count;
    npy_array *expected, *found, *twins; /* outputs */
    bool asked_twin, twin_answered;
} tuner;

static void add_trial(tuner *t, uint32_t number)
{
    for (uint32_t i = 0; i < t->count; i++)
        if (t->trials[i].number == number)
            return;
    t->trials[t->count++] = (trial){ number, kiln_plan_candidate(t->job->plan, number) };
}

/* The budget may end the list early. So the candidate of an earlier record comes second, and then the
   variants take turns. */
static kiln_status list_trials(tuner *t)
{
    const cli_job *job = t->job;
    uint32_t total = job->plan->schedule.candidates.count;
    const kiln_candidate *all = job->plan->schedule.candidates.at;
    kiln_plan_options options = job->plan_options;
    options.no_tuning = true;
    kiln_plan *untuned;
    TRY(kiln_plan_create(job->op, job->device, job->arguments.args, job->arguments.count, &options, &untuned,
                         &t->error));
    t->trials = cli_alloc(total, sizeof *t->trials);
    add_trial(t, (uint32_t)(untuned->schedule.choice - untuned->schedule.candidates.at) + 1);
    kiln_plan_destroy(untuned);
    add_trial(t, (uint32_t)(job->plan->schedule.choice - all) + 1);
    for (uint32_t round = 0; round < total; round++)
        for (uint32_t i = 0, place = 0; i < total; i++) {
            place = i && all[i].variant == all[i - 1].variant ? place : 0;
            if (job_allows(job, i + 1) && place++ == round)
                add_trial(t, i + 1);
        }
    return KILN_OK;
}

static bool run_on_twin(tuner *t)
{
    const cli_job *job = t->job;
    const kiln_schedule *schedule = &job->plan->schedule;
    double bytes = 0;
    for (size_t i = 0; kiln_plan_tensor(job->plan, i); i++)
        bytes += (double)kiln_plan_tensor(job->plan, i)->bytes;
    if (bytes > most_twin_bytes || schedule->plain_flops + schedule->matrix_flops > most_twin_flops)
        return false;
    kiln_device *twin = NULL;
    kiln_result *result = NULL;
    kiln_plan_options options = { sizeof options, .no_tuning = true };
    bool ran = !kiln_device_open("twin", &twin, NULL) &&
               !kiln_call(job->op, twin, job->arguments.args, job->arguments.count, &options, &result, NULL);
    for (size_t i = 0; ran && kiln_plan_tensor(job->plan, i); i++) {
        const kiln_tensor *output = kiln_result_find(result, kiln_plan_tensor(job->plan, i)->name);
        if (!output)
            continue;
        t->twins[i] = (npy_array){ output->dtype, output->rank, .data = malloc(output->bytes ?: 1) };
        memcpy(t->twins[i].shape, output->shape, (size_t)output->rank * sizeof *output->shape);
        if ((ran = t->twins[i].data))
            memcpy(t->twins[i].data, output->data, output->bytes);
    }
    kiln_result_destroy(result);
    kiln_device_close(twin);
    return ran;
}

/* NULL, or how the outputs just fetched are wrong. */
static const char *judge(tuner *t)
{
    const kiln_plan *plan = t->job->plan;
    const char *difference = outputs_differ(plan, t->expected, t->found, t->job->options->tolerance, NULL);
    if (difference && !t->asked_twin) {
        t->asked_twin = true;
        if (!(t->twin_answered = run_on_twin(t)))
            cli_say("warning: the twin cannot settle which result is right, so the heuristic's choice is "
                    "trusted");
    }
    if (!difference || !t->twin_answered ||
        outputs_differ(plan, t->twins, t->found, t->job->options->tolerance, NULL))
        return difference;
    if (!(difference = outputs_differ(plan, t->twins, t->expected, t->job->options->tolerance, NULL)))
        return NULL; /* both are close to the twin, on either side of it */

    cli_say("warning: the heuristic's choice is wrong here, as the twin shows: %s", difference);
    for (trial *earlier = t->trials; earlier < t->trials + t->count; earlier++)
        if (earlier->outcome == TIMED) {
            earlier->outcome = REJECTED;
            earlier->reason = difference;
        }
    npy_array *wrong = t->expected;
    t->expected = t->twins;
    t->twins = wrong;
    t->twin_answered = false;
    t->best = NULL;
    return NULL;
}

static double seconds_left(const tuner *t)
{
    return t->deadline - cli_seconds();
}

/* Two shares of the budget are kept for the final. */
static kiln_status time_trial(tuner *t, trial *one)
{
    double left = (double)(t->trials + t->count - one) + 2;
    double share = fmin(seconds_left(t) / left, most_seconds_each);
    TRY(rig_warm_up(t->rig, share / 4, &one->time));
    if (one == t->trials)
        TRY(rig_wake_up(t->rig, seconds_left(t) / 4, &one->time));
    if ((!t->best || one->time.least < hopeless * t->best->time.median) &&
        LEAST_RUNS * one->time.least < seconds_left(t))
        TRY(rig_time(t->rig, share * 3 / 4, LEAST_RUNS, &one->time));
    one->outcome = TIMED;
    if (!t->best || one->time.median < t->best->time.median)
        t->best = one;
    return KILN_OK;
}

static kiln_status try_trial(tuner *t, trial *one)
{
    const cli_job *job = t->job;
    bool first = one == t->trials;
    TRY(job_plan_candidate(job, one->number, &one->plan, &t->error));
    if (!one->plan) {
        one->outcome = UNBUILT;
        return first ? KILN_UNSUPPORTED : KILN_OK;
    }
    TRY(first ? rig_create(job->device, one->plan, &job->arguments, &t->rig, &t->error)
              : rig_use(t->rig, one->plan));
    TRY(rig_fetch_outputs(t->rig, first ? t->expected : t->found));
    if (first || !(one->reason = judge(t)))
        return time_trial(t, one);
    one->outcome = REJECTED;
    return KILN_OK;
}

static const char *outcome_text(const trial *one)
{
    static const char *const words[] = {
        [UNTRIED] = "untried", [TIMED] = "timed", [REJECTED] = "rejected", [UNBUILT] = "not built"
    };
    return words[one->outcome];
}

static kiln_status try_all(tuner *t)
{
    for (trial *one = t->trials; one < t->trials + t->count; one++) {
        /* An earlier record is not given up untried. */
        if (one > t->trials && seconds_left(t) <= 0 && !one->candidate->tuned)
            break;
        kiln_status status = try_trial(t, one);
        if (status && (one == t->trials || status == KILN_DEVICE_FAILED))
            return status;
        if (status) {
            one->outcome = REJECTED;
            one->reason = cli_format("%s", t->error.message);
        }
        const char *result =
            one->outcome == TIMED ? cli_format("%.1f us", one->time.median * 1e6) : outcome_text(one);
        fprintf(stderr, "[%td/%u] %s: %s%s%s\n", one - t->trials + 1, t->count,
                candidate_text(one->candidate), result, one->reason ? ": " : "", one->reason ?: "");
    }
    return KILN_OK;
}

/* The least of many noisy times flatters, so the winner must beat the heuristic's choice a second time. */
static kiln_status hold_final(tuner *t)
{
    trial *finalists[] = { t->trials, t->best };
    if (t->best == t->trials || t->trials->outcome != TIMED)
        return KILN_OK;
    double share = fmin(seconds_left(t) / 2, most_seconds_each);
    for (int i = 0; i < 2 && LEAST_RUNS * t->trials->time.median < share; i++) {
        TRY(rig_use(t->rig, finalists[i]->plan));
        TRY(rig_time(t->rig, share, LEAST_RUNS, &finalists[i]->time));
    }
    if (t->trials->time.median < least_gain * t->best->time.median)
        t->best = t->trials;
    return KILN_OK;
}

static void print_result(const tuner *t, const char *path)
{
    uint32_t outcomes[UNBUILT + 1] = { 0 };
    for (uint32_t i = 0; i < t->count; i++)
        outcomes[t->trials[i].outcome]++;
    printf("%s on %s: %s\n", kiln_operator_name(t->job->op), kiln_device_name(t->job->device),
           t->job->plan->schedule.problem);
    printf("best       %s: %.1f us\n", candidate_text(t->best->candidate), t->best->time.median * 1e6);
    printf("heuristic  %s: %s\n", candidate_text(t->trials->candidate),
           t->trials->outcome == TIMED ? cli_format("%.1f us", t->trials->time.median * 1e6) : "rejected");
    printf("tried      %u timed, %u rejected, %u not built, %u left out for want of time\n", outcomes[TIMED],
           outcomes[REJECTED], outcomes[UNBUILT], outcomes[UNTRIED]);
    printf("saved      %s\n", path);
}

static void write_result(const tuner *t, const char *path)
{
    json_writer json = { .to = stdout };
    cli_job winner = *t->job;
    winner.plan = t->best->plan;
    json_open(&json, NULL, '{');
    job_write_choice(&winner, &json);
    json_real(&json, "median_us", t->best->time.median * 1e6);
    json_string(&json, "file", path);
    json_open(&json, "candidates", '[');
    for (const trial *one = t->trials; one < t->trials + t->count; one++) {
        json_open(&json, NULL, '{');
        json_integer(&json, "number", one->number);
        write_candidate(one->candidate, &json);
        json_string(&json, "outcome", outcome_text(one));
        json_real(&json, "median_us", one->outcome == TIMED ? one->time.median * 1e6 : NAN);
        json_string(&json, "reason", one->reason);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static int tune_job(cli_job *job)
{
    const char *path = job->options->tuning;
    if (tuning_file_merge(path, (const char *[]){ NULL }, &(size_t){ 0 }) || job_fill(job))
        return CLI_FAILED;
    size_t tensors = job->plan->schedule.tensors.count;
    npy_array *arrays = cli_alloc(3 * tensors, sizeof *arrays);
    tuner t = { job, .deadline = cli_seconds() + (job->options->budget ?: default_budget), .expected = arrays,
                .found = arrays + tensors, .twins = arrays + 2 * tensors };
    int status = list_trials(&t) || try_all(&t) || !t.best || hold_final(&t)
                     ? cli_fail("%s", t.error.message)
                     : tuning_file_record(path, job->plan, t.best->candidate, t.best->time.median);
    if (!status)
        (job->options->json ? write_result : print_result)(&t, path);
    rig_destroy(t.rig);
    for (uint32_t i = 0; i < t.count; i++)
        kiln_plan_destroy(t.trials[i].plan);
    for (size_t i = 0; i < 3 * tensors; i++)
        free(arrays[i].data);
    return status;
}

static int tune(const cli_options *given)
{
    cli_options options = *given;
    options.writes_tuning = true;
    if (!(options.tuning = steering_tuning_path(given)))
        return cli_misuse("HOME is not set, so name the file for the records with --tuning");
    if (!options.merge)
        return job_do(&options, true, tune_job);
    if (!options.operands[0])
        return cli_misuse("--merge needs the files to take records from");
    size_t count;
    if (tuning_file_merge(options.tuning, options.operands, &count))
        return CLI_FAILED;
    printf("%s holds %zu record%s\n", options.tuning, count, count == 1 ? "" : "s");
    return 0;
}

const cli_command cli_tune = {
    .name = "tune",
    .synopsis = " OP|FILE.c|PACKAGE.so [--device D] ARG... [--budget SECONDS] [--tuning FILE] [--json]\n"
                "       kiln tune --merge FILE... [--tuning FILE]",
    .summary = "time the candidates, and record the fastest for later plans",
    .options = JOB_OPTIONS " --budget --merge --json",
    .details =
        "Times each applicable variant and knob set on these arguments, rejects any whose result is wrong,\n"
        "and saves the fastest as a tuning record. Plans for the same arguments on the same kind of device\n"
        "then take it.\n\n" ARGUMENTS_HELP,
    .examples = "  kiln tune softmax 'x=f16[64,1000]' --budget 0.1 --tuning new.txt\n"
                "  kiln tune --merge new.txt --tuning all.txt\n",
    .run = tune,
};
