/* Runs. All checks come before the first command, so a refused run queues nothing. Nothing here allocates. */
#include "runtime/error.h"
#include "runtime/plan.h"

#include <inttypes.h>

/* An empty tensor needs no buffer, but a kernel in host code tells it from an absent one by its pointer. */
enum { EMPTY_ADDRESS = 256 };

static uint64_t address_of(kiln_binding at)
{
    return at.buffer ? at.buffer->address + at.offset : 0;
}

static kiln_status check_runnable(const kiln_plan *plan, kiln_error *error)
{
    if (!plan)
        return kiln_fail(error, KILN_INVALID, "the plan is NULL");
    if (!plan->device)
        return kiln_fail(error, KILN_INVALID,
                         "%s: the plan was made for the profile %s with no device, so it cannot run",
                         kiln_operator_name(plan->op), plan->profile->name);
    return plan->kernels ? KILN_OK : kiln_refuse_unbuilt(plan, error);
}

static kiln_status check_binding(const kiln_plan *plan, const char *name, kiln_binding at, uint64_t bytes,
                                 uint64_t alignment, bool written, kiln_error *error)
{
    if (!bytes)
        return KILN_OK;
    if (!at.buffer || (at.buffer->bytes == KILN_ALL_MEMORY && !address_of(at)))
        return kiln_fail(error, KILN_INVALID, "%s has no %s", name,
                         at.buffer ? "memory: its pointer is NULL" : "buffer");
    if (at.buffer->device != plan->device)
        return kiln_fail(error, KILN_INVALID, "the buffer of %s belongs to another device than the plan",
                         name);
    if (written && at.buffer->read_only)
        return kiln_fail(error, KILN_INVALID, "the buffer of %s is read-only", name);
    if (at.offset > at.buffer->bytes || bytes > at.buffer->bytes - at.offset)
        return kiln_fail(error, KILN_INVALID,
                         "%s needs %" PRIu64 " bytes at offset %" PRIu64 ", but its buffer has %" PRIu64,
                         name, bytes, at.offset, at.buffer->bytes);
    if (address_of(at) & (alignment - 1))
        return kiln_fail(error, KILN_INVALID,
                         "%s is at offset %" PRIu64 ", but the plan needs it aligned to %" PRIu64 " bytes",
                         name, at.offset, alignment);
    return KILN_OK;
}

static kiln_status check_workspace(const kiln_plan *plan, kiln_binding workspace, kiln_error *error)
{
    return check_binding(plan, "the workspace", workspace, plan->schedule.workspace_bytes, SCHEDULE_ALIGNMENT,
                         true, error);
}

static bool overlap(kiln_binding a, uint64_t a_bytes, kiln_binding b, uint64_t b_bytes)
{
    return a_bytes && b_bytes && address_of(a) < address_of(b) + b_bytes &&
           address_of(b) < address_of(a) + a_bytes;
}

static kiln_status check_output_overlap(const kiln_schedule *schedule, const kiln_binding *tensors,
                                        uint32_t index, kiln_error *error)
{
    const scheduled_tensor *output = &schedule->tensors.at[index];
    for (uint32_t i = 0; i < schedule->tensors.count; i++) {
        const scheduled_tensor *other = &schedule->tensors.at[i];
        if (i == index ||
            !overlap(tensors[index], output->described.bytes, tensors[i], other->described.bytes))
            continue;
        bool may_replace = output->may_replace == (int)i;
        if (may_replace && address_of(tensors[index]) == address_of(tensors[i]) && other->dense &&
            other->count == output->count && other->described.bytes == output->described.bytes)
            continue;
        return kiln_fail(error, KILN_INVALID, "the output %s overlaps %s%s", output->described.name,
                         other->described.name,
                         may_replace ? "; in place, they must match element for element" : "");
    }
    return KILN_OK;
}

static kiln_status check_bindings(const kiln_plan *plan, const kiln_binding *tensors, size_t tensor_count,
                                  kiln_binding workspace, const kiln_stream *stream, kiln_error *error)
{
    const kiln_schedule *schedule = &plan->schedule;
    if (!stream || stream->device != plan->device)
        return kiln_fail(error, KILN_INVALID, "the stream %s",
                         stream ? "belongs to another device than the plan" : "is NULL");
    if (tensor_count != schedule->tensors.count || (tensor_count && !tensors))
        return kiln_fail(error, KILN_INVALID, "the plan has %u tensors, but the run binds %zu",
                         schedule->tensors.count, tensors ? tensor_count : 0);
    kiln_status status = check_workspace(plan, workspace, error);
    for (uint32_t i = 0; !status && i < tensor_count; i++) {
        const scheduled_tensor *tensor = &schedule->tensors.at[i];
        status = check_binding(plan, tensor->described.name, tensors[i], tensor->described.bytes,
                               tensor->alignment, tensor->described.output, error);
    }
    for (uint32_t i = 0; !status && i < tensor_count; i++) {
        const kiln_tensor *tensor = &schedule->tensors.at[i].described;
        if (overlap(workspace, schedule->workspace_bytes, tensors[i], tensor->bytes))
            return kiln_fail(error, KILN_INVALID, "the workspace overlaps %s", tensor->name);
        if (tensor->output)
            status = check_output_overlap(schedule, tensors, i, error);
    }
    return status;
}

static kiln_status queue_launch(const kiln_plan *plan, uint32_t index, const kiln_binding *tensors,
                                kiln_binding workspace, kiln_stream *stream, kiln_error *error)
{
    const scheduled_launch *launch = &plan->schedule.launches.at[index];
    uint32_t bytes =
        kiln_argument_bytes(launch->build, launch->pointer_count); /* within the profile's limit */
    kiln_kernel_args *args = __builtin_alloca_with_align(bytes, 128);
    *args = (kiln_kernel_args){ 0 };

    kiln_binding bindings[MANIFEST_MOST_POINTERS + 1];
    uint64_t *next = args->pointers, tensor_bytes = 0;
    for (uint32_t i = 0; i < launch->pointer_count; i++) {
        scheduled_pointer pointer = launch->pointers[i];
        bool is_tensor = pointer.kind == POINTER_TENSOR;
        args->present |= (uint32_t)(pointer.kind != POINTER_NULL) << i;
        bindings[i] = (kiln_binding){ 0 };
        tensor_bytes += is_tensor ? plan->schedule.tensors.at[pointer.at].described.bytes : 0;
        if (is_tensor && plan->schedule.tensors.at[pointer.at].count)
            bindings[i] = tensors[pointer.at];
        if (pointer.kind == POINTER_WORKSPACE && plan->schedule.workspace_bytes)
            bindings[i] = (kiln_binding){ workspace.buffer, workspace.offset + pointer.at };
        *next++ = is_tensor && !bindings[i].buffer ? EMPTY_ADDRESS : address_of(bindings[i]);
    }
    bindings[launch->pointer_count] = (kiln_binding){ plan->constants.buffer, plan->constants.offset };
    kiln_binding tiling = { 0 };
    if (launch->build->tiling_by_address)
        *next++ = address_of(tiling = bindings[launch->pointer_count]);
    memcpy(next, plan->schedule.tiling, launch->build->tiling_inline_bytes);

    driver_launch command = { plan->kernels[index],
                              { launch->blocks[0], launch->blocks[1], launch->blocks[2] },
                              args,
                              bytes,
                              bindings,
                              tensor_bytes,
                              launch->views,
                              launch->build->views.count,
                              launch->build->resident,
                              tiling };
    return plan->device->driver->launch(stream, &command, error);
}

kiln_status kiln_run(const kiln_plan *plan, const kiln_binding *tensors, size_t tensor_count,
                     kiln_binding workspace, kiln_stream *stream, kiln_error *error)
{
    kiln_status status = check_runnable(plan, error);
    if (status)
        return status;
    status = check_bindings(plan, tensors, tensor_count, workspace, stream, error);
    if (!status && plan->schedule.zeroed_bytes)
        status = plan->device->driver->clear(stream, workspace, plan->schedule.zeroed_bytes, error);
    for (uint32_t i = 0; !status && i < plan->schedule.launches.count; i++)
        status = queue_launch(plan, i, tensors, workspace, stream, error);
    return kiln_prefix_operator(plan->op, status, error);
}

static kiln_status read_status(const kiln_plan *plan, kiln_binding workspace,
                               uint64_t entries[KILN_STATUS_ENTRIES], kiln_error *error)
{
    kiln_status status = check_workspace(plan, workspace, error);
    if (!status)
        status = plan->device->driver->read(workspace, entries, SCHEDULE_STATUS_BYTES, error);
    return kiln_prefix_operator(plan->op, status, error);
}

bool kiln_plan_needs_check(const kiln_plan *plan)
{
    return plan && plan->op->prototype.has_status;
}

kiln_status kiln_run_check(const kiln_plan *plan, kiln_binding workspace, kiln_error *error)
{
    uint64_t entries[KILN_STATUS_ENTRIES];
    kiln_status status = check_runnable(plan, error);
    if (!status && plan->device->driver->check_results)
        status =
            kiln_prefix_operator(plan->op, plan->device->driver->check_results(plan->device, error), error);
    if (status || !plan->op->prototype.has_status || (status = read_status(plan, workspace, entries, error)))
        return status;

    const manifest_operator *op = plan->op->prototype.op;
    const char *message = NULL;
    uint32_t lowest = UINT32_MAX; /* which is also what an entry with no error reads as */
    for (const manifest_member *member = op->members.at; member < op->members.at + op->members.count;
         member++) {
        uint32_t position = ~(uint32_t)entries[member->status_entry];
        if (member->kind == MEMBER_DATA_ERROR && position < lowest) {
            lowest = position;
            message = member->text;
        }
    }
    if (!message)
        return KILN_OK;
    return kiln_fail(error, KILN_DATA_ERROR, "%s: %s, at position %u%s", op->name, message, lowest,
                     lowest == KILN_LAST_ERROR_POSITION ? " or later" : "");
}

kiln_status kiln_run_shape(const kiln_plan *plan, kiln_binding workspace, size_t index, int64_t *shape,
                           kiln_error *error)
{
    kiln_status status = check_runnable(plan, error);
    if (status)
        return status;
    const manifest_operator *op = plan->op->prototype.op;
    const kiln_tensor *tensor = kiln_plan_tensor(plan, index);
    if (!tensor)
        return kiln_fail(error, KILN_INVALID, "%s: the plan has %u tensors, so there is none at index %zu",
                         op->name, plan->schedule.tensors.count, index);
    if (!tensor->rank)
        return KILN_OK;
    if (!shape)
        return kiln_fail(error, KILN_INVALID, "%s: the place for the shape is NULL", op->name);

    uint64_t entries[KILN_STATUS_ENTRIES], outermost = (uint64_t)tensor->shape[0];
    int data_dim = plan->schedule.tensors.at[index].data_dim;
    if (data_dim != NO_INDEX) {
        if ((status = read_status(plan, workspace, entries, error)))
            return status;
        outermost = entries[op->members.at[data_dim].status_entry];
        if (outermost > (uint64_t)tensor->shape[0])
            return kiln_fail(error, KILN_DEVICE_FAILED,
                             "%s: the workspace gives %s as %" PRId64 ", outside 0 to %" PRId64
                             "; either no run has finished with it, or a kernel is at fault",
                             op->name, op->members.at[data_dim].name, (int64_t)outermost, tensor->shape[0]);
    }
    memcpy(shape, tensor->shape, (size_t)tensor->rank * sizeof *shape);
    shape[0] = (int64_t)outermost;
    return KILN_OK;
}
