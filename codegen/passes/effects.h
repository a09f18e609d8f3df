/* What an instruction of tile IR does to memory that several turns can reach: slots, and arrays. Needs
 * ir_number. */
#ifndef KILN_PASSES_EFFECTS_H
#define KILN_PASSES_EFFECTS_H

#include "codegen/ir/ir.h"

enum { READS = 1, WRITES = 2 };

typedef struct {
    int resource; /* below resource_count: a variable's id, or a number for a slot and those that may alias it
                   */
    unsigned how; /* 0 if it touches none */
} effect;

static inline int resource_count(const ir_kernel *kernel)
{
    return kernel->var_count + (int)kernel->slots.count;
}

static inline effect effect_of(const ir_kernel *kernel, const ir_inst *inst)
{
    unsigned how = inst->op == IR_GET || inst->op == IR_LOAD            ? READS
                   : inst->op == IR_SET || inst->op == IR_STORE         ? WRITES
                   : inst->op == IR_ATOMIC || inst->op == IR_VAR_ATOMIC ? READS | WRITES
                                                                        : 0;
    if (!how || inst->var)
        return (effect){ how ? inst->var->id : 0, how };
    const ir_slot *slot = inst->slot;
    return (effect){ kernel->var_count + (int)min64(slot->id, slot->aliases ? slot->aliases->id : slot->id),
                     how };
}

static inline bool is_tile(const ir_var *var)
{
    return var && var->rank > 0 && !var->turn;
}

static inline bool writes_register_tile(const ir_inst *inst)
{
    return inst->op == IR_SET && is_tile(inst->var) && !inst->var->shared;
}

#endif
