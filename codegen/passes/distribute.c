/* Turns the block's program into a lane's.

   A lane runs several turns of each nest. They are unrolled and interleaved: this walks the body once, with a
   list of turns, and builds each instruction for all of them. So a lane's loads are in flight together,
   neighbouring ones become one wide access, and a branch or loop that the turns agree on is built only once.
   Where they disagree, the list splits. The block's own statements are one turn that all lanes run. */
#include "codegen/ir/tiles.h"
#include "codegen/passes/effects.h"
#include "codegen/passes/lane_builder.h"
#include "codegen/passes/passes.h"

enum {
    MOST_FREE_TURNS = 32,  /* unrolled without need */
    MOST_FREE_SIZE = 4096, /* likewise, in instructions */
    TURNS_PER_TRIP = 4,    /* runs of them, in a nest that stays a loop */
    MOST_INSTRUCTIONS = 1 << 17,
};

typedef struct turn {
    const struct turn *outer;
    const ir_inst *each;  /* NULL for the block's own */
    int64_t reg;          /* its number among this lane's turns of `each` */
    ir_inst **values;     /* by id, from that of `each` on */
    ir_inst *mask;        /* false if the turn is past the end, and runs only because that saves a branch */
    int lanes_told_apart; /* the bits of the lane id that decide which turn this is */
} turn;

typedef KILN_LIST(turn *) turns;

typedef struct {
    lane_builder l;
    const ir_inst **declarations; /* by the old variable's id */
} distributor;

static void build_block(distributor *d, const ir_block *block, turns ts);

static ir_inst **value_slot(const turn *t, const ir_inst *old)
{
    while (t->each && !ir_contains(t->each, old))
        t = t->outer;
    return &t->values[old->id - (t->each ? t->each->id : 0)];
}

static void operands(const turn *t, const ir_inst *old, ir_inst **args)
{
    for (int i = 0; i < old->arg_count; i++)
        args[i] = *value_slot(t, old->args[i]);
}

static ir_var *new_var(const distributor *d, const turn *t, const ir_var *old)
{
    return (*value_slot(t, d->declarations[old->id]))->var;
}

/* Of the lanes that run the same turn, only the first has effects. */
static ir_inst *is_first_lane(distributor *d, int told_apart)
{
    ir_builder *b = &d->l.b;
    return ir_with(b, IR_EQ, ir_with(b, IR_AND, d->l.lane, (b->kernel->lanes - 1) & ~told_apart), 0);
}

static ir_inst *mask_for(distributor *d, const turn *t, const ir_inst *old)
{
    bool reads = old->op == IR_LOAD || old->op == IR_GET;
    return reads ? t->mask : ir_binary(&d->l.b, IR_AND, t->mask, is_first_lane(d, t->lanes_told_apart));
}

/* What a turn past the end computes is rubbish, which must not become an index or a divisor. */
static ir_inst *unless_masked(ir_builder *b, const turn *t, ir_inst *value, int64_t harmless)
{
    return value->op == IR_CONST ? value : ir_select(b, t->mask, value, ir_const(b, value->type, harmless));
}

static int64_t registers_along(const ir_var *var, int axis)
{
    return var->axes[axis] ? ir_layout_registers(var->axes[axis]) : var->extents[axis];
}

static ir_inst *flat_index(ir_builder *b, const turn *t, const ir_inst *old)
{
    ir_inst *flat = ir_i32(b, 0);
    for (int axis = 0; axis < old->var->rank; axis++) {
        const ir_inst *index = old->args[axis];
        const turn *owner = t;
        bool is_register = old->var->axes[axis] && index->op == IR_EACH && index->layout->of_block;
        while (is_register && owner->each != index)
            owner = owner->outer;
        flat = ir_binary(b, IR_ADD, ir_with(b, IR_MUL, flat, registers_along(old->var, axis)),
                         is_register ? ir_i32(b, owner->reg) : *value_slot(t, index));
    }
    return flat;
}

/* How many elements share a register. A packed tile is pinned, so its turns come in whole runs. */
static int elements_per_register(const ir_var *var)
{
    int count = var->packed && !var->shared ? 4 / ir_element_bytes(var->element) : 1;
    return count > 1 && var->element != KILN_BOOL && var->axes[var->rank - 1]->run % count == 0 &&
                   registers_along(var, var->rank - 1) % count == 0
               ? count
               : 1;
}

static ir_inst *declare(ir_builder *b, const ir_var *old)
{
    ir_var var = {
        .name = old->name, .element = old->element, .rank = old->rank > 0 || old->pinned, .extents = { 1 }
    };
    for (int axis = 0; axis < old->rank; axis++)
        var.extents[0] *= registers_along(old, axis);
    if (elements_per_register(old) > 1)
        var.element = KILN_U32;
    var.extents[0] /= elements_per_register(old);
    const matrix_unit *unit = var.fragments = old->fragments;
    if (unit)
        var.extents[0] = (old->extents[0] >> old->axes[0]->group_bits) / unit->m *
                         (old->extents[1] >> old->axes[1]->group_bits) /
                         (old->element == unit->factor ? unit->k : unit->n);
    ir_declare(b, var);
    return b->block->last;
}

static ir_inst *build_plain(distributor *d, const turn *t, const ir_inst *old)
{
    ir_builder *b = &d->l.b;
    ir_inst *args[IR_MAX_OPERANDS];
    operands(t, old, args);
    if (old->op == IR_VAR)
        return old->var->shared ? NULL : declare(b, old->var);
    if (old->op == IR_GET || old->op == IR_SET) {
        ir_inst *index = unless_masked(b, t, flat_index(b, t, old), 0);
        if (old->op == IR_GET)
            return ir_get(b, new_var(d, t, old->var), &index);
        ir_set(b, new_var(d, t, old->var), &index, args[old->var->rank]);
        return NULL;
    }
    if (old->op == IR_TILING && args[0]->varies)
        args[0] = unless_masked(b, t, args[0], 0);
    if (ir_has(old, OP_COSTLY))
        args[1] = unless_masked(b, t, args[1], 1);
    ir_inst model = *old;
    model.width = 0;
    model.slot = ir_uses_phase(old) ? d->l.pool : old->slot;
    return ir_build(b, &model, old->arg_count, args);
}

/* How many neighbouring turns the vectoriser's finding holds for. */
static int group_size(const turn *t, const ir_inst *old)
{
    return t->each ? (int)max64(1, min64(old->width, t->each->layout->run)) : 1;
}

static void build_shared_access(distributor *d, const ir_inst *old, turns ts)
{
    ir_builder *b = &d->l.b;
    const ir_var *var = old->var;
    int count = group_size(ts.at[0], old);
    if (count * shared_bytes_of(var) < 4)
        count = 1;
    for (turn **group = ts.at; group < ts.at + ts.count; group += count) {
        ir_inst *args[IR_MAX_OPERANDS], *values[MOST_WIDTH] = { 0 }, *mask = mask_for(d, group[0], old);
        operands(group[0], old, args);
        if (old->op == IR_GET) {
            load_tile(&d->l, var, args, count, mask, values);
        } else if (old->op == IR_SET) {
            for (int i = 0; i < count; i++)
                values[i] = *value_slot(group[i], old->args[var->rank]);
            store_tile(&d->l, var, args, count, mask, values);
            b->block->last->early = old->early;
            b->block->last->background = old->background;
        } else {
            ir_inst model = { .op = IR_ATOMIC,
                              .type = IR_I32,
                              .slot = d->l.pool,
                              .element = old->element,
                              .kind = old->kind,
                              .width = 1 };
            ir_inst *offset = shared_word_at(b, var, args);
            values[0] = ir_build(b, &model,
                                 IR_ARGS(ir_i32(b, 0), offset, mask, args[var->rank], args[var->rank + 1]));
        }
        for (int i = 0; i < count; i++)
            *value_slot(group[i], old) = values[i];
    }
}

static void build_packed_access(distributor *d, const ir_inst *old, turns ts)
{
    ir_builder *b = &d->l.b;
    int count = elements_per_register(old->var);
    for (turn **group = ts.at; group < ts.at + ts.count; group += count) {
        ir_var *var = new_var(d, group[0], old->var);
        ir_inst *index = ir_with(b, IR_UDIV, flat_index(b, group[0], old), count), *values[4], *word;
        if (old->op == IR_GET) {
            word = ir_get(b, var, &index);
            unpack_words(b, old->var->element, 4 / count, &word, count, values);
            for (int i = 0; i < count; i++)
                *value_slot(group[i], old) = values[i];
        } else {
            for (int i = 0; i < count; i++)
                values[i] = *value_slot(group[i], old->args[old->var->rank]);
            pack_words(b, 4 / count, values, count, &word);
            ir_set(b, var, &index, word);
        }
    }
}

static void build_access(distributor *d, const ir_inst *old, turns ts)
{
    ir_builder *b = &d->l.b;
    const int count = group_size(ts.at[0], old);
    ir_inst model = *old;
    model.width = 1;
    for (uint32_t first = 0; first < ts.count; first += (uint32_t)count) {
        turn **group = ts.at + first;
        ir_inst *args[IR_MAX_OPERANDS], *values[MOST_WIDTH] = { 0 };
        operands(group[0], old, args);
        args[IR_ARG_MASK] = ir_binary(b, IR_AND, args[IR_ARG_MASK], mask_for(d, group[0], old));
        if (count == 1) {
            values[0] = ir_build(b, &model, old->arg_count, args);
        } else if (old->op == IR_LOAD) {
            load_wide(b, old, args, count, values);
        } else {
            for (int i = 0; i < count; i++)
                values[i] = *value_slot(group[i], old->args[IR_ARG_VALUE]);
            store_wide(b, old, args, count, values);
        }
        for (int i = 0; i < count; i++)
            *value_slot(group[i], old) = values[i];
    }
}

/* Takes the turns whose key is that of the first one left out of the list. Returns that key, or NULL when
 * done. */
static ir_inst *next_alike(kiln_arena *arena, turns ts, ir_inst **keys, turns *alike)
{
    ir_inst *key = NULL;
    *alike = (turns){ 0 };
    for (uint32_t i = 0; i < ts.count; i++)
        if (keys[i] && (!key || keys[i] == key)) {
            key = keys[i];
            keys[i] = NULL;
            PUSH(arena, *alike, ts.at[i]);
        }
    return key;
}

/* The operand of an IF, FOR or EACH, for each turn. */
static ir_inst **control_keys(kiln_arena *arena, const ir_inst *old, turns ts)
{
    ir_inst **keys = NEW(arena, ir_inst *, ts.count);
    int count = old->op == IR_EACH ? 1 : group_size(ts.at[0], old);
    for (uint32_t i = 0; i < ts.count; i++)
        keys[i] = *value_slot(ts.at[i - i % (uint32_t)count], old->args[0]);
    return keys;
}

static void build_control(distributor *d, const ir_inst *old, ir_inst *operand, turns ts)
{
    ir_builder *b = &d->l.b;
    ir_inst *inst = ir_begin(b, old->op, operand);
    inst->imm = old->imm;
    for (uint32_t i = 0; old->op == IR_FOR && i < ts.count; i++)
        *value_slot(ts.at[i], old) = ir_turn(b, inst);
    for (int i = 0; i < ir_ops[old->op].blocks; i++) {
        b->block = &inst->blocks[i];
        build_block(d, &old->blocks[i], ts);
    }
    ir_end(b);
}

typedef struct {
    bool is_maskable; /* no trip count in it varies, so a turn past the end can run, with its accesses masked
                       */
    bool runs_once;   /* one lane is enough for a turn, as it leaves nothing in registers */
} nest_traits;

static nest_traits traits_of(const ir_inst *each)
{
    nest_traits traits = { true, each->layout->of_block };
    ir_each_nested(inst, each->blocks) {
        bool is_each = inst->op == IR_EACH;
        traits.is_maskable &=
            inst->op != IR_WHILE && !((is_each || inst->op == IR_FOR) && inst->args[0]->varies);
        traits.runs_once &= !writes_register_tile(inst) && !(is_each && inst->layout->of_block);
    }
    return traits;
}

/* Builds `count` turns of `each` within each of the outer ones, from the index `base` on. */
static void build_turns(distributor *d, const ir_inst *each, turns outer, ir_inst *base, int64_t count,
                        ir_inst *end)
{
    ir_builder *b = &d->l.b;
    kiln_arena *arena = b->kernel->arena;
    const ir_layout *axis = each->layout;
    nest_traits traits = traits_of(each);
    if (b->built + outer.count * count * (each->last_id - each->id) > MOST_INSTRUCTIONS) {
        b->kernel->refusal =
            must_format(arena, "unrolled, it would have more than %d instructions", MOST_INSTRUCTIONS);
        return;
    }
    turns ts = { 0 };
    ir_inst **runs = NEW(arena, ir_inst *, outer.count * count), *wanted = NULL;
    for (uint32_t o = 0; o < outer.count; o++)
        for (int64_t reg = 0; reg < count; reg++) {
            turn *t = NEW(arena, turn, 1);
            *t = (turn){ outer.at[o],
                         each,
                         reg,
                         NEW(arena, ir_inst *, each->last_id - each->id + 1),
                         outer.at[o]->mask,
                         outer.at[o]->lanes_told_apart | ir_layout_lane_mask(axis) };
            t->values[0] =
                ir_binary(b, IR_ADD, base, ir_resize(b, each->type, index_of_register(&d->l, axis, reg)));
            if (reg % min64(each->width, axis->run) == 0) {
                wanted = axis->of_block ? ir_binary(b, IR_ULT, t->values[0], end) : ir_bool(b, true);
                wanted = traits.runs_once
                             ? ir_binary(b, IR_AND, wanted, is_first_lane(d, t->lanes_told_apart))
                             : wanted;
            }
            if (traits.runs_once)
                t->lanes_told_apart = b->kernel->lanes - 1;
            if (traits.is_maskable)
                t->mask = ir_binary(b, IR_AND, t->mask, wanted);
            runs[ts.count] = traits.is_maskable ? ir_bool(b, true) : wanted;
            PUSH(arena, ts, t);
        }
    turns alike;
    for (ir_inst *condition; (condition = next_alike(arena, ts, runs, &alike));) {
        ir_begin(b, IR_IF, condition);
        build_block(d, each->blocks, alike);
        ir_end(b);
    }
}

static void build_each(distributor *d, const ir_inst *each, ir_inst *end, turns outer)
{
    ir_builder *b = &d->l.b;
    const ir_layout *axis = each->layout;
    int64_t registers = ir_layout_registers(axis), all = registers * outer.count;
    bool is_small = registers <= axis->run ||
                    (all <= MOST_FREE_TURNS && all * (each->last_id - each->id) <= MOST_FREE_SIZE);
    if (axis->extent > 0 &&
        (axis->of_tiles || (axis->of_block ? is_small : registers <= MOST_UNROLLED_TURNS))) {
        build_turns(d, each, outer, ir_const(b, each->type, 0), registers, end);
        return;
    }
    int64_t count = axis->run;
    while (axis->of_block && traits_of(each).is_maskable &&
           count / axis->run * outer.count < TURNS_PER_TRIP && count << axis->lane_bits < end->high)
        count *= 2;
    int64_t span = count << axis->lane_bits;
    ir_inst *trip =
        ir_turn(b, ir_begin(b, IR_FOR, ir_with(b, IR_UDIV, ir_with(b, IR_ADD, end, span - 1), span)));
    build_turns(d, each, outer, ir_with(b, IR_MUL, trip, span), count, end);
    ir_end(b);
}

static void build_for_all(distributor *d, const ir_inst *old, turns ts)
{
    kiln_arena *arena = d->l.b.kernel->arena;
    turns alike;
    if (ir_is_access(old)) {
        build_access(d, old, ts);
    } else if (old->op == IR_REDUCE) {
        build_reduce(&d->l, old, new_var(d, ts.at[0], old->var), new_var(d, ts.at[0], old->source));
    } else if (old->op == IR_SCAN) {
        *value_slot(ts.at[0], old) =
            build_scan(&d->l, old, new_var(d, ts.at[0], old->var), new_var(d, ts.at[0], old->source));
    } else if (old->op == IR_MMA) {
        ir_inst *places[2];
        operands(ts.at[0], old, places);
        build_product(&d->l, old, new_var(d, ts.at[0], old->var),
                      old->source->shared ? NULL : new_var(d, ts.at[0], old->source), places);
    } else if (old->op == IR_MMA_FINISH || old->op == IR_MMA_HOLD || old->op == IR_MMA_SCALE) {
        tend_product(&d->l, old, new_var(d, ts.at[0], old->var), new_var(d, ts.at[0], old->source),
                     old->arg_count ? *value_slot(ts.at[0], old->args[0]) : NULL);
    } else if (old->op == IR_MMA_PROBE) {
        *value_slot(ts.at[0], old) = probe_fragments(&d->l, old);
    } else if (old->var) {
        (old->var->shared ? build_shared_access : build_packed_access)(d, old, ts);
    } else if (old->op == IR_WHILE) {
        for (uint32_t i = 0; i < ts.count; i++)
            build_control(d, old, NULL, (turns){ ts.at + i, 1 });
    } else {
        ir_inst **keys = control_keys(arena, old, ts);
        for (ir_inst *operand; (operand = next_alike(arena, ts, keys, &alike));)
            (old->op == IR_EACH ? build_each : build_control)(d, old, operand, alike);
    }
}

static bool is_plain(const ir_inst *inst)
{
    if (inst->op == IR_GET || inst->op == IR_SET)
        return !inst->var->shared && elements_per_register(inst->var) == 1;
    return ir_has(inst, OP_PURE) || inst->op == IR_VAR || inst->op == IR_TEST || inst->op == IR_BARRIER ||
           inst->op == IR_COPY_COMMIT || inst->op == IR_COPY_WAIT || ir_uses_phase(inst);
}

/* A stretch of arithmetic is built one turn after another, so that few of its values are live at a time. */
static void build_block(distributor *d, const ir_block *block, turns ts)
{
    for (const ir_inst *inst = block->first; inst && !d->l.b.kernel->refusal;) {
        const ir_inst *end = inst;
        while (end && is_plain(end))
            end = end->next;
        for (uint32_t i = 0; i < ts.count; i++)
            for (const ir_inst *plain = inst; plain != end; plain = plain->next) {
                d->l.b.position = plain->position;
                uint32_t first = i - i % (uint32_t)group_size(ts.at[i], plain);
                *value_slot(ts.at[i], plain) =
                    first == i ? build_plain(d, ts.at[i], plain) : *value_slot(ts.at[first], plain);
            }
        if (!end)
            break;
        d->l.b.position = end->position;
        build_for_all(d, end, ts);
        inst = end->next;
    }
}

void distribute(ir_kernel *kernel, const lowering_options *options)
{
    ir_number(kernel);
    const ir_block *old = kernel->body;
    distributor d = { .declarations = NEW(kernel->arena, const ir_inst *, kernel->var_count) };
    const matrix_unit *unit = NULL;
    ir_each_nested(inst, kernel->body) {
        if (inst->op == IR_VAR)
            d.declarations[inst->var->id] = inst;
        unit = inst->unit ?: unit;
    }

    kernel->lane_stage = true;
    d.l.b = ir_start(kernel);
    ir_builder *b = &d.l.b;
    uint32_t subgroup = unit ? (uint32_t)unit->subgroup : options->profile->subgroup_size;
    d.l.lane = ir_leaf(b, IR_LANE_ID, IR_I32, kernel->lanes);
    d.l.has_shuffles = subgroup != 1;
    d.l.subgroup_size = subgroup ? ir_i32(b, subgroup == 1 ? (uint32_t)kernel->lanes : subgroup)
                                 : ir_leaf(b, IR_SUBGROUP_SIZE, IR_I32, 0);
    d.l.pool = kernel->slots.at[kernel->slots.count - 1];
    d.l.tile_words = d.l.pool->shared_count;
    turn block = { .values = NEW(kernel->arena, ir_inst *, kernel->inst_count), .mask = ir_bool(b, true) };
    build_block(&d, old, (turns){ (turn *[]){ &block }, 1 });
}
