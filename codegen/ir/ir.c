#include "codegen/ir/ir.h"

#include "tiling/dtype.h"

const ir_op_info ir_ops[IR_OP_COUNT] = {
#define OP(id, name, operands, blocks, traits) { name, operands, blocks, traits },
#include "codegen/ir/ops.def"
#undef OP
};

static ir_inst *first_from_block(const ir_inst *owner, ptrdiff_t block)
{
    for (; block < ir_ops[owner->op].blocks; block++)
        if (owner->blocks[block].first)
            return owner->blocks[block].first;
    return NULL;
}

ir_inst *ir_following(const ir_inst *inst, const ir_block *within)
{
    ir_inst *found = first_from_block(inst, 0);
    while (!found) {
        if (inst->next || inst->parent == within)
            return inst->next;
        const ir_inst *owner = inst->parent->owner;
        found = first_from_block(owner, inst->parent - owner->blocks + 1);
        inst = owner;
    }
    return found;
}

static void link_between(ir_block *block, ir_inst *previous, ir_inst *next, ir_inst *inst)
{
    inst->parent = block;
    inst->previous = previous;
    inst->next = next;
    *(previous ? &previous->next : &block->first) = inst;
    *(next ? &next->previous : &block->last) = inst;
}

void ir_append(ir_block *block, ir_inst *inst)
{
    link_between(block, block->last, NULL, inst);
}

void ir_insert_before(ir_inst *place, ir_inst *inst)
{
    link_between(place->parent, place->previous, place, inst);
}

/* `next` stays as it was, so that a walk can go on. */
void ir_remove(ir_inst *inst)
{
    *(inst->previous ? &inst->previous->next : &inst->parent->first) = inst->next;
    *(inst->next ? &inst->next->previous : &inst->parent->last) = inst->previous;
}

static void number_block(ir_kernel *kernel, ir_block *block)
{
    ir_each(inst, block) {
        inst->id = kernel->inst_count++;
        if (inst->op == IR_VAR)
            inst->var->id = kernel->var_count++;
        for (int i = 0; i < ir_ops[inst->op].blocks; i++)
            number_block(kernel, &inst->blocks[i]);
        inst->last_id = kernel->inst_count - 1;
    }
}

void ir_number(ir_kernel *kernel)
{
    kernel->inst_count = kernel->var_count = 0;
    number_block(kernel, kernel->body);
}

ir_slot *ir_add_slot(ir_kernel *kernel, ir_slot slot)
{
    ir_slot *added = NEW(kernel->arena, ir_slot, 1);
    *added = slot;
    added->id = (int)kernel->slots.count;
    PUSH(kernel->arena, kernel->slots, added);
    return added;
}

int64_t ir_var_elements(const ir_var *var)
{
    int64_t count = 1;
    for (int axis = 0; axis < var->rank; axis++)
        count *= var->extents[axis];
    return count;
}

ir_inst *ir_enclosing_loop(const ir_inst *inst)
{
    ir_inst *owner = inst->parent->owner;
    while (owner && owner->op == IR_IF)
        owner = owner->parent->owner;
    return owner;
}

ir_inst *ir_enclosing_each(const ir_inst *inst)
{
    ir_inst *owner = inst->parent->owner;
    while (owner && owner->op != IR_EACH)
        owner = owner->parent->owner;
    return owner;
}

ir_var *ir_var_written(const ir_inst *inst)
{
    return inst->op == IR_VAR || inst->op == IR_GET || inst->op == IR_TILE_STORE ? NULL : inst->var;
}

ir_var *ir_var_read(const ir_inst *inst)
{
    return inst->op == IR_GET || inst->op == IR_TILE_STORE || inst->op == IR_VAR_ATOMIC ? inst->var
                                                                                        : inst->source;
}

ir_type ir_type_of(kiln_dtype element)
{
    if (element == KILN_BOOL)
        return IR_BOOL;
    return element == KILN_F32 ? IR_F32 : ir_element_bytes(element) == 8 ? IR_I64 : IR_I32;
}

int ir_element_bytes(kiln_dtype element)
{
    return (int)kiln_dtype_bytes(element);
}

bool ir_is_signed(kiln_dtype element)
{
    return element == KILN_S8 || element == KILN_I16 || element == KILN_I32 || element == KILN_I64;
}

bool ir_is_float(kiln_dtype element)
{
    return element == KILN_F32 || element == KILN_F16 || element == KILN_BF16;
}
