/* What an output may hold. All of the suite's tolerances are here.

   Integers and copies are compared bit for bit. For a computed float, a reference works out in double the
   range in which a sound f32 computation lands. Both ends are then rounded to the output's type, so an f16 or
   bf16 result is nearly always held to one value, and to two neighbours when it lies close to half way. A NaN
   or an infinity must be just that; the sign of a zero and the payload of a NaN are free. */
#ifndef TESTS_EXPECTED_H
#define TESTS_EXPECTED_H

#include "tests/support/tensor.h"

/* Relative errors. */
#define ERROR_OF_ROUNDING 0x1p-23 /* one f32 operation, fused with the next or not */
#define ERROR_OF_FUNCTION 1e-5    /* exp, erf, a quotient or a long sum */

/* A difference keeps the error of its terms: this much, relative to them. */
#define ERROR_OF_CANCELLING 0x1p-21

/* A result below this may come of a subnormal f32, which a device is free to flush to zero. */
#define UNDERFLOW 1e-35

typedef struct {
    double low, high; /* both NaN, or neither */
} range;

/* A value within a relative error, that came from subtracting terms of the size `cancelled`. */
range range_around(double value, double relative, double cancelled);

typedef struct {
    tensor low, high; /* without `high`, the very bits of `low` */
} expected;

expected exactly(tensor t);
expected expected_ranges(kiln_dtype dtype, test_shape shape);
void expected_set(const expected *e, int64_t index, range r);

/* For values that came from elsewhere, whose cancelled terms are taken to be of the size 1. */
expected roughly(tensor values, kiln_dtype dtype);

/* NULL, or how the first wrong element differs and how many more do. The types and shapes must agree. */
const char *expected_mismatch(const expected *e, const tensor *found);

#endif
