/* Masked accesses to global memory, and copies in the background.

   A masked access is one predicated instruction. Given a branch instead, LLVM moves the unpacking of a load
   into it, and the lane then waits for each load before it starts the next. */
#include "codegen/llvm/nvptx.h"

/* The load from global memory whose words a background store takes as they are, or NULL. */
static const ir_inst *copied_load(const ir_inst *store)
{
    const ir_inst *first = store->args[IR_ARG_VALUE],
                  *load = first->op == IR_EXTRACT ? first->args[0] : first;
    if (!store->background || !ir_is(store->args[IR_ARG_MASK], true) || load->op != IR_LOAD ||
        load->slot->shared || load->width != store->width || store->element != KILN_U32 ||
        load->element != KILN_U32)
        return NULL;
    for (int i = 0; store->width > 1 && i < store->width; i++) {
        const ir_inst *word = store->args[IR_ARG_VALUE + i];
        if (word->op != IR_EXTRACT || word->args[0] != load || word->imm != i)
            return NULL;
    }
    return load;
}

/* Nothing is left to use the load itself. A copy that skips its source fills with zeros, as a masked load
 * does. */
static LLVMValueRef copy_in_background(llvm_lowering *l, const ir_inst *store)
{
    const ir_inst *load = copied_load(store);
    if (!load)
        return NULL;
    ptx_assembly a = ptx_begin(l, NULL);
    int bytes = 4 * store->width;
    const char *to = ptx_input(&a, LLVMBuildPtrToInt(l->builder, llvm_address(l, store), l->i32, ""));
    const char *from = ptx_input(&a, LLVMBuildPtrToInt(l->builder, llvm_address(l, load), l->i64, ""));
    const char *skipped = ptx_input(&a, LLVMBuildNot(l->builder, llvm_operand(l, load, IR_ARG_MASK), ""));
    return ptx_run(&a,
                   ptx_text(&a, "cp.async.%s.shared.global [%s], [%s], %d, %s;", bytes == 16 ? "cg" : "ca",
                            to, from, bytes, skipped),
                   true);
}

static bool is_copied(const ir_inst *load)
{
    for (const ir_inst *inst = load->next; inst; inst = ir_following(inst, load->parent))
        if (inst->op == IR_STORE && copied_load(inst) == load)
            return true;
    return false;
}

/* ".v4.u32" */
static const char *type_of(const ptx_assembly *a, const ir_inst *inst)
{
    bool has_sign = inst->op == IR_LOAD && ir_is_signed(inst->element) && !ir_is_float(inst->element);
    return ptx_text(a, "%s.%c%d", inst->width > 1 ? ptx_text(a, ".v%d", inst->width) : "",
                    has_sign ? 's' : 'u', 8 * ir_element_bytes(inst->element));
}

static const char *address(ptx_assembly *a, const ir_inst *inst)
{
    llvm_lowering *l = a->l;
    ir_inst undisplaced = *inst;
    undisplaced.imm = 0;
    const char *base = ptx_input(a, LLVMBuildPtrToInt(l->builder, llvm_address(l, &undisplaced), l->i64, ""));
    return ptx_text(a, "[%s+%d]", base, (int)inst->imm * ir_element_bytes(inst->element));
}

static LLVMTypeRef register_type(const llvm_lowering *l, const ir_inst *inst)
{
    return ir_element_bytes(inst->element) == 8 ? l->i64 : l->i32;
}

static LLVMValueRef masked_load(llvm_lowering *l, const ir_inst *inst)
{
    const int width = (int)max64(inst->width, 1);
    const bool changing = llvm_slot_changes(l, inst->slot);
    ptx_assembly a = { l, .outputs = width, .output_type = register_type(l, inst), .constraints = "",
                       .by_itself = true };
    const char *mask = ptx_input(&a, llvm_operand(l, inst, IR_ARG_MASK)), *from = address(&a, inst);
    LLVMValueRef words = ptx_run(&a,
                                 ptx_text(&a, "@%s ld.global%s%s %s, %s;", mask, changing ? "" : ".nc",
                                          type_of(&a, inst), ptx_updated_list(&a, NULL), from),
                                 changing);
    if (width == 1)
        return inst->type == IR_BOOL ? LLVMBuildIsNotNull(l->builder, words, "")
                                     : LLVMBuildBitCast(l->builder, words, llvm_type(l, inst->type), "");
    LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(l->i32, (unsigned)width));
    for (int i = 0; i < width; i++)
        vector = LLVMBuildInsertElement(l->builder, vector, LLVMBuildExtractValue(l->builder, words, i, ""),
                                        llvm_i32(l, i), "");
    return vector;
}

static LLVMValueRef masked_store(llvm_lowering *l, const ir_inst *inst)
{
    const int width = inst->arg_count - IR_ARG_VALUE;
    ptx_assembly a = { l, .constraints = "", .by_itself = true };
    for (int i = 0; i < width; i++)
        ptx_input(&a, LLVMBuildZExtOrBitCast(l->builder, llvm_operand(l, inst, IR_ARG_VALUE + i),
                                             register_type(l, inst), ""));
    const char *mask = ptx_input(&a, llvm_operand(l, inst, IR_ARG_MASK)), *to = address(&a, inst);
    return ptx_run(
        &a, ptx_text(&a, "@%s st.global%s %s, %s;", mask, type_of(&a, inst), to, ptx_list(&a, 0, width)),
        true);
}

static LLVMValueRef prefetch(llvm_lowering *l, const ir_inst *inst)
{
    ptx_assembly a = { l, .constraints = "", .by_itself = true };
    const char *mask = ptx_input(&a, llvm_operand(l, inst, IR_ARG_MASK)), *from = address(&a, inst);
    return ptx_run(&a, ptx_text(&a, "@%s prefetch.global.L2 %s;", mask, from), true);
}

/* LLVM would merge the last stores of two branches, and each branch would first copy all their values to the
   same registers. It merges nothing that comes before assembly. */
static LLVMValueRef keep_in_branch(llvm_lowering *l, const ir_inst *store)
{
    const ir_inst *owner = store->parent->owner;
    if (store->next || !owner || owner->op != IR_IF || !store->slot->shared)
        return NULL;
    llvm_lower_access(l, store);
    return ptx_order(l, "");
}

static bool is_masked_and_global(const ir_inst *access)
{
    return !access->slot->shared && !ir_is(access->args[IR_ARG_MASK], true);
}

LLVMValueRef nvptx_lower_memory(llvm_lowering *l, const ir_inst *inst)
{
    switch (inst->op) {
    case IR_LOAD: return is_masked_and_global(inst) && !is_copied(inst) ? masked_load(l, inst) : NULL;
    case IR_STORE:
        return is_masked_and_global(inst) ? masked_store(l, inst)
                                          : copy_in_background(l, inst) ?: keep_in_branch(l, inst);
    case IR_PREFETCH: return prefetch(l, inst);
    case IR_COPY_COMMIT: return ptx_order(l, "cp.async.commit_group;");
    case IR_COPY_WAIT:
        return ptx_order(l, must_format(l->kernel->arena, "cp.async.wait_group %d;", (int)inst->imm));
    default: return NULL;
    }
}
