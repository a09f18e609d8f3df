/* Types, constants and global variables. Asking for a type is what asks for its capability. */
#include "codegen/spirv/writer.h"

spv_id spv_integer(writer *w, uint32_t bits)
{
    if (bits == 8) {
        spv_require(&w->m, SpvCapabilityStorageBuffer8BitAccess);
        w->features |= KILN_FEATURE_STORAGE8;
    } else if (bits == 16) {
        spv_require(&w->m, SpvCapabilityStorageBuffer16BitAccess);
        w->features |= KILN_FEATURE_STORAGE16;
    } else if (bits == 64) {
        spv_require(&w->m, SpvCapabilityInt64);
        w->features |= KILN_FEATURE_INT64;
    }
    return spv_intern(&w->m, SpvOpTypeInt, 0, WORDS(bits, 0));
}

spv_id spv_type(writer *w, ir_type type)
{
    switch (type) {
    case IR_VOID: return spv_intern(&w->m, SpvOpTypeVoid, 0, 0, NULL);
    case IR_BOOL: return spv_intern(&w->m, SpvOpTypeBool, 0, 0, NULL);
    case IR_F32: return spv_intern(&w->m, SpvOpTypeFloat, 0, WORDS(32));
    default: return spv_integer(w, type == IR_I64 ? 64 : 32);
    }
}

spv_id spv_vector(writer *w, spv_id element, uint32_t count)
{
    return count == 1 ? element : spv_intern(&w->m, SpvOpTypeVector, 0, WORDS(element, count));
}

spv_id spv_pointer(writer *w, SpvStorageClass storage, spv_id pointee)
{
    return spv_intern(&w->m, SpvOpTypePointer, 0, WORDS(storage, pointee));
}

spv_id spv_constant(writer *w, ir_type type, int64_t value)
{
    const uint32_t words[] = { (uint32_t)value, (uint32_t)((uint64_t)value >> 32) };
    if (type == IR_BOOL)
        return spv_intern(&w->m, value ? SpvOpConstantTrue : SpvOpConstantFalse, spv_type(w, type), 0, NULL);
    return spv_intern(&w->m, SpvOpConstant, spv_type(w, type), type == IR_I64 ? 2 : 1, words);
}

spv_id spv_global(writer *w, SpvStorageClass storage, spv_id type)
{
    spv_id variable =
        spv_define(&w->m, SECTION_GLOBALS, SpvOpVariable, spv_pointer(w, storage, type), WORDS(storage));
    if (w->by_address || storage == SpvStorageClassInput) /* SPIR-V 1.3 lists only those */
        PUSH(w->m.arena, w->interface, variable);
    return variable;
}

spv_id spv_specialised(writer *w, uint32_t number, uint32_t otherwise)
{
    spv_id constant =
        spv_define(&w->m, SECTION_GLOBALS, SpvOpSpecConstant, spv_type(w, IR_I32), WORDS(otherwise));
    decorate(w, constant, SpvDecorationSpecId, number);
    return constant;
}

spv_id spv_builtin(writer *w, SpvBuiltIn which, uint32_t components)
{
    spv_id type = spv_vector(w, spv_type(w, IR_I32), components);
    if (!w->builtins[which]) {
        w->builtins[which] = spv_global(w, SpvStorageClassInput, type);
        decorate(w, w->builtins[which], SpvDecorationBuiltIn, which);
    }
    return op(w, SpvOpLoad, type, w->builtins[which]);
}
