/* How long a matrix unit can keep a product's tiles to itself. */
#ifndef KILN_PASSES_PRODUCT_SPANS_H
#define KILN_PASSES_PRODUCT_SPANS_H

#include "codegen/ir/ir.h"

/* The outermost loop around the MMA in which nothing else touches its sums; or the MMA. With `scaling`, nests
   that scale their rows do not count, if the sums are zero before that loop. */
const ir_inst *span_of_sums(const ir_inst *mma, bool scaling);
/* If the instruction is a nest that multiplies each row of `sums` by an element of a tile, gives that tile.
 */
const ir_var *row_scales_in(const ir_inst *nest, const ir_var *sums);
/* The outermost loop around the MMA that leaves its first factor as it is, or NULL. */
const ir_inst *span_of_factor(const ir_inst *mma);

/* Whether the last thing to touch the tile, in the statement's own block, filled it with zeros. */
bool is_zero_before(const ir_inst *statement, const ir_var *sums);

#endif
