/* Seeded random arrays, written as f16[8,56] or, with a half-open range, i64[100,3]:0..1024. */
#ifndef KILN_CLI_RANDOM_H
#define KILN_CLI_RANDOM_H

#include "tools/cli/elements.h"

typedef struct {
    double low, high;            /* for floats */
    any_integer least, greatest; /* for integers */
} random_range;

/* Whether the text is meant as a random array, well formed or not. */
bool random_is_meant(const char *text);

/* Gives the array its type and shape, but no data. */
int random_parse(const char *name, const char *text, npy_array *array, random_range *range);

/* Gives it data, which depend on the seed and the name. */
int random_fill(const char *name, uint64_t seed, const random_range *range, npy_array *array);

#endif
