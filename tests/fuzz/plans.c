/* fuzz-plans: gives random calls to the host code of sanitized packages, under many profiles.

   A call must be refused or planned, and the sanitizers must have nothing to say. Calls that were planned are
   kept, one for each kind of outcome, and changed further. As time allows, every candidate of a plan is also
   run on the twin, which stands in for the profile. The calls depend on the seed alone. */
#include "codegen/support.h"
#include "tests/fuzz/calls.h"
#include "tests/fuzz/trials.h"
#include "tiling/checksum.h"

#include <inttypes.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

enum { OUTCOMES = 64, KEPT_CALLS = 4 * OUTCOMES, REPAIRS = 3, PATIENCE_SECONDS = 60 };
enum { SMALL_BYTES = 1 << 17, SMALL_BLOCKS = 48, SMALL_FLOPS = 1 << 21 };

typedef struct {
    const kiln_operator *op;
    kiln_device *twin;
    kiln_stream *stream;
    uint64_t state;
    kiln_arena arena; /* of one call */
    kiln_profile profile;
    call_args args;
    uint32_t candidate;
    KILN_LIST(call) kept;
    uint32_t places[2][2][OUTCOMES]; /* 0, or 1 + an index into `kept` */
    uint64_t calls, planned, whole_runs, corner_runs;
    double seconds[2]; /* spent on running large calls, and small ones */
} fuzzer;

static fuzzer f; /* for the report of a crash */

static void print_call(void)
{
    if (!f.args.count)
        return;
    fprintf(stderr, "the call, for %s and candidate %u: %s", f.profile.name, f.candidate,
            kiln_operator_name(f.op));
    call_print(f.args);
}

static _Noreturn void fail(const char *why)
{
    fprintf(stderr, "fault: %s\n", why);
    print_call();
    _Exit(1);
}

static void on_alarm(int signal)
{
    (void)signal;
    fail("the call takes too long");
}

static void draw_profile(void)
{
    static const char *const names[] = { "twin",      "vulkan", "vulkan1.1", "sm_80",    "sm_90",   "gfx90a",
                                         "x86-64-v4", "x86-64", "neon",      "mali-g71", "mali-g77" };
    const kiln_profile *named;
    if (kiln_profile_find(names[random_below(&f.state, COUNT_OF(names))], &named, NULL))
        fail("a profile is gone");
    f.profile = *named;
    if (!random_below(&f.state, 3))
        f.profile.cores = 1 + random_below(&f.state, 1 << random_below(&f.state, 10));
    f.twin->planned_as = &f.profile;
}

static kiln_plan *make_plan(uint32_t candidate, kiln_error *error)
{
    kiln_plan *plan;
    kiln_plan_options options = { sizeof options, .candidate = f.candidate = candidate,
                                  .explain = !candidate };
    kiln_status status = kiln_plan_create(f.op, f.twin, f.args.at, f.args.count, &options, &plan, error);
    if (status && (candidate || (status != KILN_INVALID && status != KILN_UNSUPPORTED)))
        fail(error->message);
    return plan;
}

/* A second plan, if it can have further inputs that suit the first one's result. */
static kiln_plan *plan_call(const call *c, kiln_error *error)
{
    kiln_arena_free(&f.arena);
    f.args = (call_args){ 0 };
    f.args = call_spell(&f.op->prototype, c, NULL, &f.arena);
    kiln_plan *plan = make_plan(0, error);
    const kiln_tensor *result = NULL;
    for (size_t i = 0; plan && (result = kiln_plan_tensor(plan, i)) && !result->output;)
        i++;
    if (!result || f.op->prototype.further == NO_INDEX)
        return plan;
    uint32_t count = f.args.count;
    f.args = call_spell(&f.op->prototype, c, result, &f.arena);
    if (f.args.count == count)
        return plan;
    kiln_plan_destroy(plan);
    return make_plan(0, error);
}

static uint64_t largest_tensor(const kiln_plan *plan)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < plan->schedule.tensors.count; i++)
        bytes = kiln_plan_tensor(plan, i)->bytes > bytes ? kiln_plan_tensor(plan, i)->bytes : bytes;
    return bytes;
}

static bool is_small(const kiln_plan *plan)
{
    return largest_tensor(plan) <= SMALL_BYTES && plan->schedule.launches.count &&
           plan->schedule.plain_flops + plan->schedule.matrix_flops <= SMALL_FLOPS;
}

static bool has_few_blocks(const kiln_plan *plan)
{
    double blocks = 0;
    for (uint32_t i = 0; i < plan->schedule.launches.count; i++) {
        const uint32_t *grid = plan->schedule.launches.at[i].blocks;
        blocks += (double)grid[0] * grid[1] * grid[2];
    }
    return blocks <= SMALL_BLOCKS;
}

static void run_candidates(const kiln_plan *explained, bool whole)
{
    trial t = { f.stream, f.calls, &f.arena };
    for (uint32_t number = 1; kiln_plan_candidate(explained, number); number++) {
        if (!kiln_plan_candidate(explained, number)->applicable)
            continue;
        kiln_error error;
        kiln_plan *plan = make_plan(number, &error);
        const char *fault = whole && has_few_blocks(plan) ? (f.whole_runs++, trial_run_whole(&t, plan))
                                                          : (f.corner_runs++, trial_run_corners(&t, plan));
        if (fault)
            fail(fault);
        kiln_plan_destroy(plan);
    }
}

/* Small calls have places of their own, or they would die out. So have the calls that are told apart by their
   applicable candidates alone, and not also by where their large numbers are. */
static void keep(const call *c, const kiln_plan *plan)
{
    uint64_t outcome = 0;
    uint32_t by_numbers = random_below(&f.state, 2);
    for (uint32_t number = 1; kiln_plan_candidate(plan, number); number++)
        outcome = 3 * outcome + kiln_plan_candidate(plan, number)->applicable;
    for (int i = 0; by_numbers && i < f.op->prototype.member_count; i++)
        for (int n = 0; c->members[i].given && n < c->members[i].count; n++)
            outcome = 3 * outcome + (c->members[i].numbers[n] > INT16_MAX);
    uint32_t *place =
        &f.places[is_small(plan)][by_numbers][kiln_checksum(&outcome, sizeof outcome, 0) % OUTCOMES];
    *place = *place ?: ++f.kept.count;
    f.kept.at[*place - 1] = *c;
}

/* Runs of each size may have taken up to `seconds` of the processor's time so far. */
static void try_one(double seconds)
{
    const kiln_prototype *prototype = &f.op->prototype;
    bool fresh = !f.kept.count || !random_below(&f.state, 16);
    call c = fresh ? call_draw(prototype, &f.state) : f.kept.at[random_below(&f.state, f.kept.count)];
    if (!fresh)
        call_change(prototype, &c, &f.state);
    draw_profile();
    kiln_error error;
    kiln_plan *plan = plan_call(&c, &error);
    for (int repair = 0; !plan && repair < REPAIRS; repair++) {
        call_repair(prototype, &c, error.message, &f.state);
        plan = plan_call(&c, &error);
    }
    if (!plan)
        return;
    f.planned++;
    keep(&c, plan);
    bool small = is_small(plan);
    /* One slow run may use up all the time, and the first whole run must not depend on that. */
    bool has_time = f.seconds[small] < seconds || (seconds && small && !f.whole_runs);
    if (has_time && largest_tensor(plan) <= TRIAL_MOST_BYTES) {
        clock_t start = clock();
        run_candidates(plan, small);
        f.seconds[small] += (double)(clock() - start) / CLOCKS_PER_SEC;
    }
    kiln_plan_destroy(plan);
}

static void fuzz_operator(const kiln_operator *op, uint64_t seed, uint64_t calls, double seconds)
{
    static call kept[KEPT_CALLS];
    f = (fuzzer){ op, f.twin, f.stream, seed, .kept.at = kept };
    if (op->prototype.member_count > CALL_MEMBERS)
        fail("the prototype has more members than CALL_MEMBERS");
    while (f.calls++ < calls) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = PATIENCE_SECONDS }, NULL);
        try_one(seconds / 2 * (double)f.calls / (double)calls);
    }
    kiln_arena_free(&f.arena);
    f.args = (call_args){ 0 };
    printf("%-24s %" PRIu64 " calls, %" PRIu64 " planned; candidates run: %" PRIu64 " whole, %" PRIu64
           " in corners\n",
           kiln_operator_name(op), calls, f.planned, f.whole_runs, f.corner_runs);
    fflush(stdout);
    if (!f.planned || (seconds && !f.whole_runs))
        fail("no call got far enough to test anything");
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return fputs("usage: fuzz-plans SEED CALLS SECONDS PACKAGE.so...\n", stderr), 2;
    __sanitizer_set_death_callback(print_call);
    sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
    kiln_error error;
    if (kiln_device_open("twin", &f.twin, &error) || kiln_stream_create(f.twin, &f.stream, &error))
        fail(error.message);
    for (int i = 4; i < argc; i++) {
        kiln_package *package;
        if (kiln_package_open(argv[i], &package, &error))
            fail(error.message);
        for (size_t n = 0; kiln_package_at(package, n); n++)
            fuzz_operator(kiln_package_at(package, n), strtoull(argv[1], NULL, 10),
                          strtoull(argv[2], NULL, 10), strtod(argv[3], NULL));
        kiln_package_close(package);
    }
    kiln_stream_destroy(f.stream);
    kiln_device_close(f.twin);
    return 0;
}
