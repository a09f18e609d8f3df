#include "codegen/passes/pairs.h"

pair pair_const(ir_builder *b, int64_t value)
{
    return (pair){ ir_i32(b, value), ir_i32(b, value >> 32) };
}

pair pair_select(ir_builder *b, ir_inst *condition, pair then, pair otherwise)
{
    return (pair){ ir_select(b, condition, then.low, otherwise.low),
                   ir_select(b, condition, then.high, otherwise.high) };
}

pair_var pair_declare(ir_builder *b, ir_var model)
{
    model.element = KILN_U32;
    return (pair_var){ ir_declare(b, model), ir_declare(b, model) };
}

pair pair_get(ir_builder *b, pair_var var, ir_inst *const *indices)
{
    return (pair){ ir_get(b, var.low, indices), ir_get(b, var.high, indices) };
}

void pair_set(ir_builder *b, pair_var var, ir_inst *const *indices, pair value)
{
    ir_set(b, var.low, indices, value.low);
    ir_set(b, var.high, indices, value.high);
}

ir_inst *pair_compare(ir_builder *b, ir_op op, pair x, pair y)
{
    ir_inst *high = ir_binary(b, op, x.high, y.high),
            *low = ir_binary(b, op == IR_SLT ? IR_ULT : op, x.low, y.low);
    if (op == IR_EQ || op == IR_NE)
        return ir_binary(b, op == IR_EQ ? IR_AND : IR_OR, low, high);
    return ir_select(b, ir_binary(b, IR_EQ, x.high, y.high), low, high);
}

static ir_inst *is_below(ir_builder *b, ir_inst *x, ir_inst *y)
{
    return ir_convert_as_c(b, ir_binary(b, IR_ULT, x, y), KILN_BOOL, KILN_U32);
}

static pair add(ir_builder *b, pair x, pair y)
{
    ir_inst *low = ir_binary(b, IR_ADD, x.low, y.low), *high = ir_binary(b, IR_ADD, x.high, y.high);
    return (pair){ low, ir_binary(b, IR_ADD, high, is_below(b, low, x.low)) };
}

static pair subtract(ir_builder *b, pair x, pair y)
{
    ir_inst *low = ir_binary(b, IR_SUB, x.low, y.low), *high = ir_binary(b, IR_SUB, x.high, y.high);
    return (pair){ low, ir_binary(b, IR_SUB, high, is_below(b, x.low, y.low)) };
}

static pair widen(ir_builder *b, ir_inst *word)
{
    return (pair){ word, ir_i32(b, 0) };
}

static pair product(ir_builder *b, ir_inst *x, ir_inst *y)
{
    return (pair){ ir_binary(b, IR_MUL, x, y), ir_binary(b, IR_UMULHI, x, y) };
}

static pair multiply(ir_builder *b, pair x, pair y)
{
    pair result = product(b, x.low, y.low);
    result.high = ir_binary(b, IR_ADD, result.high, ir_binary(b, IR_MUL, x.low, y.high));
    result.high = ir_binary(b, IR_ADD, result.high, ir_binary(b, IR_MUL, x.high, y.low));
    return result;
}

static pair multiply_high(ir_builder *b, pair x, pair y)
{
    pair carry = widen(b, ir_binary(b, IR_UMULHI, x.low, y.low)),
         first = add(b, product(b, x.high, y.low), carry);
    pair second = add(b, product(b, x.low, y.high), widen(b, first.low));
    pair top = add(b, product(b, x.high, y.high), widen(b, first.high));
    return add(b, top, widen(b, second.high));
}

/* Bits leave one word, `from`, for the other. The shift that carries them is made in two, since it may be
 * by 32. */
static pair shift(ir_builder *b, ir_op op, pair x, ir_inst *count)
{
    bool left = op == IR_SHL;
    ir_op forth = left ? IR_SHL : IR_LSHR, back = left ? IR_LSHR : IR_SHL;
    ir_inst *from = left ? x.low : x.high, *to = left ? x.high : x.low, *bits = ir_with(b, IR_AND, count, 31);
    ir_inst *spilled = ir_with(b, back, from, 1);
    spilled = ir_binary(b, back, spilled, ir_with(b, IR_XOR, bits, 31));
    ir_inst *near_to = ir_binary(b, IR_OR, ir_binary(b, forth, to, bits), spilled),
            *near_from = ir_binary(b, op, from, bits);
    ir_inst *is_near = ir_with(b, IR_ULT, count, 32),
            *filler = op == IR_ASHR ? ir_with(b, IR_ASHR, from, 31) : ir_i32(b, 0);
    to = ir_select(b, is_near, near_to, near_from);
    from = ir_select(b, is_near, near_from, filler);
    return left ? (pair){ from, to } : (pair){ to, from };
}

static pair negate_if(ir_builder *b, ir_inst *condition, pair x)
{
    return pair_select(b, condition, subtract(b, pair_const(b, 0), x), x);
}

static ir_inst *is_negative(ir_builder *b, pair x, bool is_signed)
{
    return is_signed ? ir_with(b, IR_SLT, x.high, 0) : ir_bool(b, false);
}

/* Long division, a bit a turn, unless both fit in a word. The quotient takes the dividend's place as that
 * leaves. */
static pair divide_unsigned(ir_builder *b, pair x, pair y, bool wants_quotient)
{
    pair_var quotient = pair_declare(b, (ir_var){ .name = "quotient" }),
             rest = pair_declare(b, (ir_var){ .name = "rest" });
    ir_begin(b, IR_IF, ir_with(b, IR_EQ, ir_binary(b, IR_OR, x.high, y.high), 0));
    pair_set(b, quotient, NULL, widen(b, ir_binary(b, IR_UDIV, x.low, y.low)));
    pair_set(b, rest, NULL, widen(b, ir_binary(b, IR_UREM, x.low, y.low)));
    ir_second_block(b);
    pair_set(b, quotient, NULL, x);
    pair_set(b, rest, NULL, pair_const(b, 0));
    ir_begin(b, IR_FOR, ir_i32(b, 64));
    pair q = pair_get(b, quotient, NULL), r = pair_get(b, rest, NULL);
    ir_inst *overflows = ir_with(b, IR_SLT, r.high, 0);
    r = shift(b, IR_SHL, r, ir_i32(b, 1));
    r.low = ir_binary(b, IR_OR, r.low, ir_with(b, IR_LSHR, q.high, 31));
    q = shift(b, IR_SHL, q, ir_i32(b, 1));
    ir_inst *fits = ir_binary(b, IR_OR, overflows, ir_unary(b, IR_NOT, pair_compare(b, IR_ULT, r, y)));
    q.low = ir_binary(b, IR_OR, q.low, ir_convert_as_c(b, fits, KILN_BOOL, KILN_U32));
    pair_set(b, quotient, NULL, q);
    pair_set(b, rest, NULL, pair_select(b, fits, subtract(b, r, y), r));
    ir_end(b);
    ir_end(b);
    return pair_get(b, wants_quotient ? quotient : rest, NULL);
}

static pair divide(ir_builder *b, pair x, pair y, bool is_signed, bool wants_quotient)
{
    ir_inst *x_negative = is_negative(b, x, is_signed), *y_negative = is_negative(b, y, is_signed);
    x = negate_if(b, x_negative, x);
    pair result = divide_unsigned(b, x, negate_if(b, y_negative, y), wants_quotient);
    return negate_if(b, wants_quotient ? ir_binary(b, IR_XOR, x_negative, y_negative) : x_negative, result);
}

pair pair_binary(ir_builder *b, ir_op op, pair x, pair y)
{
    switch (op) {
    case IR_ADD: return add(b, x, y);
    case IR_SUB: return subtract(b, x, y);
    case IR_MUL: return multiply(b, x, y);
    case IR_UMULHI: return multiply_high(b, x, y);
    case IR_SDIV:
    case IR_UDIV:
    case IR_SREM:
    case IR_UREM: return divide(b, x, y, op == IR_SDIV || op == IR_SREM, op == IR_SDIV || op == IR_UDIV);
    case IR_SMIN:
    case IR_UMIN: return pair_select(b, pair_compare(b, op == IR_SMIN ? IR_SLT : IR_ULT, x, y), x, y);
    case IR_SMAX:
    case IR_UMAX: return pair_select(b, pair_compare(b, op == IR_SMAX ? IR_SLT : IR_ULT, x, y), y, x);
    case IR_SHL:
    case IR_LSHR:
    case IR_ASHR: return shift(b, op, x, y.low);
    default: return (pair){ ir_binary(b, op, x.low, y.low), ir_binary(b, op, x.high, y.high) };
    }
}

/* The top 32 bits are converted, with the lowest of them set if any below is: that rounds as the whole would.
 */
ir_inst *pair_to_float(ir_builder *b, pair x, bool is_signed)
{
    ir_inst *negative = is_negative(b, x, is_signed);
    x = negate_if(b, negative, x);
    ir_inst *zeros = ir_unary(b, IR_CLZ, x.high);
    pair top = shift(b, IR_SHL, x, zeros);
    ir_inst *word =
        ir_binary(b, IR_OR, top.high, ir_convert_as_c(b, ir_with(b, IR_NE, top.low, 0), KILN_BOOL, KILN_U32));
    ir_inst *exponent = ir_with(b, IR_SHL, ir_binary(b, IR_SUB, ir_i32(b, 127 + 32), zeros), 23);
    ir_inst *size = ir_cast(b, IR_UITOF, IR_F32, word);
    size = ir_binary(b, IR_FMUL, size, ir_cast(b, IR_BITCAST, IR_F32, exponent));
    return ir_select(b, negative, ir_unary(b, IR_FNEG, size), size);
}

pair pair_from_float(ir_builder *b, ir_inst *x, bool is_signed)
{
    ir_inst *size = ir_unary(b, IR_FABS, x),
            *high = ir_unary(b, IR_FTRUNC, ir_binary(b, IR_FMUL, size, ir_f32(b, 0x1p-32f)));
    ir_inst *low = ir_binary(b, IR_FSUB, size, ir_binary(b, IR_FMUL, high, ir_f32(b, 0x1p32f)));
    pair result = { ir_cast(b, IR_FTOUI, IR_I32, low), ir_cast(b, IR_FTOUI, IR_I32, high) };
    return is_signed ? negate_if(b, ir_binary(b, IR_FLT, x, ir_f32(b, 0)), result) : result;
}
