/* Builds a loop that branches on probes twice: once for where all have succeeded, and once for where none is
   trusted. A driver schedules nothing across such a branch, which would cost attention a fifth of its speed.
 */
#include "codegen/ir/rewrite.h"
#include "codegen/passes/passes.h"

#include <string.h>

static bool tests_probe(const ir_inst *inst)
{
    return inst->op == IR_IF && inst->args[0]->op == IR_MATRIX_VOTE;
}

static ir_inst *visit(ir_rewriter *r, const ir_inst *old)
{
    if (old->op != IR_FOR || old->parent->owner)
        return ir_copy(r, old);
    ir_builder *b = &r->b;
    KILN_LIST(int) probes = { 0 };
    ir_inst *all = ir_bool(b, true);
    ir_each_nested(inst, old->blocks)
        if (tests_probe(inst)) {
            PUSH(b->kernel->arena, probes, inst->args[0]->id);
            all = ir_binary(b, IR_AND, all, ir_operand(r, inst, 0));
        }
    if (!probes.count)
        return ir_copy(r, old);
    ir_inst **const values = r->values, **const assumed = NEW(b->kernel->arena, ir_inst *, old->last_id + 1);
    r->values = memcpy(assumed, values, (size_t)old->id * sizeof *values);
    ir_begin(b, IR_IF, all);
    for (int succeeded = 1; succeeded >= 0; succeeded--) {
        for (uint32_t i = 0; i < probes.count; i++)
            assumed[probes.at[i]] = ir_bool(b, succeeded);
        ir_copy(r, old);
        ir_second_block(b);
    }
    ir_end(b);
    r->values = values;
    return NULL;
}

void unswitch_loops(ir_kernel *kernel, const lowering_options *options)
{
    (void)options;
    ir_each_nested(inst, kernel->body)
        if (tests_probe(inst) && ir_enclosing_loop(inst))
            return ir_rewrite(kernel, &(ir_rewriter){ 0 }, visit);
}
