#include "codegen/spirv/module.h"

#include <string.h>

struct spv_interned {
    SpvOp op;
    spv_id type, id;
    uint32_t count;
    spv_interned *next;
    uint32_t words[];
};

static void append(spv_module *m, spv_section section, uint32_t count, const uint32_t *words)
{
    for (uint32_t i = 0; i < count; i++)
        PUSH(m->arena, m->sections[section], words[i]);
}

static void begin(spv_module *m, spv_section section, SpvOp op, uint32_t operands)
{
    append(m, section, WORDS((operands + 1) << SpvWordCountShift | op));
}

void spv_emit(spv_module *m, spv_section section, SpvOp op, uint32_t count, const uint32_t *words)
{
    begin(m, section, op, count);
    append(m, section, count, words);
}

void spv_emit_text(spv_module *m, spv_section section, SpvOp op, uint32_t count, const uint32_t *words,
                   const char *text, uint32_t after_count, const uint32_t *after)
{
    size_t bytes = strlen(text) + 1;
    uint32_t text_count = (uint32_t)ceil_div((int64_t)bytes, 4);
    begin(m, section, op, count + text_count + after_count);
    append(m, section, count, words);
    append(m, section, text_count, memcpy(NEW(m->arena, uint32_t, text_count), text, bytes));
    append(m, section, after_count, after);
}

spv_id spv_define(spv_module *m, spv_section section, SpvOp op, spv_id type, uint32_t count,
                  const uint32_t *words)
{
    spv_id id = spv_new_id(m);
    begin(m, section, op, (type != 0) + 1 + count);
    append(m, section, type != 0, &type);
    append(m, section, 1, &id);
    append(m, section, count, words);
    return id;
}

spv_id spv_intern(spv_module *m, SpvOp op, spv_id type, uint32_t count, const uint32_t *words)
{
    uint32_t hash = op + 31 * type;
    for (uint32_t i = 0; i < count; i++)
        hash = (hash ^ words[i]) * 0x9e3779b1;
    spv_interned **bucket = &m->interned[(hash >> 16) % COUNT_OF(m->interned)];
    for (const spv_interned *old = *bucket; old; old = old->next)
        if (old->op == op && old->type == type && old->count == count &&
            (!count || memcmp(old->words, words, count * sizeof *words) == 0))
            return old->id;

    spv_interned *entry = must_alloc(m->arena, 1, sizeof *entry + count * sizeof *words);
    *entry =
        (spv_interned){ op, type, spv_define(m, SECTION_GLOBALS, op, type, count, words), count, *bucket };
    for (uint32_t i = 0; i < count; i++)
        entry->words[i] = words[i];
    *bucket = entry;
    return entry->id;
}

void spv_require(spv_module *m, SpvCapability capability)
{
    for (uint32_t i = 1; i < m->sections[SECTION_CAPABILITIES].count; i += 2)
        if (m->sections[SECTION_CAPABILITIES].at[i] == capability)
            return;
    spv_emit(m, SECTION_CAPABILITIES, SpvOpCapability, WORDS(capability));
}

uint32_t *spv_link(spv_module *m, uint32_t version, size_t *count)
{
    const uint32_t header[] = { SpvMagicNumber, version, 0, m->last_id + 1, 0 };
    *count = COUNT_OF(header);
    for (int s = 0; s < SECTION_COUNT; s++)
        *count += m->sections[s].count;
    uint32_t *words = NEW(m->arena, uint32_t, *count), *next = mempcpy(words, header, sizeof header);
    for (int s = 0; s < SECTION_COUNT; s++)
        if (m->sections[s].count)
            next = mempcpy(next, m->sections[s].at, m->sections[s].count * sizeof *words);
    return words;
}
