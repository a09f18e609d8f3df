/* Makes each of the block's statements see the writes of those before it.

   Different statements may touch the same shared tile or tensor from different lanes. So this walks the
   block's own control flow with the set of accesses since the last barrier, and puts one before a statement
   that conflicts with any of them. Nothing is needed within a nest, whose turns are independent. */
#include "codegen/passes/effects.h"
#include "codegen/passes/passes.h"

#include <string.h>

typedef struct {
    ir_kernel *kernel;
    const ir_var **vars; /* by id */
    size_t resources;
    bool *read_by_groups; /* by id: it is a factor of wgmma */
    bool all_are_global;  /* the target has no lesser barrier */
} planner;

enum { EARLY = 4 }; /* beside READS and WRITES */

/* Ascending: a barrier for global memory also serves for shared. */
typedef enum { NO_BARRIER, SHARED_BARRIER, GLOBAL_BARRIER } need;

static effect shared_effect(const planner *p, const ir_inst *inst)
{
    bool is_private = inst->var ? !inst->var->shared : inst->slot && inst->slot->abi.kind == SLOT_STATUS;
    return is_private ? (effect){ 0 } : effect_of(p->kernel, inst);
}

/* A subgroup has the same words of two rooms in one place, and orders its own accesses to them. */
static bool overlap(const ir_var *a, const ir_var *b)
{
    if (a->is_room && b->is_room && a->shared_offset == b->shared_offset &&
        shared_words_in(a) == shared_words_in(b))
        return false;
    return a->shared_offset < b->shared_offset + shared_words_in(b) &&
           b->shared_offset < a->shared_offset + shared_words_in(a);
}

/* A pipeline has barriers of its own between its EARLY writes and the other uses of that tile. */
static need need_of(const planner *p, const unsigned char *pending, effect e)
{
    unsigned conflicts = e.how & (WRITES | EARLY) ? READS | WRITES | EARLY : e.how ? WRITES | EARLY : 0;
    if (e.resource >= p->kernel->var_count)
        return pending[e.resource] & conflicts ? GLOBAL_BARRIER : NO_BARRIER;
    for (int v = 0; conflicts && v < p->kernel->var_count; v++) {
        unsigned here = v != e.resource ? conflicts : e.how == EARLY ? 0 : conflicts & ~EARLY;
        if (pending[v] & here && overlap(p->vars[v], p->vars[e.resource]))
            return SHARED_BARRIER;
    }
    return NO_BARRIER;
}

enum { MOST_EFFECTS = 2 };

static void list_effects(const planner *p, const ir_inst *inst, effect effects[MOST_EFFECTS])
{
    effects[0] = shared_effect(p, inst);
    effects[1] = (effect){ 0 };
    if (inst->early && inst->op == IR_SET)
        effects[0].how = EARLY;
    if (inst->op == IR_MMA && inst->source->shared)
        effects[0] = (effect){ inst->source->id, READS };
    if (inst->other)
        effects[1] = (effect){ inst->other->id, inst->op == IR_MMA ? READS : READS | WRITES };
}

static void pass_barrier(const planner *p, unsigned char *pending, ir_inst *barrier)
{
    if (p->all_are_global)
        barrier->imm |= IR_ALSO_GLOBAL;
    for (int v = 0; v < p->kernel->var_count; v++)
        if (p->read_by_groups[v] && pending[v] & (WRITES | EARLY))
            barrier->imm |= IR_FOR_UNITS;
    memset(pending, 0, barrier->imm & IR_ALSO_GLOBAL ? p->resources : (size_t)p->kernel->var_count);
}

/* Puts a barrier before `inst` if anything in it conflicts with what is pending. Its accesses go to `own`. */
static void separate(const planner *p, unsigned char *pending, ir_inst *inst, unsigned char *own)
{
    need needed = NO_BARRIER;
    memset(own, 0, p->resources);
    for (const ir_inst *part = inst; part != inst->next; part = ir_following(part, inst->parent)) {
        effect effects[MOST_EFFECTS];
        list_effects(p, part, effects);
        for (int i = 0; i < MOST_EFFECTS; i++) {
            needed = (need)max64(needed, need_of(p, pending, effects[i]));
            own[effects[i].resource] |= effects[i].how;
        }
    }
    if (needed) {
        ir_inst *barrier = NEW(p->kernel->arena, ir_inst, 1);
        *barrier = (ir_inst){ .op = IR_BARRIER, .imm = needed == GLOBAL_BARRIER, .position = inst->position };
        ir_insert_before(inst, barrier);
        pass_barrier(p, pending, barrier);
    }
}

static void statement(const planner *p, unsigned char *pending, ir_inst *inst)
{
    unsigned char own[p->resources];
    separate(p, pending, inst, own);
    for (size_t r = 0; r < p->resources; r++)
        pending[r] |= own[r];
}

static void walk(const planner *p, unsigned char *pending, const ir_block *block);

/* Adds what is pending after the blocks to what is pending without them. Returns whether that was anything.
 */
static bool maybe_walk(const planner *p, unsigned char *pending, const ir_block *blocks, int count)
{
    unsigned char after[p->resources];
    memcpy(after, pending, p->resources);
    for (int i = 0; i < count; i++)
        walk(p, after, &blocks[i]);
    bool grew = false;
    for (size_t r = 0; r < p->resources; r++) {
        grew |= after[r] & ~pending[r];
        pending[r] |= after[r];
    }
    return grew;
}

static void walk(const planner *p, unsigned char *pending, const ir_block *block)
{
    ir_each(inst, block) {
        if (inst->op == IR_IF) {
            unsigned char otherwise[p->resources];
            memcpy(otherwise, pending, p->resources);
            walk(p, pending, &inst->blocks[0]);
            walk(p, otherwise, &inst->blocks[1]);
            for (size_t r = 0; r < p->resources; r++)
                pending[r] |= otherwise[r];
        } else if (inst->op == IR_FOR || inst->op == IR_WHILE) {
            unsigned char unused[p->resources];
            /* A barrier that only its first turn needs must stand before a fed loop, or the warp groups would
               keep step, where one could multiply while the other does the rest. */
            if (is_fed(inst))
                separate(p, pending, inst, unused);
            while (maybe_walk(p, pending, inst->blocks, ir_ops[inst->op].blocks))
                ;
            if (inst->op == IR_WHILE)
                walk(p, pending, &inst->blocks[0]);
        } else if (inst->op == IR_BARRIER) {
            pass_barrier(p, pending, inst);
        } else if (!ir_has(inst, OP_PURE)) {
            statement(p, pending, inst);
        }
    }
}

/* A tensor that the block both writes and reads needs coherent accesses, even where some other barrier lies
 * between. */
static void find_coherent_slots(const planner *p)
{
    const ir_inst **first_writer = NEW(p->kernel->arena, const ir_inst *, p->resources);
    ir_each_nested(inst, p->kernel->body) {
        effect e = shared_effect(p, inst);
        if (!inst->var && e.how & WRITES && !first_writer[e.resource])
            first_writer[e.resource] = inst;
    }
    ir_each_nested(inst, p->kernel->body) {
        const ir_inst *writer =
            inst->op == IR_LOAD ? first_writer[effect_of(p->kernel, inst).resource] : NULL;
        const ir_inst *outermost = inst;
        for (const ir_inst *around = inst; writer && around; around = around->parent->owner)
            outermost = around->op == IR_FOR || around->op == IR_WHILE ? around : outermost;
        if (!writer || writer->id > outermost->last_id)
            continue;
        inst->slot->coherent = true;
        if (inst->slot->aliases)
            inst->slot->aliases->coherent = true;
    }
}

void insert_barriers(ir_kernel *kernel, const lowering_options *options)
{
    ir_number(kernel);
    planner p = { kernel, NEW(kernel->arena, const ir_var *, kernel->var_count),
                  (size_t)resource_count(kernel), NEW(kernel->arena, bool, kernel->var_count),
                  options->profile->vendor == KILN_VENDOR_NVIDIA };
    ir_each_nested(inst, kernel->body)
        if (inst->op == IR_VAR)
            p.vars[inst->var->id] = inst->var;
        else if (inst->op == IR_MMA && inst->unit && inst->unit->kind == UNIT_WARP_GROUP)
            p.read_by_groups[inst->other->id] = p.read_by_groups[inst->source->id] = true;
    find_coherent_slots(&p);
    walk(&p, NEW(kernel->arena, unsigned char, p.resources), kernel->body);
}
