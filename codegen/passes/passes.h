/* The passes, a file each. pipeline.c has their order. */
#ifndef KILN_PASSES_H
#define KILN_PASSES_H

#include "codegen/passes/pipeline.h"

/* An EACH that one lane runs alone is unrolled up to this count, so its index is a constant in the end. */
enum { MOST_UNROLLED_TURNS = 256 };

/* Forwards variables' values, unrolls loops, turns small branches into selects and masks. */
void simplify(ir_kernel *kernel, const lowering_options *options);
void remove_dead_code(ir_kernel *kernel, const lowering_options *options);
/* Whole-tile loads, stores and fills become EACH nests. */
void expand_tiles(ir_kernel *kernel, const lowering_options *options);
/* Chooses the matrix unit for each MMA, and the layouts of its tiles. */
void plan_products(ir_kernel *kernel, const lowering_options *options);
/* With the knob PRODUCER, a pipeline's loads go to a lane of their own. */
void add_producer(ir_kernel *kernel, const lowering_options *options);
/* The loads of a tile_pipeline move ahead, into rings of tiles. */
void build_rings(ir_kernel *kernel, const lowering_options *options);
/* In a fast build, offsets become 32 bits wide. */
void narrow_offsets(ir_kernel *kernel, const lowering_options *options);
/* Marks the accesses that neighbouring turns can share. */
void vectorise(ir_kernel *kernel, const lowering_options *options);
/* Whether a fast build will be able to share this load. Needs ir_number. */
bool can_be_wide(const ir_kernel *kernel, const ir_inst *load);
/* Whether it is so whatever the tiling data holds. `of` is a power of two. */
bool is_known_multiple(const ir_inst *x, int64_t of);
/* Decides which lane runs which turn, and where each tile lives. */
void choose_layouts(ir_kernel *kernel, const lowering_options *options);
void allocate_shared(ir_kernel *kernel, const lowering_options *options);
void insert_barriers(ir_kernel *kernel, const lowering_options *options);
/* From the block's program to a lane's. */
void distribute(ir_kernel *kernel, const lowering_options *options);
/* A loop that converts cooperative matrices is built apart for devices where that is direct. */
void unswitch_loops(ir_kernel *kernel, const lowering_options *options);
void hoist_invariants(ir_kernel *kernel, const lowering_options *options);
/* The last cooperative products of a pipeline's turn move past its barrier. */
void overlap_products(ir_kernel *kernel, const lowering_options *options);
/* Two warp groups of a fed loop take turns at what lies between its products. */
void alternate_groups(ir_kernel *kernel, const lowering_options *options);
/* A kernel that leaves the status alone zeroes it on request. */
void clear_status(ir_kernel *kernel, const lowering_options *options);
/* Does without what the profile lacks. */
void emulate(ir_kernel *kernel, const lowering_options *options);
/* Moves constant offsets into the accesses, lays out the arguments, and checks the profile's limits. */
void finish(ir_kernel *kernel, const lowering_options *options);

/* Whether a producer does the loop's loads. */
static inline bool is_fed(const ir_inst *loop)
{
    ir_each(inst, loop->blocks)
        if (inst->op == IR_PHASE_WAIT)
            return true;
    return false;
}

static inline int words_of(kiln_dtype element)
{
    return ir_type_of(element) == IR_I64 ? 2 : 1;
}

/* What an element, a row and the whole of a tile take in shared memory. */
static inline int shared_bytes_of(const ir_var *tile)
{
    return tile->packed ? ir_element_bytes(tile->element) : 4 * words_of(tile->element);
}

static inline int64_t shared_pitch(const ir_var *tile)
{
    return tile->pitch ?: tile->extents[tile->rank - 1];
}

/* In words. A swizzle repeats after 8 rows. */
static inline int64_t shared_alignment(const ir_var *tile)
{
    return tile->swizzle ? 2 * tile->swizzle : 4;
}

static inline int64_t shared_words_in(const ir_var *tile)
{
    return ir_var_elements(tile) / tile->extents[tile->rank - 1] * shared_pitch(tile) *
           shared_bytes_of(tile) / 4;
}

#endif
