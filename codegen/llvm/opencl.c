/* What is OpenCL's own: SPIR-V 1.0 from LLVM's back end, whose built-in functions are calls under mangled
   names.

   OpenCL has no addresses to pass, so a kernel takes its kiln_kernel_args as 64-bit words with offsets in
   place of the pointers, and then a buffer for each of those (see <kiln/package.h>). The profile has no
   subgroups.

   The back end needs care. It fails on integers of unusual widths, which instcombine and indvars make, or
   gets them wrong; and its own optimisations mix up widths. So few passes run here, and the driver does the
   rest. It also keeps block numbers in a static table from one module to the next, so each kernel gets a
   process. */
#include "codegen/backend.h"
#include "codegen/llvm/lowering.h"
#include "codegen/spirv/validate.h"

#include <kiln/package.h>
#include <llvm-c/Target.h>
#include <pthread.h>
#include <spirv/unified1/spirv.h>
#include <string.h>

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3 };
enum { WORD_BYTES = sizeof(uint64_t), FIRST_POINTER_WORD = sizeof(kiln_kernel_args) / WORD_BYTES };

static void register_target(void)
{
    LLVMInitializeSPIRVTargetInfo();
    LLVMInitializeSPIRVTarget();
    LLVMInitializeSPIRVTargetMC();
}

static void initialize(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_target);
}

static unsigned count_words(const llvm_lowering *l)
{
    return (unsigned)ceil_div(llvm_argument_bytes(l->kernel), WORD_BYTES);
}

static void declare_kernel(llvm_lowering *l, uint32_t argument_bytes)
{
    (void)argument_bytes;
    unsigned words = count_words(l), count = words + l->kernel->pointer_count + l->kernel->tiling_by_address;
    LLVMTypeRef *types = NEW(l->kernel->arena, LLVMTypeRef, count);
    for (unsigned i = 0; i < count; i++)
        types[i] = i < words ? l->i64 : LLVMPointerTypeInContext(l->context, GLOBAL_SPACE);
    l->function = LLVMAddFunction(l->module, l->kernel->name,
                                  LLVMFunctionType(llvm_type(l, IR_VOID), types, count, false));
    LLVMSetFunctionCallConv(l->function, LLVMSPIRKERNELCallConv);
    llvm_require_lanes(l);
}

static LLVMValueRef argument(llvm_lowering *l, LLVMTypeRef type, int64_t offset)
{
    unsigned index = (unsigned)(offset / WORD_BYTES);
    LLVMValueRef word = LLVMGetParam(l->function, index);
    if (LLVMGetTypeKind(type) == LLVMPointerTypeKind) {
        LLVMValueRef buffer = LLVMGetParam(l->function, count_words(l) + index - FIRST_POINTER_WORD);
        return LLVMBuildGEP2(l->builder, l->i8, buffer, &word, 1, "");
    }
    if (type == l->i64)
        return word;
    /* The back end gets the width wrong when it merges a truncation with an extension to a third type. */
    unsigned bytes = LLVMGetIntTypeWidth(type) / 8;
    LLVMValueRef parts = LLVMBuildBitCast(l->builder, word, LLVMVectorType(type, WORD_BYTES / bytes), "");
    return LLVMBuildExtractElement(l->builder, parts, llvm_i32(l, offset % WORD_BYTES / bytes), "");
}

/* `parameters` is the mangled list of their types. */
static LLVMValueRef call_builtin(llvm_lowering *l, const char *name, const char *parameters,
                                 LLVMTypeRef result, LLVMValueRef *operands)
{
    const char *mangled = must_format(l->kernel->arena, "_Z%zu%s%s", strlen(name), name, parameters);
    LLVMValueRef call = llvm_call_list(l, mangled, result, operands);
    LLVMSetFunctionCallConv(LLVMGetCalledValue(call), LLVMSPIRFUNCCallConv);
    LLVMSetInstructionCallConv(call, LLVMSPIRFUNCCallConv);
    return call;
}

#define builtin(l, name, parameters, result, ...) \
    call_builtin(l, name, parameters, result, (LLVMValueRef[]){ __VA_ARGS__, NULL })

static LLVMValueRef index_along(llvm_lowering *l, const char *name, int64_t axis)
{
    return LLVMBuildTrunc(l->builder, builtin(l, name, "j", l->i64, llvm_i32(l, axis)), l->i32, "");
}

static LLVMValueRef barrier(llvm_lowering *l, bool global)
{
    enum { WORKGROUP_SCOPE = 2, ACQUIRE_RELEASE = 0x8, SHARED_MEMORY = 0x100, GLOBAL_MEMORY = 0x200 };
    LLVMValueRef scope = llvm_i32(l, WORKGROUP_SCOPE);
    LLVMValueRef call = builtin(l, "__spirv_ControlBarrier", "iii", llvm_type(l, IR_VOID), scope, scope,
                                llvm_i32(l, ACQUIRE_RELEASE | SHARED_MEMORY | (global ? GLOBAL_MEMORY : 0)));
    /* Else simplifycfg may copy it into both arms of a branch that lanes take differently. */
    unsigned convergent = LLVMGetEnumAttributeKindForName("convergent", strlen("convergent"));
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                             LLVMCreateEnumAttribute(l->context, convergent, 0));
    return call;
}

static LLVMValueRef lower_special(llvm_lowering *l, const ir_inst *inst, LLVMValueRef operand)
{
    switch (inst->op) {
    case IR_LANE_ID: return index_along(l, "get_local_id", 0);
    case IR_BLOCK_ID: return index_along(l, "get_group_id", inst->imm);
    case IR_SQRT: return builtin(l, "sqrt", "f", l->f32, operand);
    case IR_RSQRT: return builtin(l, "rsqrt", "f", l->f32, operand);
    case IR_EXP2: return builtin(l, "exp2", "f", l->f32, operand);
    case IR_BARRIER: return barrier(l, inst->imm);
    default: return NULL;
    }
}

/* Without an extension, OpenCL converts f16 only on its way from and to memory: here, a word of the lane's.
 */
static LLVMValueRef unpack_f16(llvm_lowering *l, LLVMValueRef word, int64_t half)
{
    LLVMValueRef memory = LLVMBuildAlloca(l->prologue, l->i32, "");
    LLVMBuildStore(l->builder, word, memory);
    return builtin(l, "vload_half", "mPKDh", l->f32, LLVMConstInt(l->i64, (uint64_t)half, false), memory);
}

/* The first store is for PoCL 7.1. Unless it optimises, it takes a word that only calls write for the same in
   all lanes. */
static LLVMValueRef pack_f16(llvm_lowering *l, const LLVMValueRef *halves)
{
    LLVMBuilderRef b = l->builder;
    LLVMValueRef memory = LLVMBuildAlloca(l->prologue, l->i32, "");
    LLVMBuildStore(b, LLVMBuildBitCast(b, LLVMBuildFAdd(b, halves[0], halves[1], ""), l->i32, ""), memory);
    for (unsigned i = 0; i < 2; i++)
        builtin(l, "vstore_half_rte", "fmPDh", llvm_type(l, IR_VOID), halves[i],
                LLVMConstInt(l->i64, i, false), memory);
    return LLVMBuildLoad2(b, l->i32, memory, "");
}

/* The back end has no 128-bit integers, and no llvm.minimumnum or llvm.maximumnum. */
static LLVMValueRef lower_better(llvm_lowering *l, const ir_inst *inst)
{
    LLVMValueRef x[3] = { 0 }; /* ends with NULL */
    for (int i = 0; i < inst->arg_count && i < 2; i++)
        x[i] = llvm_operand(l, inst, i);
    switch (inst->op) {
    case IR_UMULHI: return call_builtin(l, "mul_hi", inst->type == IR_I64 ? "mm" : "jj", LLVMTypeOf(x[0]), x);
    case IR_FMIN: return call_builtin(l, "fmin", "ff", l->f32, x);
    case IR_FMAX: return call_builtin(l, "fmax", "ff", l->f32, x);
    case IR_UNPACK_F16: return unpack_f16(l, x[0], inst->imm);
    case IR_PACK_F16: return pack_f16(l, x);
    default: return NULL;
    }
}

/* SPIR-V 1.0 selects between vectors only by a vector of conditions, and simplifycfg makes the other kind. */
static void widen_conditions(llvm_lowering *l)
{
    LLVMBuilderRef b = LLVMCreateBuilderInContext(l->context);
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(l->function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef inst = LLVMGetFirstInstruction(block); inst; inst = LLVMGetNextInstruction(inst)) {
            if (!LLVMIsASelectInst(inst) || LLVMGetTypeKind(LLVMTypeOf(inst)) != LLVMVectorTypeKind ||
                LLVMTypeOf(LLVMGetOperand(inst, 0)) != l->i1)
                continue;
            const unsigned width = LLVMGetVectorSize(LLVMTypeOf(inst));
            LLVMValueRef conditions = LLVMConstNull(LLVMVectorType(l->i1, width));
            LLVMPositionBuilderBefore(b, inst);
            for (unsigned i = 0; i < width; i++)
                conditions =
                    LLVMBuildInsertElement(b, conditions, LLVMGetOperand(inst, 0), llvm_i32(l, i), "");
            LLVMSetOperand(inst, 0, conditions);
        }
    LLVMDisposeBuilder(b);
}

static const llvm_target opencl = {
    .triple = "spirv64v1.0-unknown-unknown",
    .initialize = initialize,
    .passes = "function(sroa,early-cse,simplifycfg,adce)",
    .global_space = GLOBAL_SPACE,
    .shared_space = SHARED_SPACE,
    .constant_space = GLOBAL_SPACE,
    .block_scope = "workgroup",
    .device_scope = "device",
    .declare_kernel = declare_kernel,
    .lower_special = lower_special,
    .argument = argument,
    .lower_better = lower_better,
    .after_passes = widen_conditions,
    .bitcode_only = true,
    /* PoCL 7.1 repeats a plain load after a barrier to save keeping its value, though memory has changed. */
    .volatile_loads = true,
    .processor = "",
};

/* The back end declares f16 arithmetic wherever the type occurs, which would shut out devices that lack it.
 */
static blob without_f16_arithmetic(kiln_arena *arena, blob module)
{
    enum { HEADER_WORDS = 5, CAPABILITY = 2 << SpvWordCountShift | SpvOpCapability };
    size_t count = module.bytes / sizeof(uint32_t);
    uint32_t *words = memcpy(NEW(arena, uint32_t, count), module.data, module.bytes);
    for (size_t at = HEADER_WORDS; words[at] == CAPABILITY; at += 2)
        if (words[at + 1] == SpvCapabilityFloat16) {
            count -= 2;
            memmove(words + at, words + at + 2, (count - at) * sizeof *words);
        }
    return (blob){ words, count * sizeof *words };
}

static const char *emit(ir_kernel *kernel, const kiln_profile *profile, bool want_assembly,
                        backend_output *out)
{
    blob bitcode, module;
    const char *failure = llvm_compile(&opencl, profile, "", kernel, &bitcode, NULL);
    if (failure)
        return failure;
    subprocess llc = { kernel->arena };
    subprocess_add(&llc, KILN_LLC, "-O0", "--disable-verify", "--filetype=obj", "-o", "-",
                   subprocess_input(&llc, bitcode));
    if ((failure = subprocess_run(&llc, &module)))
        return failure;
    module = without_f16_arithmetic(kernel->arena, module);
    *out = (backend_output){ module.data, module.bytes, kernel->name };
    return spv_validate(kernel, "opencl2.1", want_assembly, out);
}

const backend opencl_backend = { "spv", emit };
