/* max_pool2d and max_unpool2d, worked out in the plainest way. */
#ifndef TESTS_REFERENCE_POOLING_H
#define TESTS_REFERENCE_POOLING_H

#include "tests/support/expected.h"

typedef enum { BY_PLANE, BY_BATCH, BY_TENSOR } index_mode;

/* Pairs are (h, w), and pads (top, left, bottom, right). */
typedef struct {
    int64_t kernel[2], stride[2], pad[4], dilation[2];
    bool ceil_mode, nhwc;
    index_mode mode;
} pooling;

typedef struct {
    tensor y, indices;
    const char *refusal; /* words of it, if the window is not valid */
} pooled;

test_shape image_shape(bool nhwc, int64_t n, int64_t c, int64_t h, int64_t w);
pooled reference_max_pool2d(tensor x, const pooling *p, kiln_dtype index_type);
tensor reference_max_unpool2d(tensor x, tensor indices, const pooling *p, test_shape shape, double zero);

#endif
