/* What the files of the NVIDIA back end share. */
#ifndef KILN_LLVM_NVPTX_H
#define KILN_LLVM_NVPTX_H

#include "codegen/ir/tiles.h"
#include "codegen/llvm/lowering.h"

/* These return NULL where the usual lowering must follow. */
LLVMValueRef nvptx_lower_matrix(llvm_lowering *l, const ir_inst *inst);
LLVMValueRef nvptx_lower_memory(llvm_lowering *l, const ir_inst *inst);
LLVMValueRef nvptx_lower_producer(llvm_lowering *l, const ir_inst *inst);

/* These two avoid faults of NVIDIA's assembler. */
void nvptx_hide_negations(llvm_lowering *l);
blob nvptx_guard_narrow_stores(kiln_arena *arena, blob ptx);

/* The second parameter of a kernel with a producer has one for each view. */
enum { NVPTX_TENSOR_MAP_BYTES = 128 };

/* What each lane of such a kernel must be launched with, for its groups to trade registers; or 0 if there are
 * enough. */
int nvptx_registers_at_start(const ir_kernel *kernel);

/* A piece of inline PTX (nvptx_assembly.c). What adds inputs returns how the text names them. */
typedef struct {
    llvm_lowering *l;
    LLVMValueRef operands[IR_MAX_OPERANDS];
    int inputs, outputs;
    LLVMTypeRef output_type;
    const char *constraints; /* of the inputs, each after a comma */
    bool by_itself;          /* a lane runs it without regard to the others */
} ptx_assembly;

#define ptx_text(a, ...) must_format((a)->l->kernel->arena, __VA_ARGS__)

/* It has the outputs of `inst`, which may be NULL. */
ptx_assembly ptx_begin(llvm_lowering *l, const ir_inst *inst);
const char *ptx_list(const ptx_assembly *a, int first, int count);
const char *ptx_input(ptx_assembly *a, LLVMValueRef value);
const char *ptx_input_list(ptx_assembly *a, const ir_inst *inst, int first, int count);
/* At first the outputs hold the last operands of `inst`; or, for NULL, zeros. */
const char *ptx_updated_list(ptx_assembly *a, const ir_inst *inst);
/* Several outputs come as a struct. An ordered instruction keeps its place among accesses to memory. */
LLVMValueRef ptx_run(const ptx_assembly *a, const char *code, bool ordered);
LLVMValueRef ptx_order(llvm_lowering *l, const char *code);
LLVMValueRef ptx_shared_address(llvm_lowering *l, const ir_slot *pool, LLVMValueRef word);

#endif
