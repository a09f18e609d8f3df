/* A lane's accesses, in words: to shared memory, and wide ones to global memory. */
#include "codegen/passes/lane_builder.h"

enum { MOST_WORDS = 4, MOST_DISPLACEMENT = 1 << 24 };

ir_inst *index_of_register(lane_builder *l, const ir_layout *axis, int64_t reg)
{
    ir_builder *b = &l->b;
    ir_inst *position =
        ir_with(b, IR_AND, ir_with(b, IR_LSHR, l->lane, axis->lane_shift), (1 << axis->lane_bits) - 1);
    int64_t rest = (reg / axis->run * axis->run << axis->lane_bits) + reg % axis->run;
    return ir_with(b, IR_ADD, ir_with(b, IR_MUL, position, axis->run), rest);
}

int to_words(ir_builder *b, ir_inst *value, ir_inst **words)
{
    if (value->type == IR_I64) {
        words[0] = ir_resize(b, IR_I32, value);
        words[1] = ir_resize(b, IR_I32, ir_with(b, IR_LSHR, value, 32));
        return 2;
    }
    words[0] = value->type == IR_F32    ? ir_cast(b, IR_BITCAST, IR_I32, value)
               : value->type == IR_BOOL ? ir_convert_as_c(b, value, KILN_BOOL, KILN_U32)
                                        : value;
    return 1;
}

ir_inst *from_words(ir_builder *b, ir_type type, ir_inst *const *words)
{
    switch (type) {
    case IR_I64:
        return ir_binary(b, IR_OR, ir_cast(b, IR_ZEXT, IR_I64, words[0]),
                         ir_with(b, IR_SHL, ir_cast(b, IR_ZEXT, IR_I64, words[1]), 32));
    case IR_F32: return ir_cast(b, IR_BITCAST, IR_F32, words[0]);
    case IR_BOOL: return ir_with(b, IR_NE, words[0], 0);
    default: return words[0];
    }
}

ir_inst *load_shared(lane_builder *l, kiln_dtype element, ir_inst *offset, ir_inst *mask)
{
    ir_builder *b = &l->b;
    ir_inst *words[2];
    for (int i = 0; i < (ir_type_of(element) == IR_I64 ? 2 : 1); i++)
        words[i] = ir_load(b, l->pool, KILN_U32, ir_i32(b, 0), ir_with(b, IR_ADD, offset, i), mask);
    return from_words(b, ir_type_of(element), words);
}

void store_shared(lane_builder *l, ir_inst *offset, ir_inst *mask, ir_inst *value)
{
    ir_builder *b = &l->b;
    ir_inst *words[2];
    for (int i = 0, count = to_words(b, value, words); i < count; i++)
        ir_store(b, l->pool, KILN_U32, ir_i32(b, 0), ir_with(b, IR_ADD, offset, i), mask, words[i]);
}

/* The constant term is scaled apart from the rest, so that it stays one. */
static ir_inst *offset_in_words(ir_builder *b, ir_inst *offset, int bytes)
{
    int64_t constant = 0;
    if (offset->op == IR_ADD && offset->args[1]->op == IR_CONST &&
        ir_within(offset->args[1], -MOST_DISPLACEMENT, MOST_DISPLACEMENT)) {
        constant = offset->args[1]->imm;
        offset = offset->args[0];
    }
    ir_inst *scaled = bytes == 8 ? ir_with(b, IR_MUL, ir_resize(b, IR_I64, offset), 2)
                                 : ir_with(b, IR_ASHR, offset, ceil_log2(4 / bytes));
    return ir_with(b, IR_ADD, scaled, constant * bytes / 4);
}

static ir_inst *access_words(ir_builder *b, const ir_inst *model, ir_inst *const *args, int count,
                             ir_inst *const *words)
{
    int bytes = ir_element_bytes(model->element), width = count * bytes / 4;
    ir_inst *all[IR_ARG_VALUE + MOST_WORDS] = { args[IR_ARG_POINTER],
                                                offset_in_words(b, args[IR_ARG_OFFSET], bytes),
                                                args[IR_ARG_MASK] };
    for (int i = 0; words && i < width; i++)
        all[IR_ARG_VALUE + i] = words[i];
    ir_inst wide = { .op = model->op,
                     .type = words ? IR_VOID : IR_I32,
                     .slot = model->slot,
                     .element = KILN_U32,
                     .width = width };
    return ir_build(b, &wide, IR_ARG_VALUE + (words ? width : 0), all);
}

void load_wide(ir_builder *b, const ir_inst *model, ir_inst *const *args, int count, ir_inst **values)
{
    ir_inst *load = access_words(b, model, args, count, NULL), *words[MOST_WORDS] = { load };
    for (int i = 0; load->width > 1 && i < load->width; i++)
        words[i] = ir_build(b, &(ir_inst){ .op = IR_EXTRACT, .type = IR_I32, .imm = i }, IR_ARGS(load));
    for (int i = 0, bytes = ir_element_bytes(model->element); i < count; i++) {
        ir_inst *const *word = &words[i * bytes / 4];
        values[i] = bytes >= 4
                        ? from_words(b, model->type, word)
                        : ir_from_low_bits(b, ir_with(b, IR_LSHR, *word, i * bytes % 4 * 8), model->element);
    }
}

void store_wide(ir_builder *b, const ir_inst *model, ir_inst *const *args, int count, ir_inst *const *values)
{
    ir_inst *words[MOST_WORDS] = { 0 };
    for (int i = 0, bytes = ir_element_bytes(model->element); i < count; i++) {
        ir_inst **word = &words[i * bytes / 4];
        if (bytes >= 4) {
            to_words(b, values[i], word);
            continue;
        }
        ir_inst *bits =
            ir_with(b, IR_SHL, ir_with(b, IR_AND, values[i], (1 << 8 * bytes) - 1), i * bytes % 4 * 8);
        *word = *word ? ir_binary(b, IR_OR, *word, bits) : bits;
    }
    access_words(b, model, args, count, words);
}
