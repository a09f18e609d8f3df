/* The CPU target leaves the GPUs' pipeline before lane IR. A block is a task that one thread runs, its tiles
   are on that thread's stack, and one level of each nest of EACH becomes a loop over vectors of turns. */
#ifndef KILN_CPU_CODEGEN_H
#define KILN_CPU_CODEGEN_H

#include "codegen/passes/pipeline.h"

/* A REDUCE becomes a nest of accumulations, and an EACH of one turn becomes its body. */
void expand_reductions(ir_kernel *kernel, const lowering_options *options);
/* Joins neighbouring EACHes, so that a tile is walked fewer times, or never stored. */
void fuse_loops(ir_kernel *kernel, const lowering_options *options);
void forward_elements(ir_kernel *kernel, const lowering_options *options);
/* Sets the `width` of each EACH: how many turns run at once, or 1. Also finds the room that arrays take. */
void choose_vectors(ir_kernel *kernel, const lowering_options *options);
/* The stack that the products' prefetches take (trails.c). */
int64_t trail_bytes(const ir_kernel *kernel);

/* A VAR_ATOMIC that stands for one step of a reduction. It gives no value, and may combine floats. */
static inline bool is_accumulation(const ir_inst *inst)
{
    return inst->op == IR_VAR_ATOMIC && inst->imm;
}

/* How values differ between neighbouring turns of one EACH (strides.c). An integer that grows by a constant
   from turn to turn has that stride; a value that all turns share has 0. */
#define VARYING INT64_MIN

enum { WIDEST_SHUFFLED_STRIDE = 4, MOST_LANES = 64 };

typedef struct {
    const ir_inst *each;
    int64_t *strides; /* by instruction id */
    bool *may_wrap;   /* likewise: the stride holds unless a 32-bit part wraps before it is extended */
    bool *per_turn;   /* by variable id: the turns' copies of a private variable may differ */
    int *declared_at; /* likewise: an instruction's id */
} turn_analysis;

turn_analysis new_turn_analysis(ir_kernel *kernel);
void analyse_turns(turn_analysis *a, const ir_inst *each);
/* Of the element that a LOAD, STORE, GET, SET or atomic touches. A variable `per_turn` is held interleaved.
 */
int64_t access_stride(const turn_analysis *a, const ir_inst *access);
/* Whether nothing but a loop over the turns can do it. */
bool needs_turn_by_turn(const turn_analysis *a, const ir_inst *inst);
bool extension_may_wrap(const turn_analysis *a, const ir_inst *narrow, bool has_sign);

static inline bool is_inside(const turn_analysis *a, const ir_inst *inst)
{
    return a->each && ir_contains(a->each, inst);
}

static inline int64_t stride_of(const turn_analysis *a, const ir_inst *inst)
{
    return is_inside(a, inst) ? a->strides[inst->id] : 0;
}

static inline bool is_per_turn(const turn_analysis *a, const ir_var *var)
{
    return var && var->turn && is_inside(a, var->turn) && a->per_turn[var->id];
}

/* Whether all turns accumulate into one element, which can then wait in a register until the loop ends. */
static inline bool has_one_target(const turn_analysis *a, const ir_inst *accumulation)
{
    for (int axis = 0; axis < accumulation->var->rank; axis++)
        if (is_inside(a, accumulation->args[axis]))
            return false;
    return true;
}

/* The turns in one vector register of 32-bit values. */
static inline int native_lanes(const kiln_profile *profile)
{
    return (int)profile->vector_bytes / 4;
}

static inline int64_t depth_of(const ir_inst *mma)
{
    return ir_var_elements(mma->source) / mma->var->extents[0];
}

static inline bool is_half(const ir_var *var)
{
    return var->element == KILN_F16 || var->element == KILN_BF16;
}

/* An element of an array is as wide as its value. */
static inline int cell_bytes(const ir_var *var)
{
    return ir_type_of(var->element) == IR_I64 ? 8 : 4;
}

#endif
