/* The elements of host arrays, as numbers and as text. */
#ifndef KILN_CLI_ELEMENTS_H
#define KILN_CLI_ELEMENTS_H

#include "tools/cli/npy.h"

typedef __int128 any_integer; /* holds every i64 and every u64 */

static inline uint64_t dtype_bit(kiln_dtype dtype)
{
    return UINT64_C(1) << dtype;
}

bool dtype_is_float(kiln_dtype dtype);
bool dtype_is_integer(kiln_dtype dtype); /* bool is one, with the values 0 and 1 */
any_integer dtype_least(kiln_dtype integer);
any_integer dtype_greatest(kiln_dtype integer);

any_integer element_integer(const npy_array *array, size_t index);
double element_real(const npy_array *array, size_t index); /* of an integer array too */
void element_set_integer(npy_array *array, size_t index, any_integer value);
/* Returns the value as it was rounded. */
double element_set_real(npy_array *array, size_t index, double value);

/* A float gets six significant digits, or as many more as it takes to read back the same. */
enum { ELEMENT_TEXT_BYTES = 64 };
void element_text(const npy_array *array, size_t index, char text[ELEMENT_TEXT_BYTES]);

/* These read a decimal integer, or what strtod reads, and return the rest of the text. They return NULL if it
   starts with no such number, or with one out of range. */
const char *parse_integer(const char *text, any_integer *value);
const char *parse_real(const char *text, double *value);

/* Gives an array of known type and shape its memory. `name` is for the message. */
int array_allocate(const char *name, npy_array *array);

/* "f16[8,56]" */
const char *shape_text(kiln_dtype dtype, int rank, const int64_t *shape);

#endif
