/* A producer on Hopper: a warp group after the block's lanes, of which one lane drives the tensor memory
   accelerator. Phases are mbarriers. The producer's group hands most of its registers to the others. */
#include "codegen/llvm/nvptx.h"

enum { WARP_LANES = 32, CORE_REGISTERS = 65536, MOST_REGISTERS = 256, PRODUCER_REGISTERS = 40 };

static LLVMValueRef thread_id(llvm_lowering *l)
{
    return llvm_call(l, "llvm.nvvm.read.ptx.sreg.tid.x", l->i32);
}

static LLVMValueRef is_first_of(llvm_lowering *l, int lanes)
{
    return LLVMBuildIsNull(l->builder, LLVMBuildURem(l->builder, thread_id(l), llvm_i32(l, lanes), ""), "");
}

int nvptx_registers_at_start(const ir_kernel *kernel)
{
    const int each = CORE_REGISTERS / (ir_launched_lanes(kernel) * kernel->resident) / 8 * 8;
    return each < MOST_REGISTERS ? each : 0;
}

static void lower_roles(llvm_lowering *l, const ir_inst *branch)
{
    const ir_kernel *kernel = l->kernel;
    const int at_start = nvptx_registers_at_start(kernel);
    const int left = at_start * ir_launched_lanes(kernel) - PRODUCER_REGISTERS * WARP_GROUP_LANES;
    LLVMBasicBlockRef group = llvm_new_block(l, "group"), producer = llvm_new_block(l, "producer"),
                      block = llvm_new_block(l, "block"), end = llvm_new_block(l, "end");
    /* The shuffle shows ptxas that a warp takes one side as a whole; else it runs wgmmas one by one. */
    LLVMValueRef first = llvm_call(l, "llvm.nvvm.shfl.sync.idx.i32", l->i32, llvm_i32(l, -1), thread_id(l),
                                   llvm_i32(l, 0), llvm_i32(l, WARP_LANES - 1));
    LLVMBuildCondBr(l->builder, LLVMBuildICmp(l->builder, LLVMIntULT, first, llvm_i32(l, kernel->lanes), ""),
                    block, group);

    LLVMPositionBuilderAtEnd(l->builder, group);
    if (at_start)
        ptx_order(l, must_format(kernel->arena, "setmaxnreg.dec.sync.aligned.u32 %d;", PRODUCER_REGISTERS));
    LLVMBuildCondBr(l->builder, is_first_of(l, WARP_GROUP_LANES), producer, end);
    LLVMPositionBuilderAtEnd(l->builder, producer);
    llvm_lower_block(l, &branch->blocks[0]);
    LLVMBuildBr(l->builder, end);

    LLVMPositionBuilderAtEnd(l->builder, block);
    if (at_start)
        ptx_order(l, must_format(kernel->arena, "setmaxnreg.inc.sync.aligned.u32 %d;",
                                 left / kernel->lanes / 8 * 8));
    llvm_lower_block(l, &branch->blocks[1]);
    LLVMBuildBr(l->builder, end);
    LLVMPositionBuilderAtEnd(l->builder, end);
}

static const char *shared_operand(ptx_assembly *a, const ir_inst *inst, int index)
{
    return ptx_input(a, ptx_shared_address(a->l, inst->slot, llvm_operand(a->l, inst, index)));
}

static LLVMValueRef copy_in_bulk(ptx_assembly *a, const ir_inst *inst)
{
    llvm_lowering *l = a->l;
    LLVMValueRef offset = llvm_i32(l, inst->imm * NVPTX_TENSOR_MAP_BYTES);
    LLVMValueRef map = LLVMBuildGEP2(l->builder, l->i8, LLVMGetParam(l->function, 1), &offset, 1, "");
    const int rank = inst->arg_count - IR_BULK_ORIGIN;
    const char *to = shared_operand(a, inst, IR_BULK_WORD), *phase = shared_operand(a, inst, IR_BULK_PHASE);
    const char *from = ptx_input(a, LLVMBuildPtrToInt(l->builder, map, l->i64, ""));
    return ptx_run(
        a,
        ptx_text(a,
                 "cp.async.bulk.tensor.%dd.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
                 " [%s], [%s, %s], [%s];",
                 rank, to, from, ptx_input_list(a, inst, IR_BULK_ORIGIN, rank), phase),
        true);
}

static LLVMValueRef wait_for_phase(ptx_assembly *a, const ir_inst *inst)
{
    const char *phase = shared_operand(a, inst, 0), *parity = ptx_input(a, llvm_operand(a->l, inst, 1));
    return ptx_run(
        a,
        ptx_text(a,
                 "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%s], %s;"
                 " @!ended bra again; }",
                 phase, parity),
        true);
}

static LLVMValueRef update_phase(ptx_assembly *a, const ir_inst *inst)
{
    llvm_lowering *l = a->l;
    const char *phase = shared_operand(a, inst, 0);
    if (inst->op == IR_PHASE_EXPECT)
        return ptx_run(
            a, ptx_text(a, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s], %d;", phase, (int)inst->imm),
            true);
    if (inst->op == IR_PHASE_INIT)
        return ptx_run(a,
                       ptx_text(a, "@%s mbarrier.init.shared::cta.b64 [%s], %d;",
                                ptx_input(a, LLVMBuildIsNull(l->builder, thread_id(l), "")), phase,
                                (int)inst->imm),
                       true);
    LLVMValueRef arrives = LLVMBuildAnd(l->builder, is_first_of(l, WARP_LANES), llvm_operand(l, inst, 1), "");
    return ptx_run(
        a, ptx_text(a, "@%s mbarrier.arrive.shared::cta.b64 _, [%s];", ptx_input(a, arrives), phase), true);
}

/* A group waits at a barrier of its own, at which the other arrives. The second gives the first its first
   turn, and the first takes what the second passes last, so that no barrier is left half done. */
static LLVMValueRef move_baton(ptx_assembly *a, int64_t what)
{
    enum { FIRST_BARRIER = 2 };
    llvm_lowering *l = a->l;
    const bool waits = what == IR_BATON_TAKE || what == IR_BATON_LAST;
    LLVMValueRef own = LLVMBuildUDiv(l->builder, thread_id(l), llvm_i32(l, WARP_GROUP_LANES), "");
    LLVMValueRef whose = LLVMBuildXor(l->builder, own, llvm_i32(l, !waits), "");
    LLVMValueRef acts = what == IR_BATON_FIRST || what == IR_BATON_LAST
                            ? LLVMBuildIsNull(l->builder, whose, "")
                            : LLVMConstAllOnes(l->i1);
    const char *condition = ptx_input(a, acts);
    const char *barrier = ptx_input(a, LLVMBuildAdd(l->builder, whose, llvm_i32(l, FIRST_BARRIER), ""));
    return ptx_run(
        a, ptx_text(a, "@%s bar.%s %s, %d;", condition, waits ? "sync" : "arrive", barrier, l->kernel->lanes),
        true);
}

static LLVMValueRef grid_number(llvm_lowering *l, int64_t which)
{
    if (which == IR_GRID_OWN)
        return llvm_call(l, "llvm.nvvm.read.ptx.sreg.ctaid.x", l->i32);
    return which == IR_GRID_RESIDENT ? llvm_call(l, "llvm.nvvm.read.ptx.sreg.nctaid.x", l->i32)
                                     : llvm_first_block(l, (int)which);
}

LLVMValueRef nvptx_lower_producer(llvm_lowering *l, const ir_inst *inst)
{
    ptx_assembly a = ptx_begin(l, NULL);
    switch (inst->op) {
    case IR_GRID: return grid_number(l, inst->imm);
    case IR_IS_PRODUCER: return LLVMGetPoison(l->i1); /* its one user is the IF below */
    case IR_IF:
        if (inst->args[0]->op != IR_IS_PRODUCER)
            return NULL;
        lower_roles(l, inst);
        return llvm_operand(l, inst, 0);
    case IR_BATON: return move_baton(&a, inst->imm);
    case IR_BULK_COPY: return copy_in_bulk(&a, inst);
    case IR_PHASE_WAIT: return wait_for_phase(&a, inst);
    case IR_PHASE_INIT:
    case IR_PHASE_EXPECT:
    case IR_PHASE_ARRIVE: return update_phase(&a, inst);
    default: return NULL;
    }
}
