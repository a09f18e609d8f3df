/* What the operators should give, worked out in the plainest way and in double. References share no code with
   the operators, and take only valid arguments. */
#ifndef TESTS_REFERENCE_H
#define TESTS_REFERENCE_H

#include "tests/support/expected.h"

typedef struct {
    tensor indices, values, shape;
} sparse_tensor;

sparse_tensor reference_sparse_slice(sparse_tensor x, const int64_t *start, const int64_t *size);

expected reference_softmax(tensor x, int axis);

/* A chain of post-ops, for any operator that ends in one. The tensors and numbers that it names are looked up
   in `args`, which ends at the first entry without a name. */
typedef struct post_chain post_chain;
const post_chain *post_chain_parse(const char *text, const kiln_arg *args);

/* Where the chain may take a value in `x`, which is element `index` of a result with the given shape. */
range post_chain_apply(const post_chain *chain, range x, test_shape shape, int64_t index);

expected reference_post_ops(tensor x, const char *post, const kiln_arg *args);

#endif
