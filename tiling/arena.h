/* Memory that is freed all at once. */
#ifndef KILN_ARENA_H
#define KILN_ARENA_H

#include <stdarg.h>
#include <stddef.h>

typedef struct arena_chunk arena_chunk;

/* A zeroed arena is empty and ready. */
typedef struct kiln_arena {
    arena_chunk *chunks;
} kiln_arena;

/* Zeroed memory, aligned to 16 bytes. All of these return NULL when memory runs out or a size overflows. */
void *kiln_arena_alloc(kiln_arena *arena, size_t count, size_t size);
void *kiln_arena_copy(kiln_arena *arena, const void *data, size_t bytes);
char *kiln_arena_vformat(kiln_arena *arena, const char *format, va_list values);
__attribute__((format(printf, 2, 3))) char *kiln_arena_format(kiln_arena *arena, const char *format, ...);
void kiln_arena_free(kiln_arena *arena);

#endif
