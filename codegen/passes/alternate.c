/* Has the two warp groups of a fed loop take turns at the work between its products.

   Left alone they keep step: both multiply at once, and the matrix unit then idles while both do the rest.
   If only one at a time may do the rest, the other multiplies meanwhile. */
#include "codegen/passes/passes.h"

static ir_inst *baton(ir_kernel *kernel, int64_t what)
{
    ir_inst *inst = NEW(kernel->arena, ir_inst, 1);
    *inst = (ir_inst){ .op = IR_BATON, .imm = what };
    return inst;
}

/* At a barrier, the group that has the baton would wait for the one that waits for the baton. */
static bool has_barrier(const ir_inst *loop)
{
    ir_each_nested(inst, loop->blocks)
        if (inst->op == IR_BARRIER)
            return true;
    return false;
}

static ir_inst *next_sync(ir_inst *from, int64_t how)
{
    while (from && !(from->op == IR_MATRIX_SYNC && from->imm == how))
        from = from->next;
    return from;
}

/* The baton is passed once the next product is under way: ptxas would move it ahead of mere arithmetic. */
static bool bracket_work(ir_kernel *kernel, const ir_inst *loop)
{
    ir_inst *ended = next_sync(loop->blocks->first, 0), *started = next_sync(ended, IR_SYNC_START);
    while (started && started->op != IR_MATRIX_MULTIPLY)
        started = started->next;
    if (!started)
        return false;
    ir_insert_before(ended->next, baton(kernel, IR_BATON_TAKE));
    ir_insert_before(started->next, baton(kernel, IR_BATON_PASS));
    return true;
}

void alternate_groups(ir_kernel *kernel, const lowering_options *options)
{
    (void)options;
    if (!kernel->views.count || kernel->lanes != 2 * WARP_GROUP_LANES)
        return;
    const ir_inst *roles = kernel->body->first;
    while (roles->op != IR_IF || roles->args[0]->op != IR_IS_PRODUCER)
        roles = roles->next;
    ir_block *block = &roles->blocks[1];
    bool any = false;
    ir_each_nested(inst, block)
        any |= inst->op == IR_FOR && is_fed(inst) && !has_barrier(inst) && bracket_work(kernel, inst);
    if (!any)
        return;
    ir_insert_before(block->first, baton(kernel, IR_BATON_FIRST));
    ir_append(block, baton(kernel, IR_BATON_LAST));
}
