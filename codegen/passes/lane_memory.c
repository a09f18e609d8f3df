/* A lane's accesses, in words: to shared memory, and wide ones to global memory. */
#include "codegen/passes/lane_builder.h"
#include "codegen/passes/passes.h"

enum { MOST_DISPLACEMENT = 1 << 24 };

ir_inst *lane_bits(lane_builder *l, int shift, int bits)
{
    return ir_with(&l->b, IR_AND, ir_with(&l->b, IR_LSHR, l->lane, shift), (1 << bits) - 1);
}

ir_inst *index_of_register(lane_builder *l, const ir_layout *axis, int64_t reg)
{
    ir_builder *b = &l->b;
    ir_inst *field = lane_bits(l, axis->lane_shift, axis->lane_bits);
    if (axis->twisted) {
        ir_inst *differ = ir_with(b, IR_AND, ir_binary(b, IR_XOR, field, ir_with(b, IR_LSHR, field, 2)), 1);
        field = ir_with(b, IR_AND, ir_binary(b, IR_XOR, field, ir_with(b, IR_MUL, differ, 5)),
                        (1 << axis->lane_bits) - 1);
    }
    ir_inst *position = ir_with(b, IR_MUL, field, axis->run);
    int64_t rest = (reg / axis->run * axis->run << axis->lane_bits) + reg % axis->run,
            stride = axis->group_stride;
    if (axis->group_bits) {
        ir_inst *group = lane_bits(l, axis->group_shift, axis->group_bits);
        position = ir_binary(b, IR_ADD, position, ir_with(b, IR_MUL, group, stride));
        rest = (rest / stride * stride << axis->group_bits) + rest % stride;
    }
    return ir_with(b, IR_ADD, position, rest);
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
    for (int i = 0; i < words_of(element); i++)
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

/* In words, or for a pair of bytes in such pairs. The constant term is scaled apart from the rest, so that it
   stays one. */
static ir_inst *offset_in_units(ir_builder *b, ir_inst *offset, int bytes, int count)
{
    const int unit = (int)min64(4, (int64_t)count * bytes);
    int64_t constant = 0;
    if (offset->op == IR_ADD && offset->args[1]->op == IR_CONST &&
        ir_within(offset->args[1], -MOST_DISPLACEMENT, MOST_DISPLACEMENT)) {
        constant = offset->args[1]->imm;
        offset = offset->args[0];
    }
    ir_inst *scaled = bytes == 8 ? ir_with(b, IR_MUL, ir_resize(b, IR_I64, offset), 2)
                                 : ir_with(b, IR_ASHR, offset, ceil_log2(unit / bytes));
    return ir_with(b, IR_ADD, scaled, constant * bytes / unit);
}

void unpack_words(ir_builder *b, kiln_dtype element, int bytes, ir_inst *const *words, int count,
                  ir_inst **values)
{
    for (int i = 0; i < count; i++) {
        ir_inst *const *word = &words[i * bytes / 4];
        values[i] = bytes >= 4 ? from_words(b, ir_type_of(element), word)
                               : ir_from_low_bits(b, ir_with(b, IR_LSHR, *word, i * bytes % 4 * 8), element);
    }
}

int pack_words(ir_builder *b, int bytes, ir_inst *const *values, int count, ir_inst **words)
{
    for (int i = 0; i < count; i++) {
        ir_inst **word = &words[i * bytes / 4];
        if (bytes >= 4) {
            to_words(b, values[i], word);
            continue;
        }
        int shift = i * bytes % 4 * 8;
        ir_inst *bits = ir_with(b, IR_SHL, ir_with(b, IR_AND, values[i], (1 << 8 * bytes) - 1), shift);
        *word = shift ? ir_binary(b, IR_OR, *word, bits) : bits;
    }
    return count * bytes / 4;
}

void load_words(ir_builder *b, ir_slot *slot, ir_inst *const *args, int count, ir_inst **words)
{
    ir_inst model = { .op = IR_LOAD, .type = IR_I32, .slot = slot, .element = KILN_U32, .width = count };
    ir_inst *load = ir_build(b, &model, IR_ARG_VALUE, args);
    for (int i = 0; i < count; i++)
        words[i] = count > 1 ? ir_extract(b, load, i) : load;
}

void store_words(ir_builder *b, ir_slot *slot, ir_inst *const *args, int count, ir_inst *const *words)
{
    ir_inst *all[IR_ARG_VALUE + MOST_WORDS];
    for (int i = 0; i < IR_ARG_VALUE + count; i++)
        all[i] = i < IR_ARG_VALUE ? args[i] : words[i - IR_ARG_VALUE];
    ir_build(b, &(ir_inst){ .op = IR_STORE, .slot = slot, .element = KILN_U32, .width = count },
             IR_ARG_VALUE + count, all);
}

void load_wide(ir_builder *b, const ir_inst *model, ir_inst **args, int count, ir_inst **values)
{
    ir_inst *words[MOST_WORDS];
    int bytes = ir_element_bytes(model->element);
    args[IR_ARG_OFFSET] = offset_in_units(b, args[IR_ARG_OFFSET], bytes, count);
    if (count * bytes < 4)
        words[0] =
            ir_load(b, model->slot, KILN_U16, args[IR_ARG_POINTER], args[IR_ARG_OFFSET], args[IR_ARG_MASK]);
    else
        load_words(b, model->slot, args, count * bytes / 4, words);
    ir_inst *load = words[0]->op == IR_LOAD ? words[0] : words[0]->args[0];
    load->early = model->early;
    load->of_halves = model->element == KILN_F16;
    unpack_words(b, model->element, bytes, words, count, values);
}

void store_wide(ir_builder *b, const ir_inst *model, ir_inst **args, int count, ir_inst *const *values)
{
    ir_inst *words[MOST_WORDS];
    int bytes = ir_element_bytes(model->element), width = pack_words(b, bytes, values, count, words);
    args[IR_ARG_OFFSET] = offset_in_units(b, args[IR_ARG_OFFSET], bytes, count);
    if (count * bytes < 4)
        ir_store(b, model->slot, KILN_U16, args[IR_ARG_POINTER], args[IR_ARG_OFFSET], args[IR_ARG_MASK],
                 words[0]);
    else
        store_words(b, model->slot, args, width, words);
}
