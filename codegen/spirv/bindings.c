/* Global memory for Vulkan 1.1, which has no addresses: each slot is a descriptor, as <kiln/package.h> lays
   down, and is declared once for every type that it is accessed as. */
#include "codegen/spirv/writer.h"

spv_id spv_declare_binding(writer *w, SpvStorageClass storage, spv_id type, uint32_t binding)
{
    spv_id variable = spv_global(w, storage, type);
    decorate(w, variable, SpvDecorationDescriptorSet, 0);
    decorate(w, variable, SpvDecorationBinding, binding);
    return variable;
}

static spv_id declare_buffer(writer *w, const ir_slot *slot, uint32_t binding, spv_id element, uint32_t bytes)
{
    spv_id array = spv_define(&w->m, SECTION_GLOBALS, SpvOpTypeRuntimeArray, 0, WORDS(element));
    decorate(w, array, SpvDecorationArrayStride, bytes);
    memory_kind kind = slot ? spv_memory_kind(slot) : MEMORY_READ_ONLY;
    spv_id type = spv_block_of(w, array, kind);
    if (slot && slot->abi.pointers > 1)
        type = spv_intern(&w->m, SpvOpTypeArray, 0, WORDS(type, spv_u32(w, slot->abi.pointers)));
    spv_id variable = spv_declare_binding(w, SpvStorageClassStorageBuffer, type, binding);
    if (kind != MEMORY_READ_ONLY)
        decorate(w, variable, SpvDecorationAliased);
    return variable;
}

static spv_id *variable_for(writer *w, uint32_t binding, spv_id element)
{
    uint32_t i = 0;
    while (i < w->bindings.count &&
           (w->bindings.at[i].binding != binding || w->bindings.at[i].element != element))
        i++;
    if (i == w->bindings.count)
        PUSH(w->m.arena, w->bindings, { binding, element });
    return &w->bindings.at[i].variable;
}

static spv_id shifted_down(writer *w, spv_id x, uint32_t unit)
{
    return unit == 1 ? x : op(w, SpvOpShiftRightLogical, spv_type(w, IR_I32), x, spv_u32(w, ceil_log2(unit)));
}

/* In units of the whole access, from the start of the descriptor. */
static spv_id index_of(writer *w, const ir_inst *access)
{
    spv_id word = spv_type(w, IR_I32), offset = spv_operand(w, access, IR_ARG_OFFSET);
    uint32_t width = (uint32_t)access->width;
    if (access->imm)
        offset = op(w, SpvOpIAdd, word, offset, spv_u32(w, access->imm));
    spv_id start =
        shifted_down(w, spv_pointer_word(w, access, 0), width * (uint32_t)ir_element_bytes(access->element));
    return op(w, SpvOpIAdd, word, start, shifted_down(w, offset, width));
}

spv_id spv_bound_pointer(writer *w, const ir_inst *access, spv_id type)
{
    const ir_slot *slot = access->slot;
    spv_id *variable = variable_for(w, (uint32_t)slot->id, type);
    if (!*variable)
        *variable = declare_buffer(w, slot, (uint32_t)slot->id, type,
                                   (uint32_t)(access->width * ir_element_bytes(access->element)));
    spv_id pointer = spv_pointer(w, SpvStorageClassStorageBuffer, type), zero = spv_u32(w, 0),
           index = index_of(w, access);
    if (slot->abi.pointers == 1)
        return op(w, SpvOpAccessChain, pointer, *variable, zero, index);
    if (access->args[IR_ARG_POINTER]->op != IR_CONST)
        spv_require(&w->m, SpvCapabilityStorageBufferArrayDynamicIndexing);
    return op(w, SpvOpAccessChain, pointer, *variable, spv_operand(w, access, IR_ARG_POINTER), zero, index);
}

spv_id spv_bound_tiling_word(writer *w, spv_id start, spv_id offset)
{
    uint32_t binding = 0;
    for (uint32_t i = 0; i < w->kernel->slots.count; i++)
        binding += !w->kernel->slots.at[i]->shared;
    spv_id word = spv_type(w, IR_I32), *variable = variable_for(w, binding, word);
    if (!*variable)
        *variable = declare_buffer(w, NULL, binding, word, 4);
    spv_id pointer = spv_pointer(w, SpvStorageClassStorageBuffer, word), zero = spv_u32(w, 0);
    spv_id index = shifted_down(w, op(w, SpvOpIAdd, word, start, offset), 4);
    return op(w, SpvOpLoad, word, op(w, SpvOpAccessChain, pointer, *variable, zero, index));
}

spv_id spv_fetch_texel(writer *w, const ir_inst *load, spv_id type)
{
    spv_require(&w->m, SpvCapabilitySampledBuffer);
    w->features |= KILN_FEATURE_TEXELS;
    spv_id word = spv_type(w, IR_I32), four = spv_vector(w, word, 4);
    spv_id image =
        spv_intern(&w->m, SpvOpTypeImage, 0, WORDS(word, SpvDimBuffer, 0, 0, 0, 1, SpvImageFormatUnknown));
    spv_id *variable = variable_for(w, (uint32_t)load->slot->id, image);
    if (!*variable)
        *variable = spv_declare_binding(w, SpvStorageClassUniformConstant, image, (uint32_t)load->slot->id);
    spv_id index = index_of(w, load),
           texel = op(w, SpvOpImageFetch, four, op(w, SpvOpLoad, image, *variable), index);
    if (load->width > 1)
        return load->width == 4 ? texel : op(w, SpvOpVectorShuffle, type, texel, texel, 0, 1);
    spv_id first = op(w, SpvOpCompositeExtract, word, texel, 0);
    return type == word ? first : op(w, SpvOpBitcast, type, first);
}
