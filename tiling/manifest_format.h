/* What the manifest's encoder and decoder share. docs/packages.md describes the format.

   An encoding is a header, the tree, and the binaries. The tree is a record; a record is a run of fields,
   each a tag, a length and a value; a list is its field, repeated. Tables say which tag goes to which C
   member. */
#ifndef KILN_MANIFEST_FORMAT_H
#define KILN_MANIFEST_FORMAT_H

#include "tiling/manifest.h"

#define MANIFEST_MAGIC "\x89KILN\r\n\x1a"

enum { MANIFEST_MAJOR = 1, MANIFEST_MINOR = 0, MANIFEST_CODE_ALIGNMENT = 8, MANIFEST_MAX_FIELDS = 24 };

typedef struct {
    char magic[8];
    uint16_t major, minor; /* a reader refuses a later major, and skips what a later minor adds */
    uint32_t tree_bytes;
    uint64_t bytes;    /* of the whole encoding */
    uint64_t checksum; /* of all other bytes */
} manifest_header;

/* Where a binary is, counted from the first one. */
typedef struct {
    uint64_t offset, bytes;
} manifest_code_place;

typedef enum { FIELD_NUMBER, FIELD_STRING, FIELD_RECORD, FIELD_CODE } field_type;

typedef struct manifest_field manifest_field;
struct manifest_field {
    uint8_t tag; /* counts up from 1, to MANIFEST_MAX_FIELDS at most; 0 ends a table */
    uint8_t type;
    bool list, required;
    uint16_t offset, bytes; /* of the C member; for a list, the size of an item */
    const manifest_field *record;
};

/* The layout of every KILN_LIST. Copy it in and out with memcpy, since the types differ. */
typedef KILN_LIST(unsigned char) manifest_any_list;

extern const manifest_field kiln_manifest_fields[];

/* What kiln_manifest_decode returns when the fault is not the manifest's. */
extern const char kiln_manifest_no_memory[];

/* The checksum that belongs in the header of an encoding of `bytes` bytes. */
uint64_t kiln_manifest_checksum(const unsigned char *data, size_t bytes);

/* Checks that a decoded tree is consistent. Returns NULL, or what is wrong. */
const char *kiln_manifest_check(const kiln_manifest *manifest);

#endif
