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

/* A weight or bias without data is absent. */
expected reference_norm(tensor x, tensor weight, tensor bias, double eps, bool centred);

/* Bit d of `axes` says whether axis d is reduced. */
expected reference_reduce(tensor x, const char *kind, unsigned axes, bool keep_dims);

typedef struct {
    double scale, zero;
} quantisation;

/* <name>_scale and <name>_zero, or 1 and 0. `args` ends at the first entry without a name. */
quantisation quantisation_in(const kiln_arg *args, const char *name);

/* The real values of a tensor; and what an element may hold for a real value. Floats ignore `q`. */
tensor tensor_real(tensor t, quantisation q);
void expected_set_real(const expected *e, int64_t index, range real, quantisation q);

expected reference_convert(tensor x, kiln_dtype to, const kiln_arg *args);

/* A chain of post-ops, for any operator that ends in one. The tensors and numbers that it names are looked up
   in `args`, which ends at the first entry without a name. */
typedef struct post_chain post_chain;
const post_chain *post_chain_parse(const char *text, const kiln_arg *args);

/* Where the chain may take a value in `x`, which is element `index` of a result with the given shape. */
range post_chain_apply(const post_chain *chain, range x, test_shape shape, int64_t index);

expected reference_post_ops(tensor x, const char *post, const kiln_arg *args);

#endif
