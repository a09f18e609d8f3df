/* kiln_call: both phases in one go, on host memory, with a buffer per tensor and a stream of its own. */
#include "runtime/error.h"
#include "runtime/plan.h"

#include <stdlib.h>

struct kiln_result {
    kiln_arena arena; /* holds the result itself too, but not the outputs' elements */
    kiln_plan *plan;
    KILN_LIST(kiln_tensor) outputs;
};

static kiln_status no_memory(const kiln_operator *op, kiln_error *error)
{
    return kiln_fail(error, KILN_OUT_OF_MEMORY, "%s: out of memory", kiln_operator_name(op));
}

/* `args` has one of this name, or the plan would not have the input. */
static const void *data_named(const kiln_arg *args, const char *name)
{
    while (!kiln_same_name(args->name, name))
        args++;
    return args->data;
}

static kiln_status bind(const kiln_plan *plan, const kiln_arg *args, kiln_binding *tensors,
                        kiln_binding *workspace, kiln_error *error)
{
    kiln_status status = KILN_OK;
    const kiln_tensor *tensor;
    for (size_t i = 0; !status && (tensor = kiln_plan_tensor(plan, i)); i++) {
        if (!tensor->bytes)
            continue;
        const void *data = tensor->output ? NULL : data_named(args, tensor->name);
        if (!tensor->output && !data)
            return kiln_fail(error, KILN_INVALID, "the input %s has no data", tensor->name);
        status = kiln_buffer_create(plan->device, tensor->bytes, &tensors[i].buffer, error);
        if (!status && data)
            status = kiln_buffer_write(tensors[i].buffer, 0, data, tensor->bytes, error);
    }
    if (!status && plan->schedule.workspace_bytes)
        status = kiln_buffer_create(plan->device, plan->schedule.workspace_bytes, &workspace->buffer, error);
    return status;
}

static kiln_status fetch_output(kiln_result *result, size_t index, kiln_buffer *buffer,
                                kiln_binding workspace, kiln_error *error)
{
    const kiln_plan *plan = result->plan;
    kiln_tensor *output = &result->outputs.at[result->outputs.count++];
    *output = *kiln_plan_tensor(plan, index);
    int64_t *shape = kiln_arena_alloc(&result->arena, (size_t)output->rank, sizeof *shape);
    kiln_status status =
        shape ? kiln_run_shape(plan, workspace, index, shape, error) : no_memory(plan->op, error);
    if (status)
        return status;
    output->shape = shape;
    output->bytes = kiln_dtype_bytes(output->dtype);
    for (int d = 0; d < output->rank; d++)
        output->bytes *= (uint64_t)shape[d];
    if (!(output->data = malloc(output->bytes ? output->bytes : 1)))
        return no_memory(plan->op, error);
    if (output->bytes)
        status = kiln_buffer_read(buffer, 0, output->data, output->bytes, error);
    return kiln_prefix_operator(plan->op, status, error);
}

static kiln_status run_once(kiln_result *result, const kiln_arg *args, kiln_error *error)
{
    const kiln_plan *plan = result->plan;
    size_t count = plan->schedule.tensors.count;
    kiln_binding *tensors = kiln_arena_alloc(&result->arena, count, sizeof *tensors), workspace = { 0 };
    result->outputs.at = kiln_arena_alloc(&result->arena, count, sizeof *result->outputs.at);
    if (!tensors || !result->outputs.at)
        return no_memory(plan->op, error);

    kiln_stream *stream = NULL;
    kiln_status status = bind(plan, args, tensors, &workspace, error);
    if (!status)
        status = kiln_stream_create(plan->device, &stream, error);
    if (kiln_prefix_operator(plan->op, status, error) ||
        (status = kiln_run(plan, tensors, count, workspace, stream, error)) ||
        (status = kiln_prefix_operator(plan->op, kiln_stream_sync(stream, error), error)) ||
        (status = kiln_run_check(plan, workspace, error)))
        goto clean_up;
    for (size_t i = 0; !status && i < count; i++)
        if (kiln_plan_tensor(plan, i)->output && kiln_plan_tensor(plan, i)->dtype)
            status = fetch_output(result, i, tensors[i].buffer, workspace, error);

clean_up:
    kiln_stream_destroy(stream);
    kiln_buffer_destroy(workspace.buffer);
    for (size_t i = 0; i < count; i++)
        kiln_buffer_destroy(tensors[i].buffer);
    return status;
}

kiln_status kiln_call(const kiln_operator *op, kiln_device *device, const kiln_arg *args, size_t arg_count,
                      const kiln_plan_options *options, kiln_result **result, kiln_error *error)
{
    if (result)
        *result = NULL;
    if (!op || !device || !result)
        return kiln_fail(error, KILN_INVALID, "kiln_call: an argument is NULL");
    kiln_arena arena = { 0 };
    kiln_result *made = kiln_arena_alloc(&arena, 1, sizeof *made);
    if (!made)
        return no_memory(op, error);
    made->arena = arena;
    kiln_status status;
    if ((status = kiln_current_args(op, &args, arg_count, &made->arena, error)) ||
        (status = kiln_plan_create(op, device, args, arg_count, options, &made->plan, error)) ||
        (status = run_once(made, args, error)))
        kiln_result_destroy(made);
    else
        *result = made;
    return status;
}

const kiln_tensor *kiln_result_at(const kiln_result *result, size_t index)
{
    return result && index < result->outputs.count ? &result->outputs.at[index] : NULL;
}

const kiln_tensor *kiln_result_find(const kiln_result *result, const char *name)
{
    const kiln_tensor *output;
    for (size_t i = 0; name && (output = kiln_result_at(result, i)); i++)
        if (!strcmp(output->name, name))
            return output;
    return NULL;
}

const kiln_plan *kiln_result_plan(const kiln_result *result)
{
    return result ? result->plan : NULL;
}

void kiln_result_destroy(kiln_result *result)
{
    if (!result)
        return;
    for (uint32_t i = 0; i < result->outputs.count; i++)
        free(result->outputs.at[i].data);
    kiln_plan_destroy(result->plan);
    kiln_arena arena = result->arena;
    kiln_arena_free(&arena);
}
