/* An outermost EACH is always spread over the lanes. One inside it can be too, unless the outer turn relies
   on order: then several lanes would have to work on that turn in step, and no barrier can stand there. Such
   an inner EACH is just a loop of the lane that has the outer turn. */
#include "codegen/passes/nests.h"

#include "codegen/passes/effects.h"

/* The outer turn falls into parts: each inner nest, and what is left around them. */
typedef struct {
    const ir_inst *part;
    bool several_parts;
    unsigned how;
} usage;

static const ir_inst *part_of(const ir_inst *outer, const ir_inst *inst)
{
    const ir_inst *part = outer;
    for (const ir_inst *each = ir_enclosing_each(inst); each != outer; each = ir_enclosing_each(each))
        part = each;
    return part;
}

static bool can_spread_inner_loops(const ir_kernel *kernel, const ir_inst *outer)
{
    usage *usages = NULL;
    ir_each_nested(inst, outer->blocks) {
        if (inst->op != IR_EACH || ir_enclosing_each(inst) != outer)
            continue;
        if (ir_enclosing_loop(inst) != outer)
            return false;
        usages = usages ? usages : NEW(kernel->arena, usage, resource_count(kernel));
    }
    if (!usages)
        return false;
    ir_each_nested(inst, outer->blocks) {
        effect e = effect_of(kernel, inst);
        const ir_inst *part = part_of(outer, inst);
        if (e.how && inst->var && inst->var->turn == outer && part != outer && inst->var->rank > 0)
            return false;
        if (!e.how || (inst->var && inst->var->turn))
            continue;
        usage *u = &usages[e.resource];
        u->several_parts |= u->part && u->part != part;
        u->part = part;
        u->how |= e.how;
        /* Every lane that shares the outer turn runs the part around the nests, so that may not update in
         * place. */
        if ((u->several_parts && u->how & WRITES) || (part == outer && u->how == (READS | WRITES)))
            return false;
    }
    return true;
}

bool *find_spread_loops(ir_kernel *kernel)
{
    bool *spread = NEW(kernel->arena, bool, kernel->inst_count),
         *spreads_inner = NEW(kernel->arena, bool, kernel->inst_count);
    ir_each_nested(inst, kernel->body) {
        if (inst->op != IR_EACH)
            continue;
        const ir_inst *outer = ir_enclosing_each(inst);
        spread[inst->id] = !outer || spreads_inner[outer->id];
        spreads_inner[inst->id] = spread[inst->id] && can_spread_inner_loops(kernel, inst);
    }
    return spread;
}
