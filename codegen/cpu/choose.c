/* Chooses the level of each nest that runs as vectors, by a rough count of machine instructions: the level
   along which accesses are neighbours wins, and a nest of nothing but gathers stays scalar. A light body
   takes several registers' worth of turns at once, which hides the latency of sums and polynomials. */
#include "codegen/cpu/cpu.h"

#include <inttypes.h>
#include <math.h>

enum { USUAL_TURNS = 64, USUAL_TRIPS = 4, LIGHT_BODY = 40, MODERATE_BODY = 160 };

typedef struct {
    turn_analysis turns;
    int native;
} chooser;

static double trips_of(const ir_inst *loop)
{
    if (loop->op == IR_IF)
        return 1;
    if (loop->op != IR_WHILE && loop->args[0]->op == IR_CONST)
        return (double)(uint64_t)loop->args[0]->imm;
    return loop->op == IR_EACH ? fmin(USUAL_TURNS, (double)loop->args[0]->high) : USUAL_TRIPS;
}

static double scalar_weight(const ir_inst *inst)
{
    return inst->op == IR_VAR ? 0 : inst->op == IR_EXP2 ? 12 : ir_has(inst, OP_COSTLY) ? 8 : 1;
}

static double vector_weight(const turn_analysis *a, const ir_inst *inst, int lanes)
{
    bool wide = inst->type == IR_I64 || (inst->arg_count && inst->args[inst->arg_count - 1]->type == IR_I64);
    if (needs_turn_by_turn(a, inst))
        return 8.0 * lanes;
    if (stride_of(a, inst) != VARYING || inst->op == IR_VAR)
        return scalar_weight(inst);
    if (inst->slot || inst->var) {
        int64_t stride = access_stride(a, inst);
        bool reads = inst->op == IR_LOAD || inst->op == IR_GET;
        bool whole = stride == 1 || (reads && stride > 1 && stride <= WIDEST_SHUFFLED_STRIDE);
        return whole ? (double)(stride << wide) : inst->op == IR_VAR_ATOMIC ? 1 : 3.0 * lanes;
    }
    bool by_constant = inst->arg_count == 2 && inst->args[1]->op == IR_CONST;
    if ((ir_has(inst, OP_COSTLY) && (wide || !by_constant)) || (wide && inst->op == IR_UMULHI))
        return (scalar_weight(inst) + 2) * lanes;
    return scalar_weight(inst) * (!wide ? 1 : inst->op == IR_MUL ? 8 : 2);
}

static double vector_cost(const turn_analysis *a, const ir_block *block, int lanes)
{
    double cost = 0;
    ir_each(inst, block) {
        cost += inst->blocks ? 2 : vector_weight(a, inst, lanes);
        for (int i = 0; i < ir_ops[inst->op].blocks; i++)
            cost += trips_of(inst) * vector_cost(a, &inst->blocks[i], lanes);
    }
    return cost;
}

/* Registers are few, so a turn that holds many values of its own is not doubled. */
static int registers_at_once(const chooser *c, const ir_inst *each, int lanes)
{
    double size = 0;
    int64_t held = 0;
    ir_each_nested(inst, each->blocks) {
        size += stride_of(&c->turns, inst) == VARYING ? vector_weight(&c->turns, inst, lanes) : 0;
        held += inst->op == IR_VAR && is_per_turn(&c->turns, inst->var) ? ir_var_elements(inst->var) : 0;
    }
    const ir_inst *count = each->args[0];
    int registers = held > 4 || size > MODERATE_BODY ? 1 : size > LIGHT_BODY || count->op != IR_CONST ? 2 : 4;
    while (registers > 1 &&
           (count->op == IR_CONST ? count->imm % ((int64_t)registers * lanes) : count->high < 2LL * lanes))
        registers /= 2;
    return registers;
}

static double choose_in(chooser *c, const ir_block *block);

static double choose_for(chooser *c, ir_inst *each)
{
    double turns = trips_of(each), as_scalars = turns * (1 + choose_in(c, each->blocks));
    int lanes = 1 << ceil_log2(min64(each->args[0]->high, c->native));
    analyse_turns(&c->turns, each);
    double as_vectors = ceil(turns / lanes) * (1 + vector_cost(&c->turns, each->blocks, lanes));
    each->width = lanes > 1 && as_vectors < as_scalars ? lanes * registers_at_once(c, each, lanes) : 1;
    if (each->width == 1)
        return as_scalars;
    ir_each_nested(inst, each->blocks)
        inst->width = inst->op == IR_EACH ? 1 : inst->width;
    return as_vectors;
}

static double choose_in(chooser *c, const ir_block *block)
{
    double cost = 0;
    ir_each(inst, block) {
        cost += inst->op == IR_EACH ? choose_for(c, inst) : scalar_weight(inst);
        for (int i = 0; inst->op != IR_EACH && i < ir_ops[inst->op].blocks; i++)
            cost += trips_of(inst) * choose_in(c, &inst->blocks[i]);
    }
    return cost;
}

/* A vector loop has two bodies, and each has its own copies of the private variables. */
static int64_t stack_bytes(const ir_var *var, int native)
{
    int64_t copies = 1;
    for (const ir_inst *each = var->turn; each; each = ir_enclosing_each(each))
        copies = each->width > 1 ? each->width + native : copies;
    return var->rank ? (ir_var_elements(var) * copies + MOST_LANES) * cell_bytes(var) : 0;
}

void choose_vectors(ir_kernel *kernel, const lowering_options *options)
{
    chooser c = { new_turn_analysis(kernel), native_lanes(options->profile) };
    choose_in(&c, kernel->body);
    int64_t bytes = trail_bytes(kernel);
    ir_each_nested(inst, kernel->body) {
        if (inst->op == IR_MMA) /* a panel of one factor, and the other widened */
            bytes += 4 * ((depth_of(inst) + c.native) * MOST_LANES +
                          is_half(inst->source) * ir_var_elements(inst->source));
        if (inst->op != IR_VAR || !inst->var->rank)
            continue;
        bytes += stack_bytes(inst->var, c.native);
        if (!inst->var->turn && ir_var_elements(inst->var) > 1)
            PUSH(kernel->arena, kernel->tiles,
                 must_format(kernel->arena, "%s: on the stack, %" PRId64 " bytes", inst->var->name,
                             ir_var_elements(inst->var) * cell_bytes(inst->var)));
    }
    kernel->shared_bytes = (uint32_t)min64(bytes, INT32_MAX);
    if (bytes > options->profile->shared_bytes)
        kernel->refusal =
            must_format(kernel->arena, "its arrays need %" PRId64 " bytes of stack, and %s allows %u", bytes,
                        options->profile->name, options->profile->shared_bytes);
}
