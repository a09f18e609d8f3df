/* Cooperative matrices. Debian 12's headers predate them, so their numbers stand here. */
#include "codegen/spirv/writer.h"

enum {
    OP_TYPE_MATRIX = 4456,
    OP_MATRIX_LOAD = 4457,
    OP_MATRIX_STORE = 4458,
    OP_MATRIX_MUL_ADD = 4459,
    OP_MATRIX_LENGTH = 4460
};
enum { CAPABILITY_MATRIX = 6022, CAPABILITY_BF16_TYPE = 5116, CAPABILITY_BF16_MATRIX = 5118 };
enum { ENCODING_BF16 = 0, ALL_SIGNED = 0xf };
typedef enum { USE_A, USE_B, USE_SUMS } matrix_use;

static spv_id element_type(writer *w, const matrix_unit *unit, matrix_use use)
{
    spv_module *m = &w->m;
    if (use == USE_SUMS)
        return unit->factor == KILN_S8 ? spv_intern(m, SpvOpTypeInt, 0, WORDS(32, 1)) : spv_type(w, IR_F32);
    if (unit->factor == KILN_BF16) {
        spv_require(m, (SpvCapability)CAPABILITY_BF16_TYPE);
        spv_require(m, (SpvCapability)CAPABILITY_BF16_MATRIX);
        return spv_intern(m, SpvOpTypeFloat, 0, WORDS(16, ENCODING_BF16));
    }
    spv_require(m, unit->factor == KILN_S8 ? SpvCapabilityInt8 : SpvCapabilityFloat16);
    return unit->factor == KILN_S8 ? spv_intern(m, SpvOpTypeInt, 0, WORDS(8, 1))
                                   : spv_intern(m, SpvOpTypeFloat, 0, WORDS(16));
}

static spv_id matrix_type(writer *w, const matrix_unit *unit, matrix_use use)
{
    spv_require(&w->m, (SpvCapability)CAPABILITY_MATRIX);
    w->features |= unit->feature;
    spv_id element = element_type(w, unit, use), scope = spv_u32(w, SpvScopeSubgroup);
    spv_id rows = spv_u32(w, use == USE_B ? unit->k : unit->m),
           columns = spv_u32(w, use == USE_A ? unit->k : unit->n);
    return spv_intern(&w->m, (SpvOp)OP_TYPE_MATRIX, 0, WORDS(element, scope, rows, columns, spv_u32(w, use)));
}

static matrix_use use_of(const matrix_unit *unit, kiln_dtype element)
{
    return element == unit->factor ? USE_A : USE_SUMS;
}

/* Each has a variable of its own, and their ids follow each other. */
spv_id spv_declare_fragments(writer *w, const ir_var *var)
{
    spv_id type = matrix_type(w, var->fragments, use_of(var->fragments, var->element)),
           zero = spv_intern(&w->m, SpvOpConstantNull, type, 0, NULL);
    spv_id first = spv_local(w, type);
    for (int64_t i = 0; i < var->extents[0]; i++)
        effect(w, SpvOpStore, i ? spv_local(w, type) : first, zero);
    return first;
}

static spv_id fragment(const writer *w, const ir_var *var, const ir_inst *inst)
{
    return w->vars[var->id] + (spv_id)inst->args[inst->arg_count - 1]->imm;
}

static spv_id read_word(writer *w, const ir_inst *inst, spv_id element)
{
    const uint32_t count = 4 / (uint32_t)ir_element_bytes(inst->element);
    spv_id parts[4] = { 0 };
    for (uint32_t i = 0; i < count; i++)
        parts[i] =
            op(w, SpvOpCompositeExtract, element, spv_operand(w, inst, 0), (uint32_t)inst->imm * count + i);
    spv_id all = count > 1 ? spv_define(&w->m, SECTION_CODE, SpvOpCompositeConstruct,
                                        spv_vector(w, element, count), count, parts)
                           : parts[0];
    return op(w, SpvOpBitcast, spv_type(w, IR_I32), all);
}

static spv_id join_words(writer *w, const ir_inst *inst, spv_id type, spv_id element)
{
    const uint32_t count = 4 / (uint32_t)ir_element_bytes(inst->element);
    spv_id matrix = spv_intern(&w->m, SpvOpConstantNull, type, 0, NULL);
    for (int word = 0; word < inst->arg_count; word++) {
        spv_id all = op(w, SpvOpBitcast, spv_vector(w, element, count), spv_operand(w, inst, word));
        for (uint32_t i = 0; i < count; i++) {
            spv_id part = count > 1 ? op(w, SpvOpCompositeExtract, element, all, i) : all;
            matrix = op(w, SpvOpCompositeInsert, type, part, matrix, (uint32_t)word * count + i);
        }
    }
    return matrix;
}

static spv_id vote(writer *w, const ir_inst *inst, spv_id type)
{
    spv_require(&w->m, SpvCapabilityGroupNonUniformVote);
    spv_id truth = spv_type(w, IR_BOOL), scope = spv_u32(w, SpvScopeSubgroup);
    spv_id length = op(w, (SpvOp)OP_MATRIX_LENGTH, spv_type(w, IR_I32), type);
    spv_id fits = op(w, SpvOpIEqual, truth, length, spv_u32(w, inst->imm));
    return op(w, SpvOpLogicalAnd, truth, fits,
              op(w, SpvOpGroupNonUniformAll, truth, scope, spv_operand(w, inst, 0)));
}

static void update_sums(writer *w, const ir_inst *inst)
{
    spv_id sums = matrix_type(w, inst->unit, USE_SUMS);
    spv_id place = fragment(w, inst->var, inst), before = op(w, SpvOpLoad, sums, place),
           first = spv_operand(w, inst, 0);
    spv_id after = inst->op == IR_MATRIX_SCALE
                       ? op(w, SpvOpFMul, sums, before, first)
                       : op(w, (SpvOp)OP_MATRIX_MUL_ADD, sums, first, spv_operand(w, inst, 1), before,
                            inst->unit->factor == KILN_S8 ? ALL_SIGNED : 0);
    effect(w, SpvOpStore, place, after);
}

static spv_id access_shared(writer *w, const ir_inst *inst, spv_id type)
{
    spv_id pointer = spv_shared_word(w, inst->slot, spv_operand(w, inst, 0));
    spv_id order = spv_u32(w, inst->imm & IR_COLUMN_MAJOR), pitch = spv_operand(w, inst, 1);
    if (inst->op == IR_MATRIX_LOAD)
        return op(w, (SpvOp)OP_MATRIX_LOAD, type, pointer, order, pitch,
                  SpvMemoryAccessNonPrivatePointerMask);
    effect(w, (SpvOp)OP_MATRIX_STORE, pointer, spv_operand(w, inst, 2), order, pitch,
           SpvMemoryAccessNonPrivatePointerMask);
    return 0;
}

spv_id spv_write_matrix(writer *w, const ir_inst *inst)
{
    if (inst->op == IR_MATRIX_MULTIPLY || inst->op == IR_MATRIX_SCALE) {
        update_sums(w, inst);
        return 0;
    }
    const matrix_unit *unit = inst->unit;
    matrix_use use =
        inst->op == IR_MATRIX_LOAD && inst->imm & IR_SECOND_FACTOR ? USE_B : use_of(unit, inst->element);
    spv_id type = matrix_type(w, unit, use);
    switch (inst->op) {
    case IR_MATRIX_LOAD:
    case IR_MATRIX_STORE: return access_shared(w, inst, type);
    case IR_MATRIX_GET: return op(w, SpvOpLoad, type, fragment(w, inst->source, inst));
    case IR_MATRIX_SET:
        effect(w, SpvOpStore, fragment(w, inst->var, inst), spv_operand(w, inst, 0));
        return 0;
    case IR_MATRIX_WORD: return read_word(w, inst, element_type(w, unit, use));
    case IR_MATRIX_JOIN: return join_words(w, inst, type, element_type(w, unit, use));
    default: return vote(w, inst, type);
    }
}
