/* Finds what a tile_pipeline can load ahead, and how far.

   A loader is a nest at the top of the body that reads memory into one of the body's tiles, and depends on
   nothing that the loop changes. */
#include "codegen/passes/loaders.h"

#include "codegen/passes/effects.h"
#include "codegen/passes/passes.h"

/* What Vulkan devices without matrix units tend to have; and what a reduction's exchange may take. */
enum { MODEST_SHARED_BYTES = 32 * 1024, EXCHANGE_BYTES = 8 * 1024 };

enum { REGISTERS_TO_SPEND = 112, MOST_HELD_REGISTERS = 256, FULL_BLOCK_LANES = 256 };

/* In a lane. Each has an address and a mask to keep, and more of them would spill. */
enum { MOST_NARROW_LOADS = 16 };

typedef struct {
    const ir_kernel *kernel;
    const kiln_profile *profile;
    bool *changed; /* by resource: the loop writes it */
    bool fast, plain_copies;
    int64_t narrow_loads; /* of a turn, by all lanes */
} planner;

static bool has_invariant_inputs(const planner *p, const pipeline *pl, const ir_inst *top,
                                 const ir_inst *inst)
{
    for (int i = 0; i < inst->arg_count; i++) {
        const ir_inst *arg = inst->args[i];
        if (arg != pl->loop && ir_contains(pl->loop, arg) && !ir_contains(top, arg) && !pl->ahead[arg->id])
            return false;
    }
    effect e = effect_of(p->kernel, inst);
    return e.how != READS || !p->changed[e.resource] || (inst->var && inst->var->turn);
}

/* The one tile that a nest could load for a later turn, or NULL. */
static const ir_var *tile_filled_by(const planner *p, const pipeline *pl, const ir_inst *nest)
{
    const ir_var *tile = NULL;
    bool loads = false;
    ir_each_nested(inst, nest->blocks) {
        bool fills = inst->op == IR_SET && !inst->var->turn;
        if (!has_invariant_inputs(p, pl, nest, inst) || (ir_has(inst, OP_EFFECT) && inst->op != IR_TEST) ||
            (fills && tile && tile != inst->var))
            return NULL;
        tile = fills ? inst->var : tile;
        loads |= inst->op == IR_LOAD;
    }
    return loads && tile && !tile->pinned && tile->rank < IR_MAX_RANK &&
                   has_invariant_inputs(p, pl, nest, nest)
               ? tile
               : NULL;
}

static bool uses(const ir_inst *inst, const ir_var *var)
{
    return inst->var == var || inst->source == var || inst->other == var;
}

static bool is_first_use(const ir_inst *loop, const ir_inst *nest, const ir_var *tile)
{
    bool declared = false;
    for (const ir_inst *inst = loop->blocks->first; inst != nest; inst = ir_following(inst, loop->blocks)) {
        if (inst->op != IR_VAR && uses(inst, tile))
            return false;
        declared |= inst->op == IR_VAR && inst->var == tile;
    }
    return declared;
}

const ir_inst *copied_load(const ir_inst *set)
{
    const ir_inst *value = set->op == IR_SET && !set->var->turn ? set->args[set->var->rank] : NULL;
    return value && value->op == IR_LOAD ? value : NULL;
}

/* Copies in the background end in any order, so the nest must write no element twice. */
static bool is_plain_copy(const ir_kernel *kernel, const ir_inst *nest, const ir_var *tile)
{
    const ir_inst *set = NULL;
    ir_each_nested(inst, nest->blocks)
        if (inst->op == IR_SET && inst->var == tile) {
            if (set)
                return false;
            set = inst;
        }
    for (const ir_inst *around = set->parent->owner; around != nest; around = around->parent->owner)
        if (around->op == IR_FOR || around->op == IR_WHILE)
            return false;
    return copied_load(set) && can_be_wide(kernel, copied_load(set)) &&
           (tile->packed || ir_element_bytes(tile->element) >= 4);
}

static bool has_wide_load(const ir_kernel *kernel, const ir_inst *nest)
{
    ir_each_nested(inst, nest->blocks)
        if (inst->op == IR_LOAD && can_be_wide(kernel, inst))
            return true;
    return false;
}

static void find_loaders(planner *p, pipeline *pl)
{
    ir_each_nested(inst, pl->loop->blocks) {
        effect e = effect_of(p->kernel, inst);
        p->changed[e.resource] |= (e.how & WRITES) != 0;
        if (inst->var && inst->op != IR_GET)
            p->changed[inst->var->id] = true;
    }
    ir_each(top, pl->loop->blocks) {
        if (ir_has(top, OP_PURE) || top->op == IR_GET || top->op == IR_LOAD)
            pl->ahead[top->id] = has_invariant_inputs(p, pl, top, top);
        const ir_var *tile = top->op == IR_EACH ? tile_filled_by(p, pl, top) : NULL;
        if (!tile || !is_first_use(pl->loop, top, tile))
            continue;
        pl->fills[top->id] = tile;
        PUSH(p->kernel->arena, pl->tiles, tile);
        p->plain_copies &= is_plain_copy(p->kernel, top, tile);
        p->narrow_loads += p->fast && has_wide_load(p->kernel, top) ? 0 : ir_var_elements(tile);
    }
}

bool is_ring(const pipeline *pl, const ir_var *var)
{
    for (uint32_t i = 0; i < pl->tiles.count; i++)
        if (pl->tiles.at[i] == var)
            return true;
    return false;
}

/* The plainest reason that layout.c will have for putting a tile in shared memory. */
static bool is_irregular(const ir_inst *inst)
{
    bool irregular = inst->op == IR_VAR_ATOMIC;
    for (int axis = 0; (inst->op == IR_GET || inst->op == IR_SET) && axis < inst->var->rank; axis++)
        irregular |= inst->args[axis]->op != IR_CONST && inst->args[axis]->op != IR_EACH;
    return irregular;
}

/* The shared memory that other tiles are likely to hold while the loop runs. */
static int64_t bytes_beside(const planner *p, const pipeline *pl)
{
    typedef struct {
        const ir_var *shared;
        bool begun, unfinished;
    } usage;
    usage *usages = NEW(p->kernel->arena, usage, p->kernel->var_count);
    ir_each_nested(inst, p->kernel->body) {
        const ir_var *const vars[] = { inst->var, inst->source, inst->other };
        for (size_t i = 0; i < COUNT_OF(vars); i++) {
            if (inst->op == IR_VAR || !is_tile(vars[i]))
                continue;
            usage *u = &usages[vars[i]->id];
            u->shared = vars[i]->shared || is_irregular(inst) ? vars[i] : u->shared;
            u->begun |= inst->id <= pl->loop->last_id;
            u->unfinished |= inst->id >= pl->loop->id;
        }
    }
    int64_t bytes = 4 * p->kernel->reserved_words, largest_room = 0;
    for (const usage *u = usages; u < usages + p->kernel->var_count; u++)
        if (u->shared && !u->shared->placed && u->begun && u->unfinished && !is_ring(pl, u->shared)) {
            const int64_t own = 4 * shared_words_in(u->shared);
            largest_room = u->shared->is_room ? max64(largest_room, own) : largest_room;
            bytes += u->shared->is_room ? 0 : own;
        }
    return bytes + largest_room;
}

/* A guess, since the layouts are not known yet. Through registers, more than one turn is worth its code only
   where a matrix unit makes the work short; and a second place, which saves a barrier, is not worth a small
   block's having its core to itself. Returns false if the rings would not fit, where a plain loop might. */
static bool choose_depth(const planner *p, pipeline *pl)
{
    if (p->narrow_loads > (int64_t)MOST_NARROW_LOADS * p->kernel->lanes)
        return false;
    const kiln_profile *profile = p->profile;
    int lanes = p->kernel->lanes, wanted = (int)pl->loop->imm, units = 0;
    bool copies = p->plain_copies && profile->features & KILN_FEATURE_ASYNC_COPY;
    bool exchanges = false, shared_anyway = true, cooperative = false;
    int64_t stage = 0, loaded = 0, sums = 0;
    for (uint32_t i = 0; i < pl->tiles.count; i++) {
        stage += 4 * shared_words_in(pl->tiles.at[i]);
        loaded += ir_var_elements(pl->tiles.at[i]) * ir_element_bytes(pl->tiles.at[i]->element);
        shared_anyway &= pl->tiles.at[i]->shared;
    }
    ir_each_nested(inst, pl->loop->blocks) {
        exchanges |= inst->op == IR_REDUCE || inst->op == IR_SCAN;
        units += inst->op == IR_MMA && inst->unit;
        cooperative |= inst->op == IR_MMA && inst->unit && inst->unit->kind == UNIT_COOPERATIVE;
        sums += inst->op == IR_MMA ? ir_var_elements(inst->var) / lanes : 0;
    }
    int64_t taken = bytes_beside(p, pl) + (exchanges ? EXCHANGE_BYTES : 0),
            held = ceil_div(loaded, 4L * lanes);
    int64_t room = units ? profile->shared_bytes : min64(profile->shared_bytes, MODEST_SHARED_BYTES);
    room = (copies || lanes >= FULL_BLOCK_LANES ? room : room / 2) - taken;
    pl->stages = (int)max64(1, min64(copies ? wanted : 2, room / stage));
    pl->background = copies && pl->stages > 1;
    /* Where a second block fills the matrix units' pauses, a turn's worth of loads in flight gains more. */
    pl->loads_under_it = pl->stages == 2 || 2 * (taken + pl->stages * stage) < profile->shared_bytes;
    int64_t sets = min64(min64(wanted - 1, MOST_REGISTER_SETS), (REGISTERS_TO_SPEND - sums) / held);
    pl->register_sets = units == 1 && p->plain_copies ? (int)max64(1, sets) : 1;
    /* This measured faster only where blocks share a core. */
    pl->loads_last =
        cooperative && units == 1 && pl->stages == 1 && pl->register_sets == 1 && lanes < FULL_BLOCK_LANES;
    return (shared_anyway || taken + stage <= profile->shared_bytes) &&
           (pl->background || held <= MOST_HELD_REGISTERS);
}

/* A warp group's product can run on into the next turn, if that turn touches neither its sums nor the places
   of its factors. */
static const ir_inst *product_that_may_lag(const pipeline *pl)
{
    const ir_inst *mma = NULL;
    ir_each_nested(inst, pl->loop->blocks)
        if (inst->op == IR_MMA) {
            if (mma || inst->parent != pl->loop->blocks)
                return NULL;
            mma = inst;
        }
    if (!mma || !mma->unit || mma->unit->kind != UNIT_WARP_GROUP || !is_ring(pl, mma->source) ||
        !is_ring(pl, mma->other))
        return NULL;
    ir_each(top, pl->loop->blocks)
        for (const ir_inst *inst = top; !pl->fills[top->id] && inst && ir_contains(top, inst);
             inst = ir_following(inst, pl->loop->blocks))
            if (inst != mma &&
                (inst->var == mma->var || (inst->op != IR_VAR && is_ring(pl, ir_var_written(inst)))))
                return NULL;
    const ir_inst *next = pl->loop->next;
    return next && next->op == IR_MMA_FINISH && next->var == mma->var ? mma : NULL;
}

bool plan_pipeline(const ir_kernel *kernel, const lowering_options *options, const ir_inst *loop,
                   pipeline *pl)
{
    planner p = { kernel, options->profile, NEW(kernel->arena, bool, resource_count(kernel)), options->fast,
                  options->fast };
    *pl = (pipeline){ loop, NEW(kernel->arena, bool, kernel->inst_count),
                      NEW(kernel->arena, const ir_var *, kernel->inst_count) };
    find_loaders(&p, pl);
    if (pl->tiles.count == 0 || !choose_depth(&p, pl))
        return false;
    pl->lagging = pl->background ? product_that_may_lag(pl) : NULL;
    return true;
}
