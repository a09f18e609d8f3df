/* What is to become of a tile_pipeline: loaders.c decides it, and rings.c builds it. */
#ifndef KILN_PASSES_LOADERS_H
#define KILN_PASSES_LOADERS_H

#include "codegen/passes/pipeline.h"

enum { MOST_REGISTER_SETS = 3 };

typedef struct {
    const ir_inst *loop;
    bool *ahead;          /* by id: an instruction at the top of the body that can run for a later turn */
    const ir_var **fills; /* by id: a loader's tile */
    KILN_LIST(const ir_var *) tiles;
    bool background;        /* the loaders become copies that run in the background */
    int stages;             /* places in each ring */
    int register_sets;      /* otherwise, turns that wait in registers */
    bool loads_last;        /* and their loads end a turn, as soon as the registers are free */
    const ir_inst *lagging; /* the MMA that runs in the background */
    bool loads_under_it;    /* it ends with its turn, after the loads have started; else in the next one */
} pipeline;

/* Returns false if it should stay a plain loop. Needs ir_number. */
bool plan_pipeline(const ir_kernel *kernel, const lowering_options *options, const ir_inst *loop,
                   pipeline *pl);

/* The load whose value a SET puts in a tile as it is, or NULL. */
const ir_inst *copied_load(const ir_inst *set);
bool is_ring(const pipeline *pl, const ir_var *var);

#endif
