/* What distribute.c shares with the files that build its pieces. */
#ifndef KILN_PASSES_LANE_BUILDER_H
#define KILN_PASSES_LANE_BUILDER_H

#include "codegen/ir/builder.h"

typedef struct {
    ir_builder b;
    ir_inst *lane, *subgroup_size;
    bool has_shuffles;
    ir_slot *pool;
    int64_t tile_words; /* the pool's words after these are for exchanges between subgroups */
} lane_builder;

/* lane_memory.c */

/* The index along an axis of what this lane holds in a register. */
ir_inst *index_of_register(lane_builder *l, const ir_layout *axis, int64_t reg);
/* Offsets are in words. */
ir_inst *load_shared(lane_builder *l, kiln_dtype element, ir_inst *offset, ir_inst *mask);
void store_shared(lane_builder *l, ir_inst *offset, ir_inst *mask, ir_inst *value);
/* One access for `count` neighbouring elements. `args` has the pointer, offset and mask. */
void load_wide(ir_builder *b, const ir_inst *model, ir_inst *const *args, int count, ir_inst **values);
void store_wide(ir_builder *b, const ir_inst *model, ir_inst *const *args, int count, ir_inst *const *values);
/* A value as one or two 32-bit words, low first, and back. */
int to_words(ir_builder *b, ir_inst *value, ir_inst **words);
ir_inst *from_words(ir_builder *b, ir_type type, ir_inst *const *words);

/* collectives.c. `old` is the instruction in tile IR; the variables are this lane's parts of its tiles. */
void build_reduce(lane_builder *l, const ir_inst *old, ir_var *result, ir_var *source);
ir_inst *build_scan(lane_builder *l, const ir_inst *old, ir_var *result, ir_var *source);

#endif
