#include "codegen/passes/product_tiles.h"

ir_var *declare_laid_out(ir_builder *b, const ir_var *like, ir_layout rows, ir_layout columns)
{
    ir_layout *axes = NEW(b->kernel->arena, ir_layout, 2);
    axes[0] = rows;
    axes[1] = columns;
    return ir_declare(b, (ir_var){ .name = like->name,
                                   .element = like->element,
                                   .rank = 2,
                                   .extents = { rows.extent, columns.extent },
                                   .pinned = true,
                                   .axes = { &axes[0], &axes[1] } });
}

void copy_matrix(ir_builder *b, ir_var *to, ir_var *from, bool adding)
{
    ir_inst *at[2];
    for (int axis = 0; axis < 2; axis++)
        at[axis] = ir_turn(b, ir_begin(b, IR_EACH, ir_i32(b, to->extents[axis])));
    ir_inst *value = ir_get(b, from, at);
    if (adding)
        value = ir_binary(b, to->element == KILN_F32 ? IR_FADD : IR_ADD, ir_get(b, to, at), value);
    ir_set(b, to, at, value);
    ir_end(b);
    ir_end(b);
}

/* Rows are as long whatever the element, so that all rooms can lie in one place. */
static ir_var *declare_room(ir_builder *b, const matrix_unit *unit, kiln_dtype element)
{
    return ir_declare(b,
                      (ir_var){ .name = "fragments",
                                .element = element,
                                .rank = 2,
                                .extents = { (int64_t)b->kernel->lanes / unit->subgroup * unit->m, unit->n },
                                .shared = true,
                                .is_room = true,
                                .packed = true,
                                .pitch = (unit->n + 4) * 4 / ir_element_bytes(element) });
}

/* A new one stands before the kernel's statement that is being built, so that no loop repeats it. */
static ir_inst *probe_for(ir_builder *b, const matrix_unit *unit, kiln_dtype element)
{
    ir_block *const here = b->block, *const body = b->kernel->body;
    ir_each(inst, body)
        if (inst->op == IR_MMA_PROBE && inst->unit == unit && inst->other->element == element)
            return inst;
    ir_inst *const statement = body->last;
    b->block = body;
    ir_inst model = {
        .op = IR_MMA_PROBE, .type = IR_BOOL, .unit = unit, .other = declare_room(b, unit, element)
    };
    ir_inst *probe = ir_build(b, &model, 0, NULL);
    b->block = here;
    if (here != body) {
        ir_remove(statement);
        ir_append(body, statement);
    }
    return probe;
}

ir_var *convert_tile(ir_builder *b, const matrix_unit *unit, ir_var *from)
{
    ir_inst *probe = probe_for(b, unit, from->element);
    ir_var *to = declare_laid_out(b, from, *from->axes[0], *from->axes[1]);
    to->fragments = from->fragments ? NULL : unit;
    ir_inst model = { .op = from->fragments ? IR_MMA_FINISH : IR_MMA_HOLD,
                      .unit = unit,
                      .var = to,
                      .source = from,
                      .other = declare_room(b, unit, from->element) };
    ir_build(b, &model, 1, &probe);
    return to;
}
