/* The pure instructions that work on values alone. */
#include "codegen/spirv/writer.h"

#include <spirv/unified1/GLSL.std.450.h>

static const struct {
    SpvOp core, on_bools;
    enum GLSLstd450 extended;
    bool exact; /* the driver may not fuse or reorder it */
} spellings[IR_OP_COUNT] = {
    [IR_ADD] = { SpvOpIAdd },
    [IR_SUB] = { SpvOpISub },
    [IR_MUL] = { SpvOpIMul },
    [IR_SDIV] = { SpvOpSDiv },
    [IR_UDIV] = { SpvOpUDiv },
    [IR_UREM] = { SpvOpUMod },
    [IR_SMIN] = { .extended = GLSLstd450SMin },
    [IR_SMAX] = { .extended = GLSLstd450SMax },
    [IR_UMIN] = { .extended = GLSLstd450UMin },
    [IR_UMAX] = { .extended = GLSLstd450UMax },
    [IR_AND] = { SpvOpBitwiseAnd, SpvOpLogicalAnd },
    [IR_OR] = { SpvOpBitwiseOr, SpvOpLogicalOr },
    [IR_XOR] = { SpvOpBitwiseXor, SpvOpLogicalNotEqual },
    [IR_NOT] = { SpvOpNot, SpvOpLogicalNot },
    [IR_SHL] = { SpvOpShiftLeftLogical },
    [IR_LSHR] = { SpvOpShiftRightLogical },
    [IR_ASHR] = { SpvOpShiftRightArithmetic },
    [IR_POPCOUNT] = { SpvOpBitCount },
    [IR_EQ] = { SpvOpIEqual, SpvOpLogicalEqual },
    [IR_NE] = { SpvOpINotEqual, SpvOpLogicalNotEqual },
    [IR_SLT] = { SpvOpSLessThan },
    [IR_ULT] = { SpvOpULessThan },
    [IR_FADD] = { SpvOpFAdd, .exact = true },
    [IR_FSUB] = { SpvOpFSub, .exact = true },
    [IR_FMUL] = { SpvOpFMul, .exact = true },
    [IR_FDIV] = { SpvOpFDiv },
    [IR_FMA] = { .extended = GLSLstd450Fma, .exact = true },
    [IR_FNEG] = { SpvOpFNegate },
    [IR_FABS] = { .extended = GLSLstd450FAbs },
    [IR_FMIN] = { .extended = GLSLstd450NMin },
    [IR_FMAX] = { .extended = GLSLstd450NMax },
    [IR_FLOOR] = { .extended = GLSLstd450Floor },
    [IR_CEIL] = { .extended = GLSLstd450Ceil },
    [IR_FTRUNC] = { .extended = GLSLstd450Trunc },
    [IR_SQRT] = { .extended = GLSLstd450Sqrt },
    [IR_RSQRT] = { .extended = GLSLstd450InverseSqrt },
    [IR_EXP2] = { .extended = GLSLstd450Exp2 },
    [IR_FEQ] = { SpvOpFOrdEqual },
    [IR_FNE] = { SpvOpFUnordNotEqual },
    [IR_FLT] = { SpvOpFOrdLessThan },
    [IR_FLE] = { SpvOpFOrdLessThanEqual },
    [IR_SEXT] = { SpvOpSConvert },
    [IR_ZEXT] = { SpvOpUConvert },
    [IR_TRUNC] = { SpvOpUConvert },
    [IR_SITOF] = { SpvOpConvertSToF },
    [IR_UITOF] = { SpvOpConvertUToF },
    [IR_FTOSI] = { SpvOpConvertFToS },
    [IR_FTOUI] = { SpvOpConvertFToU },
    [IR_BITCAST] = { SpvOpBitcast },
    [IR_SELECT] = { SpvOpSelect, SpvOpSelect },
};

static spv_id high_word(writer *w, spv_id x)
{
    return op(w, SpvOpShiftRightLogical, spv_type(w, IR_I64), x, spv_u32(w, 32));
}

static spv_id low_word(writer *w, spv_id x)
{
    spv_id wide = spv_type(w, IR_I64);
    return op(w, SpvOpUConvert, wide, op(w, SpvOpUConvert, spv_type(w, IR_I32), x));
}

/* The 64-bit form is put together from halves, which is what hardware has. */
static spv_id multiply_high(writer *w, ir_type of, spv_id x, spv_id y)
{
    spv_id type = spv_type(w, of);
    if (of == IR_I32) {
        spv_id pair = spv_intern(&w->m, SpvOpTypeStruct, 0, WORDS(type, type));
        return op(w, SpvOpCompositeExtract, type, op(w, SpvOpUMulExtended, pair, x, y), 1);
    }
    spv_id x0 = low_word(w, x), x1 = high_word(w, x), y0 = low_word(w, y), y1 = high_word(w, y);
    spv_id carry = high_word(w, op(w, SpvOpIMul, type, x0, y0));
    spv_id first = op(w, SpvOpIAdd, type, op(w, SpvOpIMul, type, x1, y0), carry),
           first_low = low_word(w, first);
    spv_id second = op(w, SpvOpIAdd, type, op(w, SpvOpIMul, type, x0, y1), first_low),
           first_high = high_word(w, first);
    spv_id top = op(w, SpvOpIAdd, type, op(w, SpvOpIMul, type, x1, y1), first_high);
    return op(w, SpvOpIAdd, type, top, high_word(w, second));
}

/* Not PackHalf2x16, whose rounding Vulkan leaves open. */
static spv_id half_type(writer *w)
{
    spv_require(&w->m, SpvCapabilityFloat16);
    w->features |= KILN_FEATURE_FLOAT16;
    return spv_intern(&w->m, SpvOpTypeFloat, 0, WORDS(16));
}

static bool keeps_one_half(int64_t mask)
{
    return mask >> 32 == -1 || (int32_t)mask == -1;
}

/* lavapipe 26 splits such an AND in halves, and at 16 lanes crashes as it joins them; so this subtracts
 * instead. */
spv_id spv_mask_one_half(writer *w, spv_id x, int64_t mask)
{
    spv_id word = spv_type(w, IR_I32), wide = spv_type(w, IR_I64);
    int shift = mask >> 32 == -1 ? 0 : 32;
    spv_id half = op(w, SpvOpUConvert, word, shift ? high_word(w, x) : x);
    spv_id dropped =
        op(w, SpvOpUConvert, wide, op(w, SpvOpBitwiseAnd, word, half, spv_u32(w, ~mask >> shift)));
    return op(w, SpvOpISub, wide, x,
              shift ? op(w, SpvOpShiftLeftLogical, wide, dropped, spv_u32(w, 32)) : dropped);
}

/* Adding 2^23 pushes the fraction out. Not RoundEven, which lavapipe at 16 lanes rounds away from zero on a
 * tie. */
static spv_id round_to_even(writer *w, spv_id x)
{
    spv_id real = spv_type(w, IR_F32), word = spv_type(w, IR_I32),
           large = spv_constant(w, IR_F32, 0x4b000000);
    spv_id size = op(w, SpvOpExtInst, real, w->glsl, GLSLstd450FAbs, x);
    spv_id raised = op(w, SpvOpFAdd, real, size, large), whole = op(w, SpvOpFSub, real, raised, large);
    decorate(w, raised, SpvDecorationNoContraction);
    decorate(w, whole, SpvDecorationNoContraction);
    spv_id sign = op(w, SpvOpBitwiseAnd, word, op(w, SpvOpBitcast, word, x), spv_u32(w, INT32_MIN));
    spv_id rounded =
        op(w, SpvOpBitcast, real, op(w, SpvOpBitwiseOr, word, op(w, SpvOpBitcast, word, whole), sign));
    return op(w, SpvOpSelect, real, op(w, SpvOpFOrdLessThan, spv_type(w, IR_BOOL), size, large), rounded, x);
}

spv_id spv_write_arithmetic(writer *w, const ir_inst *inst)
{
    uint32_t words[5] = { w->glsl, spellings[inst->op].extended }, first = words[1] ? 2 : 0;
    for (int i = 0; i < inst->arg_count; i++)
        words[first + i] = spv_disguised_operand(w, inst, i);
    spv_id type = spv_type(w, inst->type), x = words[first], y = words[first + (inst->arg_count > 1)];
    switch (inst->op) {
    case IR_UMULHI: return multiply_high(w, inst->type, x, y);
    case IR_SREM: /* Vulkan leaves OpSRem undefined for negative operands */
        return op(w, SpvOpISub, type, x, op(w, SpvOpIMul, type, op(w, SpvOpSDiv, type, x, y), y));
    case IR_FTOSI:
    case IR_FTOUI: /* NVIDIA's driver merges a later truncation into a conversion that saturates */
        if (inst->type == IR_I64)
            return spv_hide_origin(w, type, op(w, spellings[inst->op].core, type, x));
        break;
    case IR_AND:
        if (inst->type == IR_I64 && inst->args[1]->op == IR_CONST && keeps_one_half(inst->args[1]->imm))
            return spv_mask_one_half(w, x, inst->args[1]->imm);
        break;
    case IR_RINT: return round_to_even(w, x);
    case IR_CLZ: {
        spv_id highest = op(w, SpvOpExtInst, type, w->glsl, GLSLstd450FindUMsb, x);
        return op(w, SpvOpISub, type, spv_u32(w, 31), highest);
    }
    case IR_EXTRACT: return op(w, SpvOpCompositeExtract, type, x, (uint32_t)inst->imm);
    case IR_UNPACK_F16: {
        if (!(w->profile->features & KILN_FEATURE_FLOAT16))
            return op(w, SpvOpCompositeExtract, type,
                      op(w, SpvOpExtInst, spv_vector(w, type, 2), w->glsl, GLSLstd450UnpackHalf2x16, x),
                      (uint32_t)inst->imm);
        spv_id half = half_type(w), both = op(w, SpvOpBitcast, spv_vector(w, half, 2), x);
        return op(w, SpvOpFConvert, type, op(w, SpvOpCompositeExtract, half, both, (uint32_t)inst->imm));
    }
    case IR_PACK_F16: {
        spv_id both = op(w, SpvOpCompositeConstruct, spv_vector(w, spv_type(w, IR_F32), 2), x, y);
        spv_id packed = op(w, SpvOpBitcast, type, op(w, SpvOpFConvert, spv_vector(w, half_type(w), 2), both));
        /* Mesa and NVIDIA's driver both drop a conversion to f16 and back; a lone f16 may be used again. */
        return ir_is(inst->args[1], 0) ? spv_hide_origin(w, type, packed) : packed;
    }
    default: break;
    }

    SpvOp code = first                            ? SpvOpExtInst
                 : inst->args[0]->type == IR_BOOL ? spellings[inst->op].on_bools
                                                  : spellings[inst->op].core;
    spv_id result = spv_define(&w->m, SECTION_CODE, code, type, first + (uint32_t)inst->arg_count, words);
    if (spellings[inst->op].exact)
        decorate(w, result, SpvDecorationNoContraction);
    return result;
}
