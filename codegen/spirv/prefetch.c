/* SPIR-V has no prefetch, so one is a load whose value only the kernel's last instruction may want. Each
   takes a register until then. In a loop the next turn would wait for it, so there it is left out. */
#include "codegen/spirv/writer.h"

void spv_write_prefetch(writer *w, const ir_inst *inst)
{
    if (ir_enclosing_loop(inst))
        return;
    spv_id word = spv_type(w, IR_I32);
    spv_id type = spv_pointer(w, SpvStorageClassFunction, word), zero = spv_u32(w, 0);
    spv_id kept =
        spv_define(&w->m, SECTION_LOCALS, SpvOpVariable, type, WORDS(SpvStorageClassFunction, zero));
    spv_guard guard = spv_begin_guard(w, spv_operand(w, inst, IR_ARG_MASK));
    spv_id address = spv_mask_one_half(w, spv_global_address(w, inst), -4);
    spv_id pointer = spv_pointer_at(w, address, word, spv_memory_kind(inst->slot));
    effect(w, SpvOpStore, kept,
           op(w, SpvOpLoad, word, pointer, SpvMemoryAccessAlignedMask | SpvMemoryAccessVolatileMask, 4));
    spv_end_guard(w, guard, 0, 0);
    PUSH(w->m.arena, w->prefetched, kept);
}

void spv_await_prefetches(writer *w)
{
    if (!w->prefetched.count)
        return;
    spv_id word = spv_type(w, IR_I32), zero = spv_u32(w, 0), all = zero;
    for (uint32_t i = 0; i < w->prefetched.count; i++)
        all = op(w, SpvOpBitwiseXor, word, all, op(w, SpvOpLoad, word, w->prefetched.at[i]));
    all = op(w, SpvOpBitwiseAnd, word, all, spv_hidden_zero(w));
    spv_guard never = spv_begin_guard(w, op(w, SpvOpINotEqual, spv_type(w, IR_BOOL), all, zero));
    spv_id nowhere = spv_pointer_at(w, op(w, SpvOpUConvert, spv_type(w, IR_I64), all), word, MEMORY_PLAIN);
    effect(w, SpvOpStore, nowhere, all, SpvMemoryAccessAlignedMask, 4);
    spv_end_guard(w, never, 0, 0);
}
