/* 64-bit integer arithmetic on pairs of i32s. */
#ifndef KILN_PASSES_PAIRS_H
#define KILN_PASSES_PAIRS_H

#include "codegen/ir/builder.h"

typedef struct {
    ir_inst *low, *high;
} pair;

/* The 64-bit variable in which a pair is kept. */
typedef struct {
    ir_var *low, *high;
} pair_var;

pair pair_const(ir_builder *b, int64_t value);
pair pair_select(ir_builder *b, ir_inst *condition, pair then, pair otherwise);
/* Any opcode that takes two integers and gives one. A shift takes its count from y.low. */
pair pair_binary(ir_builder *b, ir_op op, pair x, pair y);
ir_inst *pair_compare(ir_builder *b, ir_op op, pair x, pair y);
ir_inst *pair_to_float(ir_builder *b, pair x, bool is_signed);
pair pair_from_float(ir_builder *b, ir_inst *x, bool is_signed);

pair_var pair_declare(ir_builder *b, ir_var model);
pair pair_get(ir_builder *b, pair_var var, ir_inst *const *indices);
void pair_set(ir_builder *b, pair_var var, ir_inst *const *indices, pair value);

#endif
