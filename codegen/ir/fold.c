/* Algebraic simplification. Each function returns a simpler value for an instruction, or NULL.

   Two normal forms matter to later passes. A constant term moves to the outside of a sum, so that the
   accesses of an unrolled loop share one base. And a truncation moves to the leaves, so that 64-bit
   arithmetic whose upper half nobody needs is done in 32 bits. A constant operand of a commuting opcode is
   always the second. */
#include "codegen/ir/builder.h"

static bool has_constant(const ir_inst *x, ir_op op)
{
    return x->op == op && x->args[1]->op == IR_CONST;
}

static bool fits_i32(const ir_inst *x)
{
    return ir_within(x, INT32_MIN, INT32_MAX);
}

/* Whether the low half of an i64 is there for the taking. */
static bool is_narrow_at_heart(const ir_inst *x)
{
    return x->type == IR_I64 && fits_i32(x);
}

static ir_inst *in_32_bits(ir_builder *b, ir_op op, ir_inst *x, ir_inst *y)
{
    return ir_binary(b, op, ir_resize(b, IR_I32, x), ir_resize(b, IR_I32, y));
}

static ir_inst *fold_add(ir_builder *b, ir_inst *x, ir_inst *y)
{
    if (ir_is(y, 0))
        return x;
    if (has_constant(x, IR_ADD) && y->op == IR_CONST)
        return ir_binary(b, IR_ADD, x->args[0], ir_binary(b, IR_ADD, x->args[1], y));
    if (has_constant(x, IR_ADD))
        return ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, x->args[0], y), x->args[1]);
    if (has_constant(y, IR_ADD))
        return ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, x, y->args[0]), y->args[1]);
    return NULL;
}

static ir_inst *fold_sub(ir_builder *b, ir_inst *x, ir_inst *y)
{
    if (x == y)
        return ir_const(b, x->type, 0);
    if (y->op == IR_CONST)
        return ir_with(b, IR_ADD, x, (int64_t)-(uint64_t)y->imm);
    if (has_constant(x, IR_ADD))
        return ir_binary(b, IR_ADD, ir_binary(b, IR_SUB, x->args[0], y), x->args[1]);
    if (has_constant(y, IR_ADD))
        return ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, x, y->args[0]), y->args[1]);
    return NULL;
}

static ir_inst *fold_mul(ir_builder *b, ir_inst *x, ir_inst *y)
{
    if (ir_is(y, 1))
        return x;
    if (y->op != IR_CONST)
        return NULL;
    if (has_constant(x, IR_MUL))
        return ir_binary(b, IR_MUL, x->args[0], ir_binary(b, IR_MUL, x->args[1], y));
    if (has_constant(x, IR_ADD))
        return ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, x->args[0], y), ir_binary(b, IR_MUL, x->args[1], y));
    return NULL;
}

static ir_inst *fold_division(ir_builder *b, ir_op op, ir_inst *x, ir_inst *y)
{
    bool quotient = op == IR_SDIV || op == IR_UDIV, natural = x->low >= 0 && y->low >= 0;
    if (ir_is(y, 1))
        return quotient ? x : ir_const(b, x->type, 0);
    if (op == IR_SDIV || op == IR_SREM)
        return natural ? ir_binary(b, quotient ? IR_UDIV : IR_UREM, x, y) : NULL;
    if (y->op == IR_CONST && is_power_of_two(y->imm))
        return quotient ? ir_with(b, IR_LSHR, x, ceil_log2(y->imm)) : ir_with(b, IR_AND, x, y->imm - 1);
    if (natural && is_narrow_at_heart(x) && fits_i32(y))
        return ir_resize(b, IR_I64, in_32_bits(b, op, x, y));
    return NULL;
}

static ir_inst *fold_extreme(ir_builder *b, ir_op op, ir_inst *x, ir_inst *y)
{
    if (op == IR_UMIN || op == IR_UMAX)
        return x->low >= 0 && y->low >= 0 ? ir_binary(b, op == IR_UMIN ? IR_SMIN : IR_SMAX, x, y) : NULL;
    if (x == y || x->high <= y->low)
        return op == IR_SMIN ? x : y;
    if (y->high <= x->low)
        return op == IR_SMIN ? y : x;
    return is_narrow_at_heart(x) && fits_i32(y) ? ir_resize(b, IR_I64, in_32_bits(b, op, x, y)) : NULL;
}

static bool is_lone_f16(const ir_inst *x)
{
    return x->op == IR_PACK_F16 && ir_is(x->args[1], 0);
}

static ir_inst *fold_bitwise(ir_builder *b, ir_op op, ir_inst *x, ir_inst *y)
{
    int64_t ones = x->type == IR_BOOL ? 1 : -1;
    if (x == y)
        return op == IR_XOR ? ir_const(b, x->type, 0) : x;
    if (ir_is(y, 0))
        return op == IR_AND ? y : x;
    if (ir_is(y, ones))
        return op == IR_AND ? x : op == IR_OR ? y : ir_unary(b, IR_NOT, x);
    if (y->op == IR_CONST && has_constant(x, op))
        return ir_binary(b, op, x->args[0], ir_binary(b, op, x->args[1], y));
    if (op == IR_AND && y->op == IR_CONST && y->imm < INT64_MAX && is_power_of_two(y->imm + 1) &&
        ir_within(x, 0, y->imm))
        return x;
    if (op == IR_AND && y->op == IR_CONST && y->imm < INT64_MAX && is_power_of_two(y->imm + 1)) {
        if (has_constant(x, IR_MUL) && (x->args[1]->imm & y->imm) == 0)
            return ir_const(b, x->type, 0);
        if (has_constant(x, IR_ADD) && x->args[1]->imm & ~y->imm && x->args[1]->imm > 0)
            return ir_binary(b, op, ir_with(b, IR_ADD, x->args[0], x->args[1]->imm & y->imm), y);
        if (x->type == IR_I32 && has_constant(x, IR_ASHR) && has_constant(x->args[0], IR_SHL) &&
            x->args[1] == x->args[0]->args[1] && ir_within(x->args[1], 0, __builtin_clz((uint32_t)y->imm)))
            return ir_binary(b, op, x->args[0]->args[0], y);
    }
    /* With the next rule of fold_shift, a word that is taken apart and packed again is that word. */
    if (op == IR_OR && has_constant(x, IR_AND) && has_constant(y, IR_AND) && x->args[0] == y->args[0])
        return ir_with(b, IR_AND, x->args[0], x->args[1]->imm | y->args[1]->imm);
    if (op == IR_OR && is_lone_f16(x) && y->op == IR_SHL && ir_is(y->args[1], 16) && is_lone_f16(y->args[0]))
        return ir_binary(b, IR_PACK_F16, x->args[0], y->args[0]->args[0]);
    /* C's & and | on truth values. */
    if (x->op == IR_SELECT && y->op == IR_SELECT && ir_is(x->args[1], 1) && ir_is(x->args[2], 0) &&
        x->args[1] == y->args[1] && x->args[2] == y->args[2])
        return ir_select(b, ir_binary(b, op, x->args[0], y->args[0]), x->args[1], x->args[2]);
    return NULL;
}

static ir_inst *fold_shift(ir_builder *b, ir_op op, ir_inst *x, ir_inst *count)
{
    if (ir_is(count, 0))
        return x;
    if (op == IR_SHL && has_constant(x, IR_AND) && has_constant(x->args[0], IR_LSHR) &&
        x->args[0]->args[1] == count && ir_within(count, 0, 31))
        return ir_with(b, IR_AND, x->args[0]->args[0], (int64_t)((uint64_t)x->args[1]->imm << count->imm));
    if (op == IR_LSHR && has_constant(x, IR_ADD) && x->low >= 0 && x->args[0]->low >= 0 &&
        count->op == IR_CONST && ir_within(count, 0, 31) && x->args[1]->imm >> count->imm > 0) {
        ir_inst *rest = ir_with(b, IR_ADD, x->args[0], x->args[1]->imm & ((1L << count->imm) - 1));
        return ir_with(b, IR_ADD, ir_binary(b, op, rest, count), x->args[1]->imm >> count->imm);
    }
    if (op == IR_SHL && has_constant(x, IR_LSHR) && x->args[1] == count && ir_within(count, 0, 31))
        return ir_with(b, IR_AND, x->args[0], -((int64_t)1 << count->imm));
    if (op != IR_SHL && is_narrow_at_heart(x) && x->low >= 0 && ir_within(count, 0, 31))
        return ir_resize(b, IR_I64, ir_binary(b, IR_LSHR, ir_resize(b, IR_I32, x), count));
    return NULL;
}

static ir_inst *fold_comparison(ir_builder *b, ir_op op, ir_inst *x, ir_inst *y)
{
    if (x == y)
        return ir_bool(b, op == IR_EQ);
    if (is_narrow_at_heart(x) && fits_i32(y))
        return in_32_bits(b, op, x, y);
    if (x->op == IR_SELECT && x->args[1]->op == IR_CONST && x->args[2]->op == IR_CONST && y->op == IR_CONST)
        return ir_select(b, x->args[0], ir_binary(b, op, x->args[1], y), ir_binary(b, op, x->args[2], y));
    return NULL;
}

static ir_inst *fold_select(ir_builder *b, ir_inst *condition, ir_inst *then, ir_inst *otherwise)
{
    if (condition->op == IR_CONST || then == otherwise)
        return ir_is(condition, 0) ? otherwise : then;
    if (condition->op == IR_NOT)
        return ir_select(b, condition->args[0], otherwise, then);
    if (then->op == IR_SELECT && then->args[0] == condition)
        return ir_select(b, condition, then->args[1], otherwise);
    if (otherwise->op == IR_SELECT && otherwise->args[0] == condition)
        return ir_select(b, condition, then, otherwise->args[2]);
    if (then->op == IR_LOAD && then->args[IR_ARG_MASK] == condition && ir_is(otherwise, 0))
        return then; /* a masked load gives 0 */
    if (then->type == IR_BOOL && otherwise->op == IR_CONST)
        return otherwise->imm ? ir_binary(b, IR_OR, ir_unary(b, IR_NOT, condition), then)
                              : ir_binary(b, IR_AND, condition, then);
    if (then->type == IR_BOOL && then->op == IR_CONST)
        return then->imm ? ir_binary(b, IR_OR, condition, otherwise)
                         : ir_binary(b, IR_AND, ir_unary(b, IR_NOT, condition), otherwise);
    if (condition->op == IR_SLT && condition->args[0] == then && condition->args[1] == otherwise)
        return ir_binary(b, IR_SMIN, then, otherwise);
    if (condition->op == IR_SLT && condition->args[1] == then && condition->args[0] == otherwise)
        return ir_binary(b, IR_SMAX, then, otherwise);
    return NULL;
}

static ir_inst *fold_truncation(ir_builder *b, ir_inst *x)
{
    switch (x->op) {
    case IR_SEXT:
    case IR_ZEXT: return x->args[0];
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_AND:
    case IR_OR:
    case IR_XOR: return in_32_bits(b, x->op, x->args[0], x->args[1]);
    case IR_SHL:
        return ir_within(x->args[1], 0, 31)
                   ? ir_binary(b, IR_SHL, ir_resize(b, IR_I32, x->args[0]), x->args[1])
                   : NULL;
    case IR_SELECT:
        return ir_select(b, x->args[0], ir_resize(b, IR_I32, x->args[1]), ir_resize(b, IR_I32, x->args[2]));
    default: return NULL;
    }
}

static ir_inst *fold_sign_extension(ir_builder *b, ir_inst *x)
{
    if (x->op == IR_TRUNC && fits_i32(x->args[0]))
        return x->args[0];
    if (has_constant(x, IR_ADD) &&
        ir_within(x->args[0], INT32_MIN - x->args[1]->imm, INT32_MAX - x->args[1]->imm))
        return ir_with(b, IR_ADD, ir_resize(b, IR_I64, x->args[0]), x->args[1]->imm);
    return NULL;
}

static ir_inst *fold_unpack(ir_builder *b, const ir_inst *inst, ir_inst *word)
{
    bool low = has_constant(word, IR_AND) && ir_is(word->args[1], 0xffff);
    bool high = has_constant(word, IR_LSHR) && ir_is(word->args[1], 16);
    if (inst->imm != 0 || !(low || high))
        return NULL;
    return ir_build(b, &(ir_inst){ .op = IR_UNPACK_F16, .type = IR_F32, .imm = high },
                    IR_ARGS(word->args[0]));
}

ir_inst *ir_fold(ir_builder *b, const ir_inst *inst)
{
    if (inst->arg_count == 0)
        return NULL;
    ir_inst *x = inst->args[0], *y = inst->args[inst->arg_count > 1];
    switch (inst->op) {
    case IR_ADD: return fold_add(b, x, y);
    case IR_SUB: return fold_sub(b, x, y);
    case IR_MUL: return fold_mul(b, x, y);
    case IR_SDIV:
    case IR_UDIV:
    case IR_SREM:
    case IR_UREM: return fold_division(b, inst->op, x, y);
    case IR_SMIN:
    case IR_SMAX:
    case IR_UMIN:
    case IR_UMAX: return fold_extreme(b, inst->op, x, y);
    case IR_AND:
    case IR_OR:
    case IR_XOR: return fold_bitwise(b, inst->op, x, y);
    case IR_SHL:
    case IR_LSHR:
    case IR_ASHR: return fold_shift(b, inst->op, x, y);
    case IR_EQ:
    case IR_NE:
    case IR_SLT:
    case IR_ULT: return fold_comparison(b, inst->op, x, y);
    case IR_SELECT: return fold_select(b, x, y, inst->args[2]);
    case IR_TRUNC: return fold_truncation(b, x);
    case IR_SEXT: return fold_sign_extension(b, x);
    case IR_ZEXT: return x->low >= 0 ? ir_resize(b, IR_I64, x) : NULL;
    case IR_UNPACK_F16: return fold_unpack(b, inst, x);
    case IR_PACK_F16: return ir_is(x, 0) && ir_is(y, 0) ? ir_i32(b, 0) : NULL;
    case IR_UNIFORM: return x->op == IR_CONST ? x : NULL;
    case IR_FMUL: return y->op == IR_CONST && ir_f32_of(y) == 1 ? x : NULL;
    case IR_NOT:
    case IR_FNEG:
    case IR_BITCAST: return x->op == inst->op ? x->args[0] : NULL;
    default: return NULL;
    }
}
