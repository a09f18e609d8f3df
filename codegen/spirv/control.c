/* Blocks, control flow, variables, and what a lane knows of its place. */
#include "codegen/spirv/writer.h"

#include <kiln/package.h>

static void start_label(writer *w, spv_id label)
{
    effect(w, SpvOpLabel, label);
    w->label = label;
}

static void branch_and_start(writer *w, spv_id target, spv_id next)
{
    effect(w, SpvOpBranch, target);
    start_label(w, next);
}

spv_guard spv_begin_guard(writer *w, spv_id condition)
{
    spv_guard guard = { w->label, spv_new_id(&w->m) };
    spv_id inside = spv_new_id(&w->m);
    effect(w, SpvOpSelectionMerge, guard.merge, SpvSelectionControlMaskNone);
    effect(w, SpvOpBranchConditional, condition, inside, guard.merge);
    start_label(w, inside);
    return guard;
}

spv_id spv_end_guard(writer *w, spv_guard guard, spv_id type, spv_id value)
{
    spv_id inside = w->label;
    branch_and_start(w, guard.merge, guard.merge);
    return value ? op(w, SpvOpPhi, type, value, inside, spv_intern(&w->m, SpvOpConstantNull, type, 0, NULL),
                      guard.from)
                 : 0;
}

static void write_if(writer *w, const ir_inst *inst)
{
    spv_id then = spv_new_id(&w->m), merge = spv_new_id(&w->m);
    spv_id otherwise = inst->blocks[1].first ? spv_new_id(&w->m) : merge;
    effect(w, SpvOpSelectionMerge, merge, SpvSelectionControlMaskNone);
    effect(w, SpvOpBranchConditional, spv_operand(w, inst, 0), then, otherwise);
    start_label(w, then);
    spv_write_block(w, &inst->blocks[0]);
    branch_and_start(w, merge, otherwise);
    if (otherwise != merge) {
        spv_write_block(w, &inst->blocks[1]);
        branch_and_start(w, merge, merge);
    }
}

spv_loop spv_begin_loop(writer *w, spv_id counter_type, SpvLoopControlMask control)
{
    spv_id before = w->label, test = spv_new_id(&w->m), header = spv_new_id(&w->m), latch = spv_new_id(&w->m);
    spv_id merge = spv_new_id(&w->m), next = spv_new_id(&w->m);
    spv_loop loop = { 0, counter_type, header, latch, merge, next };
    branch_and_start(w, loop.header, loop.header);
    if (counter_type)
        loop.counter =
            op(w, SpvOpPhi, counter_type, spv_intern(&w->m, SpvOpConstantNull, counter_type, 0, NULL), before,
               loop.next, loop.latch);
    effect(w, SpvOpLoopMerge, loop.merge, loop.latch, control);
    branch_and_start(w, test, test);
    w->has_loops = true;
    return loop;
}

void spv_loop_while(writer *w, const spv_loop *loop, spv_id condition)
{
    spv_id body = spv_new_id(&w->m);
    effect(w, SpvOpBranchConditional, condition, body, loop->merge);
    start_label(w, body);
}

void spv_end_loop(writer *w, const spv_loop *loop)
{
    branch_and_start(w, loop->latch, loop->latch);
    if (loop->counter)
        effect(w, SpvOpIAdd, loop->type, loop->next, loop->counter,
               spv_constant(w, loop->type == spv_type(w, IR_I32) ? IR_I32 : IR_I64, 1));
    branch_and_start(w, loop->header, loop->merge);
}

static void write_loop(writer *w, const ir_inst *inst)
{
    bool counted = inst->op == IR_FOR;
    /* Unrolled, a pipeline takes too many registers; and NVIDIA's driver has got a 64-bit counter's parity
     * wrong. */
    bool stays = counted && (inst->imm > 1 || inst->type == IR_I64);
    spv_loop loop = spv_begin_loop(w, counted ? spv_type(w, inst->type) : 0,
                                   stays ? SpvLoopControlDontUnrollMask : SpvLoopControlMaskNone);
    w->values[inst->id] = loop.counter;
    if (!counted)
        spv_write_block(w, &inst->blocks[0]);
    spv_loop_while(w, &loop,
                   counted
                       ? op(w, SpvOpULessThan, spv_type(w, IR_BOOL), loop.counter, spv_operand(w, inst, 0))
                       : spv_operand(w, inst->blocks[0].last, 0));
    spv_write_block(w, &inst->blocks[!counted]);
    spv_end_loop(w, &loop);
}

spv_id spv_local(writer *w, spv_id type)
{
    return spv_define(&w->m, SECTION_LOCALS, SpvOpVariable, spv_pointer(w, SpvStorageClassFunction, type),
                      WORDS(SpvStorageClassFunction));
}

static void declare(writer *w, const ir_var *var)
{
    if (var->fragments) {
        w->vars[var->id] = spv_declare_fragments(w, var);
        return;
    }
    spv_id type = spv_type(w, ir_type_of(var->element));
    w->vars[var->id] = spv_local(
        w, var->rank ? spv_intern(&w->m, SpvOpTypeArray, 0, WORDS(type, spv_u32(w, var->extents[0]))) : type);
}

static spv_id variable_pointer(writer *w, const ir_inst *inst)
{
    if (inst->var->rank == 0)
        return w->vars[inst->var->id];
    spv_id type = spv_pointer(w, SpvStorageClassFunction, spv_type(w, ir_type_of(inst->var->element)));
    return op(w, SpvOpAccessChain, type, w->vars[inst->var->id], spv_operand(w, inst, 0));
}

static spv_id subgroup_size(writer *w)
{
    if (!w->subgroup_size)
        w->subgroup_size = spv_specialised(w, KILN_SPEC_SUBGROUP_SIZE, 1);
    return w->subgroup_size;
}

static bool uses_shuffles(const ir_kernel *kernel)
{
    ir_each_nested(inst, kernel->body)
        if (inst->op == IR_SHUFFLE_XOR || inst->op == IR_SHUFFLE_UP)
            return true;
    return false;
}

/* Vulkan does not say which invocations share a subgroup, so for shuffles the id is made from the subgroup's.
 */
static spv_id lane_id(writer *w)
{
    spv_id type = spv_type(w, IR_I32), plain = spv_builtin(w, SpvBuiltInLocalInvocationIndex, 1);
    if (!w->has_matrices && !uses_shuffles(w->kernel))
        return plain;
    spv_require(&w->m, SpvCapabilityGroupNonUniform);
    spv_id size = subgroup_size(w),
           first = op(w, SpvOpIMul, type, spv_builtin(w, SpvBuiltInSubgroupId, 1), size);
    spv_id id = op(w, SpvOpIAdd, type, first, spv_builtin(w, SpvBuiltInSubgroupLocalInvocationId, 1));
    spv_id unpinned = op(w, SpvOpIEqual, spv_type(w, IR_BOOL), size, spv_u32(w, 1));
    return op(w, SpvOpSelect, type, unpinned, plain, id);
}

static spv_id block_id(writer *w, uint32_t axis)
{
    spv_id type = spv_type(w, IR_I32),
           own = op(w, SpvOpCompositeExtract, type, spv_builtin(w, SpvBuiltInWorkgroupId, 3), axis);
    return op(w, SpvOpIAdd, type, own, spv_argument_word(w, spv_u32(w, axis)));
}

static spv_id is_present(writer *w, const ir_inst *inst)
{
    spv_id type = spv_type(w, IR_I32),
           all = spv_argument_word(w, spv_u32(w, offsetof(kiln_kernel_args, present) / 4));
    spv_id bit = op(w, SpvOpShiftLeftLogical, type, spv_u32(w, 1LL << inst->slot->first_pointer),
                    spv_operand(w, inst, 0));
    spv_id set = op(w, SpvOpBitwiseAnd, type, all, bit), zero = spv_u32(w, 0);
    return op(w, SpvOpINotEqual, spv_type(w, IR_BOOL), set, zero);
}

static spv_id shuffle(writer *w, const ir_inst *inst)
{
    bool up = inst->op == IR_SHUFFLE_UP;
    spv_require(&w->m,
                up ? SpvCapabilityGroupNonUniformShuffleRelative : SpvCapabilityGroupNonUniformShuffle);
    spv_id scope = spv_u32(w, SpvScopeSubgroup), distance = spv_u32(w, inst->imm);
    return op(w, up ? SpvOpGroupNonUniformShuffleUp : SpvOpGroupNonUniformShuffleXor, spv_type(w, inst->type),
              scope, spv_operand(w, inst, 0), distance);
}

static void barrier(writer *w, SpvScope among, bool global)
{
    uint32_t semantics = SpvMemorySemanticsAcquireReleaseMask | SpvMemorySemanticsWorkgroupMemoryMask;
    if (global)
        semantics |= SpvMemorySemanticsUniformMemoryMask;
    if (w->has_matrices)
        semantics |= SpvMemorySemanticsMakeAvailableMask | SpvMemorySemanticsMakeVisibleMask;
    spv_id scope = spv_u32(w, among);
    effect(w, SpvOpControlBarrier, scope, scope, spv_u32(w, semantics));
}

static spv_id write_inst(writer *w, const ir_inst *inst)
{
    switch (inst->op) {
    case IR_CONST: return spv_constant(w, inst->type, inst->imm);
    case IR_TILING: return spv_write_tiling(w, inst);
    case IR_BLOCK_ID: return block_id(w, (uint32_t)inst->imm);
    case IR_PRESENT: return is_present(w, inst);
    case IR_LANE_ID: return lane_id(w);
    case IR_SUBGROUP_SIZE: return subgroup_size(w);
    case IR_SHUFFLE_XOR:
    case IR_SHUFFLE_UP: return shuffle(w, inst);
    case IR_LOAD:
    case IR_STORE:
    case IR_ATOMIC: return spv_write_access(w, inst);
    case IR_PREFETCH: spv_write_prefetch(w, inst); return 0;
    case IR_GET: {
        spv_id pointer = variable_pointer(w, inst);
        return op(w, SpvOpLoad, spv_type(w, inst->type), pointer);
    }
    case IR_SET:
        effect(w, SpvOpStore, variable_pointer(w, inst), spv_operand(w, inst, inst->var->rank));
        return 0;
    case IR_VAR: declare(w, inst->var); return 0;
    case IR_BARRIER: barrier(w, SpvScopeWorkgroup, inst->imm); return 0;
    case IR_SUBGROUP_BARRIER: barrier(w, SpvScopeSubgroup, false); return 0;
    case IR_MATRIX_LOAD:
    case IR_MATRIX_MULTIPLY:
    case IR_MATRIX_GET:
    case IR_MATRIX_SET:
    case IR_MATRIX_SCALE:
    case IR_MATRIX_STORE:
    case IR_MATRIX_WORD:
    case IR_MATRIX_JOIN:
    case IR_MATRIX_VOTE: return spv_write_matrix(w, inst);
    case IR_IF: write_if(w, inst); return 0;
    case IR_FOR:
    case IR_WHILE: write_loop(w, inst); return 0;
    case IR_TEST: return 0;
    default: return spv_write_arithmetic(w, inst);
    }
}

void spv_write_block(writer *w, const ir_block *block)
{
    ir_each(inst, block)
        w->values[inst->id] = write_inst(w, inst);
}
