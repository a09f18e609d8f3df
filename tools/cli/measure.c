/* Runs are queued back to back, each between the marks of a timer of its own, so the host's cost of
   submitting and waiting is in none of them.

   Caches are kept cold by rotation. Each tensor's buffer holds several copies, or sets, and each run takes
   the next set. There are so many that a set has been evicted when its turn comes again, or else one per run;
   and the large copy, which is timed just before, evicts what the warm-up touched. */
#include "tools/cli/measure.h"

#include "runtime/driver.h"
#include "tools/cli/cli.h"
#include "tools/cli/library.h"

#include <stdlib.h>
#include <string.h>

#define TRY(call) \
    do { \
        kiln_status status_ = (call); \
        if (status_) \
            return status_; \
    } while (0)

enum { LEAST_RUNS = 5, MOST_RUNS = 200, SET_ALIGNMENT = 256 };
static const double warm_up_seconds = 0.05, timed_seconds = 0.25;
/* An idle GPU has lowered its clocks; an H200 took up to a second of steady work to raise them. */
static const double wake_up_seconds = 1.5;

typedef struct {
    const kiln_plan *plan;
    kiln_package *copy_package;
    kiln_plan *copy_plan;
    kiln_device *device;
    kiln_error *error;
    kiln_stream *stream;
    kiln_timer *timers[MOST_RUNS];
    uint64_t cold_bytes; /* several times any cache of the device */
    size_t tensor_count;
    uint64_t sets;
    kiln_buffer **buffers; /* one per tensor */
    kiln_binding *bindings, workspace, copy_from, copy_to;
} rig;

typedef kiln_status queue_function(rig *r, int turn);

static uint64_t min_bytes(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t set_stride(const kiln_tensor *tensor)
{
    return (tensor->bytes + SET_ALIGNMENT - 1) / SET_ALIGNMENT * SET_ALIGNMENT;
}

static kiln_status queue_run(rig *r, int turn)
{
    for (size_t i = 0; i < r->tensor_count; i++)
        r->bindings[i] = (kiln_binding){ r->buffers[i], (uint64_t)turn % r->sets *
                                                            set_stride(kiln_plan_tensor(r->plan, i)) };
    return kiln_run(r->plan, r->bindings, r->tensor_count, r->workspace, r->stream, r->error);
}

static kiln_status queue_copy(rig *r, int turn)
{
    (void)turn;
    return kiln_run(r->copy_plan, (kiln_binding[]){ r->copy_from, r->copy_to }, 2, (kiln_binding){ 0 },
                    r->stream, r->error);
}

static int compare_seconds(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static kiln_status time_runs(rig *r, queue_function *queue, int runs, timing *result)
{
    for (int i = 0; i < runs; i++)
        if (!r->timers[i])
            TRY(kiln_timer_create(r->device, &r->timers[i], r->error));
    for (int i = 0; i < runs; i++) {
        TRY(kiln_timer_start(r->timers[i], r->stream, r->error));
        TRY(queue(r, i));
        TRY(kiln_timer_stop(r->timers[i], r->stream, r->error));
    }
    TRY(kiln_stream_sync(r->stream, r->error));
    double seconds[MOST_RUNS] = { 0 };
    for (int i = 0; i < runs; i++)
        TRY(kiln_timer_read(r->timers[i], &seconds[i], r->error));
    qsort(seconds, (size_t)runs, sizeof *seconds, compare_seconds);
    *result = (timing){ (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2, seconds[0], runs };
    return KILN_OK;
}

static int runs_within(double seconds, const timing *estimate, int least)
{
    if (estimate->least * MOST_RUNS <= seconds)
        return MOST_RUNS;
    int runs = (int)(seconds / estimate->least);
    return runs < least ? least : runs;
}

/* The first run may pay for page faults and for the driver's compiler, so it only sizes the warm-up. */
static kiln_status warm_up(rig *r, queue_function *queue, timing *estimate)
{
    TRY(time_runs(r, queue, 1, estimate));
    return time_runs(r, queue, runs_within(warm_up_seconds, estimate, 1), estimate);
}

/* Uploads the first set of an input, and doubles it on the device until all are there. Outputs are copied
   too, so that no timed run is the first to touch its memory. */
static kiln_status fill_sets(rig *r, const kiln_tensor *tensor, const cli_arguments *arguments,
                             kiln_buffer *buffer)
{
    for (size_t i = 0; !tensor->output && i < arguments->count; i++)
        if (!strcmp(arguments->args[i].name, tensor->name))
            TRY(kiln_buffer_write(buffer, 0, arguments->args[i].data, tensor->bytes, r->error));
    uint64_t total = r->sets * set_stride(tensor);
    for (uint64_t done = set_stride(tensor); done < total; done *= 2)
        TRY(kiln_stream_copy(r->stream, (kiln_binding){ buffer, done }, (kiln_binding){ buffer, 0 },
                             min_bytes(done, total - done), r->error));
    return KILN_OK;
}

static kiln_status set_up(rig *r, const cli_arguments *arguments)
{
    uint64_t set_bytes = 0, limit = kiln_device_profile(r->device)->max_buffer_bytes;
    for (const kiln_tensor *tensor; (tensor = kiln_plan_tensor(r->plan, r->tensor_count)); r->tensor_count++)
        set_bytes += set_stride(tensor);
    r->cold_bytes = min_bytes(r->device->software ? 128 << 20 : 1 << 30, limit / 2);
    r->sets = set_bytes ? min_bytes((r->cold_bytes + set_bytes - 1) / set_bytes, MOST_RUNS) : 1;
    r->buffers = cli_alloc(r->tensor_count, sizeof *r->buffers);
    r->bindings = cli_alloc(r->tensor_count, sizeof *r->bindings);

    TRY(kiln_stream_create(r->device, &r->stream, r->error));
    for (size_t i = 0; i < r->tensor_count; i++) {
        const kiln_tensor *tensor = kiln_plan_tensor(r->plan, i);
        if (!tensor->bytes)
            continue;
        TRY(kiln_buffer_create(r->device, r->sets * set_stride(tensor), &r->buffers[i], r->error));
        TRY(fill_sets(r, tensor, arguments, r->buffers[i]));
    }
    if (kiln_plan_workspace_bytes(r->plan))
        TRY(kiln_buffer_create(r->device, kiln_plan_workspace_bytes(r->plan), &r->workspace.buffer,
                               r->error));
    TRY(kiln_buffer_create(r->device, r->cold_bytes, &r->copy_from.buffer, r->error));
    TRY(kiln_buffer_create(r->device, r->cold_bytes, &r->copy_to.buffer, r->error));
    kiln_arg words = kiln_arg_tensor("x", KILN_U32, 1, &(int64_t){ (int64_t)r->cold_bytes / 4 });
    TRY(kiln_package_open(library_floor(), &r->copy_package, r->error));
    TRY(kiln_plan_create(kiln_package_at(r->copy_package, 0), r->device, &words, 1, NULL, &r->copy_plan,
                         r->error));
    /* Memory that was never written may all be one page of zeros, which any cache holds. */
    return kiln_stream_copy(r->stream, r->copy_from, r->copy_to, r->cold_bytes, r->error);
}

/* The inputs, and the outputs at the size that the last run gave them. */
static kiln_status count_bytes(rig *r, uint64_t *bytes)
{
    *bytes = 0;
    for (size_t i = 0; i < r->tensor_count; i++) {
        const kiln_tensor *tensor = kiln_plan_tensor(r->plan, i);
        npy_array real = { .dtype = tensor->dtype, .rank = tensor->rank };
        if (tensor->output && tensor->bytes) {
            TRY(kiln_run_shape(r->plan, r->workspace, i, real.shape, r->error));
            *bytes += npy_bytes(&real);
        } else {
            *bytes += tensor->bytes;
        }
    }
    return KILN_OK;
}

static kiln_status measure(rig *r, const cli_arguments *arguments, bool wakes_up, timing *of_plan,
                           timing *of_copy)
{
    TRY(set_up(r, arguments));
    TRY(warm_up(r, queue_run, of_plan));
    TRY(kiln_run_check(r->plan, r->workspace, r->error));
    TRY(warm_up(r, queue_copy, of_copy));
    for (double spent = 0; wakes_up && !r->device->software && spent < wake_up_seconds;
         spent += of_copy->median * of_copy->runs)
        TRY(time_runs(r, queue_copy, runs_within(timed_seconds, of_copy, 1), of_copy));
    TRY(time_runs(r, queue_copy, runs_within(warm_up_seconds, of_copy, LEAST_RUNS), of_copy));
    of_copy->bytes = 2 * r->cold_bytes;
    TRY(time_runs(r, queue_run, runs_within(timed_seconds, of_plan, LEAST_RUNS), of_plan));
    return count_bytes(r, &of_plan->bytes);
}

kiln_status measure_plan(kiln_device *device, const kiln_plan *plan, const cli_arguments *arguments,
                         bool wakes_up, timing *of_plan, timing *of_copy, kiln_error *error)
{
    rig r = { .plan = plan, .device = device, .error = error };
    kiln_status status = measure(&r, arguments, wakes_up, of_plan, of_copy);
    if (status && r.stream)
        kiln_stream_sync(r.stream, NULL); /* queued work may still use the buffers */
    kiln_stream_destroy(r.stream);
    for (int i = 0; i < MOST_RUNS; i++)
        kiln_timer_destroy(r.timers[i]);
    for (size_t i = 0; i < r.tensor_count; i++)
        kiln_buffer_destroy(r.buffers[i]);
    kiln_plan_destroy(r.copy_plan);
    kiln_package_close(r.copy_package);
    kiln_buffer_destroy(r.workspace.buffer);
    kiln_buffer_destroy(r.copy_from.buffer);
    kiln_buffer_destroy(r.copy_to.buffer);
    return status;
}
