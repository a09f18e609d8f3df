/* A SPIR-V module under construction: its sections, its ids, and one copy of each type and constant. */
#ifndef KILN_SPIRV_MODULE_H
#define KILN_SPIRV_MODULE_H

#include "codegen/support.h"
#include "tiling/manifest.h"

#include <spirv/unified1/spirv.h>

typedef uint32_t spv_id;

/* In the order that the specification lays down. */
typedef enum {
    SECTION_CAPABILITIES,
    SECTION_EXTENSIONS,
    SECTION_HEADER,
    SECTION_DECORATIONS,
    SECTION_GLOBALS,
    SECTION_LOCALS,
    SECTION_CODE,
    SECTION_COUNT
} spv_section;

typedef struct spv_interned spv_interned;

typedef struct {
    kiln_arena *arena;
    KILN_LIST(uint32_t) sections[SECTION_COUNT];
    spv_id last_id;
    spv_interned *interned[256];
} spv_module;

#define WORDS(...) \
    (uint32_t)COUNT_OF(((const uint32_t[]){ __VA_ARGS__ })), ((const uint32_t[]){ __VA_ARGS__ })

static inline spv_id spv_new_id(spv_module *m)
{
    return ++m->last_id;
}

void spv_emit(spv_module *m, spv_section section, SpvOp op, uint32_t count, const uint32_t *words);
/* An instruction with a string between its other operands. */
void spv_emit_text(spv_module *m, spv_section section, SpvOp op, uint32_t count, const uint32_t *words,
                   const char *text, uint32_t after_count, const uint32_t *after);
/* An instruction with a result, which this returns. `type` is 0 for one that has none, such as a type. */
spv_id spv_define(spv_module *m, spv_section section, SpvOp op, spv_id type, uint32_t count,
                  const uint32_t *words);
/* The same for a type or a constant, made only once. */
spv_id spv_intern(spv_module *m, SpvOp op, spv_id type, uint32_t count, const uint32_t *words);
void spv_require(spv_module *m, SpvCapability capability);

/* The finished words. */
uint32_t *spv_link(spv_module *m, uint32_t version, size_t *count);

#endif
