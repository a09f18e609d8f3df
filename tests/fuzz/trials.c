/* A whole run has heap blocks of the exact size, which AddressSanitizer watches. Its poison differs from the
   run's before, so an element that is not written shows as a disagreement.

   A run of corners has address space with no memory behind it, between guards that are wider than an offset
   of 32 bits reaches. Only the pages that it touches cost anything, and they hold zeros. Its blocks are cut
   short by a timer, since one may have a row of 2^30 elements to walk. */
#include "tests/fuzz/trials.h"

#include "codegen/support.h"
#include "tests/fuzz/calls.h"
#include "tools/cli/agree.h"
#include "tools/cli/elements.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define GUARD_BYTES (UINT64_C(1) << 35)
enum { BLOCK_MICROSECONDS = 10000 };

/* Small whole numbers, whose sums are exact in any order. Now and then integers are anything at all. */
static void *draw_input(trial *t, const kiln_tensor *tensor)
{
    size_t count = tensor->dtype ? tensor->bytes / kiln_dtype_bytes(tensor->dtype) : 0;
    npy_array array = { tensor->dtype, .data = must_alloc(t->arena, tensor->bytes, 1) };
    uint32_t bound = 1 << random_below(&t->state, 6);
    for (size_t i = 0; i < count; i++)
        if (dtype_is_float(array.dtype))
            element_set_real(&array, i, 1 + random_below(&t->state, 3));
        else
            element_set_integer(&array, i,
                                bound < 32 ? random_below(&t->state, bound) : random_bits(&t->state));
    return array.data;
}

static char *memory_of(kiln_binding at)
{
    return (char *)(uintptr_t)at.buffer->address + at.offset;
}

/* It is aligned no better than the plan was promised. */
static kiln_binding bind_block(const trial *t, uint64_t bytes, uint64_t alignment, const void *data)
{
    kiln_binding at = { .offset = alignment % SCHEDULE_ALIGNMENT };
    must_succeed(!kiln_buffer_create(t->stream->device, at.offset + bytes ?: 1, &at.buffer, NULL));
    if (data)
        memcpy(memory_of(at), data, bytes);
    else
        memset(memory_of(at), t->whole_runs % 2 ? 0x7b : 0xf1, bytes);
    return at;
}

static const char *compare(trial *t, const kiln_plan *plan, const kiln_binding *bound, kiln_binding workspace)
{
    bool data_error = kiln_run_check(plan, workspace, NULL);
    npy_array *outputs = NEW(t->arena, npy_array, plan->schedule.tensors.count);
    const kiln_tensor *tensor;
    for (uint32_t i = 0; (tensor = kiln_plan_tensor(plan, i)); i++) {
        if (!tensor->output && memcmp(t->inputs[i], memory_of(bound[i]), tensor->bytes) != 0)
            return "an input has changed";
        if (!tensor->output || !tensor->dtype || data_error)
            continue;
        outputs[i] = (npy_array){ tensor->dtype, tensor->rank,
                                  .data = kiln_arena_copy(t->arena, memory_of(bound[i]), tensor->bytes) };
        if (kiln_run_shape(plan, workspace, i, outputs[i].shape, NULL))
            return "an extent is out of its bounds";
    }
    if (!t->whole_runs++)
        t->outputs = data_error ? NULL : outputs;
    if (data_error != !t->outputs)
        return "only some candidates find a data error";
    return data_error ? NULL : outputs_differ(plan, t->outputs, outputs, 0, NULL);
}

static const char *run(const trial *t, const kiln_plan *plan, const kiln_binding *bound,
                       kiln_binding workspace)
{
    kiln_error error;
    return kiln_run(plan, bound, plan->schedule.tensors.count, workspace, t->stream, &error) ||
                   kiln_stream_sync(t->stream, &error)
               ? must_format(t->arena, "%s", error.message)
               : NULL;
}

const char *trial_run_whole(trial *t, const kiln_plan *plan)
{
    uint32_t count = plan->schedule.tensors.count;
    const scheduled_tensor *tensors = plan->schedule.tensors.at;
    t->inputs = t->inputs ?: NEW(t->arena, void *, count);
    kiln_binding *bound = NEW(t->arena, kiln_binding, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        if (!tensors[i].described.output && !t->inputs[i])
            t->inputs[i] = draw_input(t, &tensors[i].described);
        bound[i] = bind_block(t, tensors[i].described.bytes, tensors[i].alignment, t->inputs[i]);
    }
    bound[count] = bind_block(t, plan->schedule.workspace_bytes, 0, NULL);
    const char *fault = run(t, plan, bound, bound[count]) ?: compare(t, plan, bound, bound[count]);
    for (uint32_t i = 0; i <= count; i++)
        kiln_buffer_destroy(bound[i].buffer);
    return fault;
}

static sigjmp_buf after_block;

static void set_timer(long microseconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = microseconds }, NULL);
}

static void end_block(int signal)
{
    siglongjmp(after_block, signal);
}

/* The sanitizers call these before a report, which must not be cut short. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
void __asan_on_error(void)
{
    set_timer(0);
}

void __ubsan_on_report(void)
{
    set_timer(0);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void run_block(const driver_launch *launch)
{
    if (sigsetjmp(after_block, true))
        return;
    set_timer(BLOCK_MICROSECONDS);
    ((kiln_native_kernel *)launch->kernel)(launch->args, 0);
    set_timer(0);
}

static kiln_status launch_corners(kiln_stream *stream, const driver_launch *launch, kiln_error *error)
{
    (void)stream, (void)error;
    bool several = launch->blocks[0] > 1 || launch->blocks[1] > 1 || launch->blocks[2] > 1;
    for (uint32_t last = 0; last <= several; last++) {
        for (int d = 0; d < 3; d++)
            launch->args->first_block[d] = last * (launch->blocks[d] - 1);
        run_block(launch);
    }
    return KILN_OK;
}

const char *trial_run_corners(trial *t, const kiln_plan *plan)
{
    uint32_t count = plan->schedule.tensors.count;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), spacing = TRIAL_MOST_BYTES + GUARD_BYTES;
    uint64_t space = (count + 1) * spacing + GUARD_BYTES;
    if (plan->schedule.workspace_bytes > TRIAL_MOST_BYTES)
        return NULL;
    char *start = mmap(NULL, space, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    kiln_device *device = t->stream->device;
    kiln_buffer *all;
    if (start == MAP_FAILED || kiln_buffer_wrap(device, start, space, &all, NULL))
        return "there is not enough address space";

    kiln_binding *bound = NEW(t->arena, kiln_binding, count + 1);
    const char *fault = NULL;
    for (uint32_t i = 0; i <= count; i++) {
        const scheduled_tensor *tensor = i < count ? &plan->schedule.tensors.at[i] : NULL;
        uint64_t bytes = tensor ? tensor->described.bytes : plan->schedule.workspace_bytes;
        uint64_t end = (i + 1) * spacing, first_page = (end - bytes) & -page;
        bound[i] =
            (kiln_binding){ all, (end - bytes) & -(tensor ? tensor->alignment ?: 1 : SCHEDULE_ALIGNMENT) };
        if (mprotect(start + first_page, end - first_page,
                     tensor && !tensor->described.output ? PROT_READ : PROT_READ | PROT_WRITE))
            fault = "the system will not overcommit memory";
    }

    const kiln_driver *twin = device->driver;
    kiln_driver corners = *twin;
    corners.launch = launch_corners;
    device->driver = &corners;
    sigaction(SIGPROF, &(struct sigaction){ .sa_handler = end_block }, NULL);
    fault = fault ?: run(t, plan, bound, bound[count]);
    device->driver = twin;
    kiln_buffer_destroy(all);
    munmap(start, space);
    return fault;
}
