/* Element types: what Kiln's own parts need beyond the kiln_dtype_* functions of <kiln/kiln.h>. */
#ifndef KILN_DTYPE_H
#define KILN_DTYPE_H

#include "tiling/arena.h"

#include <kiln/kiln.h>

/* Whether a tensor can have this type, which rules out KILN_NO_TYPE and KILN_ANY*. */
static inline bool kiln_dtype_is_concrete(uint32_t dtype)
{
    return dtype >= KILN_F32 && dtype <= KILN_C64;
}

/* The concrete types that a prototype's type takes, as a set: bit d stands for the kiln_dtype d. */
uint64_t kiln_dtype_takes(uint32_t declared);

/* The names of a set's types. NULL when memory runs out. */
const char *kiln_dtype_names(uint64_t set, const char *separator, kiln_arena *arena);

/* As it is spelled in a kernel's name: "fp32", "bf16", "qu8", "i64". */
const char *kiln_dtype_kernel_name(uint32_t dtype);

/* Reads one element. Fails for a type that is no real number. */
bool kiln_dtype_read(uint32_t dtype, const void *element, double *value);

/* Write one element. They fail if the value is out of range, and for f16, bf16 and c64. */
bool kiln_dtype_write_int(uint32_t dtype, void *element, int64_t value);
bool kiln_dtype_write_float(uint32_t dtype, void *element, double value);

#endif
