/* A lane's part of an MMA. This finds its factors in shared memory, and leaves the rest to the file for its
   kind of unit. */
#include "codegen/passes/lane_products.h"

ir_inst *const *factor_indices(const factor *f, ir_inst *line, ir_inst *k, ir_inst *room[3])
{
    room[0] = f->ring_place;
    room[1] = f->k_is_last ? line : k;
    room[2] = f->k_is_last ? k : line;
    return room + 3 - f->tile->rank;
}

ir_inst *factor_word(const product *p, const factor *f, ir_inst *line, ir_inst *k)
{
    return shared_word_at(p->b, f->tile, factor_indices(f, line, k, (ir_inst *[3]){ 0 }));
}

ir_inst *block_start(const product *p, const factor *f, int64_t block)
{
    int size = f == &p->a ? p->unit->m : p->unit->n;
    ir_inst *group = lane_bits(p->l, f->axis->group_shift, f->axis->group_bits);
    return ir_with(p->b, IR_ADD, ir_with(p->b, IR_MUL, group, size), block * size << f->axis->group_bits);
}

int64_t block_count(const product *p, const factor *f)
{
    return f->axis->extent / (f == &p->a ? p->unit->m : p->unit->n) >> f->axis->group_bits;
}

static product describe(lane_builder *l, const ir_inst *old, ir_var *sums)
{
    const ir_layout *const *axes = old->var->axes;
    return (product){ l,
                      &l->b,
                      old,
                      old->unit,
                      sums,
                      { .axis = axes[0] },
                      { .axis = axes[1] },
                      0,
                      ir_layout_registers(axes[0]),
                      ir_layout_registers(axes[1]) };
}

void build_product(lane_builder *l, const ir_inst *old, ir_var *sums, ir_var *a, ir_inst *const *ring_places)
{
    product p = describe(l, old, sums);
    p.a = (factor){ old->source, a, ring_places[0], p.a.axis, !(old->imm & IR_TRANS_A) };
    p.other = (factor){ old->other, NULL, ring_places[1], p.other.axis, old->imm & IR_TRANS_B };
    p.depth = old->source->extents[old->source->rank - 2 + p.a.k_is_last];
    if (!p.unit)
        multiply_scalars(&p);
    else if (p.unit->kind == UNIT_COOPERATIVE)
        multiply_fragments(&p);
    else if (p.unit->kind == UNIT_WARP_GROUP)
        multiply_in_background(&p);
    else
        multiply_pieces(&p);
}

void tend_product(lane_builder *l, const ir_inst *old, ir_var *sums, ir_var *source, ir_inst *probe)
{
    product p = describe(l, old, sums);
    if (probe)
        convert_fragments(&p, source, probe);
    else if (old->op == IR_MMA_HOLD)
        hold_fragments(&p);
    else if (old->op == IR_MMA_SCALE)
        scale_fragments(&p, source);
    else
        sync_sums(&p, IR_SYNC_DRAIN);
}
