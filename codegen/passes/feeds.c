/* Finds the loads of a tile_pipeline that a producer can make as bulk copies.

   Such a load fills a whole factor of a warp group's product. The copy engine must be told of its view before
   the launch, so the view's extents and strides are products of the tiling data's fields. And the producer is
   one lane that runs far ahead of the block, so it must be able to work out the origins by itself. */
#include "codegen/passes/feeds.h"

#include "codegen/ir/tiles.h"
#include "codegen/passes/effects.h"
#include "codegen/passes/passes.h"

enum { MOST_ROWS = 256, ALIGNMENT = 16, MOST_TERMS = 32 };

bool may_be_fed(const ir_kernel *kernel, const lowering_options *options, const ir_inst *load)
{
    const ir_inst *loop = load->parent->owner;
    return kernel->wants_producer && options->fast && options->profile->features & KILN_FEATURE_BULK_COPY &&
           (kernel->lanes == WARP_GROUP_LANES || kernel->lanes == 2 * WARP_GROUP_LANES) &&
           load->op == IR_TILE_LOAD && loop && loop->op == IR_FOR && loop->imm > 1 &&
           !ir_enclosing_each(load);
}

static bool is_written(const ir_kernel *kernel, const ir_slot *slot)
{
    ir_each_nested(inst, kernel->body)
        if (ir_writes_slot(inst) &&
            (inst->slot == slot || inst->slot->aliases == slot || inst->slot == slot->aliases))
            return true;
    return false;
}

static bool is_within_reach(const ir_kernel *kernel, const ir_inst *inst)
{
    switch (inst->op) {
    case IR_VAR:
    case IR_GET:
    case IR_SET: return inst->var->rank == 0 && !inst->var->pinned;
    case IR_LOAD: return !is_written(kernel, inst->slot);
    case IR_IF:
    case IR_FOR:
    case IR_WHILE:
    case IR_TEST: return true;
    default: return ir_has(inst, OP_PURE);
    }
}

/* What is beyond the producer spreads to its users, to what it controls, and through variables. */
static bool *find_beyond(const ir_kernel *kernel)
{
    bool *beyond = NEW(kernel->arena, bool, kernel->inst_count),
         *spoilt = NEW(kernel->arena, bool, kernel->var_count);
    ir_each_nested(inst, kernel->body)
        beyond[inst->id] = ir_enclosing_each(inst) || !is_within_reach(kernel, inst);
    for (bool grew = true; grew;) {
        grew = false;
        ir_each_nested(inst, kernel->body) {
            const ir_inst *owner = inst->parent->owner;
            bool is = beyond[inst->id] || (owner && beyond[owner->id]) ||
                      (inst->var && spoilt[inst->var->id]) ||
                      (inst->op == IR_WHILE && beyond[inst->blocks[0].last->id]);
            for (int i = 0; i < inst->arg_count; i++)
                is |= beyond[inst->args[i]->id];
            grew |= is && (!beyond[inst->id] || (inst->var && inst->op != IR_GET && !spoilt[inst->var->id]));
            beyond[inst->id] = is;
            if (is && inst->var && inst->op != IR_GET)
                spoilt[inst->var->id] = true;
        }
    }
    return beyond;
}

/* Adds the terms whose product is x. With `low`, that is x's low 32 bits, read as signed. */
static bool add_terms(kiln_arena *arena, manifest_view *view, uint32_t number, const ir_inst *x, bool low)
{
    if (view->terms.count >= MOST_TERMS)
        return false;
    switch (x->op) {
    case IR_CONST: PUSH(arena, view->terms, { number, .constant = x->imm }); return !low;
    case IR_SEXT: return add_terms(arena, view, number, x->args[0], low);
    case IR_TRUNC: return add_terms(arena, view, number, x->args[0], true);
    case IR_SHL:
        PUSH(arena, view->terms, { number, .constant = INT64_C(1) << (x->args[1]->imm & 31) });
        return !low && x->type == IR_I64 && x->args[1]->op == IR_CONST && ir_within(x->args[1], 0, 31) &&
               add_terms(arena, view, number, x->args[0], false);
    case IR_MUL:
        return !low && x->type == IR_I64 && add_terms(arena, view, number, x->args[0], false) &&
               add_terms(arena, view, number, x->args[1], false);
    case IR_TILING:
        PUSH(arena, view->terms, { number, (uint32_t)x->args[0]->imm, low || x->type == IR_I32 ? 4 : 8 });
        return x->args[0]->op == IR_CONST && x->args[0]->imm >= 0 && ir_element_bytes(x->element) >= 4;
    default: return false;
    }
}

static bool describe_view(const ir_kernel *kernel, const ir_inst *load, ir_view *view)
{
    const int bytes = ir_element_bytes(load->element), rank = (int)load->imm;
    *view = (ir_view){ load->slot,
                       { .rank = (uint32_t)rank,
                         .element_bytes = (uint32_t)bytes,
                         .rows = (uint32_t)load->var->extents[0],
                         .row_bytes = (uint32_t)load->var->swizzle } };
    ir_inst *const *innermost = ir_tile_axis(load, 0);
    bool fits = rank <= MANIFEST_VIEW_RANK && ir_is(innermost[IR_AXIS_STRIDE], 1) &&
                is_known_multiple(innermost[IR_AXIS_ORIGIN], ALIGNMENT / bytes);
    for (int axis = 0; fits && axis < rank; axis++) {
        ir_inst *const *numbers = ir_tile_axis(load, axis);
        fits = add_terms(kernel->arena, &view->abi, 2 * (uint32_t)axis, numbers[IR_AXIS_EXTENT], false) &&
               add_terms(kernel->arena, &view->abi, 2 * (uint32_t)axis + 1, numbers[IR_AXIS_STRIDE], false);
    }
    for (uint32_t i = 0; i < view->abi.terms.count; i++)
        fits &= (uint64_t)view->abi.terms.at[i].offset + view->abi.terms.at[i].bytes <= kernel->tiling_bytes;
    return fits;
}

/* The tile is declared in the loop, and after this load only warp groups read it. */
static bool is_only_multiplied(const ir_inst *load)
{
    const ir_var *tile = load->var;
    bool declared = false;
    ir_each_nested(inst, load->parent) {
        bool is_factor = inst->op == IR_MMA && inst->unit && inst->unit->kind == UNIT_WARP_GROUP &&
                         inst->id > load->id && inst->var != tile;
        if (inst->op == IR_VAR)
            declared |= inst->var == tile;
        else if (inst != load && !is_factor &&
                 (inst->var == tile || inst->source == tile || inst->other == tile))
            return false;
    }
    return declared;
}

static bool is_bulk_copy(const ir_kernel *kernel, const feed *f, const ir_inst *load)
{
    const ir_var *tile = load->var;
    for (int i = 0; i < load->arg_count; i++)
        if (f->beyond[load->args[i]->id])
            return false;
    return tile->rank == 2 && load->arg_count == ir_tile_indices(load) && tile->swizzle &&
           tile->extents[0] <= MOST_ROWS && tile->element == load->element &&
           load->slot->abi.kind == SLOT_TENSOR && !is_written(kernel, load->slot) &&
           ir_is(load->args[IR_TILE_VALUE], 0) && ir_is(load->args[IR_TILE_BASE], 0) &&
           is_only_multiplied(load);
}

/* A pipeline within it would be given rings of its own, and its products might outlast the turn. */
static bool is_innermost_pipeline(const ir_inst *loop)
{
    ir_each_nested(inst, loop->blocks)
        if (inst->op == IR_FOR && inst->imm > 1)
            return false;
    return true;
}

bool plan_feed(const ir_kernel *kernel, const lowering_options *options, feed *f)
{
    *f = (feed){ .beyond = find_beyond(kernel) };
    ir_each_nested(inst, kernel->body) {
        const ir_inst *loop = inst->parent->owner;
        ir_view view;
        if (!may_be_fed(kernel, options, inst) || (f->loop && f->loop != loop) || f->beyond[loop->id] ||
            f->loads.count == MANIFEST_MOST_VIEWS || !is_innermost_pipeline(loop) ||
            !is_bulk_copy(kernel, f, inst) || !describe_view(kernel, inst, &view))
            continue;
        f->loop = loop;
        PUSH(kernel->arena, f->loads, inst);
        PUSH(kernel->arena, f->views, view);
    }
    return f->loop;
}
