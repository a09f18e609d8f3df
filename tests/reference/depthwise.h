/* The reference of depthwise_conv2d. It knows only nchw: tests transpose for the other layout. */
#ifndef TESTS_REFERENCE_DEPTHWISE_H
#define TESTS_REFERENCE_DEPTHWISE_H

#include "tests/reference/reference.h"

typedef struct {
    tensor x, w;          /* [N, C, H, W] and [C*M, KH, KW] */
    tensor bias, w_scale; /* absent without a type */
    int64_t stride[2], pad[4], dilation[2];
    double x_scale, y_scale; /* these and the zeros are for 8-bit types alone */
    int64_t x_zero, w_zero, y_zero;
} depthwise_problem;

test_shape depthwise_shape(const depthwise_problem *d, bool nhwc);

/* The result in either layout, which is also the one that the chain's operands broadcast to. `chain` may be
   NULL. An 8-bit element has one right value, unless f32 rounding could take it across a tie. */
expected reference_depthwise(const depthwise_problem *d, const post_chain *chain, bool nhwc);

#endif
