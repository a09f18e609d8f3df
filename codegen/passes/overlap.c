/* Lets a turn's last products run while the ring's one place is filled again.

   The `early` barrier, which frees the place, need only follow the last load of a fragment. But a Vulkan
   driver moves no product across it. */
#include "codegen/passes/passes.h"

/* They take registers until then. */
enum { MOST_WAITING_FRAGMENTS = 8 };

/* `waits` marks those fragments, by id. */
static void delay_products(ir_inst *barrier, bool *waits)
{
    int fragments = 0;
    for (ir_inst *inst = barrier->previous, *previous; inst; inst = previous) {
        previous = inst->previous;
        if (ir_has(inst, OP_PURE) || inst->op == IR_MATRIX_LOAD)
            continue;
        if (inst->op != IR_MATRIX_MULTIPLY || inst->unit->kind != UNIT_COOPERATIVE)
            return;
        for (int i = 0; i < 2; i++) {
            fragments += !waits[inst->args[i]->id];
            waits[inst->args[i]->id] = true;
        }
        if (fragments > MOST_WAITING_FRAGMENTS)
            return;
        ir_remove(inst);
        ir_insert_before(barrier->next, inst);
    }
}

void overlap_products(ir_kernel *kernel, const lowering_options *options)
{
    (void)options;
    ir_number(kernel);
    bool *waits = NEW(kernel->arena, bool, kernel->inst_count);
    ir_each_nested(inst, kernel->body)
        if (inst->op == IR_BARRIER && inst->early && inst->next)
            delay_products(inst, waits);
}
