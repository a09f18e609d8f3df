/* The primitives as the front end sees them: calls of functions that have no body. dsl/primitives.c gives
   each its meaning. A variadic argument keeps its own type there. */
#ifndef KILN_DSL_MARKERS_H
#define KILN_DSL_MARKERS_H

#include <kiln/types.h>

#define KILN_TILE_(tile) 1, &(tile)
#define KILN_RESULT_(variable) 0, &(variable)
#define KILN_SCALAR_(value) (value)
#define KILN_WORD_AT_(pointer) (pointer)
#define KILN_EACH_(index, count) for (const KILN_INDEX_TYPE_(count) index = kiln_each_(count);;)

int64_t kiln_block_(int axis);
int64_t kiln_each_(int64_t count);
void kiln_load_(int must_be_array, ...);
void kiln_store_(int must_be_array, ...);
void kiln_fill_(int must_be_array, ...);
void kiln_reduce_(int must_be_array, ...);
void kiln_scan_(int must_be_array, ...);
void kiln_mma_(int must_be_array, ...);
int kiln_stages_(int stages);
uint32_t kiln_atomic_(int kind, const void *pointer, uint32_t value, uint32_t expected);
void kiln_require_(bool condition, const char *text);
void kiln_texels_(const void *pointer, bool condition);
void kiln_prefetch_(const void *pointer);
void *kiln_status_(void);

#endif
