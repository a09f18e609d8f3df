/* Tensors in host memory, for tests and references. Their memory comes from test_alloc. */
#ifndef TESTS_TENSOR_H
#define TESTS_TENSOR_H

#include "tests/support/support.h"

#include <kiln/kiln.h>

typedef struct {
    int rank;
    int64_t at[KILN_MAX_RANK];
} test_shape;

#define SHAPE(...) ((test_shape){ TEST_COUNT(((int64_t[]){ __VA_ARGS__ })), { __VA_ARGS__ } })
#define SCALAR ((test_shape){ 0 })

int64_t shape_count(test_shape shape);
bool shape_equal(test_shape a, test_shape b);
const char *shape_text(test_shape shape);                /* "[2, 3]" */
test_shape shape_place(test_shape shape, int64_t index); /* the coordinates of a row-major index */

typedef struct {
    kiln_dtype dtype;
    test_shape shape;
    const int64_t *strides; /* in elements; NULL for dense and row-major */
    void *data;
} tensor;

tensor tensor_zeros(kiln_dtype dtype, test_shape shape);
tensor tensor_of(kiln_dtype dtype, test_shape shape, const double *values);
tensor tensor_filled(kiln_dtype dtype, test_shape shape, double value);
tensor tensor_random(kiln_dtype dtype, test_shape shape, double low, double high);
tensor tensor_random_bits(kiln_dtype dtype, test_shape shape);
tensor tensor_converted(tensor from, kiln_dtype dtype);
tensor tensor_reshaped(tensor dense, test_shape shape);
tensor tensor_view(tensor dense, test_shape shape, test_shape strides); /* of the same memory */

#define VECTOR(dtype, ...) \
    tensor_of(dtype, SHAPE(TEST_COUNT(((double[]){ __VA_ARGS__ }))), (double[]){ __VA_ARGS__ })

/* Elements by their row-major index. Setting a float rounds to f32 and from there to the type, as kernels do.
 */
void *tensor_at(const tensor *t, int64_t index);
double tensor_get(const tensor *t, int64_t index);
void tensor_set(const tensor *t, int64_t index, double value);

/* The element that NumPy's broadcasting puts at `index` of the shape `whole`. */
double tensor_get_broadcast(const tensor *t, test_shape whole, int64_t index);

kiln_arg tensor_arg(const char *name, tensor t);
tensor tensor_from_arg(const kiln_arg *arg);

/* Every test draws the same sequence, wherever it runs. */
uint64_t random_bits(void);
int64_t random_below(int64_t limit);

#endif
