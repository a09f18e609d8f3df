/* Checks the invariants that passes and back ends rely on: scope, stage, operand counts and types. */
#include "codegen/ir/tiles.h"

typedef struct {
    const ir_kernel *kernel;
    const ir_inst **visible;      /* by id, while in scope */
    const ir_inst **declarations; /* by variable id, while in scope */
    const ir_inst *culprit;
} verifier;

static bool is_integer(ir_type type)
{
    return type == IR_I32 || type == IR_I64;
}

static bool operands_are(const ir_inst *inst, int from, int to, ir_type type)
{
    for (int i = from; i < to; i++)
        if (inst->args[i]->type != type)
            return false;
    return true;
}

static bool conversion_fits(ir_op op, ir_type from, ir_type to)
{
    switch (op) {
    case IR_SEXT:
    case IR_ZEXT: return from == IR_I32 && to == IR_I64;
    case IR_TRUNC: return from == IR_I64 && to == IR_I32;
    case IR_SITOF:
    case IR_UITOF: return is_integer(from) && to == IR_F32;
    case IR_FTOSI:
    case IR_FTOUI: return from == IR_F32 && is_integer(to);
    case IR_UNPACK_F16: return from == IR_I32 && to == IR_F32;
    case IR_PACK_F16: return from == IR_F32 && to == IR_I32;
    default: return (from == IR_F32 && to == IR_I32) || (from == IR_I32 && to == IR_F32);
    }
}

static bool access_fits(const ir_inst *inst, bool lane_stage)
{
    int values = inst->op == IR_LOAD || inst->op == IR_PREFETCH ? 0
                 : inst->op == IR_ATOMIC                        ? 2
                 : lane_stage                                   ? inst->width
                                                                : 1;
    ir_type type = ir_type_of(inst->element);
    return inst->slot && inst->arg_count == IR_ARG_VALUE + values &&
           inst->args[IR_ARG_POINTER]->type == IR_I32 && is_integer(inst->args[IR_ARG_OFFSET]->type) &&
           inst->args[IR_ARG_MASK]->type == IR_BOOL &&
           operands_are(inst, IR_ARG_VALUE, inst->arg_count, type) && type != IR_BOOL &&
           inst->type == (inst->op == IR_STORE || inst->op == IR_PREFETCH ? IR_VOID : type) &&
           (!lane_stage || inst->width == 1 || inst->element == KILN_U32);
}

static bool variable_access_fits(const ir_inst *inst)
{
    int rank = inst->var->rank, values = inst->op == IR_GET ? 0 : inst->op == IR_SET ? 1 : 2;
    ir_type type = ir_type_of(inst->var->element);
    return inst->arg_count == rank + values && operands_are(inst, 0, rank, IR_I32) &&
           operands_are(inst, rank, inst->arg_count, type) &&
           inst->type == (inst->op == IR_SET ? IR_VOID : type);
}

static bool types_fit(const ir_inst *inst, bool lane_stage)
{
    ir_type first = inst->arg_count ? inst->args[0]->type : IR_VOID;
    switch (inst->op) {
    case IR_TILING: return first == IR_I32 && inst->type == ir_type_of(inst->element);
    case IR_PRESENT: return first == IR_I32 && inst->slot;
    case IR_SHL:
    case IR_LSHR:
    case IR_ASHR: return is_integer(first) && inst->type == first && inst->args[1]->type == IR_I32;
    case IR_SELECT: return first == IR_BOOL && operands_are(inst, 1, 3, inst->type);
    case IR_VAR: return !lane_stage || inst->var->rank <= 1;
    case IR_GET:
    case IR_SET:
    case IR_VAR_ATOMIC: return variable_access_fits(inst);
    case IR_LOAD:
    case IR_STORE:
    case IR_PREFETCH:
    case IR_ATOMIC: return access_fits(inst, lane_stage);
    case IR_EXTRACT:
        return (inst->args[0]->op == IR_LOAD || inst->args[0]->unit) && inst->imm < inst->args[0]->width;
    case IR_IF:
    case IR_TEST: return first == IR_BOOL;
    case IR_WHILE: return inst->blocks[0].last && inst->blocks[0].last->op == IR_TEST;
    case IR_TILE_LOAD:
    case IR_TILE_STORE:
    case IR_TILE_FILL:
        return first == ir_type_of(inst->var->element) &&
               operands_are(inst, ir_tile_indices(inst), inst->arg_count, IR_I32);
    case IR_REDUCE:
    case IR_SCAN:
        return inst->var->pinned && inst->source->pinned && inst->var->element == inst->source->element;
    case IR_MATRIX_LOAD:
    case IR_MATRIX_MULTIPLY:
    case IR_MATRIX_GET:
    case IR_MATRIX_SET:
    case IR_MATRIX_SCALE:
    case IR_MATRIX_STORE:
    case IR_MATRIX_WORD:
    case IR_MATRIX_JOIN:
    case IR_MATRIX_VOTE:
    case IR_MATRIX_SYNC: return inst->unit;
    case IR_MMA_FINISH:
    case IR_MMA_HOLD: return operands_are(inst, 0, inst->arg_count, IR_BOOL);
    case IR_MMA:
        return inst->var->rank == 2 && inst->source && inst->other && operands_are(inst, 0, 2, IR_I32);
    default: break;
    }
    if (inst->arg_count == 0 || ir_uses_phase(inst))
        return !inst->arg_count || first == IR_I32;
    if (!operands_are(inst, 0, inst->arg_count, first))
        return false;
    if (ir_has(inst, OP_CONVERTS))
        return conversion_fits(inst->op, first, inst->type);
    bool wants_floats = inst->op >= IR_FADD && inst->op <= IR_FLE, takes_any = ir_has(inst, OP_LANE);
    return inst->type == (ir_has(inst, OP_COMPARES) ? IR_BOOL : first) &&
           (takes_any || wants_floats == (first == IR_F32));
}

static bool is_declared(const verifier *v, const ir_var *var)
{
    return !var || (var->id < v->kernel->var_count && v->declarations[var->id] &&
                    v->declarations[var->id]->var == var);
}

static const char *check(const verifier *v, const ir_inst *inst)
{
    if (ir_has(inst, v->kernel->lane_stage ? OP_TILE : OP_LANE))
        return "the opcode belongs to the other stage";
    if (ir_ops[inst->op].operands >= 0 && inst->arg_count != ir_ops[inst->op].operands)
        return "wrong number of operands";
    for (int i = 0; i < inst->arg_count; i++)
        if (inst->args[i]->id >= v->kernel->inst_count || v->visible[inst->args[i]->id] != inst->args[i])
            return "an operand is not visible here";
    if (!is_declared(v, inst->var) || !is_declared(v, inst->source) || !is_declared(v, inst->other))
        return "a variable is not declared here";
    if (!types_fit(inst, v->kernel->lane_stage))
        return "the types do not fit the opcode";
    if (inst->op == IR_TEST && (inst->next || !inst->parent->owner || inst->parent->owner->op != IR_WHILE))
        return "a test must end the first block of a while";
    if ((inst->op == IR_REDUCE || inst->op == IR_SCAN || inst->op == IR_MMA || inst->op == IR_BARRIER) &&
        ir_enclosing_each(inst))
        return "the whole block must run this";
    return NULL;
}

static const char *check_block(verifier *v, const ir_block *block)
{
    ir_each(inst, block) {
        if (inst->op == IR_VAR)
            v->declarations[inst->var->id] = inst;
        v->culprit = inst;
        const char *complaint = inst->parent == block ? check(v, inst) : "its parent is another block";
        v->visible[inst->id] = inst;
        for (int i = 0; !complaint && i < ir_ops[inst->op].blocks; i++)
            complaint = check_block(v, &inst->blocks[i]);
        if (complaint)
            return complaint;
        if (ir_ops[inst->op].blocks || inst->type == IR_VOID)
            v->visible[inst->id] = NULL;
    }
    ir_each(inst, block) {
        v->visible[inst->id] = NULL;
        if (inst->op == IR_VAR)
            v->declarations[inst->var->id] = NULL;
    }
    return NULL;
}

const char *ir_verify(ir_kernel *kernel, const ir_inst **culprit)
{
    ir_number(kernel);
    verifier v = { kernel, NEW(kernel->arena, const ir_inst *, kernel->inst_count),
                   NEW(kernel->arena, const ir_inst *, kernel->var_count), NULL };
    const char *complaint = check_block(&v, kernel->body);
    *culprit = v.culprit;
    return complaint;
}
