/* What distribute.c shares with the files that build its pieces. */
#ifndef KILN_PASSES_LANE_BUILDER_H
#define KILN_PASSES_LANE_BUILDER_H

#include "codegen/ir/builder.h"

enum { MOST_WORDS = 4, MOST_WIDTH = 16 }; /* of one access, and its elements */

typedef struct {
    ir_builder b;
    ir_inst *lane, *subgroup_size;
    bool has_shuffles;
    ir_slot *pool;
    int64_t tile_words; /* the pool's words after these are for exchanges between subgroups */
} lane_builder;

/* lane_memory.c */

/* A field of the lane's id. */
ir_inst *lane_bits(lane_builder *l, int shift, int bits);
/* The index along an axis of what this lane holds in a register. */
ir_inst *index_of_register(lane_builder *l, const ir_layout *axis, int64_t reg);
/* Offsets are in words. */
ir_inst *load_shared(lane_builder *l, kiln_dtype element, ir_inst *offset, ir_inst *mask);
void store_shared(lane_builder *l, ir_inst *offset, ir_inst *mask, ir_inst *value);
/* One access for `count` neighbouring elements, or words. `args` has the pointer, offset and mask. */
void load_wide(ir_builder *b, const ir_inst *model, ir_inst **args, int count, ir_inst **values);
void store_wide(ir_builder *b, const ir_inst *model, ir_inst **args, int count, ir_inst *const *values);
void load_words(ir_builder *b, ir_slot *slot, ir_inst *const *args, int count, ir_inst **words);
void store_words(ir_builder *b, ir_slot *slot, ir_inst *const *args, int count, ir_inst *const *words);
/* Between words and `count` elements that take `bytes` each. The latter returns the number of words. */
void unpack_words(ir_builder *b, kiln_dtype element, int bytes, ir_inst *const *words, int count,
                  ir_inst **values);
int pack_words(ir_builder *b, int bytes, ir_inst *const *values, int count, ir_inst **words);
/* A value as one or two 32-bit words, low first, and back. */
int to_words(ir_builder *b, ir_inst *value, ir_inst **words);
ir_inst *from_words(ir_builder *b, ir_type type, ir_inst *const *words);

/* shared_tiles.c. An access takes one element, or neighbours that make whole words. */

/* The offset of the word that holds an element. */
ir_inst *shared_word_at(ir_builder *b, const ir_var *tile, ir_inst *const *indices);
void load_tile(lane_builder *l, const ir_var *tile, ir_inst *const *indices, int count, ir_inst *mask,
               ir_inst **values);
void load_tile_words(lane_builder *l, const ir_var *tile, ir_inst *const *indices, int count, ir_inst *mask,
                     ir_inst **words);
void store_tile(lane_builder *l, const ir_var *tile, ir_inst *const *indices, int count, ir_inst *mask,
                ir_inst *const *values);

/* collectives.c and lane_products.c. `old` is the instruction in tile IR; the variables are this lane's parts
 * of its tiles. */
void build_reduce(lane_builder *l, const ir_inst *old, ir_var *result, ir_var *source);
ir_inst *build_scan(lane_builder *l, const ir_inst *old, ir_var *result, ir_var *source);
/* `a` is NULL if that factor is in shared memory. */
void build_product(lane_builder *l, const ir_inst *old, ir_var *sums, ir_var *a, ir_inst *const *ring_places);
/* MMA_FINISH, MMA_HOLD or MMA_SCALE. `probe` is its operand, or NULL. */
void tend_product(lane_builder *l, const ir_inst *old, ir_var *sums, ir_var *source, ir_inst *probe);

/* fragment_lanes.c */

ir_inst *probe_fragments(lane_builder *l, const ir_inst *old);

#endif
