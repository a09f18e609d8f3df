/* Conversions between element types, spelled in the IR's few value types. */
#include "codegen/ir/builder.h"

static ir_inst *to_f32(ir_builder *b, ir_inst *x, kiln_dtype from)
{
    switch (from) {
    case KILN_F32: return x;
    case KILN_F16: return ir_cast(b, IR_UNPACK_F16, IR_F32, x);
    case KILN_BF16: return ir_cast(b, IR_BITCAST, IR_F32, ir_with(b, IR_SHL, x, 16));
    case KILN_BOOL: return ir_select(b, x, ir_f32(b, 1), ir_f32(b, 0));
    default: break;
    }
    if (ir_within(x, ir_is_signed(from) ? INT32_MIN : 0, INT32_MAX))
        return ir_cast(b, IR_SITOF, IR_F32, ir_resize(b, IR_I32, x));
    return ir_cast(b, ir_is_signed(from) ? IR_SITOF : IR_UITOF, IR_F32, x);
}

static ir_inst *to_bf16(ir_builder *b, ir_inst *x)
{
    ir_inst *bits = ir_cast(b, IR_BITCAST, IR_I32, x);
    ir_inst *odd = ir_with(b, IR_AND, ir_with(b, IR_LSHR, bits, 16), 1);
    ir_inst *rounded = ir_with(b, IR_ADD, ir_binary(b, IR_ADD, bits, odd), 0x7fff);
    ir_inst *quiet =
        ir_with(b, IR_OR, bits, 0x400000); /* rounding could carry a NaN over into something else */
    return ir_with(b, IR_LSHR, ir_select(b, ir_binary(b, IR_FNE, x, x), quiet, rounded), 16);
}

static int64_t least_of(kiln_dtype integer)
{
    return ir_is_signed(integer) ? INT64_MIN >> (64 - 8 * ir_element_bytes(integer)) : 0;
}

static uint64_t most_of(kiln_dtype integer)
{
    return UINT64_MAX >> (64 - 8 * ir_element_bytes(integer) + ir_is_signed(integer));
}

ir_inst *ir_from_low_bits(ir_builder *b, ir_inst *word, kiln_dtype element)
{
    int spare = 32 - 8 * ir_element_bytes(element);
    if (element == KILN_F32)
        return ir_cast(b, IR_BITCAST, IR_F32, word);
    if (spare <= 0 || ir_within(word, least_of(element), (int64_t)most_of(element)))
        return word;
    if (ir_is_signed(element))
        return ir_with(b, IR_ASHR, ir_with(b, IR_SHL, word, spare), spare);
    return ir_with(b, IR_AND, word, (int64_t)most_of(element));
}

ir_inst *ir_convert_as_c(ir_builder *b, ir_inst *x, kiln_dtype from, kiln_dtype to)
{
    ir_type type = ir_type_of(to);
    if (from == to)
        return x;
    if (ir_is_float(from) || ir_is_float(to)) {
        x = to_f32(b, x, from);
        switch (to) {
        case KILN_F32: return x;
        case KILN_F16: return ir_binary(b, IR_PACK_F16, x, ir_f32(b, 0));
        case KILN_BF16: return to_bf16(b, x);
        case KILN_BOOL: return ir_binary(b, IR_FNE, x, ir_f32(b, 0));
        default:
            return ir_from_low_bits(
                b, ir_cast(b, to == KILN_U32 || to == KILN_U64 ? IR_FTOUI : IR_FTOSI, type, x), to);
        }
    }
    if (to == KILN_BOOL)
        return ir_with(b, IR_NE, x, 0);
    if (from == KILN_BOOL)
        return ir_select(b, x, ir_const(b, type, 1), ir_const(b, type, 0));
    if (from == KILN_U32 && type == IR_I64)
        return ir_cast(b, IR_ZEXT, IR_I64, x);
    return ir_from_low_bits(b, ir_resize(b, type, x), to);
}

static ir_inst *saturate_float(ir_builder *b, ir_inst *x, kiln_dtype to)
{
    ir_type type = ir_type_of(to);
    ir_inst *whole = ir_binary(b, IR_FMAX, ir_unary(b, IR_RINT, x), ir_f32(b, (float)least_of(to)));
    ir_inst *limit = ir_f32(b, (float)most_of(to)), *result;
    if (ir_element_bytes(to) < 4) {
        result = ir_cast(b, IR_FTOSI, IR_I32, ir_binary(b, IR_FMIN, whole, limit));
    } else { /* the limit has rounded up to a power of two, which does not fit */
        result = ir_select(b, ir_binary(b, IR_FLT, whole, limit), ir_convert_as_c(b, whole, KILN_F32, to),
                           ir_const(b, type, (int64_t)most_of(to)));
    }
    /* FMAX has turned a NaN into the least value. */
    return ir_is_signed(to) ? ir_select(b, ir_binary(b, IR_FNE, x, x), ir_const(b, type, 0), result) : result;
}

ir_inst *ir_convert_saturating(ir_builder *b, ir_inst *x, kiln_dtype from, kiln_dtype to)
{
    if (from == to || ir_is_float(to) || to == KILN_BOOL || from == KILN_BOOL)
        return ir_convert_as_c(b, x, from, to);
    if (ir_is_float(from))
        return saturate_float(b, to_f32(b, x, from), to);
    if (least_of(to) > least_of(from))
        x = ir_with(b, IR_SMAX, x, least_of(to));
    if (most_of(to) < most_of(from))
        x = ir_with(b, ir_is_signed(from) ? IR_SMIN : IR_UMIN, x, (int64_t)most_of(to));
    return ir_convert_as_c(b, x, from, to);
}
