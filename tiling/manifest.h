/* The manifest: all that a package says about itself, as a tree.

   The front end fills in operators, the compiler adds builds, the package writer encodes the tree, and the
   runtime decodes it. The encoding is tagged, so a reader skips fields it does not know and takes absent ones
   as zero; the numbers of the enums below are part of it. An absent string is NULL. */
#ifndef KILN_MANIFEST_H
#define KILN_MANIFEST_H

#include "tiling/arena.h"

#include <kiln/types.h>

#define KILN_LIST(type) \
    struct { \
        type *at; \
        uint32_t count; \
    }

typedef KILN_LIST(const char *) manifest_words;

/* A member of the prototype. Each line gives the type of its field in the operator's struct. */
typedef enum {
    MEMBER_DIM = 1,      /* int64_t, within [low, high]. If no input binds it, the prepare function must */
    MEMBER_DIMS = 2,     /* int64_t, the product of any number of neighbouring axes; one per tensor at most */
    MEMBER_DATA_DIM = 3, /* int64_t, holding its bound, the dim `other`; the run yields the real extent */
    MEMBER_IN = 4,       /* kiln_operand */
    MEMBER_OUT = 5,      /* kiln_operand. With a MEMBER_DIMS that no input binds, kiln_set_shape shapes it */
    MEMBER_HOST = 6,     /* a pointer to the elements, NULL when absent */
    MEMBER_INT = 7,      /* int64_t; the default is `low` */
    MEMBER_FLOAT = 8,    /* double; the default is `real` */
    MEMBER_INTS = 9,     /* kiln_ints */
    MEMBER_CHOICE = 10,  /* int32_t, an index into `words`; the default is 0 */
    MEMBER_STRING = 11,  /* const char *, NULL when absent */
    MEMBER_TYPE = 12,    /* uint32_t, the kiln_dtype of `type_param`; absent, the first signature that fits */
    MEMBER_FURTHER = 13, /* unused; allows up to `high` inputs under names of the caller's choosing */
    MEMBER_DATA_ERROR = 14 /* unused; `text` is the message */
} member_kind;

enum {
    MEMBER_OPTIONAL = 1 << 0, /* it has a default, or may be absent */
    MEMBER_STRIDED = 1 << 1,  /* a tensor that may have any strides >= 0 */
};

typedef struct {
    const char *name;
    uint32_t kind, flags;
    uint32_t offset;        /* of its field */
    manifest_words words;   /* a tensor's axes, each a dim's name or a decimal extent; or the choices */
    const char *type_param; /* the type parameter that it was declared with, if any */
    const char *other;      /* a data dim's bound; the input whose memory an output may share exactly */
    const char *text;
    int64_t low, high;
    double real;
    uint32_t status_entry; /* of a data dim or a data error */
} manifest_member;

/* Something about the tiling data that a build was compiled for, and that the plan must check. */
typedef enum { FACT_MULTIPLE_OF = 1, FACT_EQUALS = 2 } fact_kind;

typedef struct {
    uint32_t kind;
    uint32_t offset, bytes; /* a little-endian field of 1, 2, 4 or 8 bytes, read as unsigned */
    uint64_t value;         /* for FACT_MULTIPLE_OF, a power of two */
    const char *field;      /* its name, for messages; may be absent */
} manifest_fact;

/* Up to 8 bytes of the tiling data that host code has marked with kiln_bake. The compiler turns those that a
   kernel reads into facts. */
typedef struct {
    uint32_t offset, bytes;
    uint64_t value;
} baked_value;

typedef KILN_LIST(baked_value) baked_values;

typedef enum {
    SLOT_TENSOR = 1,
    SLOT_SCRATCH = 2,
    SLOT_FURTHER = 3,
    SLOT_STATUS = 4,
    SLOT_STATUS_TO_CLEAR = 5, /* if it is present, the kernel zeroes the status */
} slot_kind;

enum { MANIFEST_MOST_POINTERS = 32 }; /* of a launch, which has a `present` bit for each */

/* The build holds offsets in 32 bits, so the plan must check the elements spanned against this. */
#define NARROW_SLOT_ELEMENTS 0x7f000000

/* One or more neighbouring entries of kiln_kernel_args.pointers. */
typedef struct {
    uint32_t kind;
    const char *name;   /* of the member, or of the scratch */
    uint32_t pointers;  /* 1, except for SLOT_FURTHER */
    uint32_t alignment; /* in bytes, beyond the element's own; 0 for none */
    uint32_t narrow;    /* see NARROW_SLOT_ELEMENTS */
    uint32_t written;
    uint32_t texel_bytes;  /* 4, 8 or 16 if it is read through the texture unit, in texels of that size */
    uint32_t access_bytes; /* the sizes of a lane's loads and stores, ORed, for `kiln explain` */
} manifest_slot;

enum { MANIFEST_MOST_VIEWS = 4, MANIFEST_VIEW_RANK = 5, MANIFEST_VIEW_EXTENT = 1 << 30 };

/* A factor of a view's extent along axis number / 2, or for an odd number of its stride. Axis 0 is the
   innermost. */
typedef struct {
    uint32_t number;
    uint32_t offset, bytes; /* a signed field of the tiling data, of 4 or 8 bytes; or 0 for the constant */
    int64_t constant;
} manifest_term;

/* A view of a tensor, which the device's copy engine must be told of at the launch. One copy takes `rows` of
   `row_bytes`, and swizzles them by that width. */
typedef struct {
    uint32_t slot, rank, element_bytes, rows, row_bytes;
    KILN_LIST(manifest_term) terms;
} manifest_view;

/* What a kernel's machine code takes. No registers means not known: the device's driver makes that code. */
typedef struct {
    uint32_t registers;        /* per lane, of 32 bits */
    uint32_t scalar_registers; /* per subgroup */
    uint32_t private_bytes;    /* per lane, in memory: spills, and arrays with run-time indices */
} manifest_usage;

/* A kernel compiled for one isa. Of a kernel's builds the first that fits is taken. */
typedef struct {
    const char *isa;
    const char *refusal; /* why there is no binary: the knobs exceed the target, or fail a kiln_require */
    uint32_t fast;       /* it rests on facts, alignment or narrow offsets */
    uint32_t lanes, shared_bytes;
    uint64_t features;
    KILN_LIST(manifest_slot) slots;
    KILN_LIST(manifest_fact) facts;
    uint32_t tiling_by_address, tiling_inline_bytes; /* see kiln_kernel_args */
    const char *entry;                               /* the kernel's symbol in `code` */
    KILN_LIST(const unsigned char) code;             /* decoded, it points into the package, 8-byte aligned */
    uint32_t native;      /* instead of code: 1 + an index into kiln_host_code.natives */
    manifest_words tiles; /* where each tile lives, a line each, for `kiln explain` */
    manifest_usage usage;
    KILN_LIST(manifest_view) views;
    /* If set, at most so many blocks per core are launched, along x. They share the grid out among them, and
       find its extents in first_block. */
    uint32_t resident;
} manifest_build;

typedef struct {
    const char *name;
    int64_t value;
} manifest_knob;

typedef KILN_LIST(manifest_knob) manifest_knobs;

/* A kernel function with values for its knobs. Knob sets that agree on those share it. */
typedef struct {
    const char *name;
    manifest_knobs knobs; /* those it takes, and LANES and PRODUCER if those are set */
    KILN_LIST(manifest_build) builds;
} manifest_kernel;

typedef struct {
    manifest_knobs knobs;
    KILN_LIST(uint32_t) kernels; /* all that the variant may launch, as indices into the signature's */
} manifest_knob_set;

typedef struct {
    uint32_t key;
    const char *name;
    manifest_words tags;
    KILN_LIST(manifest_knob_set) knob_sets; /* at least one */
    manifest_words isas;                    /* if any are listed, it applies on those alone */
} manifest_variant;

/* An operator under one binding of its type parameters. */
typedef struct {
    KILN_LIST(uint32_t) bindings;     /* a kiln_dtype per type parameter */
    KILN_LIST(uint32_t) member_types; /* a kiln_dtype per member; KILN_NO_TYPE for those without */
    uint32_t host;                    /* an index into kiln_package_entry.hosts */
    uint32_t tiling_bytes;
    KILN_LIST(manifest_variant) variants;
    KILN_LIST(manifest_kernel) kernels;
    uint64_t source_checksum; /* of the code that it was made from; the JIT adds builds from no other */
} manifest_signature;

typedef struct {
    const char *name;
    const char *summary; /* the first paragraph of the comment that opens its file */
    manifest_words type_params;
    uint32_t struct_bytes;
    KILN_LIST(manifest_member) members;
    KILN_LIST(manifest_signature) signatures;
    uint64_t revision; /* changes with its source and with the release; tuning records are tied to it */
} manifest_operator;

typedef struct {
    const char *name;
    manifest_words targets; /* the profiles it was compiled for */
    KILN_LIST(manifest_operator) operators;
    const char *tuning; /* the text of a tuning file */
} kiln_manifest;

/* Where 16 bytes of zeros lie behind the tiling data. */
static inline uint32_t kiln_zeros_after(uint32_t tiling_bytes)
{
    return (tiling_bytes + 15) / 16 * 16;
}

/* Returns the encoding, in the arena, or NULL when memory runs out. */
unsigned char *kiln_manifest_encode(const kiln_manifest *manifest, kiln_arena *arena, size_t *bytes);

/* Checks and decodes. Returns NULL, or what is wrong. The tree lives in the arena and in `data`. */
const char *kiln_manifest_decode(const unsigned char *data, size_t bytes, kiln_arena *arena,
                                 kiln_manifest *manifest);

#endif
