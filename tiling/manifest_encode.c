/* Encodes a manifest by walking the tables. Fields go out in table order and zeros are left out, so equal
   trees give equal bytes. Binaries collect apart from the tree, each distinct one once. */
#include "tiling/checksum.h"
#include "tiling/manifest_format.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned char *at;
    size_t bytes, capacity;
} growing;

typedef struct {
    manifest_code_place place;
    uint64_t checksum;
} stored_code;

typedef struct {
    growing tree, code, stored; /* the last holds a stored_code per binary */
    bool out_of_memory;
} encoder;

static void insert(encoder *e, growing *to, size_t position, const void *data, size_t bytes)
{
    if (e->out_of_memory || !bytes)
        return;
    if (to->capacity - to->bytes < bytes) {
        size_t capacity = 2 * (to->bytes + bytes);
        unsigned char *grown = realloc(to->at, capacity);
        e->out_of_memory = !grown;
        if (!grown)
            return;
        to->at = grown;
        to->capacity = capacity;
    }
    memmove(to->at + position + bytes, to->at + position, to->bytes - position);
    memcpy(to->at + position, data, bytes);
    to->bytes += bytes;
}

static void append(encoder *e, growing *to, const void *data, size_t bytes)
{
    insert(e, to, to->bytes, data, bytes);
}

static void pad(encoder *e, growing *to)
{
    append(e, to, (const char[MANIFEST_CODE_ALIGNMENT]){ 0 }, -to->bytes % MANIFEST_CODE_ALIGNMENT);
}

static manifest_code_place store_code(encoder *e, manifest_any_list code)
{
    uint64_t checksum = kiln_checksum(code.at, code.count, 0);
    const stored_code *stored = (const stored_code *)e->stored.at;
    for (size_t i = 0; i < e->stored.bytes / sizeof *stored; i++)
        if (stored[i].checksum == checksum && stored[i].place.bytes == code.count &&
            !memcmp(e->code.at + stored[i].place.offset, code.at, code.count))
            return stored[i].place;
    stored_code fresh = { { e->code.bytes, code.count }, checksum };
    append(e, &e->code, code.at, code.count);
    pad(e, &e->code);
    append(e, &e->stored, &fresh, sizeof fresh);
    return fresh.place;
}

static void put_record(encoder *e, const manifest_field *fields, const unsigned char *record);

/* Appends nothing for a value of zero. */
static void put_value(encoder *e, const manifest_field *field, const unsigned char *value)
{
    switch (field->type) {
    case FIELD_NUMBER: {
        size_t bytes = field->bytes;
        while (bytes && !value[bytes - 1])
            bytes--;
        append(e, &e->tree, value, bytes);
        break;
    }
    case FIELD_STRING: {
        const char *text;
        memcpy(&text, value, sizeof text);
        if (text)
            append(e, &e->tree, text, strlen(text) + 1);
        break;
    }
    case FIELD_CODE: {
        manifest_any_list code;
        memcpy(&code, value, sizeof code);
        if (code.count) {
            manifest_code_place place = store_code(e, code);
            append(e, &e->tree, &place, sizeof place);
        }
        break;
    }
    case FIELD_RECORD: put_record(e, field->record, value); break;
    }
}

/* The value goes first, and once its length is known the head slips in before it. */
static void put_field(encoder *e, const manifest_field *field, const unsigned char *value)
{
    size_t start = e->tree.bytes;
    put_value(e, field, value);
    size_t length = e->tree.bytes - start, used = 0;
    if (!length && !field->list)
        return;
    unsigned char head[1 + 10];
    head[used++] = field->tag;
    for (; length >= 0x80; length >>= 7)
        head[used++] = (unsigned char)(length | 0x80);
    head[used++] = (unsigned char)length;
    insert(e, &e->tree, start, head, used);
}

static void put_record(encoder *e, const manifest_field *fields, const unsigned char *record)
{
    for (const manifest_field *field = fields; field->tag; field++) {
        manifest_any_list values = { (unsigned char *)record + field->offset, 1 };
        if (field->list)
            memcpy(&values, record + field->offset, sizeof values);
        for (size_t i = 0; i < values.count; i++)
            put_field(e, field, values.at + i * field->bytes);
    }
}

unsigned char *kiln_manifest_encode(const kiln_manifest *manifest, kiln_arena *arena, size_t *bytes)
{
    encoder e = { 0 };
    manifest_header header = { .major = MANIFEST_MAJOR, .minor = MANIFEST_MINOR };
    memcpy(header.magic, MANIFEST_MAGIC, sizeof header.magic);
    append(&e, &e.tree, &header, sizeof header);
    put_record(&e, kiln_manifest_fields, (const unsigned char *)manifest);
    size_t tree_bytes = e.tree.bytes - sizeof header;
    pad(&e, &e.tree);

    header.tree_bytes = (uint32_t)tree_bytes;
    header.bytes = *bytes = e.tree.bytes + e.code.bytes;
    unsigned char *data =
        e.out_of_memory || tree_bytes > UINT32_MAX ? NULL : kiln_arena_alloc(arena, *bytes, 1);
    if (data) {
        memcpy(data, e.tree.at, e.tree.bytes);
        if (e.code.bytes)
            memcpy(data + e.tree.bytes, e.code.at, e.code.bytes);
        memcpy(data, &header, sizeof header);
        header.checksum = kiln_manifest_checksum(data, *bytes);
        memcpy(data, &header, sizeof header);
    }
    free(e.tree.at);
    free(e.code.at);
    free(e.stored.at);
    return data;
}
