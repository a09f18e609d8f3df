/* Partial evaluation. The kernel is rebuilt while this keeps track of what each variable holds, element by
   element. A read of a known element is that value; so conditions become constant, loops get a trip count and
   are unrolled, and arrays that are only indexed by constants dissolve. */
#include "codegen/ir/rewrite.h"
#include "codegen/ir/tiles.h"
#include "codegen/passes/passes.h"
#include "codegen/passes/specialise.h"
#include <string.h>

enum {
    MOST_TRACKED_ELEMENTS = 1024,
    UNROLL_ALWAYS = 192,         /* instructions that a loop may grow to for no special reason */
    UNROLL_FOR_ARRAYS = 1 << 15, /* and to keep an array in registers */
    UNROLL_IN_ALL = 1 << 16,
    FLATTEN_UNIFORM = 6, /* instructions that may run in vain to save a branch which all lanes take alike */
    FLATTEN_VARYING = 40,
};

/* One element of a variable. */
typedef struct {
    ir_var *var;
    int64_t index;    /* row-major; 0 if the element has a variable to itself */
    ir_inst *value;   /* NULL if unknown */
    ir_inst *arms[2]; /* while the arms of an IF are merged */
    bool merging;
} cell;

typedef struct {
    cell *cell;
    ir_inst *value;
    bool written; /* as opposed to merely read */
} change;

typedef KILN_LIST(change) changes;

typedef struct {
    ir_rewriter r;
    baked_values baked;
    bool prefetches; /* the target has a way to */
    cell **cells;    /* by the old variable's id; NULL if it is too large to track */
    bool *dynamic;   /* likewise: some index is not a constant */
    changes undo;
    uint32_t undo_room;
    ir_inst unset; /* stands for the value of an element that has none yet */
} simplifier;

static void remember(simplifier *s, cell *c, ir_inst *value, bool written)
{
    if (s->undo.count == s->undo_room) {
        s->undo.at = must_grow(s->r.b.kernel->arena, s->undo.at, s->undo.count, sizeof(change));
        s->undo_room = s->undo_room ? 2 * s->undo_room : 1;
    }
    s->undo.at[s->undo.count++] = (change){ c, c->value, written };
    c->value = value;
}

/* Forgets all since `mark`. Returns the elements written since, each with its last value first. */
static changes roll_back(simplifier *s, uint32_t mark)
{
    changes written = { 0 };
    while (s->undo.count > mark) {
        change undone = s->undo.at[--s->undo.count];
        if (undone.written)
            PUSH(s->r.b.kernel->arena, written, { undone.cell, undone.cell->value });
        undone.cell->value = undone.value;
    }
    return written;
}

static void indices_of(simplifier *s, const cell *c, ir_inst **indices)
{
    int64_t rest = c->index;
    for (int axis = c->var->rank; axis-- > 0; rest /= c->var->extents[axis])
        indices[axis] = ir_i32(&s->r.b, rest % c->var->extents[axis]);
}

static ir_inst *read_cell(simplifier *s, cell *c)
{
    ir_inst *indices[IR_MAX_RANK];
    if (c->value == &s->unset)
        return ir_const(&s->r.b, ir_type_of(c->var->element), 0);
    if (!c->value) {
        indices_of(s, c, indices);
        remember(s, c, ir_get(&s->r.b, c->var, indices), false);
    }
    return c->value;
}

static void write_cell(simplifier *s, cell *c, ir_inst *value)
{
    ir_inst *indices[IR_MAX_RANK];
    if (c->value == value)
        return;
    indices_of(s, c, indices);
    ir_set(&s->r.b, c->var, indices, value);
    remember(s, c, value, true);
}

enum { NOT_CONSTANT = -1, OUTSIDE = -2 };

static int64_t constant_index(const ir_var *var, ir_inst *const *indices)
{
    int64_t flat = 0;
    for (int axis = 0; axis < var->rank; axis++)
        if (indices[axis]->op != IR_CONST)
            return NOT_CONSTANT;
    for (int axis = 0; axis < var->rank; axis++) {
        if (!ir_within(indices[axis], 0, var->extents[axis] - 1))
            return OUTSIDE;
        flat = flat * var->extents[axis] + indices[axis]->imm;
    }
    return flat;
}

/* Forgets what the old instruction may overwrite. */
static void forget(simplifier *s, const ir_inst *old)
{
    const ir_var *var = ir_var_written(old);
    cell *cells = var ? s->cells[var->id] : NULL;
    if (!cells)
        return;
    int64_t only = old->op == IR_SET ? constant_index(var, old->args) : NOT_CONSTANT;
    int64_t end = only == NOT_CONSTANT ? ir_var_elements(var) : only + 1;
    for (int64_t i = max64(only, 0); i < end; i++)
        if (cells[i].value)
            remember(s, &cells[i], NULL, true);
}

static void declare(simplifier *s, const ir_inst *old)
{
    const ir_var *var = old->var;
    int64_t count = ir_var_elements(var);
    bool tracked =
        count <= MOST_TRACKED_ELEMENTS && (var->rank == 0 || !var->pinned) && !var->fragments && !var->shared;
    bool dissolves = tracked && s->r.b.kernel->lane_stage && !s->dynamic[var->id];
    if (!dissolves)
        ir_copy(&s->r, old);
    cell *cells = s->cells[var->id] = tracked ? NEW(s->r.b.kernel->arena, cell, count) : NULL;
    for (int64_t i = 0; tracked && i < count; i++) {
        ir_var *holder = dissolves
                             ? ir_declare(&s->r.b, (ir_var){ .name = var->name, .element = var->element })
                             : s->r.vars[var->id];
        cells[i] = (cell){ holder, dissolves ? 0 : i, &s->unset };
    }
}

static ir_inst *access_variable(simplifier *s, const ir_inst *old)
{
    ir_inst *args[IR_MAX_OPERANDS];
    ir_operands(&s->r, old, args);
    cell *cells = s->cells[old->var->id];
    int64_t index = constant_index(old->var, args);
    if (index == OUTSIDE) /* an unrolled turn that its guard keeps from running */
        return old->op == IR_GET ? ir_const(&s->r.b, old->type, 0) : NULL;
    if (index == NOT_CONSTANT || !cells) {
        forget(s, old);
        return ir_copy(&s->r, old);
    }
    if (old->op == IR_GET)
        return read_cell(s, &cells[index]);
    write_cell(s, &cells[index], args[old->var->rank]);
    return NULL;
}

/* Assignments move to the end of a flattened branch, which a read that could not be forwarded would miss. */
static bool is_set_before(const ir_inst *get)
{
    for (const ir_inst *inst = get->previous; inst; inst = inst->previous)
        if (inst->op == IR_SET && inst->var == get->var)
            return constant_index(get->var, get->args) == NOT_CONSTANT;
    return false;
}

static bool may_run_in_vain(const ir_builder *b, const ir_inst *inst, bool may_mask)
{
    switch (inst->op) {
    case IR_VAR: return true;
    case IR_TILING:
        return ir_within(inst->args[0], 0,
                         (int64_t)b->kernel->tiling_bytes - ir_element_bytes(inst->element));
    case IR_LOAD:
    case IR_PREFETCH:
    case IR_STORE: return may_mask && inst->args[IR_ARG_POINTER]->op == IR_CONST;
    case IR_SET:
        return inst->var->turn == ir_current_each(b) && constant_index(inst->var, inst->args) >= 0 &&
               ir_var_elements(inst->var) <= MOST_TRACKED_ELEMENTS && !inst->var->pinned;
    case IR_GET:
        for (int axis = 0; axis < inst->var->rank; axis++)
            if (!ir_within(inst->args[axis], 0, inst->var->extents[axis] - 1))
                return false;
        return !is_set_before(inst);
    default: return ir_has(inst, OP_PURE) && (!ir_has(inst, OP_COSTLY) || inst->args[1]->low > 0);
    }
}

static bool is_worth_flattening(const ir_builder *b, const ir_inst *branch)
{
    bool varies = branch->args[0]->varies;
    int cost = 0;
    for (int arm = 0; arm < 2; arm++)
        ir_each(inst, &branch->blocks[arm]) {
            if (!may_run_in_vain(b, inst, varies && !b->kernel->lane_stage))
                return false;
            if ((cost += inst->op != IR_VAR && inst->op != IR_GET) > FLATTEN_VARYING)
                return false;
        }
    return cost <= (varies ? FLATTEN_VARYING : FLATTEN_UNIFORM);
}

/* Both arms run, with their accesses masked and their assignments left to the merge. */
static void flatten(ir_builder *b, ir_inst *branch)
{
    ir_remove(branch);
    for (int arm = 0; arm < 2; arm++)
        for (ir_inst *inst = branch->blocks[arm].first, *next; inst; inst = next) {
            next = inst->next;
            if (ir_is_access(inst)) {
                ir_inst *taken = arm ? ir_unary(b, IR_NOT, branch->args[0]) : branch->args[0];
                inst->args[IR_ARG_MASK] = ir_binary(b, IR_AND, taken, inst->args[IR_ARG_MASK]);
                inst->varies = true;
            }
            if (inst->op != IR_SET)
                ir_append(b->block, inst);
        }
}

static void merge_cell(simplifier *s, cell *c, ir_inst *condition, bool flattened)
{
    ir_inst *then = c->arms[0], *otherwise = c->arms[1];
    if (!flattened) {
        remember(s, c, then == otherwise ? then : NULL, true);
    } else if (then == &s->unset || otherwise == &s->unset) {
        write_cell(s, c, then == &s->unset ? otherwise : then);
    } else {
        then = then ? then : read_cell(s, c);
        otherwise = otherwise ? otherwise : read_cell(s, c);
        write_cell(s, c, ir_select(&s->r.b, condition, then, otherwise));
    }
}

static void branch(simplifier *s, const ir_inst *old)
{
    ir_builder *b = &s->r.b;
    ir_inst *condition = ir_operand(&s->r, old, 0);
    if (condition->op == IR_CONST) {
        ir_rewrite_block(&s->r, &old->blocks[!condition->imm]);
        return;
    }
    changes written[2];
    ir_inst *inst = ir_begin(b, IR_IF, condition);
    for (int arm = 0; arm < 2; arm++) {
        uint32_t mark = s->undo.count;
        ir_rewrite_block(&s->r, &old->blocks[arm]);
        written[arm] = roll_back(s, mark);
        ir_second_block(b);
    }
    ir_end(b);
    bool flattened = is_worth_flattening(b, inst);
    if (flattened)
        flatten(b, inst);

    for (int arm = 0; arm < 2; arm++)
        for (uint32_t i = written[arm].count; i-- > 0;) {
            cell *c = written[arm].at[i].cell;
            if (!c->merging)
                c->arms[0] = c->arms[1] = c->value;
            c->merging = true;
            c->arms[arm] = written[arm].at[i].value;
        }
    for (int arm = 0; arm < 2; arm++)
        for (uint32_t i = written[arm].count; i-- > 0;) {
            cell *c = written[arm].at[i].cell;
            if (c->merging)
                merge_cell(s, c, condition, flattened);
            c->merging = false;
        }
}

/* Whether the loop's index goes into that of an array, a tensor list or the tiling data; or picks a turn. */
static bool indexes_an_array(const ir_kernel *kernel, const ir_inst *loop)
{
    bool *depends = NEW(kernel->arena, bool, loop->last_id - loop->id + 1);
    depends[0] = true;
    ir_each_nested(inst, loop->blocks)
        for (int i = 0; i < inst->arg_count; i++) {
            if (!ir_contains(loop, inst->args[i]) || !depends[inst->args[i]->id - loop->id])
                continue;
            depends[inst->id - loop->id] = ir_has(inst, OP_PURE) || inst->op == IR_FOR;
            bool is_index = inst->op == IR_GET || inst->op == IR_SET ? i < inst->var->rank
                            : inst->var ? inst->op >= IR_TILE_LOAD && inst->op <= IR_TILE_FILL &&
                                              i >= ir_tile_indices(inst)
                                        : inst->op == IR_TILING;
            if (is_index || (inst->op == IR_EQ && inst->args[!i]->op == IR_EACH))
                return true;
        }
    return false;
}

static bool should_unroll(const simplifier *s, const ir_inst *old, const ir_inst *count)
{
    if (count->op != IR_CONST || !ir_within(count, 0, MOST_UNROLLED_TURNS))
        return false;
    if (old->op == IR_EACH) /* a lone turn is still one lane's, not the block's */
        return count->imm == 0 || (count->imm == 1 && ir_current_each(&s->r.b));
    int64_t size = count->imm * (old->last_id - old->id);
    if (count->imm <= 1 || old->imm > 1 || s->r.b.built + size > UNROLL_IN_ALL)
        return count->imm <= 1;
    return size <= UNROLL_ALWAYS || (size <= UNROLL_FOR_ARRAYS && indexes_an_array(s->r.b.kernel, old));
}

static void loop(simplifier *s, const ir_inst *old)
{
    ir_inst *count = old->arg_count ? ir_operand(&s->r, old, 0) : NULL;
    if (count && should_unroll(s, old, count)) {
        for (int64_t turn = 0; turn < count->imm; turn++) {
            s->r.values[old->id] = ir_const(&s->r.b, old->type, turn);
            ir_rewrite_block(&s->r, old->blocks);
        }
        return;
    }
    for (int i = 0; i < ir_ops[old->op].blocks; i++)
        ir_each_nested(inst, &old->blocks[i]) {
            if (inst->op == IR_VAR)
                s->cells[inst->var->id] = NULL;
            forget(s, inst);
        }
    ir_inst *inst = ir_begin(&s->r.b, old->op, count);
    inst->imm = old->imm;
    s->r.values[old->id] = count ? ir_turn(&s->r.b, inst) : NULL;
    for (int i = 0; i < ir_ops[old->op].blocks; i++) {
        uint32_t mark = s->undo.count;
        s->r.b.block = &inst->blocks[i];
        ir_rewrite_block(&s->r, &old->blocks[i]);
        roll_back(s, mark);
    }
    ir_end(&s->r.b);
}

static bool loads_the_same(const ir_rewriter *r, const ir_inst *old, const ir_inst *inst)
{
    bool same = inst->op == IR_LOAD && inst->slot == old->slot && inst->element == old->element &&
                inst->width == old->width && inst->early == old->early;
    for (int i = 0; same && i < old->arg_count; i++)
        same = inst->args[i] == ir_operand(r, old, i);
    return same;
}

/* A lane's turns often load the same thing, such as the bias of their common column. */
static ir_inst *load_once(ir_rewriter *r, const ir_inst *old)
{
    enum { LOOK_BACK = 256 };
    ir_inst *inst = r->b.kernel->lane_stage ? r->b.block->last : NULL;
    for (int i = 0; inst && i < LOOK_BACK && (inst->op == IR_LOAD || ir_has(inst, OP_PURE)); i++) {
        if (loads_the_same(r, old, inst))
            return inst;
        inst = inst->previous;
    }
    return ir_copy(r, old);
}

static ir_inst *visit(ir_rewriter *r, const ir_inst *old)
{
    simplifier *s = (simplifier *)r;
    switch (old->op) {
    case IR_VAR: declare(s, old); return NULL;
    case IR_GET:
    case IR_SET: return access_variable(s, old);
    case IR_IF: branch(s, old); return NULL;
    case IR_FOR:
    case IR_EACH:
    case IR_WHILE: loop(s, old); return NULL;
    case IR_PREFETCH:
        return s->prefetches && !ir_is(ir_operand(r, old, IR_ARG_MASK), 0) ? ir_copy(r, old) : NULL;
    case IR_LOAD:
    case IR_STORE:
        if (ir_is(ir_operand(r, old, IR_ARG_MASK), 0))
            return old->op == IR_LOAD ? ir_const(&r->b, old->type, 0) : NULL;
        return old->op == IR_LOAD ? load_once(r, old) : ir_copy(r, old);
    case IR_TILING:
        return specialise_read(&r->b, s->baked, old->element, ir_operand(r, old, 0)) ?: ir_copy(r, old);
    case IR_EXTRACT: return ir_operand(r, old, 0)->op == IR_CONST ? ir_operand(r, old, 0) : ir_copy(r, old);
    default: forget(s, old); return ir_copy(r, old);
    }
}

void simplify(ir_kernel *kernel, const lowering_options *options)
{
    ir_number(kernel);
    simplifier s = { .baked = options->baked,
                     .prefetches = options->profile->vendor == KILN_VENDOR_NVIDIA ||
                                   !strcmp(options->profile->isa, "vulkan"),
                     .cells = NEW(kernel->arena, cell *, kernel->var_count),
                     .dynamic = NEW(kernel->arena, bool, kernel->var_count) };
    ir_each_nested(inst, kernel->body)
        if (inst->op == IR_GET || inst->op == IR_SET)
            s.dynamic[inst->var->id] |= constant_index(inst->var, inst->args) == NOT_CONSTANT;
    ir_rewrite(kernel, &s.r, visit);
}
