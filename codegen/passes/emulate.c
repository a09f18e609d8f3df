/* Spells in 32-bit integer arithmetic what the profile lacks: 64-bit integers, and floats that are exact
   about f16 and NaN. Most upper halves turn out to be unused or known, and come to nothing. */
#include "codegen/ir/rewrite.h"
#include "codegen/passes/lane_builder.h"
#include "codegen/passes/pairs.h"
#include "codegen/passes/passes.h"

#include <string.h>

typedef struct {
    ir_rewriter r; /* its values are the low halves */
    uint64_t features;
    ir_inst **highs;
    pair_var *vars;
} emulator;

static pair operand(const emulator *e, const ir_inst *old, int index)
{
    return (pair){ ir_operand(&e->r, old, index), e->highs[old->args[index]->id] };
}

static ir_inst *float_bits(ir_builder *b, ir_inst *x)
{
    return ir_cast(b, IR_BITCAST, IR_I32, x);
}

static ir_inst *is_nan(ir_builder *b, ir_inst *x)
{
    ir_inst *size = ir_with(b, IR_AND, float_bits(b, x), INT32_MAX);
    return ir_binary(b, IR_SLT, ir_i32(b, 0x7f800000), size);
}

static ir_inst *to_f16(ir_builder *b, ir_inst *x)
{
    ir_inst *bits = float_bits(b, x), *size = ir_with(b, IR_AND, bits, INT32_MAX);
    ir_inst *odd = ir_with(b, IR_AND, ir_with(b, IR_LSHR, size, 13), 1);
    ir_inst *normal =
        ir_with(b, IR_LSHR, ir_with(b, IR_ADD, ir_binary(b, IR_ADD, size, odd), 0xfff - (112 << 23)), 13);
    normal = ir_with(b, IR_SMIN, normal, 0x7c00);
    ir_inst *steps = ir_unary(b, IR_FABS, x); /* of 2^-24, the least subnormal */
    steps =
        ir_cast(b, IR_FTOSI, IR_I32, ir_unary(b, IR_RINT, ir_binary(b, IR_FMUL, steps, ir_f32(b, 0x1p24f))));
    ir_inst *half = ir_select(b, ir_with(b, IR_SLT, size, 113 << 23), steps, normal),
            *quiet = ir_i32(b, 0x7e00);
    half = ir_select(b, is_nan(b, x), quiet, half);
    return ir_binary(b, IR_OR, half, ir_with(b, IR_AND, ir_with(b, IR_LSHR, bits, 16), 0x8000));
}

static pair access_words(emulator *e, const ir_inst *old)
{
    ir_builder *b = &e->r.b;
    ir_inst *pointer = ir_operand(&e->r, old, IR_ARG_POINTER), *mask = ir_operand(&e->r, old, IR_ARG_MASK);
    ir_inst *low = ir_with(b, IR_MUL, ir_operand(&e->r, old, IR_ARG_OFFSET), 2),
            *high = ir_with(b, IR_ADD, low, 1);
    if (old->op == IR_LOAD)
        return (pair){ ir_load(b, old->slot, KILN_U32, pointer, low, mask),
                       ir_load(b, old->slot, KILN_U32, pointer, high, mask) };
    pair value = operand(e, old, IR_ARG_VALUE);
    ir_store(b, old->slot, KILN_U32, pointer, low, mask, value.low);
    ir_store(b, old->slot, KILN_U32, pointer, high, mask, value.high);
    return value;
}

static ir_inst *tiling_word(ir_builder *b, ir_inst *offset)
{
    return ir_build(b, &(ir_inst){ .op = IR_TILING, .type = IR_I32, .element = KILN_U32 }, IR_ARGS(offset));
}

static void long_loop(emulator *e, const ir_inst *old)
{
    ir_builder *b = &e->r.b;
    pair_var counter = pair_declare(b, (ir_var){ .name = "turn" });
    pair_set(b, counter, NULL, pair_const(b, 0));
    ir_begin(b, IR_WHILE, NULL);
    ir_build(b, &(ir_inst){ .op = IR_TEST },
             IR_ARGS(pair_compare(b, IR_ULT, pair_get(b, counter, NULL), operand(e, old, 0))));
    ir_second_block(b);
    pair turn = pair_get(b, counter, NULL);
    e->r.values[old->id] = turn.low;
    e->highs[old->id] = turn.high;
    ir_rewrite_block(&e->r, old->blocks);
    pair_set(b, counter, NULL, pair_binary(b, IR_ADD, turn, pair_const(b, 1)));
    ir_end(b);
}

static pair wide_value(emulator *e, const ir_inst *old)
{
    ir_builder *b = &e->r.b;
    if (old->op == IR_CONST)
        return pair_const(b, old->imm);
    pair x = old->arg_count ? operand(e, old, 0) : (pair){ 0 };
    switch (old->op) {
    case IR_TILING: return (pair){ tiling_word(b, x.low), tiling_word(b, ir_with(b, IR_ADD, x.low, 4)) };
    case IR_GET: return pair_get(b, e->vars[old->var->id], &x.low);
    case IR_LOAD: return access_words(e, old);
    case IR_SEXT: return (pair){ x.low, ir_with(b, IR_ASHR, x.low, 31) };
    case IR_ZEXT: return (pair){ x.low, ir_i32(b, 0) };
    case IR_FTOSI:
    case IR_FTOUI: return pair_from_float(b, x.low, old->op == IR_FTOSI);
    case IR_NOT: return pair_binary(b, IR_XOR, x, pair_const(b, -1));
    case IR_SELECT: return pair_select(b, x.low, operand(e, old, 1), operand(e, old, 2));
    default: return pair_binary(b, old->op, x, operand(e, old, 1));
    }
}

static ir_inst *without_i64(emulator *e, const ir_inst *old)
{
    ir_builder *b = &e->r.b;
    bool takes_wide = old->arg_count > 0 && old->args[0]->type == IR_I64;
    if (old->op == IR_FOR && takes_wide) {
        long_loop(e, old);
    } else if (old->type == IR_I64) {
        pair value = wide_value(e, old);
        e->highs[old->id] = ir_within(old, 0, UINT32_MAX)          ? ir_i32(b, 0)
                            : ir_within(old, INT32_MIN, INT32_MAX) ? ir_with(b, IR_ASHR, value.low, 31)
                                                                   : value.high;
        return value.low;
    } else if (old->var && ir_type_of(old->var->element) == IR_I64) {
        if (old->op == IR_VAR)
            e->vars[old->var->id] = pair_declare(b, *old->var);
        else
            pair_set(b, e->vars[old->var->id], (ir_inst *[]){ ir_operand(&e->r, old, 0) },
                     operand(e, old, old->var->rank));
    } else if (old->op == IR_STORE && ir_type_of(old->element) == IR_I64) {
        access_words(e, old);
    } else if (!takes_wide) {
        return ir_copy(&e->r,
                       old); /* which leaves an access the low half of its offset, as no buffer is larger */
    } else if (ir_has(old, OP_COMPARES)) {
        return pair_compare(b, old->op, operand(e, old, 0), operand(e, old, 1));
    } else {
        return old->op == IR_TRUNC ? operand(e, old, 0).low
                                   : pair_to_float(b, operand(e, old, 0), old->op == IR_SITOF);
    }
    return NULL;
}

/* A select between the two floats that its condition compares. */
static bool is_min_or_max(const ir_inst *select)
{
    const ir_inst *test = select->args[0];
    return (test->op == IR_FLT || test->op == IR_FLE) &&
           ((test->args[0] == select->args[1] && test->args[1] == select->args[2]) ||
            (test->args[0] == select->args[2] && test->args[1] == select->args[1]));
}

/* Without float controls a driver may take it that there is no NaN: that x == x, that x * 0 == 0, and that a
   select is a minimum or a maximum. It cannot see through tests of the bits. Returns NULL where there is
   nothing to do. */
static ir_inst *without_float_controls(ir_rewriter *r, const ir_inst *old)
{
    ir_builder *b = &r->b;
    ir_inst *x = old->arg_count ? ir_operand(r, old, 0) : NULL;
    if (old->op == IR_FNE && old->args[0] == old->args[1])
        return is_nan(b, x);
    if (old->op == IR_FMUL && old->args[1]->op == IR_CONST && ir_f32_of(old->args[1]) == 0) {
        ir_inst *is_finite = ir_with(b, IR_SLT, ir_with(b, IR_AND, float_bits(b, x), INT32_MAX), 0x7f800000);
        return ir_select(b, is_finite, ir_copy(r, old), ir_const(b, IR_F32, 0x7fc00000));
    }
    if (old->op == IR_SELECT && is_min_or_max(old)) {
        ir_inst *then = ir_operand(r, old, 1), *otherwise = ir_operand(r, old, 2), *either = is_nan(b, then);
        either = ir_binary(b, IR_OR, either, is_nan(b, otherwise));
        return ir_select(b, ir_binary(b, IR_AND, x, ir_unary(b, IR_NOT, either)), then, otherwise);
    }
    if (old->op == IR_PACK_F16) {
        ir_inst *low = to_f16(b, x);
        return ir_binary(b, IR_OR, low, ir_with(b, IR_SHL, to_f16(b, ir_operand(r, old, 1)), 16));
    }
    return NULL;
}

static bool is_wide_division(const ir_inst *inst)
{
    return inst->type == IR_I64 && ir_has(inst, OP_COSTLY);
}

/* NVIDIA's Vulkan driver divides in a subroutine, and may take one call's result for another's. */
static ir_inst *divide_in_words(ir_rewriter *r, const ir_inst *old)
{
    ir_inst *x[2], *y[2];
    to_words(&r->b, ir_operand(r, old, 0), x);
    to_words(&r->b, ir_operand(r, old, 1), y);
    const pair result = pair_binary(&r->b, old->op, (pair){ x[0], x[1] }, (pair){ y[0], y[1] });
    return from_words(&r->b, IR_I64, (ir_inst *[]){ result.low, result.high });
}

static ir_inst *visit(ir_rewriter *r, const ir_inst *old)
{
    emulator *e = (emulator *)r;
    ir_inst *exact = e->features & KILN_FEATURE_FLOAT16 ? NULL : without_float_controls(r, old);
    if (exact || !(e->features & KILN_FEATURE_INT64))
        return exact ?: without_i64(e, old);
    return is_wide_division(old) ? divide_in_words(r, old) : ir_copy(r, old);
}

void emulate(ir_kernel *kernel, const lowering_options *options)
{
    const uint64_t both = KILN_FEATURE_INT64 | KILN_FEATURE_FLOAT16, features = options->profile->features;
    bool needed = (features & both) != both;
    ir_each_nested(inst, kernel->body)
        needed |= is_wide_division(inst) && !strcmp(options->profile->isa, "vulkan");
    if (!needed)
        return;
    ir_number(kernel);
    emulator e = { .features = features,
                   .highs = NEW(kernel->arena, ir_inst *, kernel->inst_count),
                   .vars = NEW(kernel->arena, pair_var, kernel->var_count) };
    ir_rewrite(kernel, &e.r, visit);
    simplify(kernel, options);
}
