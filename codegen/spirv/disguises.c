/* Keeps from NVIDIA's driver the patterns that it compiles wrongly or badly, by mixing in a zero that it
   cannot see. docs/targets.md lists the faults, and tests/golden/random/mended.c has a case of each. */
#include "codegen/spirv/writer.h"

/* How far back an operand's origin is followed. Beyond that, the worst is assumed. */
enum { DEPTH = 4, LEAST_RISKY_SHIFT = 16 };

/* The top bit of the first block's index. */
spv_id spv_hidden_zero(writer *w)
{
    spv_id first_block = spv_argument_word(w, spv_u32(w, 0));
    return op(w, SpvOpShiftRightLogical, spv_type(w, IR_I32), first_block, spv_u32(w, 31));
}

/* No truncation moves past a right shift. */
spv_id spv_hide_origin(writer *w, spv_id type, spv_id x)
{
    return op(w, SpvOpShiftRightLogical, type, x, spv_hidden_zero(w));
}

static spv_id add_zero(writer *w, const ir_inst *x)
{
    spv_id type = spv_type(w, x->type), zero = spv_hidden_zero(w);
    return op(w, SpvOpIAdd, type, w->values[x->id],
              x->type == IR_I64 ? op(w, SpvOpUConvert, type, zero) : zero);
}

/* Seeing halves come out of a masked load's branch, the driver moves them one by one, at four instructions a
   word. */
static spv_id hide_branch(writer *w, const ir_inst *word)
{
    const ir_inst *load = word->op == IR_EXTRACT ? word->args[0] : word;
    if (load->op != IR_LOAD || ir_is(load->args[IR_ARG_MASK], true) || load->reads_zeros)
        return w->values[word->id];
    return op(w, SpvOpBitwiseXor, spv_type(w, IR_I32), w->values[word->id], spv_hidden_zero(w));
}

static bool may_be_negation(const ir_inst *x, int depth)
{
    switch (x->op) {
    case IR_SUB:
    case IR_NOT:
    case IR_XOR:
    case IR_GET: return true;
    case IR_MUL:
        if (x->args[1]->low < 0 && x->args[1]->op == IR_CONST)
            return true;
        break;
    case IR_ADD:
    case IR_SHL:
    case IR_SEXT:
    case IR_TRUNC:
    case IR_SELECT: break;
    default: return false;
    }
    for (int i = x->op == IR_SELECT; i < x->arg_count; i++)
        if (depth == 0 || may_be_negation(x->args[i], depth - 1))
            return true;
    return false;
}

static bool may_come_from_64_bits(const ir_inst *x, int depth)
{
    if (x->type != IR_I32 || x->op == IR_GET)
        return x->type == IR_I64 || x->type == IR_I32;
    for (int i = 0; ir_has(x, OP_PURE) && x->op != IR_TILING && i < x->arg_count; i++)
        if (x->args[i]->op != IR_CONST && (depth == 0 || may_come_from_64_bits(x->args[i], depth - 1)))
            return true;
    return false;
}

/* Whether an i64 that may be a negative i32 is shifted left far. Two such shifts may add up to 31. */
static bool may_shift_by_31(const ir_inst *inst)
{
    const ir_inst *x = inst->args[0], *y = inst->args[1];
    if (x->type != IR_I64 || x->low >= 0)
        return false;
    if (inst->op == IR_SHL)
        return y->high >= LEAST_RISKY_SHIFT && y->low <= 31;
    return ir_within(y, 1 << LEAST_RISKY_SHIFT, 1L << 31) && y->low == y->high && is_power_of_two(y->low);
}

spv_id spv_disguised_operand(writer *w, const ir_inst *inst, int i)
{
    const ir_inst *x = inst->args[i];
    bool must_hide = false;
    switch (inst->op) {
    case IR_UNPACK_F16:
        return w->profile->features & KILN_FEATURE_FLOAT16 ? hide_branch(w, x) : w->values[x->id];
    case IR_UDIV:
    case IR_UREM: /* it takes a sign-extended operand for a small one, and then divides in floats */
        if (x->op != IR_CONST && x->low < 0 && inst->args[1]->op != IR_CONST)
            return spv_hide_origin(w, spv_type(w, x->type), w->values[x->id]);
        break;
    case IR_SMIN:
    case IR_SMAX: /* it loses a negation, see llvm/nvptx_minima.c; and may narrow those of 64 bits */
        must_hide = may_be_negation(x, DEPTH) && ir_within(x, -(1LL << 32), 1LL << 32);
        break;
    case IR_AND: /* where it makes a truth value of an i64's lowest bit, the mask's upper half is rubbish */
        must_hide = w->profile->features & KILN_FEATURE_INT64 && ir_within(x, 0, 1) &&
                    may_come_from_64_bits(inst->args[!i], DEPTH);
        break;
    case IR_SHL:
    case IR_MUL: /* it multiplies a signed word by 2^31 as by -2^31 */
        must_hide = i == 1 && may_shift_by_31(inst);
        break;
    default: break;
    }
    return must_hide ? add_zero(w, x) : w->values[x->id];
}
