/* Decides where tiles live and which lane runs which turn.

   A tile can stay in registers if each lane only ever touches its own part. That holds when every access
   indexes each axis either with the very index of a tile_each, which then must be dealt out as the axis is,
   or with a constant, and then every lane keeps that whole axis. This ties axes into classes. A tile that is
   indexed in any other way, that would tie two axes of one nest together, or that is too large, goes to
   shared memory, and the search starts again without it. So does one that would tie together layouts which
   matrix units dictate, and which differ. */
#include "codegen/passes/axes.h"
#include "codegen/passes/effects.h"
#include "codegen/passes/nests.h"
#include "codegen/passes/passes.h"
#include "tiling/dtype.h"

#include <string.h>

enum { MOST_SERIAL_EXTENT = 32, MOST_REGISTERS = 256, MOST_PINNED_REGISTERS = 2048 };

typedef struct {
    ir_var *var;
    KILN_LIST(const ir_inst *) accesses;
    axis *axes;
    const char *why_shared, *file;
} tile;

typedef struct {
    ir_kernel *kernel;
    const bool *spread;
    KILN_LIST(ir_inst *) loops;
    KILN_LIST(const ir_inst *) collectives;
    tile *tiles;      /* by variable id */
    axis **loop_axes; /* by id */
    axis_groups groups;
} layouts;

static bool share(tile *t, const char *why)
{
    t->var->shared = true;
    t->why_shared = why;
    return false;
}

/* The line is left out if the access is in another file than the tile, where it would mislead. */
static bool share_for(const layouts *l, tile *t, const ir_inst *access, const char *why)
{
    const char *file = access->position.file;
    bool near = file && t->file && strcmp(file, t->file) == 0;
    return share(t, near ? must_format(l->kernel->arena, "%s, at line %d", why, access->position.line) : why);
}

static int64_t constant_count(const ir_inst *each)
{
    return each->args[0]->op == IR_CONST ? each->args[0]->imm : 0;
}

static bool same_layout(const ir_layout *a, const ir_layout *b)
{
    return a->run == b->run && ir_layout_lane_mask(a) == ir_layout_lane_mask(b) &&
           a->lane_bits == b->lane_bits && a->group_stride == b->group_stride;
}

static void tie(axis *a, axis *b)
{
    a = root_of(a);
    b = root_of(b);
    if (a == b)
        return;
    if (b->fixed) {
        axis *loose = a;
        a = b;
        b = loose;
    }
    b->parent = a;
    a->scanned |= b->scanned;
    a->clashes |= b->clashes || (b->fixed && !same_layout(&a->layout, &b->layout));
    a->serial |= b->serial;
    a->layout.of_tiles |= b->layout.of_tiles;
    if (!a->fixed)
        a->layout.run = (int)max64(a->layout.run, b->layout.run);
}

static bool is_static(const layouts *l, const ir_inst *index, int depth)
{
    if (index->op == IR_EACH)
        return !l->spread[index->id] && constant_count(index) > 0 &&
               constant_count(index) <= MOST_UNROLLED_TURNS;
    bool all = index->op == IR_CONST ||
               (ir_has(index, OP_PURE) && index->op != IR_TILING && index->arg_count > 0 && depth < 8);
    for (int i = 0; all && i < index->arg_count; i++)
        all = is_static(l, index->args[i], depth + 1);
    return all;
}

/* All lanes that hold an element must take part in writing it. */
static bool is_indexed_by_its_nest(const layouts *l, const ir_inst *set)
{
    for (const ir_inst *each = ir_enclosing_each(set); each; each = ir_enclosing_each(each)) {
        bool found = !l->spread[each->id] || constant_count(each) == 1;
        for (int d = 0; d < set->var->rank; d++)
            found |= set->args[d] == each;
        if (!found)
            return false;
    }
    return true;
}

static bool can_lie_together(const axis_group *group)
{
    int taken = 0;
    for (uint32_t i = 0; i < group->axes.count; i++) {
        const axis *class = root_of(group->axes.at[i]);
        for (uint32_t k = 0; k < i; k++)
            if (class == root_of(group->axes.at[k]))
                return false;
        if (class->clashes || (ir_layout_lane_mask(&class->layout) && (class->serial || class->scanned)) ||
            taken & ir_layout_lane_mask(&class->layout))
            return false;
        taken |= ir_layout_lane_mask(&class->layout);
    }
    return true;
}

static bool tie_tile(layouts *l, tile *t)
{
    for (uint32_t a = 0; a < t->accesses.count; a++) {
        const ir_inst *access = t->accesses.at[a];
        if (access->op == IR_VAR_ATOMIC)
            return share_for(l, t, access, "atomics work on it");
        if (access->op == IR_SET && !is_indexed_by_its_nest(l, access))
            return share_for(l, t, access, "a turn writes an element that is not its own");
        for (int d = 0; d < t->var->rank; d++) {
            const ir_inst *index = access->args[d];
            if (index->op == IR_EACH && l->spread[index->id] && constant_count(index) == t->var->extents[d])
                tie(&t->axes[d], l->loop_axes[index->id]);
            else if (is_static(l, index, 0) && t->var->extents[d] <= MOST_SERIAL_EXTENT)
                root_of(&t->axes[d])->serial = true;
            else
                return share_for(l, t, access, "an index is not that of a tile_each over the whole axis");
        }
    }
    for (uint32_t g = 0; g < l->groups.count; g++)
        if (!can_lie_together(&l->groups.at[g]))
            return share(t, "it is read across the lanes that hold it");
    return true;
}

static void start_over(layouts *l)
{
    kiln_arena *arena = l->kernel->arena;
    l->groups = (axis_groups){ 0 };
    for (uint32_t i = 0; i < l->loops.count; i++) {
        const ir_inst *each = l->loops.at[i];
        *l->loop_axes[each->id] =
            (axis){ { constant_count(each), each->width, .of_block = l->spread[each->id] },
                    .most = each->high + 1 };
        if (!l->spread[each->id])
            continue;
        axis_group nest = { .weight = 1 };
        const ir_inst *chain[l->loops.count];
        int depth = 0;
        for (const ir_inst *around = each; around; around = ir_enclosing_each(around))
            chain[depth++] = around;
        while (depth-- > 0) {
            PUSH(arena, nest.axes, l->loop_axes[chain[depth]->id]);
            nest.weight = min64(nest.weight * min64(chain[depth]->high + 1, 1 << 20), 1 << 30);
        }
        bool is_global = false;
        ir_each(inst, each->blocks)
            is_global |= ir_is_access(inst);
        nest.weight = (nest.weight * 2 + is_global) * 16 + nest.axes.count;
        PUSH(arena, l->groups, nest);
    }
    for (int v = 0; v < l->kernel->var_count; v++) {
        tile *t = &l->tiles[v];
        axis_group group = { 0 };
        for (int d = 0; t->var && !t->var->shared && d < t->var->rank; d++) {
            t->axes[d] = (axis){ { t->var->extents[d], 1, .of_tiles = true, .of_block = true },
                                 .most = t->var->extents[d] };
            if (t->var->axes[d])
                t->axes[d] =
                    (axis){ *t->var->axes[d], .most = t->var->extents[d], .fixed = true, .assigned = true };
            PUSH(arena, group.axes, &t->axes[d]);
        }
        if (group.axes.count)
            PUSH(arena, l->groups, group);
    }
    for (uint32_t i = 0; i < l->collectives.count; i++) {
        const ir_inst *inst = l->collectives.at[i];
        for (int d = 0; d < inst->var->rank; d++)
            tie(&l->tiles[inst->var->id].axes[d],
                &l->tiles[inst->source->id].axes[d + (inst->op == IR_REDUCE && d >= inst->imm)]);
        if (inst->op == IR_SCAN)
            root_of(l->tiles[inst->var->id].axes)->scanned = true;
    }
}

static int64_t registers_of(const tile *t)
{
    int64_t count = words_of(t->var->element);
    for (int d = 0; d < t->var->rank; d++)
        count *= ir_layout_registers(&root_of(&t->axes[d])->layout);
    return count;
}

/* Lanes that no axis of a nest tells apart all run the same turn, to keep their registers alike. That cannot
   work if the turn also updates memory in place: then one lane runs it, and the tiles that it writes must be
   shared. */
static bool can_repeat_turns(layouts *l, const ir_inst *each)
{
    int told_apart = 0;
    for (const ir_inst *around = each; around; around = ir_enclosing_each(around))
        told_apart |= ir_layout_lane_mask(&root_of(l->loop_axes[around->id])->layout);
    if (told_apart == l->kernel->lanes - 1)
        return true;
    unsigned char how[resource_count(l->kernel)];
    memset(how, 0, sizeof how);
    const ir_inst *set = NULL;
    bool updates = false;
    ir_each_nested(inst, each->blocks) {
        if (inst->op == IR_EACH && l->spread[inst->id])
            return true;
        effect e = effect_of(l->kernel, inst);
        if (e.how && (!inst->var || inst->var->shared))
            updates |= (how[e.resource] |= e.how) == (READS | WRITES);
        set = writes_register_tile(inst) ? inst : set;
    }
    return !updates || !set ||
           share(&l->tiles[set->var->id], "it is written by a turn that one lane must run alone");
}

static bool attempt(layouts *l)
{
    start_over(l);
    for (int pinned = 1; pinned >= 0; pinned--)
        for (int v = 0; v < l->kernel->var_count; v++) {
            tile *t = &l->tiles[v];
            if (t->var && !t->var->shared && t->var->pinned == pinned && !tie_tile(l, t))
                return false;
        }
    assign_lanes(l->groups, l->kernel->lanes);
    for (int v = 0; v < l->kernel->var_count; v++) {
        tile *t = &l->tiles[v];
        if (t->var && !t->var->shared && !t->var->pinned && registers_of(t) > MOST_REGISTERS)
            return share(t, "it is too large for registers");
    }
    for (uint32_t i = 0; i < l->loops.count; i++)
        if (l->spread[l->loops.at[i]->id] && !can_repeat_turns(l, l->loops.at[i]))
            return false;
    return true;
}

static void describe(ir_kernel *kernel, const tile *t)
{
    kiln_arena *arena = kernel->arena;
    const char *shape = "", *lanes = "";
    for (int d = 0; d < t->var->rank; d++) {
        shape = must_format(arena, "%s[%lld]", shape, (long long)t->var->extents[d]);
        if (!t->var->shared)
            lanes = must_format(arena, "%s%s%d", lanes, d ? " x " : "",
                                1 << __builtin_popcount(ir_layout_lane_mask(t->var->axes[d])));
    }
    const char *home = t->var->shared ? must_format(arena, "shared memory, since %s", t->why_shared)
                                      : must_format(arena, "registers, %lld in each of %s lanes",
                                                    (long long)registers_of(t), lanes);
    const char *line =
        must_format(arena, "%s %s%s: %s", kiln_dtype_name(t->var->element), t->var->name, shape, home);
    for (uint32_t i = 0; i < kernel->tiles.count; i++)
        if (strcmp(kernel->tiles.at[i], line) == 0)
            return;
    PUSH(arena, kernel->tiles, line);
}

/* A matrix unit's lanes hold several rows at the same columns, which should not lie in the same banks. */
static void pad_against_conflicts(const layouts *l, const tile *t)
{
    ir_var *var = t->var;
    if (!var->shared || var->packed || var->pitch || var->rank < 2 || var->extents[var->rank - 1] % 16)
        return;
    for (uint32_t a = 0; a < t->accesses.count; a++) {
        const ir_inst *each = ir_enclosing_each(t->accesses.at[a]);
        if (each && root_of(l->loop_axes[each->id])->fixed)
            var->pitch =
                var->extents[var->rank - 1] + (root_of(l->loop_axes[each->id])->layout.run == 2 ? 8 : 4);
    }
}

/* Eight lanes store 16 bytes each at once. If that makes two padded rows, they must be four apart to lie in
   different banks. Products of wider factors wait for their arithmetic instead. */
static void twist_against_conflicts(const layouts *l, const tile *t)
{
    const ir_var *var = t->var;
    if (!var->shared || shared_bytes_of(var) >= 4 || !var->pitch || var->is_room ||
        var->extents[var->rank - 1] * shared_bytes_of(var) != 64)
        return;
    for (uint32_t a = 0; a < t->accesses.count; a++) {
        const ir_inst *access = t->accesses.at[a], *row = access->args[var->rank - 2];
        axis *class = access->op == IR_SET && row->op == IR_EACH ? root_of(l->loop_axes[row->id]) : NULL;
        if (class && !class->fixed && !class->scanned && class->layout.run == 1 &&
            class->layout.lane_shift == 2 && class->layout.lane_bits >= 3)
            class->layout.twisted = true;
    }
}

static void record(layouts *l)
{
    for (uint32_t i = 0; i < l->loops.count; i++)
        l->loops.at[i]->layout = &root_of(l->loop_axes[l->loops.at[i]->id])->layout;
    for (int v = 0; v < l->kernel->var_count; v++) {
        const tile *t = &l->tiles[v];
        for (int d = 0; t->var && !t->var->shared && d < t->var->rank; d++)
            t->var->axes[d] = &root_of(&t->axes[d])->layout;
        if (t->var) {
            pad_against_conflicts(l, t);
            twist_against_conflicts(l, t);
        }
        if (t->var && !t->var->pinned)
            describe(l->kernel, t);
        else if (t->var && registers_of(t) > MOST_PINNED_REGISTERS)
            l->kernel->refusal = must_format(
                l->kernel->arena, "a tile to multiply, reduce or scan needs %lld registers in each lane",
                (long long)registers_of(t));
    }
}

void choose_layouts(ir_kernel *kernel, const lowering_options *options)
{
    (void)options;
    ir_number(kernel);
    kiln_arena *arena = kernel->arena;
    layouts l = { kernel, find_spread_loops(kernel), .tiles = NEW(arena, tile, kernel->var_count),
                  .loop_axes = NEW(arena, axis *, kernel->inst_count) };
    ir_each_nested(inst, kernel->body) {
        if (inst->op == IR_EACH) {
            PUSH(arena, l.loops, inst);
            l.loop_axes[inst->id] = NEW(arena, axis, 1);
        } else if (inst->op == IR_REDUCE || inst->op == IR_SCAN) {
            PUSH(arena, l.collectives, inst);
        } else if (inst->op == IR_VAR && is_tile(inst->var)) {
            l.tiles[inst->var->id] = (tile){ inst->var, .axes = NEW(arena, axis, inst->var->rank),
                                             .why_shared = "a matrix product or a pipeline passes it on",
                                             .file = inst->position.file };
        } else if (is_tile(inst->var) && !inst->source) {
            PUSH(arena, l.tiles[inst->var->id].accesses, inst);
        }
    }
    while (!attempt(&l))
        ;
    record(&l);
}
