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
} planner;

/* Ascending: a barrier for global memory also serves for shared. */
typedef enum { NO_BARRIER, SHARED_BARRIER, GLOBAL_BARRIER } need;

static effect shared_effect(const planner *p, const ir_inst *inst)
{
    bool is_private = inst->var ? !inst->var->shared : inst->slot && inst->slot->abi.kind == SLOT_STATUS;
    return is_private ? (effect){ 0 } : effect_of(p->kernel, inst);
}

static int64_t end_of(const ir_var *var)
{
    return var->shared_offset + ir_var_elements(var) * shared_words_of(var->element);
}

static need need_of(const planner *p, const unsigned char *pending, const ir_inst *inst)
{
    effect e = shared_effect(p, inst);
    unsigned conflicts = e.how & WRITES ? READS | WRITES : e.how ? WRITES : 0;
    if (!conflicts)
        return NO_BARRIER;
    if (!inst->var)
        return pending[e.resource] & conflicts ? GLOBAL_BARRIER : NO_BARRIER;
    for (int v = 0; v < p->kernel->var_count; v++)
        if (pending[v] & conflicts && p->vars[v]->shared_offset < end_of(inst->var) &&
            inst->var->shared_offset < end_of(p->vars[v]))
            return SHARED_BARRIER;
    return NO_BARRIER;
}

static void pass_barrier(const planner *p, unsigned char *pending, const ir_inst *barrier)
{
    memset(pending, 0, barrier->imm ? p->resources : (size_t)p->kernel->var_count);
}

static void statement(const planner *p, unsigned char *pending, ir_inst *inst)
{
    need needed = need_of(p, pending, inst);
    if (inst->op == IR_EACH)
        ir_each_nested(inner, inst->blocks)
            needed = (need)max64(needed, need_of(p, pending, inner));
    if (needed) {
        ir_inst *barrier = NEW(p->kernel->arena, ir_inst, 1);
        *barrier = (ir_inst){ .op = IR_BARRIER, .imm = needed == GLOBAL_BARRIER, .position = inst->position };
        ir_insert_before(inst, barrier);
        pass_barrier(p, pending, barrier);
    }
    effect e = shared_effect(p, inst);
    pending[e.resource] |= e.how;
    if (inst->op == IR_EACH)
        ir_each_nested(inner, inst->blocks) {
            e = shared_effect(p, inner);
            pending[e.resource] |= e.how;
        }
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
            while (maybe_walk(p, pending, inst->blocks, ir_ops[inst->op].blocks))
                ;
            if (inst->op == IR_WHILE)
                walk(p, pending, &inst->blocks[0]);
        } else if (inst->op == IR_BARRIER) {
            pass_barrier(p, pending, inst);
        } else {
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
    (void)options;
    ir_number(kernel);
    planner p = { kernel, NEW(kernel->arena, const ir_var *, kernel->var_count),
                  (size_t)resource_count(kernel) };
    ir_each_nested(inst, kernel->body)
        if (inst->op == IR_VAR)
            p.vars[inst->var->id] = inst->var;
    find_coherent_slots(&p);
    walk(&p, NEW(kernel->arena, unsigned char, p.resources), kernel->body);
}
