/* The kernel's arguments, its tiling data and its slots.

   The arguments are one block of constant memory, read where it lies: a pointer chosen at run time is then
   just an indexed load. Pointers are loaded with their address space, and memory that the kernel never writes
   is marked invariant, so uniform reads become scalar loads. A masked access is a branch around a plain one,
   which keeps a wide access whole. */
#include "codegen/llvm/lowering.h"

#include <kiln/package.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 16 };

static uint32_t pointer_offset(int pointer)
{
    return offsetof(kiln_kernel_args, pointers) + (uint32_t)pointer * sizeof(uint64_t);
}

static uint32_t inline_tiling_offset(const ir_kernel *kernel)
{
    return pointer_offset(kernel->pointer_count + kernel->tiling_by_address);
}

uint32_t llvm_argument_bytes(const ir_kernel *kernel)
{
    return inline_tiling_offset(kernel) + kernel->tiling_inline_bytes;
}

static LLVMValueRef load_constant(llvm_lowering *l, LLVMTypeRef type, LLVMValueRef base, LLVMValueRef offset)
{
    LLVMValueRef address = LLVMBuildGEP2(l->builder, l->i8, base, &offset, 1, "");
    LLVMValueRef load = LLVMBuildLoad2(l->builder, type, address, "");
    llvm_annotate(l, load, "invariant.load", NULL);
    return load;
}

static LLVMValueRef load_argument(llvm_lowering *l, LLVMTypeRef type, int64_t offset)
{
    if (l->target->argument)
        return l->target->argument(l, type, offset);
    return load_constant(l, type, LLVMGetParam(l->function, 0), llvm_i32(l, offset));
}

static LLVMValueRef declare_dynamic_shared(llvm_lowering *l)
{
    const char *name = "kiln_shared";
    if (LLVMGetNamedGlobal(l->module, name))
        l->failure = "a fault in Kiln: the kernel has two shared slots, and a launch sizes only one";
    LLVMValueRef array =
        LLVMAddGlobalInAddressSpace(l->module, LLVMArrayType2(l->i8, 0), name, l->target->shared_space);
    LLVMSetAlignment(array, l->target->dynamic_shared_alignment);
    return array;
}

static LLVMValueRef declare_shared(llvm_lowering *l, const ir_slot *slot)
{
    if (l->target->dynamic_shared_alignment)
        return declare_dynamic_shared(l);
    LLVMTypeRef type = LLVMArrayType2(l->i32, (uint64_t)slot->shared_count);
    /* Under any other name, PoCL lets all blocks share one array. */
    const char *name = must_format(l->kernel->arena, "%s.shared", l->kernel->name);
    LLVMValueRef array = LLVMAddGlobalInAddressSpace(l->module, type, name, l->target->shared_space);
    LLVMSetLinkage(array, LLVMInternalLinkage);
    LLVMSetInitializer(array, LLVMGetPoison(type));
    LLVMSetAlignment(array, SHARED_ALIGNMENT);
    return array;
}

static const ir_slot *owner_of(const ir_slot *slot)
{
    return slot->aliases ?: slot;
}

bool llvm_slot_changes(const llvm_lowering *l, const ir_slot *slot)
{
    return l->changing[slot->id] || l->changing[owner_of(slot)->id];
}

void llvm_prepare_slots(llvm_lowering *l)
{
    const ir_kernel *kernel = l->kernel;
    l->bases = NEW(kernel->arena, LLVMValueRef, kernel->slots.count);
    l->changing = NEW(kernel->arena, bool, kernel->slots.count);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(l->context, l->target->global_space);
    ir_each_nested(inst, kernel->body) {
        const ir_slot *slot = inst->slot;
        if (!slot || inst->op == IR_PRESENT)
            continue;
        /* A prefetch counts too: such a kernel times its loads, and ptxas would sink unordered ones. */
        if (ir_has(inst, OP_EFFECT))
            l->changing[slot->id] = l->changing[owner_of(slot)->id] = true;
        if (slot->shared && !l->bases[slot->id])
            l->bases[slot->id] = declare_shared(l, slot);
        else if (slot->abi.pointers == 1 && !l->bases[slot->id])
            l->bases[slot->id] = load_argument(l, pointer, pointer_offset(slot->first_pointer));
    }
}

LLVMValueRef llvm_first_block(llvm_lowering *l, int axis)
{
    return load_argument(l, l->i32, offsetof(kiln_kernel_args, first_block) + axis * sizeof(uint32_t));
}

/* The place in kiln_kernel_args.pointers. A number that only a false mask excuses stays within the slot. */
static LLVMValueRef pointer_index(llvm_lowering *l, const ir_inst *inst)
{
    LLVMValueRef last = llvm_i32(l, inst->slot->abi.pointers - 1);
    LLVMValueRef number = llvm_call(l, "llvm.umin.i32", l->i32, llvm_operand(l, inst, IR_ARG_POINTER), last);
    return LLVMBuildAdd(l->builder, number, llvm_i32(l, inst->slot->first_pointer), "");
}

LLVMValueRef llvm_lower_present(llvm_lowering *l, const ir_inst *inst)
{
    LLVMValueRef present = load_argument(l, l->i32, offsetof(kiln_kernel_args, present));
    return LLVMBuildTrunc(l->builder, LLVMBuildLShr(l->builder, present, pointer_index(l, inst), ""), l->i1,
                          "");
}

/* For arguments that cannot be indexed. */
static LLVMValueRef select_pointer(llvm_lowering *l, const ir_inst *inst)
{
    LLVMTypeRef type = LLVMPointerTypeInContext(l->context, l->target->global_space);
    LLVMValueRef base = load_argument(l, type, pointer_offset(inst->slot->first_pointer));
    for (int i = 1; i < (int)inst->slot->abi.pointers; i++) {
        LLVMValueRef wanted =
            LLVMBuildICmp(l->builder, LLVMIntEQ, llvm_operand(l, inst, IR_ARG_POINTER), llvm_i32(l, i), "");
        base =
            LLVMBuildSelect(l->builder, wanted,
                            load_argument(l, type, pointer_offset(inst->slot->first_pointer + i)), base, "");
    }
    return base;
}

LLVMValueRef llvm_slot_base(llvm_lowering *l, const ir_inst *inst)
{
    if (l->bases[inst->slot->id])
        return l->bases[inst->slot->id];
    if (l->target->argument)
        return select_pointer(l, inst);
    LLVMValueRef offset = LLVMBuildMul(l->builder, pointer_index(l, inst), llvm_i32(l, sizeof(uint64_t)), "");
    return load_constant(l, LLVMPointerTypeInContext(l->context, l->target->global_space),
                         LLVMGetParam(l->function, 0),
                         LLVMBuildAdd(l->builder, offset, llvm_i32(l, pointer_offset(0)), ""));
}

/* Memory holds plain integers of the element's size. */
static LLVMTypeRef stored_type(const llvm_lowering *l, const ir_inst *inst)
{
    return LLVMIntTypeInContext(l->context, 8 * (unsigned)ir_element_bytes(inst->element));
}

static LLVMValueRef from_stored(llvm_lowering *l, const ir_inst *inst, LLVMValueRef stored)
{
    if (inst->type == IR_BOOL)
        return LLVMBuildIsNotNull(l->builder, stored, "");
    if (inst->type == IR_F32)
        return LLVMBuildBitCast(l->builder, stored, l->f32, "");
    bool has_sign = ir_is_signed(inst->element) && !ir_is_float(inst->element);
    return LLVMBuildIntCast2(l->builder, stored, llvm_type(l, inst->type), has_sign, "");
}

static LLVMValueRef to_stored(llvm_lowering *l, const ir_inst *inst, int operand)
{
    LLVMValueRef value = llvm_operand(l, inst, operand);
    if (LLVMTypeOf(value) == l->f32)
        value = LLVMBuildBitCast(l->builder, value, l->i32, "");
    return LLVMBuildIntCast2(l->builder, value, stored_type(l, inst), false, "");
}

LLVMValueRef llvm_lower_tiling(llvm_lowering *l, const ir_inst *inst)
{
    const ir_kernel *kernel = l->kernel;
    const ir_inst *offset = inst->args[0];
    LLVMTypeRef type = stored_type(l, inst);
    if (offset->op == IR_CONST &&
        offset->imm + ir_element_bytes(inst->element) <= kernel->tiling_inline_bytes)
        return from_stored(l, inst, load_argument(l, type, inline_tiling_offset(kernel) + offset->imm));
    LLVMTypeRef pointer = LLVMPointerTypeInContext(l->context, l->target->constant_space);
    LLVMValueRef data = load_argument(l, pointer, pointer_offset(kernel->pointer_count));
    return from_stored(l, inst, load_constant(l, type, data, llvm_operand(l, inst, 0)));
}

LLVMValueRef llvm_address(llvm_lowering *l, const ir_inst *inst)
{
    LLVMValueRef base = llvm_slot_base(l, inst), offset = llvm_operand(l, inst, IR_ARG_OFFSET);
    LLVMValueRef further = LLVMConstInt(l->i64, (uint64_t)inst->imm, false);
    LLVMValueRef address = LLVMBuildGEP2(l->builder, stored_type(l, inst), base, &offset, 1, "");
    return LLVMBuildGEP2(l->builder, stored_type(l, inst), address, &further, 1, "");
}

static LLVMValueRef aligned(const ir_inst *inst, LLVMValueRef access)
{
    unsigned bytes = (unsigned)(ir_element_bytes(inst->element) * max64(inst->width, 1));
    LLVMSetAlignment(access, bytes & -bytes);
    return access;
}

static LLVMValueRef load(llvm_lowering *l, const ir_inst *inst, LLVMValueRef address)
{
    LLVMTypeRef type = stored_type(l, inst);
    if (inst->width > 1)
        type = LLVMVectorType(type, (unsigned)inst->width);
    LLVMValueRef value = aligned(inst, LLVMBuildLoad2(l->builder, type, address, ""));
    if (!llvm_slot_changes(l, inst->slot))
        llvm_annotate(l, value, "invariant.load", NULL);
    else
        LLVMSetVolatile(value, l->target->volatile_loads);
    return inst->width > 1 ? value : from_stored(l, inst, value);
}

static void store(llvm_lowering *l, const ir_inst *inst, LLVMValueRef address)
{
    LLVMValueRef value = inst->width > 1 ? LLVMGetPoison(LLVMVectorType(stored_type(l, inst), inst->width))
                                         : to_stored(l, inst, IR_ARG_VALUE);
    for (int i = 0; inst->width > 1 && i < inst->width; i++)
        value = LLVMBuildInsertElement(l->builder, value, to_stored(l, inst, IR_ARG_VALUE + i),
                                       llvm_i32(l, i), "");
    aligned(inst, LLVMBuildStore(l->builder, value, address));
}

static LLVMValueRef atomic(llvm_lowering *l, const ir_inst *inst, LLVMValueRef address)
{
    static const LLVMAtomicRMWBinOp operations[][2] = {
        /* unsigned, then signed */
        [IR_COMBINE_ADD] = { LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpAdd },
        [IR_COMBINE_MIN] = { LLVMAtomicRMWBinOpUMin, LLVMAtomicRMWBinOpMin },
        [IR_COMBINE_MAX] = { LLVMAtomicRMWBinOpUMax, LLVMAtomicRMWBinOpMax },
        [IR_COMBINE_AND] = { LLVMAtomicRMWBinOpAnd, LLVMAtomicRMWBinOpAnd },
        [IR_COMBINE_OR] = { LLVMAtomicRMWBinOpOr, LLVMAtomicRMWBinOpOr },
        [IR_COMBINE_XOR] = { LLVMAtomicRMWBinOpXor, LLVMAtomicRMWBinOpXor },
        [IR_COMBINE_EXCHANGE] = { LLVMAtomicRMWBinOpXchg, LLVMAtomicRMWBinOpXchg },
    };
    const char *name = inst->slot->shared ? l->target->block_scope : l->target->device_scope;
    unsigned scope = LLVMGetSyncScopeID(l->context, name, strlen(name));
    LLVMAtomicOrdering relaxed = LLVMAtomicOrderingMonotonic;
    LLVMValueRef value = to_stored(l, inst, IR_ARG_VALUE);
    if (inst->kind != IR_COMBINE_COMPARE_EXCHANGE)
        return LLVMBuildAtomicRMWSyncScope(l->builder, operations[inst->kind][ir_is_signed(inst->element)],
                                           address, value, relaxed, scope);
    LLVMValueRef outcome = LLVMBuildAtomicCmpXchgSyncScope(
        l->builder, address, to_stored(l, inst, IR_ARG_EXPECTED), value, relaxed, relaxed, scope);
    return LLVMBuildExtractValue(l->builder, outcome, 0, "");
}

static LLVMValueRef access_at(llvm_lowering *l, const ir_inst *inst, LLVMValueRef address)
{
    if (inst->op == IR_STORE) {
        store(l, inst, address);
        return NULL;
    }
    return inst->op == IR_LOAD ? load(l, inst, address) : atomic(l, inst, address);
}

LLVMValueRef llvm_lower_access(llvm_lowering *l, const ir_inst *inst)
{
    LLVMValueRef address = llvm_address(l, inst);
    if (ir_is(inst->args[IR_ARG_MASK], true))
        return access_at(l, inst, address);

    LLVMBasicBlockRef before = LLVMGetInsertBlock(l->builder);
    LLVMBasicBlockRef active = llvm_new_block(l, "access"), after = llvm_new_block(l, "endaccess");
    LLVMBuildCondBr(l->builder, llvm_operand(l, inst, IR_ARG_MASK), active, after);
    LLVMPositionBuilderAtEnd(l->builder, active);
    LLVMValueRef value = access_at(l, inst, address);
    LLVMBuildBr(l->builder, after);
    LLVMPositionBuilderAtEnd(l->builder, after);
    if (!value)
        return NULL;
    LLVMValueRef merged = LLVMBuildPhi(l->builder, LLVMTypeOf(value), "");
    LLVMAddIncoming(merged, (LLVMValueRef[]){ LLVMConstNull(LLVMTypeOf(value)), value },
                    (LLVMBasicBlockRef[]){ before, active }, 2);
    return merged;
}
