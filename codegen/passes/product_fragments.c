/* An MMA by cooperative matrices. A variable of them has its fragments row after row. */
#include "codegen/passes/lane_products.h"
#include "codegen/passes/passes.h"

ir_inst *get_fragment(const product *p, ir_var *fragments, int64_t number)
{
    ir_inst model = { .op = IR_MATRIX_GET,
                      .type = IR_I32,
                      .unit = p->unit,
                      .element = fragments->element,
                      .source = fragments };
    return ir_build(p->b, &model, IR_ARGS(ir_i32(p->b, number)));
}

void set_fragment(const product *p, ir_var *fragments, int64_t number, ir_inst *matrix)
{
    ir_inst model = { .op = IR_MATRIX_SET, .unit = p->unit, .element = fragments->element, .var = fragments };
    ir_build(p->b, &model, IR_ARGS(matrix, ir_i32(p->b, number)));
}

static ir_inst *load_fragment(const product *p, const factor *f, int64_t block, int64_t k)
{
    if (f->registers)
        return get_fragment(p, f->registers, (block * p->depth + k) / p->unit->k);
    bool is_b = f == &p->other;
    ir_inst model = { .op = IR_MATRIX_LOAD,
                      .type = IR_I32,
                      .unit = p->unit,
                      .element = p->unit->factor,
                      .slot = p->l->pool,
                      .imm = (is_b == f->k_is_last ? IR_COLUMN_MAJOR : 0) | (is_b ? IR_SECOND_FACTOR : 0) };
    ir_inst *pitch = ir_i32(p->b, shared_pitch(f->tile) * shared_bytes_of(f->tile) / 4);
    return ir_build(p->b, &model,
                    IR_ARGS(factor_word(p, f, block_start(p, f, block), ir_i32(p->b, k)), pitch));
}

void hold_fragments(product *p)
{
    p->a = (factor){ p->old->other, .axis = p->a.axis, .k_is_last = true };
    const int64_t steps = p->a.tile->extents[1] / p->unit->k;
    for (int64_t i = 0; i < p->sums->extents[0]; i++)
        set_fragment(p, p->sums, i, load_fragment(p, &p->a, i / steps, i % steps * p->unit->k));
}

void scale_fragments(const product *p, ir_var *scales)
{
    const int64_t across = block_count(p, &p->other);
    for (int64_t i = 0; i < p->sums->extents[0]; i++)
        ir_build(p->b, &(ir_inst){ .op = IR_MATRIX_SCALE, .unit = p->unit, .var = p->sums },
                 IR_ARGS(get_fragment(p, scales, i / across), ir_i32(p->b, i)));
}

void multiply_fragments(const product *p)
{
    int64_t down = block_count(p, &p->a), across = block_count(p, &p->other);
    ir_inst **of_a = NEW(p->b->kernel->arena, ir_inst *, down);
    for (int64_t k = 0; k < p->depth; k += p->unit->k) {
        for (int64_t i = 0; i < down; i++)
            of_a[i] = load_fragment(p, &p->a, i, k);
        for (int64_t j = 0; j < across; j++) {
            ir_inst *of_b = load_fragment(p, &p->other, j, k);
            for (int64_t i = 0; i < down; i++)
                ir_build(p->b, &(ir_inst){ .op = IR_MATRIX_MULTIPLY, .unit = p->unit, .var = p->sums },
                         IR_ARGS(of_a[i], of_b, ir_i32(p->b, i * across + j)));
        }
    }
}
