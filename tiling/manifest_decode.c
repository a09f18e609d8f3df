/* Decodes a manifest by walking the tables. Nothing in the bytes is believed: this file checks every length
   and offset, and then manifest_check.c checks what the tree says. Strings and binaries are not copied. */
#include "tiling/manifest_format.h"

#include <inttypes.h>
#include <string.h>

#define DAMAGED "the manifest is damaged: "

const char kiln_manifest_no_memory[] = "out of memory";

typedef struct {
    const unsigned char *at;
    size_t bytes;
} span;

typedef struct {
    kiln_arena *arena;
    span code;
} decoder;

/* Takes the next field off a record that is not empty. */
static bool take_field(span *record, uint8_t *tag, span *value)
{
    size_t used = 1;
    uint64_t length = 0;
    for (int shift = 0;; shift += 7) {
        if (used == record->bytes || shift > 28)
            return false;
        length |= (uint64_t)(record->at[used] & 0x7f) << shift;
        if (record->at[used++] < 0x80)
            break;
    }
    if (length > record->bytes - used)
        return false;
    *tag = record->at[0];
    *value = (span){ record->at + used, length };
    *record = (span){ value->at + length, record->bytes - used - length };
    return true;
}

static const char *get_record(decoder *d, const manifest_field *fields, span from, unsigned char *record);

static const char *get_value(decoder *d, const manifest_field *field, span from, unsigned char *value)
{
    switch (field->type) {
    case FIELD_NUMBER:
        if (from.bytes > field->bytes)
            return DAMAGED "a number is too wide";
        memcpy(value, from.at, from.bytes);
        return NULL;
    case FIELD_STRING:
        if (!from.bytes || from.at[from.bytes - 1])
            return DAMAGED "a string has no end";
        memcpy(value, &from.at, sizeof from.at);
        return NULL;
    case FIELD_CODE: {
        manifest_code_place place = { UINT64_MAX, 0 };
        if (from.bytes == sizeof place)
            memcpy(&place, from.at, sizeof place);
        if (place.offset > d->code.bytes || place.bytes > d->code.bytes - place.offset ||
            place.bytes > UINT32_MAX || place.offset % MANIFEST_CODE_ALIGNMENT)
            return DAMAGED "a binary is out of place";
        manifest_any_list code = { (unsigned char *)d->code.at + place.offset, (uint32_t)place.bytes };
        memcpy(value, &code, sizeof code);
        return NULL;
    }
    default: return get_record(d, field->record, from, value);
    }
}

/* Two passes: the first counts the fields, so that the second can fill lists of the right size. Tags in a
   table count up from 1, and those past its end are a later release's. */
static const char *get_record(decoder *d, const manifest_field *fields, span from, unsigned char *record)
{
    unsigned known = 0;
    while (fields[known].tag)
        known++;
    uint32_t counts[MANIFEST_MAX_FIELDS] = { 0 };
    unsigned char *next[MANIFEST_MAX_FIELDS] = { 0 };
    uint8_t tag;
    span value;

    for (span rest = from; rest.bytes;) {
        if (!take_field(&rest, &tag, &value) || !tag)
            return DAMAGED "a field overruns its record";
        if (tag <= known)
            counts[tag - 1]++;
    }
    for (unsigned i = 0; i < known; i++) {
        next[i] = record + fields[i].offset;
        if (!fields[i].list && (counts[i] > 1 || counts[i] < fields[i].required))
            return counts[i] ? DAMAGED "a field is repeated" : DAMAGED "a name is missing";
        if (fields[i].list && counts[i]) {
            manifest_any_list list = { kiln_arena_alloc(d->arena, counts[i], fields[i].bytes), counts[i] };
            if (!list.at)
                return kiln_manifest_no_memory;
            memcpy(next[i], &list, sizeof list);
            next[i] = list.at;
        }
    }
    for (span rest = from; rest.bytes && take_field(&rest, &tag, &value);) {
        if (!tag || tag > known)
            continue;
        const char *problem = get_value(d, &fields[tag - 1], value, next[tag - 1]);
        if (problem)
            return problem;
        next[tag - 1] += fields[tag - 1].bytes;
    }
    return NULL;
}

static const char *or_no_memory(const char *text)
{
    return text ? text : kiln_manifest_no_memory;
}

const char *kiln_manifest_decode(const unsigned char *data, size_t bytes, kiln_arena *arena,
                                 kiln_manifest *manifest)
{
    *manifest = (kiln_manifest){ 0 };
    manifest_header header;
    if (!data || bytes < sizeof header || memcmp(data, MANIFEST_MAGIC, sizeof header.magic))
        return "it has no Kiln manifest";
    memcpy(&header, data, sizeof header);
    if (header.major > MANIFEST_MAJOR)
        return or_no_memory(kiln_arena_format(
            arena,
            "it was made by a later release of Kiln: its format is %u, and this runtime reads up to %d",
            header.major, MANIFEST_MAJOR));
    if (header.bytes > bytes)
        return or_no_memory(kiln_arena_format(
            arena, "the manifest is truncated: it has %zu of its %" PRIu64 " bytes", bytes, header.bytes));
    uint64_t code_start = sizeof header + header.tree_bytes + -header.tree_bytes % MANIFEST_CODE_ALIGNMENT;
    if (code_start > header.bytes || header.checksum != kiln_manifest_checksum(data, header.bytes))
        return DAMAGED "its checksum is wrong";
    if ((uintptr_t)data % MANIFEST_CODE_ALIGNMENT && !(data = kiln_arena_copy(arena, data, header.bytes)))
        return kiln_manifest_no_memory;

    decoder d = { arena, { data + code_start, header.bytes - code_start } };
    span tree = { data + sizeof header, header.tree_bytes };
    const char *problem = get_record(&d, kiln_manifest_fields, tree, (unsigned char *)manifest);
    if (!problem && (problem = kiln_manifest_check(manifest)))
        problem = or_no_memory(kiln_arena_format(arena, DAMAGED "%s", problem));
    if (problem)
        *manifest = (kiln_manifest){ 0 };
    return problem;
}
