/* What the forms of an MMA share. A subgroup's sums are blocks of the unit's m x n. */
#ifndef KILN_PASSES_LANE_PRODUCTS_H
#define KILN_PASSES_LANE_PRODUCTS_H

#include "codegen/passes/lane_builder.h"

enum { MOST_PIECE_WORDS = 8 };

/* One of the two factors, seen as lines along k: the rows of a, or the columns of b. */
typedef struct {
    const ir_var *tile;
    ir_var *registers; /* this lane's part, if the tile is not in shared memory */
    ir_inst *ring_place;
    const ir_layout *axis; /* of the sums, along which its lines lie */
    bool k_is_last;
} factor;

typedef struct {
    lane_builder *l;
    ir_builder *b;
    const ir_inst *old;
    const matrix_unit *unit;
    ir_var *sums;
    factor a, other;
    int64_t depth, row_registers, column_registers;
} product;

/* What a lane hands the unit of one block's lines, for one step along k. */
typedef struct {
    ir_inst *words[2][MOST_PIECE_WORDS]; /* by line */
    int lines, count;
} piece;

static inline ir_inst *get_register(ir_builder *b, ir_var *var, int64_t reg)
{
    return ir_get(b, var, (ir_inst *[]){ ir_i32(b, reg) });
}

static inline void set_register(ir_builder *b, ir_var *var, int64_t reg, ir_inst *value)
{
    ir_set(b, var, (ir_inst *[]){ ir_i32(b, reg) }, value);
}

/* lane_products.c */

ir_inst *const *factor_indices(const factor *f, ir_inst *line, ir_inst *k, ir_inst *room[3]);
ir_inst *factor_word(const product *p, const factor *f, ir_inst *line, ir_inst *k);
/* The first line of a subgroup's block with this number, and how many it has. */
ir_inst *block_start(const product *p, const factor *f, int64_t block);
int64_t block_count(const product *p, const factor *f);

/* product_pieces.c */

piece fetch_piece(const product *p, const factor *f, int64_t block, int64_t k);
/* Lists a piece's words in `args`, and returns their number. */
int add_piece(ir_inst **args, const piece *from);
/* Runs `model` on `count` operands and the sums of one instruction, and takes its result for those. */
void update_sums(const product *p, ir_inst model, ir_inst **args, int count, int64_t block,
                 int64_t first_column);
ir_inst multiplication(const product *p, int64_t width);
void multiply_pieces(const product *p);

/* product_warp_groups.c */

void multiply_in_background(const product *p);
/* `how` is the imm of MATRIX_SYNC. */
void sync_sums(const product *p, int64_t how);

/* product_fragments.c */

ir_inst *get_fragment(const product *p, ir_var *fragments, int64_t number);
void set_fragment(const product *p, ir_var *fragments, int64_t number, ir_inst *matrix);
void multiply_fragments(const product *p);
void hold_fragments(product *p);
void scale_fragments(const product *p, ir_var *scales);

/* fragment_lanes.c */

/* From `source` to p->sums, of which one is fragments and the other registers. */
void convert_fragments(const product *p, ir_var *source, ir_inst *probe);

/* product_scalars.c */

void multiply_scalars(const product *p);

#endif
