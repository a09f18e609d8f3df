#include "codegen/passes/product_spans.h"

static bool touches(const ir_inst *inst, const ir_var *var)
{
    return inst->var == var || inst->source == var || inst->other == var;
}

static const ir_inst *first_to_touch(const ir_inst *statement, const ir_var *var)
{
    for (const ir_inst *inst = statement; inst && inst != statement->next;
         inst = ir_following(inst, statement->parent))
        if (touches(inst, var))
            return inst;
    return NULL;
}

/* If the nest does nothing but set every element of the matrix, gives that SET. */
static const ir_inst *whole_assignment(const ir_inst *nest, const ir_var *matrix)
{
    if (nest->op != IR_EACH || ir_enclosing_each(nest) || !ir_is(nest->args[0], matrix->extents[0]))
        return NULL;
    const ir_inst *set = NULL;
    ir_each_nested(inst, nest->blocks) {
        if (inst->op == IR_SET && !set)
            set = inst;
        else if (inst->op != IR_EACH && inst->op != IR_GET && !ir_has(inst, OP_PURE))
            return NULL;
    }
    const ir_inst *inner = set ? set->parent->owner : NULL;
    return set && set->var == matrix && set->args[0] == nest && set->args[1] == inner &&
                   inner->parent == nest->blocks && ir_is(inner->args[0], matrix->extents[1])
               ? set
               : NULL;
}

const ir_var *row_scales_in(const ir_inst *nest, const ir_var *sums)
{
    const ir_inst *set = whole_assignment(nest, sums);
    for (int i = 0; set && set->args[2]->op == IR_FMUL && i < 2; i++) {
        const ir_inst *old = set->args[2]->args[i], *scale = set->args[2]->args[!i];
        if (old->op == IR_GET && old->var == sums && old->args[0] == nest && old->args[1] == set->args[1] &&
            scale->op == IR_GET && scale->var->rank == 1 && scale->args[0] == nest)
            return scale->var;
    }
    return NULL;
}

bool is_zero_before(const ir_inst *statement, const ir_var *sums)
{
    const ir_inst *last = statement->previous;
    while (last && !first_to_touch(last, sums))
        last = last->previous;
    const ir_inst *set = last ? whole_assignment(last, sums) : NULL;
    return set && ir_is(set->args[2], 0);
}

static bool is_only_user(const ir_inst *loop, const ir_inst *mma, bool scaling)
{
    for (int i = 0; i < ir_ops[loop->op].blocks; i++)
        ir_each_nested(inst, &loop->blocks[i]) {
            const ir_inst *nest = inst;
            while (ir_enclosing_each(nest))
                nest = ir_enclosing_each(nest);
            if (inst != mma && touches(inst, mma->var) && !(scaling && row_scales_in(nest, mma->var)))
                return false;
        }
    return true;
}

const ir_inst *span_of_sums(const ir_inst *mma, bool scaling)
{
    const ir_inst *span = mma;
    for (const ir_inst *around = mma->parent->owner; around && is_only_user(around, mma, scaling);
         around = around->parent->owner)
        if (around->op != IR_IF && (is_only_user(around, mma, false) || is_zero_before(around, mma->var)))
            span = around;
    return span;
}

static bool changes(const ir_inst *loop, const ir_var *tile)
{
    for (int i = 0; i < ir_ops[loop->op].blocks; i++)
        ir_each_nested(inst, &loop->blocks[i])
            if (inst->var == tile && inst->op != IR_GET)
                return true;
    return false;
}

const ir_inst *span_of_factor(const ir_inst *mma)
{
    const ir_inst *span = NULL;
    for (const ir_inst *around = mma->parent->owner; around; around = around->parent->owner)
        if (!changes(around, mma->source))
            span = around->op == IR_IF ? span : around;
        else if (around->op == IR_FOR && around->imm > 1)
            return NULL; /* it may become a ring, which only an MMA can read */
    return span;
}
