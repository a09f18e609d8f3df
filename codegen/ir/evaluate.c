/* Constant folding: the value of a pure instruction whose operands are all constants. */
#include "codegen/ir/builder.h"

#include <math.h>
#include <string.h>

static int64_t bits_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static bool evaluate_integer(const ir_inst *inst, int64_t *value)
{
    int bits = inst->args[0]->type == IR_I64 ? 64 : 32;
    uint64_t all = UINT64_MAX >> (64 - bits);
    int64_t x = inst->args[0]->imm, y = inst->arg_count > 1 ? inst->args[1]->imm : 0;
    uint64_t ux = (uint64_t)x & all, uy = (uint64_t)y & all, result;
    int count = (int)(y & (bits - 1));
    if (ir_has(inst, OP_COSTLY) && y == 0)
        return false;
    switch (inst->op) {
    case IR_ADD: result = ux + uy; break;
    case IR_SUB: result = ux - uy; break;
    case IR_MUL: result = ux * uy; break;
    case IR_UMULHI: result = (uint64_t)((unsigned __int128)ux * uy >> bits); break;
    case IR_SDIV: result = y == -1 ? -ux : (uint64_t)(x / y); break;
    case IR_UDIV: result = ux / uy; break;
    case IR_SREM: result = y == -1 ? 0 : (uint64_t)(x % y); break;
    case IR_UREM: result = ux % uy; break;
    case IR_SMIN: result = x < y ? ux : uy; break;
    case IR_SMAX: result = x > y ? ux : uy; break;
    case IR_UMIN: result = ux < uy ? ux : uy; break;
    case IR_UMAX: result = ux > uy ? ux : uy; break;
    case IR_AND: result = ux & uy; break;
    case IR_OR: result = ux | uy; break;
    case IR_XOR: result = ux ^ uy; break;
    case IR_NOT: result = ~ux; break;
    case IR_SHL: result = ux << count; break;
    case IR_LSHR: result = ux >> count; break;
    case IR_ASHR: result = (uint64_t)(x >> count); break;
    case IR_POPCOUNT: result = (uint64_t)__builtin_popcountll(ux); break;
    case IR_CLZ: result = ux ? (uint64_t)__builtin_clz((uint32_t)ux) : 32; break;
    case IR_EQ: result = x == y; break;
    case IR_NE: result = x != y; break;
    case IR_SLT: result = x < y; break;
    case IR_ULT: result = ux < uy; break;
    case IR_ZEXT: result = ux; break;
    case IR_SEXT:
    case IR_TRUNC:
    case IR_BITCAST: result = (uint64_t)x; break;
    case IR_SITOF: result = (uint64_t)bits_of((float)x); break;
    case IR_UITOF: result = (uint64_t)bits_of((float)ux); break;
    default: return false;
    }
    *value = (int64_t)result;
    return true;
}

static bool evaluate_float(const ir_inst *inst, int64_t *value)
{
    float x = ir_f32_of(inst->args[0]), y = inst->arg_count > 1 ? ir_f32_of(inst->args[1]) : 0;
    switch (inst->op) {
    case IR_FADD: *value = bits_of(x + y); break;
    case IR_FSUB: *value = bits_of(x - y); break;
    case IR_FMUL: *value = bits_of(x * y); break;
    case IR_FDIV: *value = bits_of(x / y); break;
    case IR_FMA: *value = bits_of(fmaf(x, y, ir_f32_of(inst->args[2]))); break;
    case IR_FNEG: *value = bits_of(-x); break;
    case IR_FABS: *value = bits_of(fabsf(x)); break;
    case IR_FMIN: *value = bits_of(fminf(x, y)); break;
    case IR_FMAX: *value = bits_of(fmaxf(x, y)); break;
    case IR_FLOOR: *value = bits_of(floorf(x)); break;
    case IR_CEIL: *value = bits_of(ceilf(x)); break;
    case IR_FTRUNC: *value = bits_of(truncf(x)); break;
    case IR_RINT: *value = bits_of(rintf(x)); break;
    case IR_FEQ: *value = x == y; break;
    case IR_FNE: *value = x != y; break;
    case IR_FLT: *value = x < y; break;
    case IR_FLE: *value = x <= y; break;
    case IR_BITCAST: *value = bits_of(x); break;
    case IR_FTOSI:
    case IR_FTOUI:
        if (!(fabsf(x) < 0x1p63f))
            return false;
        *value = (int64_t)x;
        break;
    default: return false;
    }
    return true;
}

bool ir_evaluate(const ir_inst *inst, int64_t *value)
{
    for (int i = 0; i < inst->arg_count; i++)
        if (inst->args[i]->op != IR_CONST)
            return false;
    if (inst->arg_count == 0)
        return false;
    return inst->args[0]->type == IR_F32 ? evaluate_float(inst, value) : evaluate_integer(inst, value);
}
