/* Lets a run's first kernel clear the status, if it makes no other use of it. A command to do that would take
   as long as a small kernel. */
#include "codegen/ir/rewrite.h"
#include "codegen/passes/passes.h"

#include <kiln/package.h>
#include <string.h>

enum { STATUS_WORDS = 2 * KILN_STATUS_ENTRIES };

static ir_slot *unused_status(const ir_kernel *kernel)
{
    ir_each_nested(inst, kernel->body)
        if (inst->slot && inst->slot->abi.kind == SLOT_STATUS)
            return NULL;
    for (uint32_t i = 0; i < kernel->slots.count; i++)
        if (kernel->slots.at[i]->abi.kind == SLOT_STATUS)
            return kernel->slots.at[i];
    return NULL;
}

/* The pointer must never be the one too many, and Vulkan 1.1 promises few descriptors. */
static bool has_room(const ir_kernel *kernel, const kiln_profile *profile)
{
    size_t pointers = 0; /* the unused status counts for it */
    for (uint32_t i = 0; i < kernel->slots.count; i++)
        pointers += kernel->slots.at[i]->abi.pointers;
    return strcmp(profile->isa, "vulkan1.1") != 0 && pointers <= MANIFEST_MOST_POINTERS &&
           sizeof(kiln_kernel_args) + (pointers + 1) * sizeof(uint64_t) <= profile->argument_bytes;
}

void clear_status(ir_kernel *kernel, const lowering_options *options)
{
    ir_slot *status = unused_status(kernel);
    if (!status || kernel->views.count || kernel->lanes < STATUS_WORDS || !has_room(kernel, options->profile))
        return;
    status->abi.kind = SLOT_STATUS_TO_CLEAR;

    ir_rewriter r = { 0 };
    ir_rewrite(kernel, &r, ir_copy);
    ir_builder *b = &r.b;
    ir_inst *zero = ir_i32(b, 0), *block = zero, *lane = ir_leaf(b, IR_LANE_ID, IR_I32, kernel->lanes);
    for (int axis = 0; axis < 3; axis++)
        block = ir_binary(b, IR_OR, block, ir_leaf(b, IR_BLOCK_ID, IR_I32, axis));
    ir_begin(b, IR_IF, ir_with(b, IR_EQ, block, 0));
    ir_inst *given =
        ir_build(b, &(ir_inst){ .op = IR_PRESENT, .type = IR_BOOL, .slot = status }, IR_ARGS(zero));
    ir_store(b, status, KILN_U32, zero, ir_resize(b, IR_I64, lane),
             ir_binary(b, IR_AND, given, ir_with(b, IR_ULT, lane, STATUS_WORDS)), zero);
    ir_end(b);
}
