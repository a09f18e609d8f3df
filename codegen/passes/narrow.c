/* If the plan checks that a buffer spans fewer than 2^31 elements, any offset that is really used fits in 32
   bits, however it was computed. The builder then carries the truncation back through the arithmetic. */
#include "codegen/ir/rewrite.h"
#include "codegen/ir/tiles.h"
#include "codegen/passes/passes.h"

static ir_inst *visit(ir_rewriter *r, const ir_inst *old)
{
    if (!ir_is_access(old) || ir_operand(r, old, IR_ARG_OFFSET)->op == IR_CONST)
        return ir_copy(r, old);
    if (ir_element_bytes(old->element) <
        ir_element_bytes(old->slot->element)) /* cast, it has more elements */
        return ir_copy(r, old);
    ir_inst *args[IR_MAX_OPERANDS];
    ir_operands(r, old, args);
    args[IR_ARG_OFFSET] = ir_resize(&r->b, IR_I32, args[IR_ARG_OFFSET]);
    old->slot->abi.narrow = true;
    return ir_build(&r->b, old, old->arg_count, args);
}

void narrow_offsets(ir_kernel *kernel, const lowering_options *options)
{
    if (options->fast && options->profile->features & KILN_FEATURE_INT64) /* else `emulate` sees to it */
        ir_rewrite(kernel, &(ir_rewriter){ 0 }, visit);
}
