/* What is NVIDIA's own: the kernel's declaration, the warp's intrinsics, and the quick forms of division and
   of rounding to 16 bits. The binary is PTX text, which the driver compiles for its device. */
#include "codegen/llvm/nvptx.h"

#include "codegen/backend.h"

#include <llvm-c/Target.h>
#include <pthread.h>
#include <string.h>

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3 };
enum { WARP_LANES = 32, ALL_LANES = -1, TENSOR_MAP_ALIGNMENT = 64 };
enum { SHARED_ALIGNMENT = 1024 }; /* the period of the widest swizzle that matrix instructions read */

static void register_target(void)
{
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

static void initialize(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_target);
}

/* A grid constant is read where it lies, even at a run-time index; any other parameter may be copied. */
static void declare_parameter(llvm_lowering *l, unsigned index, uint32_t bytes, unsigned alignment)
{
    LLVMContextRef context = l->context;
    const char *by_value = "byval", *constant = "nvvm.grid_constant";
    unsigned kind = LLVMGetEnumAttributeKindForName(by_value, strlen(by_value));
    LLVMAddAttributeAtIndex(l->function, 1 + index,
                            LLVMCreateTypeAttribute(context, kind, LLVMArrayType2(l->i8, bytes)));
    LLVMAddAttributeAtIndex(l->function, 1 + index,
                            LLVMCreateStringAttribute(context, constant, (unsigned)strlen(constant), "", 0));
    LLVMSetParamAlignment(LLVMGetParam(l->function, index), alignment);
}

static void declare_number(llvm_lowering *l, const char *name, int value)
{
    LLVMAddTargetDependentFunctionAttr(l->function, name, must_format(l->kernel->arena, "%d", value));
}

static void declare_kernel(llvm_lowering *l, uint32_t argument_bytes)
{
    const ir_kernel *kernel = l->kernel;
    LLVMTypeRef pointer = LLVMPointerTypeInContext(l->context, 0), parameters[] = { pointer, pointer };
    l->function = LLVMAddFunction(
        l->module, kernel->name,
        LLVMFunctionType(llvm_type(l, IR_VOID), parameters, kernel->views.count ? 2 : 1, false));
    LLVMSetFunctionCallConv(l->function, LLVMPTXKernelCallConv);
    declare_parameter(l, 0, argument_bytes, sizeof(uint64_t));
    declare_number(l, "nvvm.reqntid", ir_launched_lanes(kernel));
    if (!kernel->views.count)
        return;
    declare_parameter(l, 1, kernel->views.count * NVPTX_TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT);
    declare_number(l, "nvvm.minctasm", kernel->resident);
    if (nvptx_registers_at_start(kernel))
        declare_number(l, "nvvm.maxnreg", nvptx_registers_at_start(kernel));
}

static bool has_products(const ir_kernel *kernel)
{
    ir_each_nested(inst, kernel->body)
        if (inst->unit)
            return true;
    return false;
}

/* On Hopper a kernel may start while the one before it still runs, and here waits for that one's results.
   Neither LLVM nor ptxas knows that a read-only load must wait too, but neither moves one above a branch. No
   launch takes this one. A product's few, large blocks would leave uneven room for the next kernel's, so it
   lets that start only as it ends. */
static void lower_body_after_waiting(llvm_lowering *l)
{
    ptx_order(l, "griddepcontrol.wait;");
    if (!has_products(l->kernel))
        ptx_order(l, "griddepcontrol.launch_dependents;");
    LLVMBasicBlockRef work = llvm_new_block(l, "work"), end = llvm_new_block(l, "end");
    LLVMValueRef is_launch =
        LLVMBuildICmp(l->builder, LLVMIntNE, llvm_first_block(l, 2), llvm_i32(l, -1), "");
    LLVMBuildCondBr(l->builder, is_launch, work, end);
    LLVMPositionBuilderAtEnd(l->builder, work);
    llvm_lower_block(l, l->kernel->body);
    LLVMBuildBr(l->builder, end);
    LLVMPositionBuilderAtEnd(l->builder, end);
}

static LLVMValueRef shuffle(llvm_lowering *l, const char *name, LLVMValueRef value, int64_t by, int last_lane)
{
    return llvm_call(l, name, l->i32, llvm_i32(l, ALL_LANES), value, llvm_i32(l, by), llvm_i32(l, last_lane));
}

static LLVMValueRef lower_special(llvm_lowering *l, const ir_inst *inst, LLVMValueRef operand)
{
    static const char *const block_ids[] = { "llvm.nvvm.read.ptx.sreg.ctaid.x",
                                             "llvm.nvvm.read.ptx.sreg.ctaid.y",
                                             "llvm.nvvm.read.ptx.sreg.ctaid.z" };
    switch (inst->op) {
    case IR_LANE_ID: return llvm_call(l, "llvm.nvvm.read.ptx.sreg.tid.x", l->i32);
    case IR_BLOCK_ID: return llvm_call(l, block_ids[inst->imm], l->i32);
    case IR_SUBGROUP_SIZE: return llvm_i32(l, WARP_LANES);
    case IR_SQRT: return llvm_call(l, "llvm.nvvm.sqrt.approx.ftz.f", l->f32, operand);
    case IR_RSQRT: return llvm_call(l, "llvm.nvvm.rsqrt.approx.ftz.f", l->f32, operand);
    case IR_EXP2: return llvm_call(l, "llvm.nvvm.ex2.approx.ftz.f32", l->f32, operand);
    case IR_SHUFFLE_XOR:
        return shuffle(l, "llvm.nvvm.shfl.sync.bfly.i32", operand, inst->imm, WARP_LANES - 1);
    case IR_SHUFFLE_UP: return shuffle(l, "llvm.nvvm.shfl.sync.up.i32", operand, inst->imm, 0);
    case IR_UNIFORM: return shuffle(l, "llvm.nvvm.shfl.sync.idx.i32", operand, 0, WARP_LANES - 1);
    case IR_BARRIER: /* which orders global memory too */
        llvm_hold_loads_back(l);
        if (l->kernel->views.count && inst->parent->owner) /* the producer has gone its own way */
            return llvm_call(l, "llvm.nvvm.barrier.cta.sync.aligned.count", llvm_type(l, IR_VOID),
                             llvm_i32(l, 1), llvm_i32(l, l->kernel->lanes));
        return llvm_call(l, "llvm.nvvm.barrier.cta.sync.aligned.all", llvm_type(l, IR_VOID), llvm_i32(l, 0));
    default: return NULL;
    }
}

/* If `inst` is `x op constant`, gives x. Like those below, it takes NULL for no match so far. */
static const ir_inst *without(const ir_inst *inst, ir_op op, int32_t constant)
{
    return inst && inst->op == op && ir_is(inst->args[1], constant) ? inst->args[0] : NULL;
}

/* The IR spells rounding to bf16 in integers, since most devices need that (see ir/convert.c). If the upper
   half of `word` is such a rounding, gives the float. */
static const ir_inst *rounded_to_bf16(const ir_inst *word)
{
    if (!word || word->op != IR_SELECT || word->args[0]->op != IR_FNE)
        return NULL;
    const ir_inst *x = word->args[0]->args[0], *bits = without(word->args[1], IR_OR, 0x400000);
    const ir_inst *sum = without(word->args[2], IR_ADD, 0x7fff);
    if (word->args[0]->args[1] != x || !bits || !sum || sum->op != IR_ADD)
        return NULL;
    bool are_its_bits =
        (bits->op == IR_BITCAST && bits->args[0] == x) || (x->op == IR_BITCAST && x->args[0] == bits);
    const ir_inst *odd = sum->args[0] == bits ? sum->args[1] : sum->args[1] == bits ? sum->args[0] : NULL;
    return are_its_bits && without(without(odd, IR_AND, 1), IR_LSHR, 16) == bits ? x : NULL;
}

static const ir_inst *low_bf16(const ir_inst *word)
{
    return rounded_to_bf16(without(word, IR_LSHR, 16));
}

static const ir_inst *high_bf16(const ir_inst *word)
{
    return rounded_to_bf16(without(word, IR_AND, -0x10000));
}

/* Rounds two floats to the halves of a word, in one instruction. One that is NULL becomes zero. */
static LLVMValueRef pack(llvm_lowering *l, kiln_dtype half, const ir_inst *low, const ir_inst *high)
{
    LLVMValueRef zero = LLVMConstNull(l->f32);
    LLVMTypeRef type =
        half == KILN_F16 ? LLVMHalfTypeInContext(l->context) : LLVMBFloatTypeInContext(l->context);
    LLVMValueRef pair = llvm_call(l, half == KILN_F16 ? "llvm.nvvm.ff2f16x2.rn" : "llvm.nvvm.ff2bf16x2.rn",
                                  LLVMVectorType(type, 2), high ? l->values[high->id] : zero,
                                  low ? l->values[low->id] : zero);
    return LLVMBuildBitCast(l->builder, pair, l->i32, "");
}

/* IR_LESSER or IR_GREATER if the select bounds a float by a constant just as those would, even at zero. */
static int64_t bound_of(const ir_inst *select)
{
    const ir_inst *test = select->args[0], *limit = select->args[1], *x = select->args[2];
    if ((test->op != IR_FLT && test->op != IR_FLE) || limit->op != IR_CONST)
        return 0;
    const uint32_t bits = (uint32_t)limit->imm, size = bits & INT32_MAX;
    const bool raises = test->args[0] == x && test->args[1] == limit,
               lowers = test->args[0] == limit && test->args[1] == x;
    if (size > 0x7f800000 || (size == 0 && (bits || raises != (test->op == IR_FLE))))
        return 0;
    return raises ? IR_GREATER : lowers ? IR_LESSER : 0;
}

static LLVMValueRef lower_better(llvm_lowering *l, const ir_inst *inst)
{
    if (inst->op == IR_FDIV)
        return llvm_call(l, "llvm.nvvm.div.approx.ftz.f", l->f32, llvm_operand(l, inst, 0),
                         llvm_operand(l, inst, 1));
    const int64_t extreme = inst->op == IR_SELECT ? inst->imm ?: bound_of(inst) : 0;
    if (extreme)
        return llvm_intrinsic(l, extreme == IR_LESSER ? "minimum" : "maximum", llvm_operand(l, inst, 1),
                              llvm_operand(l, inst, 2));
    if (inst->op == IR_PACK_F16)
        return pack(l, KILN_F16, inst->args[0], inst->args[1]);
    for (int i = 0; inst->op == IR_OR && i < 2; i++)
        if (low_bf16(inst->args[i]) && high_bf16(inst->args[!i]))
            return pack(l, KILN_BF16, low_bf16(inst->args[i]), high_bf16(inst->args[!i]));
    const ir_inst *low = low_bf16(inst), *high = high_bf16(inst);
    return low || high ? pack(l, KILN_BF16, low, high) : nvptx_lower_producer(l, inst) ?: nvptx_lower_memory(l, inst) ?: nvptx_lower_matrix(l, inst);
}

static const char *emit(ir_kernel *kernel, const kiln_profile *profile, bool want_assembly,
                        backend_output *out)
{
    /* Hopper's warp-group instructions exist in sm_90a alone. Old versions of PTX load under more drivers. */
    bool hopper = strcmp(profile->isa, "sm_90") == 0;
    const llvm_target nvptx = {
        .triple = "nvptx64-nvidia-cuda",
        .initialize = initialize,
        .passes = "default<O2>",
        .global_space = GLOBAL_SPACE,
        .shared_space = SHARED_SPACE,
        .constant_space = GLOBAL_SPACE,
        .block_scope = "block",
        .device_scope = "device",
        .declare_kernel = declare_kernel,
        .lower_body = hopper ? lower_body_after_waiting : NULL,
        .after_passes = nvptx_hide_negations,
        .lower_special = lower_special,
        .lower_better = lower_better,
        .processor = hopper ? "sm_90a" : NULL,
        .text_only = true,
        .dynamic_shared_alignment = SHARED_ALIGNMENT, /* static shared memory ends at 48 KiB */
    };
    char *name = must_format(kernel->arena, "%s", kernel->name);
    for (char *at = name; *at;
         at++) /* PTX takes only ASCII, and a module has no other kernel to clash with */
        *at = *at & 0x80 ? '_' : *at;
    *out = (backend_output){ .entry = kernel->name = name };
    blob text = { 0 };
    const char *failure = llvm_compile(&nvptx, profile, hopper ? "+ptx80" : "+ptx78", kernel, &text, NULL);
    if (failure)
        return failure;
    text = nvptx_guard_narrow_stores(kernel->arena, text);
    out->code = text.data;
    out->code_bytes = text.bytes;
    out->assembly = want_assembly ? text.data : NULL;
    return NULL;
}

const backend nvptx_backend = { "ptx", emit };
