/* For Hopper and later, NVIDIA's assembler (CUDA 13.0) makes one instruction of min(min(a, -b), c) or its
   maximum, and loses the sign. It finds such negations itself, also by unrolling, so every operand that could
   become one gets a zero added which it cannot see. This runs last, since LLVM makes minima too. */
#include "codegen/llvm/nvptx.h"

#include <string.h>

static bool is_signed_extreme(LLVMValueRef inst)
{
    if (!LLVMIsACallInst(inst))
        return false;
    const char *name = LLVMGetValueName2(LLVMGetCalledValue(inst), &(size_t){ 0 });
    return !strcmp(name, "llvm.smin.i32") || !strcmp(name, "llvm.smax.i32");
}

static bool may_be_negation(LLVMValueRef value)
{
    switch (LLVMGetInstructionOpcode(value)) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
    case LLVMOr:
    case LLVMXor:
    case LLVMTrunc:
    case LLVMSelect:
    case LLVMFreeze:
    case LLVMPHI: return true;
    default: return false;
    }
}

/* The top bit of the first block's index. */
static LLVMValueRef hidden_zero(llvm_lowering *l)
{
    LLVMPositionBuilderBefore(l->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(l->function)));
    return LLVMBuildLShr(l->builder, llvm_first_block(l, 0), llvm_i32(l, 31), "");
}

void nvptx_hide_negations(llvm_lowering *l)
{
    l->builder = LLVMCreateBuilderInContext(l->context);
    LLVMValueRef zero = NULL;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(l->function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef inst = LLVMGetFirstInstruction(block); inst; inst = LLVMGetNextInstruction(inst))
            for (unsigned i = 0; i < 2 && is_signed_extreme(inst); i++) {
                if (!may_be_negation(LLVMGetOperand(inst, i)))
                    continue;
                zero = zero ?: hidden_zero(l);
                LLVMPositionBuilderBefore(l->builder, inst);
                LLVMSetOperand(inst, i, LLVMBuildAdd(l->builder, LLVMGetOperand(inst, i), zero, ""));
            }
    LLVMDisposeBuilder(l->builder);
}
