/* What the front end keeps about an operator's file beside the manifest. */
#ifndef KILN_DSL_OPERATOR_H
#define KILN_DSL_OPERATOR_H

#include "dsl/front_end.h"
#include "dsl/translator.h"

typedef struct {
    enum { PARAMETER_POINTER, PARAMETER_TILING, PARAMETER_KNOB } kind;
    manifest_slot slot;
    kiln_dtype element;
    int64_t knob;
} kernel_parameter;

/* Goes with the manifest_kernel of the same index. */
typedef struct {
    const node *function;
    KILN_LIST(kernel_parameter) parameters;
} kernel_source;

/* Goes with the manifest_signature of the same index. */
typedef struct {
    unit *u;
    manifest_words flags;
    KILN_LIST(kernel_source) kernels;
    uint32_t written_variants; /* those in the file's table; an empty-output variant may follow */
} signature_source;

struct dsl_source {
    kiln_arena arena;
    CXIndex index;
    manifest_operator op;
    manifest_words files;
    KILN_LIST(signature_source) signatures;
    KILN_LIST(unit *) units;
};

/* prototype.c. Fills in the operator's name and members if it has none yet, and the signature's member types.
 */
void read_prototype(unit *u, manifest_operator *op, manifest_signature *signature);
const manifest_member *find_member(const manifest_operator *op, const char *name);
bool has_status(const manifest_operator *op);
manifest_words split_words(kiln_arena *arena, const char *text);

/* variants.c */
void read_variants(const manifest_operator *op, manifest_signature *signature, signature_source *source);

#endif
