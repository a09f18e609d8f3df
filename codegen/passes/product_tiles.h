/* Tiles that lie as a matrix unit wants them. */
#ifndef KILN_PASSES_PRODUCT_TILES_H
#define KILN_PASSES_PRODUCT_TILES_H

#include "codegen/ir/builder.h"

ir_var *declare_laid_out(ir_builder *b, const ir_var *like, ir_layout rows, ir_layout columns);
/* A `from` of one axis has a value for each row. */
void copy_matrix(ir_builder *b, ir_var *to, ir_var *from, bool adding);
/* Gives a laid out tile in registers if it is cooperative matrices, and else as those. */
ir_var *convert_tile(ir_builder *b, const matrix_unit *unit, ir_var *from);

#endif
