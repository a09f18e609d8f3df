/* The harness's inner half: one plan, run on poisoned buffers and checked. */
#ifndef TESTS_GUARDED_RUN_H
#define TESTS_GUARDED_RUN_H

#include "tests/support/harness.h"

/* `aligned` tensors start at a multiple of 16 bytes and no more, the others one element past such a place.
   Returns NULL, or the first thing that is wrong. */
const char *guarded_run(const test_case *c, const kiln_plan *plan, bool aligned, kiln_device *device,
                        kiln_stream *stream);

#endif
