/* Finds the accesses that a group of neighbouring turns can make as one, of up to 16 bytes.

   That takes an offset of the form index + (a multiple of the group's size), and a mask and branches that the
   whole group agrees on. Where a proof comes down to a field of the tiling data being such a multiple, that
   becomes a fact for the plan to check; if it does not hold, the general build runs.

   The pass runs before layout, to say which runs would pay, and again after it, to widen within the runs that
   it got. */
#include "codegen/passes/passes.h"

enum { WIDEST_BYTES = 16, MOST_STEPS = 2000, MOST_FACTS = 32 };

typedef struct {
    ir_inst *each;
    int64_t width;
    manifest_fact facts[MOST_FACTS];
    int fact_count;
    int steps;       /* a proof that takes too long fails */
    int number;      /* of this attempt */
    int *known_same; /* by id: the attempt in which that was shown */
} proof;

typedef enum { ASK_NOTHING, ASK_OUTSIDE_PRODUCTS, ASK_ANYTHING } asking;

static bool is_multiple(proof *p, const ir_inst *x, int64_t of, asking ask);

static bool either_is_multiple(proof *p, const ir_inst *x, int64_t of, asking ask)
{
    if (is_multiple(p, x->args[0], of, ASK_NOTHING) || is_multiple(p, x->args[1], of, ASK_NOTHING))
        return true;
    for (int i = 1, before = p->fact_count; i >= 0 && ask == ASK_ANYTHING;
         i--) { /* a stride tends to come second */
        if (is_multiple(p, x->args[i], of, ask))
            return true;
        p->fact_count = before;
    }
    return false;
}

static bool is_multiple(proof *p, const ir_inst *x, int64_t of, asking ask)
{
    if (of <= 1 || x->op == IR_CONST)
        return of <= 1 || x->imm % of == 0;
    if (++p->steps > MOST_STEPS)
        return false;
    const ir_inst *last = x->arg_count ? x->args[x->arg_count - 1] : x;
    switch (x->op) {
    case IR_TILING:
        if (ask == ASK_NOTHING || last->op != IR_CONST || p->fact_count == MOST_FACTS)
            return false;
        p->facts[p->fact_count++] = (manifest_fact){ FACT_MULTIPLE_OF, (uint32_t)last->imm,
                                                     (uint32_t)ir_element_bytes(x->element), (uint64_t)of };
        return true;
    case IR_SEXT:
    case IR_ZEXT:
    case IR_TRUNC: return is_multiple(p, last, of, ask);
    case IR_ADD:
    case IR_SUB:
    case IR_OR:
    case IR_SMIN:
    case IR_SMAX:
    case IR_UMIN:
    case IR_UMAX:
    case IR_SELECT:
        return is_multiple(p, x->args[x->arg_count - 2], of, ask) && is_multiple(p, last, of, ask);
    case IR_SHL: return is_multiple(p, x->args[0], ir_within(last, 0, 31) ? of >> last->low : of, ask);
    case IR_AND: return either_is_multiple(p, x, of, ASK_NOTHING);
    case IR_MUL:
        if (last->op == IR_CONST && last->imm)
            return is_multiple(p, x->args[0], of >> __builtin_ctzll((uint64_t)last->imm), ask);
        return either_is_multiple(p, x, of, ask);
    default: return false;
    }
}

bool is_known_multiple(const ir_inst *x, int64_t of)
{
    return is_multiple(&(proof){ 0 }, x, of, ASK_NOTHING);
}

static bool is_same(proof *p, const ir_inst *x);

static bool is_same_multiple(proof *p, const ir_inst *x)
{
    return is_same(p, x) && is_multiple(p, x, p->width, ASK_ANYTHING);
}

static bool mentions_index(proof *p, const ir_inst *x)
{
    if (x == p->each || !ir_contains(p->each, x))
        return x == p->each;
    bool carries = x->op == IR_ADD || x->op == IR_SUB || ir_has(x, OP_CONVERTS);
    for (int i = 0; carries && i < x->arg_count && ++p->steps < MOST_STEPS; i++)
        if (mentions_index(p, x->args[i]))
            return true;
    return false;
}

/* Whether it counts up by one through the group, from a multiple of the width. */
static bool counts_up(proof *p, const ir_inst *x)
{
    switch (x->op) {
    case IR_SEXT:
    case IR_ZEXT:
    case IR_TRUNC: return counts_up(p, x->args[0]);
    case IR_ADD:
    case IR_SUB: {
        int moving = x->op == IR_ADD && !mentions_index(p, x->args[0]);
        return counts_up(p, x->args[moving]) && is_same_multiple(p, x->args[!moving]);
    }
    case IR_AND:
        return x->args[1]->op == IR_CONST && (~x->args[1]->imm & (p->width - 1)) == 0 &&
               counts_up(p, x->args[0]);
    default: return x == p->each;
    }
}

/* Whether all turns of a group get the same value. Two turns that read one place are sure to, since neither
   may write it. */
static bool is_same(proof *p, const ir_inst *x)
{
    if (!ir_contains(p->each, x) || p->known_same[x->id] == p->number)
        return true;
    bool same = ir_has(x, OP_PURE) || x->op == IR_LOAD || x->op == IR_FOR ||
                (x->op == IR_GET && x->var->turn != p->each);
    if ((x->op == IR_SLT || x->op == IR_ULT) && mentions_index(p, x->args[0]))
        same = counts_up(p, x->args[0]) && is_same_multiple(p, x->args[1]);
    else if (x->op == IR_LSHR && mentions_index(p, x->args[0]))
        same =
            x->args[1]->op == IR_CONST && x->args[1]->imm >= ceil_log2(p->width) && counts_up(p, x->args[0]);
    else
        for (int i = 0; same && i < x->arg_count; i++)
            same = is_same(p, x->args[i]);
    if (same)
        p->known_same[x->id] = p->number;
    return same;
}

static bool prove(proof *p, const ir_inst *access)
{
    for (const ir_inst *around = access->parent->owner; around != p->each; around = around->parent->owner)
        if (around->op == IR_WHILE || !is_same(p, around->args[0]))
            return false;
    if (!is_multiple(p, p->each->args[0], p->width, ASK_OUTSIDE_PRODUCTS))
        return false;
    if (access->slot)
        return counts_up(p, access->args[IR_ARG_OFFSET]) && is_same(p, access->args[IR_ARG_MASK]);
    const ir_var *tile = access->var;
    for (int axis = 0; axis < tile->rank - 1; axis++)
        if (!is_same(p, access->args[axis]))
            return false;
    return shared_pitch(tile) % p->width == 0 && counts_up(p, access->args[tile->rank - 1]) &&
           p->fact_count == 0;
}

static void add_fact(ir_kernel *kernel, manifest_fact fact)
{
    for (uint32_t i = 0; i < kernel->facts.count; i++) {
        manifest_fact *old = &kernel->facts.at[i];
        if (old->kind == fact.kind && old->offset == fact.offset && old->bytes == fact.bytes) {
            old->value = old->value > fact.value ? old->value : fact.value;
            return;
        }
    }
    for (uint32_t i = 0; i < kernel->tiling_fields.count; i++)
        if (kernel->tiling_fields.at[i].offset <= fact.offset)
            fact.field = kernel->tiling_fields.at[i].name;
    PUSH(kernel->arena, kernel->facts, fact);
}

static void widen(ir_kernel *kernel, const proof *p, ir_inst *access)
{
    for (int i = 0; i < p->fact_count; i++)
        add_fact(kernel, p->facts[i]);
    if (access->slot) {
        manifest_slot *abi = &access->slot->abi;
        abi->alignment = (uint32_t)max64(abi->alignment, p->width * ir_element_bytes(access->element));
    }
    for (ir_inst *inst = access; inst != p->each; inst = inst->parent->owner)
        inst->width = (int)max64(inst->width, p->width);
    ir_each_nested(inst, p->each->blocks)
        if (ir_has(inst, OP_PURE) && p->known_same[inst->id] == p->number)
            inst->width = (int)max64(inst->width, p->width);
}

bool can_be_wide(const ir_kernel *kernel, const ir_inst *load)
{
    proof p = { ir_enclosing_each(load), max64(2, 4 / ir_element_bytes(load->element)), .number = 1,
                .known_same = NEW(kernel->arena, int, kernel->inst_count) };
    return p.each && prove(&p, load);
}

/* Before layout, an EACH has none, and only learns how wide a run it would like. For shared memory's sake
   that is no more than a word. */
void vectorise(ir_kernel *kernel, const lowering_options *options)
{
    ir_number(kernel);
    proof p = { .known_same = NEW(kernel->arena, int, kernel->inst_count) };
    ir_each_nested(inst, kernel->body) {
        if (inst->op == IR_EACH)
            inst->width = 1;
        bool global = options->fast && (inst->op == IR_LOAD || inst->op == IR_STORE);
        bool shared = (inst->op == IR_GET || inst->op == IR_SET) && inst->var->shared;
        if (!(global || shared) || !(p.each = ir_enclosing_each(inst)))
            continue;
        int bytes = shared ? shared_bytes_of(inst->var) : ir_element_bytes(inst->element);
        p.width = p.each->layout ? min64(WIDEST_BYTES / bytes, p.each->layout->run)
                                 : (shared ? 4 : WIDEST_BYTES) / bytes;
        const int least_bytes = global && options->profile->features & KILN_FEATURE_STORAGE16 ? 2 : 4;
        for (; p.width > 1 && p.width * bytes >= least_bytes; p.width /= 2) {
            p.fact_count = p.steps = 0;
            p.number++;
            if (!prove(&p, inst))
                continue;
            p.each->width = (int)max64(p.each->width, p.width);
            if (p.each->layout)
                widen(kernel, &p, inst);
            break;
        }
    }
}
