/* Arguments, tiling data, and global memory. The arguments are push constants, seen as an array of
   words; global memory is reached by address, or else through bindings.c. */
#include "codegen/spirv/writer.h"

#include <kiln/package.h>

enum { FIRST_POINTER_WORD = sizeof(kiln_kernel_args) / 4 };

static uint32_t inline_tiling_word(const ir_kernel *kernel)
{
    return FIRST_POINTER_WORD + 2 * (uint32_t)(kernel->pointer_count + kernel->tiling_by_address);
}

spv_id spv_argument_word(writer *w, spv_id index)
{
    spv_id word = spv_type(w, IR_I32);
    if (!w->arguments) {
        spv_id count =
            spv_u32(w, inline_tiling_word(w->kernel) + ceil_div(w->kernel->tiling_inline_bytes, 4));
        spv_id array = spv_define(&w->m, SECTION_GLOBALS, SpvOpTypeArray, 0, WORDS(word, count));
        decorate(w, array, SpvDecorationArrayStride, 4);
        w->arguments = spv_global(w, SpvStorageClassPushConstant, spv_block_of(w, array, MEMORY_PLAIN));
    }
    spv_id type = spv_pointer(w, SpvStorageClassPushConstant, word), zero = spv_u32(w, 0);
    return op(w, SpvOpLoad, word, op(w, SpvOpAccessChain, type, w->arguments, zero, index));
}

spv_id spv_join_words(writer *w, spv_id low, spv_id high)
{
    spv_id pair = op(w, SpvOpCompositeConstruct, spv_vector(w, spv_type(w, IR_I32), 2), low, high);
    return op(w, SpvOpBitcast, spv_type(w, IR_I64), pair);
}

static spv_id argument_pair(writer *w, uint32_t word)
{
    spv_id low = spv_argument_word(w, spv_u32(w, word));
    return spv_join_words(w, low, spv_argument_word(w, spv_u32(w, word + 1)));
}

spv_id spv_pointer_word(writer *w, const ir_inst *access, uint32_t half)
{
    const ir_inst *number = access->args[IR_ARG_POINTER];
    uint32_t first = FIRST_POINTER_WORD + 2 * (uint32_t)access->slot->first_pointer + half;
    if (number->op == IR_CONST)
        return spv_argument_word(w, spv_u32(w, first + 2 * number->imm));
    spv_id word = spv_type(w, IR_I32),
           twice = op(w, SpvOpIAdd, word, w->values[number->id], w->values[number->id]);
    return spv_argument_word(w, op(w, SpvOpIAdd, word, twice, spv_u32(w, first)));
}

memory_kind spv_memory_kind(const ir_slot *slot)
{
    bool written = slot->abi.written || (slot->aliases && slot->aliases->abi.written);
    return slot->coherent ? MEMORY_COHERENT : written ? MEMORY_PLAIN : MEMORY_READ_ONLY;
}

spv_id spv_block_of(writer *w, spv_id member, memory_kind kind)
{
    spv_id block = spv_define(&w->m, SECTION_GLOBALS, SpvOpTypeStruct, 0, WORDS(member));
    decorate(w, block, SpvDecorationBlock);
    decorate_member(w, block, 0, SpvDecorationOffset, 0);
    if (kind == MEMORY_READ_ONLY || (kind == MEMORY_COHERENT && !w->has_matrices))
        decorate_member(w, block, 0,
                        kind == MEMORY_COHERENT ? SpvDecorationCoherent : SpvDecorationNonWritable);
    return block;
}

spv_id spv_pointer_at(writer *w, spv_id address, spv_id element, memory_kind kind)
{
    uint32_t i = 0;
    while (i < w->views.count && (w->views.at[i].element != element || w->views.at[i].kind != kind))
        i++;
    if (i == w->views.count) {
        spv_id block = spv_block_of(w, element, kind);
        PUSH(w->m.arena, w->views,
             { element, kind, spv_pointer(w, SpvStorageClassPhysicalStorageBuffer, block) });
    }
    spv_id block = op(w, SpvOpConvertUToPtr, w->views.at[i].pointer, address), zero = spv_u32(w, 0);
    return op(w, SpvOpAccessChain, spv_pointer(w, SpvStorageClassPhysicalStorageBuffer, element), block,
              zero);
}

/* A field narrower than a word is cut out of the word that holds it. */
static spv_id field_of_word(writer *w, const ir_inst *inst, spv_id word)
{
    spv_id type = spv_type(w, IR_I32);
    int bytes = ir_element_bytes(inst->element);
    if (bytes == 4)
        return inst->type == IR_F32 ? op(w, SpvOpBitcast, spv_type(w, IR_F32), word) : word;
    spv_id byte = op(w, SpvOpBitwiseAnd, type, spv_operand(w, inst, 0), spv_u32(w, 3));
    spv_id bit = op(w, SpvOpIMul, type, byte, spv_u32(w, 8));
    return op(w, ir_is_signed(inst->element) ? SpvOpBitFieldSExtract : SpvOpBitFieldUExtract, type, word, bit,
              spv_u32(w, 8 * bytes));
}

static int64_t uniform_tiling_bytes(const writer *w)
{
    return w->by_address ? min64(w->kernel->tiling_bytes, KILN_UNIFORM_TILING_BYTES) : 0;
}

/* The elements of a uniform buffer's array are 16 bytes apart. */
static spv_id uniform_tiling_word(writer *w, spv_id offset, int64_t further)
{
    spv_id word = spv_type(w, IR_I32);
    if (!w->tiling) {
        spv_id four = spv_vector(w, word, 4), count = spv_u32(w, ceil_div(uniform_tiling_bytes(w), 16));
        spv_id array = spv_define(&w->m, SECTION_GLOBALS, SpvOpTypeArray, 0, WORDS(four, count));
        decorate(w, array, SpvDecorationArrayStride, 16);
        w->tiling = spv_declare_binding(w, SpvStorageClassUniform, spv_block_of(w, array, MEMORY_PLAIN), 0);
    }
    spv_id type = spv_pointer(w, SpvStorageClassUniform, word), zero = spv_u32(w, 0);
    if (further)
        offset = op(w, SpvOpIAdd, word, offset, spv_u32(w, further));
    spv_id two = spv_u32(w, 2), number = op(w, SpvOpShiftRightLogical, word, offset, two);
    spv_id element = op(w, SpvOpShiftRightLogical, word, number, two);
    spv_id component = op(w, SpvOpBitwiseAnd, word, number, spv_u32(w, 3));
    return op(w, SpvOpLoad, word, op(w, SpvOpAccessChain, type, w->tiling, zero, element, component));
}

spv_id spv_write_tiling(writer *w, const ir_inst *inst)
{
    const ir_kernel *kernel = w->kernel;
    const ir_inst *offset = inst->args[0];
    int bytes = ir_element_bytes(inst->element);
    if (offset->op == IR_CONST && offset->imm >= 0 && offset->imm + bytes <= kernel->tiling_inline_bytes) {
        uint32_t word = inline_tiling_word(kernel) + (uint32_t)offset->imm / 4;
        return bytes == 8 ? argument_pair(w, word)
                          : field_of_word(w, inst, spv_argument_word(w, spv_u32(w, word)));
    }
    if (ir_within(offset, 0, uniform_tiling_bytes(w) - bytes)) {
        spv_id low = uniform_tiling_word(w, w->values[offset->id], 0);
        return bytes == 8 ? spv_join_words(w, low, uniform_tiling_word(w, w->values[offset->id], 4))
                          : field_of_word(w, inst, low);
    }
    if (!w->by_address) {
        spv_id start = spv_argument_word(w, spv_u32(w, inline_tiling_word(kernel) - 2));
        return field_of_word(w, inst, spv_bound_tiling_word(w, start, w->values[offset->id]));
    }
    spv_id wide = spv_type(w, IR_I64), unit = spv_type(w, bytes == 8 ? IR_I64 : IR_I32),
           at = w->values[offset->id];
    if (bytes < 4)
        at = op(w, SpvOpBitwiseAnd, unit, at, spv_u32(w, ~3));
    spv_id base = argument_pair(w, inline_tiling_word(kernel) - 2);
    spv_id pointer = spv_pointer_at(w, op(w, SpvOpIAdd, wide, base, op(w, SpvOpUConvert, wide, at)), unit,
                                    MEMORY_READ_ONLY);
    spv_id value = op(w, SpvOpLoad, unit, pointer, SpvMemoryAccessAlignedMask, bytes == 8 ? 8 : 4);
    return bytes == 8 ? value : field_of_word(w, inst, value);
}

static bool reads_zeros_if_masked(const ir_inst *access)
{
    return access->reads_zeros && !access->slot->abi.texel_bytes;
}

spv_id spv_global_address(writer *w, const ir_inst *access)
{
    spv_id wide = spv_type(w, IR_I64), offset = spv_operand(w, access, IR_ARG_OFFSET);
    int64_t bytes = ir_element_bytes(access->element);
    if (access->args[IR_ARG_OFFSET]->type == IR_I32)
        offset = op(w, SpvOpSConvert, wide, offset);
    offset = op(w, SpvOpIMul, wide, offset, spv_constant(w, IR_I64, bytes));
    spv_id low = spv_pointer_word(w, access, 0),
           base = spv_join_words(w, low, spv_pointer_word(w, access, 1));
    spv_id address = op(w, SpvOpIAdd, wide, base, offset);
    if (access->imm)
        address = op(w, SpvOpIAdd, wide, address, spv_constant(w, IR_I64, access->imm * bytes));
    if (reads_zeros_if_masked(access)) {
        spv_id zeros = op(w, SpvOpIAdd, wide, argument_pair(w, inline_tiling_word(w->kernel) - 2),
                          spv_constant(w, IR_I64, kiln_zeros_after(w->kernel->tiling_bytes)));
        address = op(w, SpvOpSelect, wide, spv_operand(w, access, IR_ARG_MASK), address, zeros);
    }
    return address;
}

static spv_id global_pointer(writer *w, const ir_inst *access, spv_id type)
{
    return spv_pointer_at(w, spv_global_address(w, access), type, spv_memory_kind(access->slot));
}

spv_id spv_write_atomic(writer *w, const ir_inst *inst, spv_id pointer)
{
    static const SpvOp codes[] = {
        [IR_COMBINE_ADD] = SpvOpAtomicIAdd,
        [IR_COMBINE_MIN] = SpvOpAtomicUMin,
        [IR_COMBINE_MAX] = SpvOpAtomicUMax,
        [IR_COMBINE_AND] = SpvOpAtomicAnd,
        [IR_COMBINE_OR] = SpvOpAtomicOr,
        [IR_COMBINE_XOR] = SpvOpAtomicXor,
        [IR_COMBINE_EXCHANGE] = SpvOpAtomicExchange,
    };
    spv_id type = spv_type(w, IR_I32), scope = spv_u32(w, inst->slot->shared ? SpvScopeWorkgroup
                                                          : w->has_matrices  ? SpvScopeQueueFamily
                                                                             : SpvScopeDevice);
    spv_id relaxed = spv_u32(w, SpvMemorySemanticsMaskNone), value = spv_operand(w, inst, IR_ARG_VALUE);
    if (inst->kind == IR_COMBINE_COMPARE_EXCHANGE)
        return op(w, SpvOpAtomicCompareExchange, type, pointer, scope, relaxed, relaxed, value,
                  spv_operand(w, inst, IR_ARG_EXPECTED));
    SpvOp code = codes[inst->kind];
    if (ir_is_signed(inst->element))
        code = code == SpvOpAtomicUMin ? SpvOpAtomicSMin : code == SpvOpAtomicUMax ? SpvOpAtomicSMax : code;
    return op(w, code, type, pointer, scope, relaxed, value);
}

static spv_id write_unmasked(writer *w, const ir_inst *inst, spv_id value_type)
{
    if (inst->slot->shared)
        return spv_write_shared_access(w, inst, value_type);
    uint32_t mask = SpvMemoryAccessAlignedMask | (inst->slot->coherent ? spv_access_mask(w) : 0);
    uint32_t bytes = (uint32_t)ir_element_bytes(inst->element), width = (uint32_t)inst->width;
    spv_id type = bytes < 4 ? spv_integer(w, 8 * bytes) : value_type;
    if (inst->slot->abi.texel_bytes)
        return spv_fetch_texel(w, inst, type);
    spv_id pointer = w->by_address ? global_pointer(w, inst, type) : spv_bound_pointer(w, inst, type);
    if (inst->op == IR_ATOMIC)
        return spv_write_atomic(w, inst, pointer);
    if (inst->op == IR_LOAD) {
        spv_id value = op(w, SpvOpLoad, type, pointer, mask, bytes * width);
        return bytes < 4
                   ? op(w, ir_is_signed(inst->element) ? SpvOpSConvert : SpvOpUConvert, value_type, value)
                   : value;
    }
    spv_id parts[4] = { 0 };
    for (uint32_t i = 0; i < width; i++)
        parts[i] = spv_operand(w, inst, IR_ARG_VALUE + (int)i);
    spv_id value = width > 1   ? spv_define(&w->m, SECTION_CODE, SpvOpCompositeConstruct, type, width, parts)
                   : bytes < 4 ? op(w, SpvOpUConvert, type, parts[0])
                               : parts[0];
    effect(w, SpvOpStore, pointer, value, mask, bytes * width);
    return 0;
}

spv_id spv_write_access(writer *w, const ir_inst *inst)
{
    spv_id type = spv_vector(w, spv_type(w, ir_type_of(inst->element)), (uint32_t)inst->width);
    if (ir_is(inst->args[IR_ARG_MASK], 1) || reads_zeros_if_masked(inst))
        return write_unmasked(w, inst, type);
    spv_guard guard = spv_begin_guard(w, spv_operand(w, inst, IR_ARG_MASK));
    return spv_end_guard(w, guard, type, write_unmasked(w, inst, type));
}
