/* A schedule is what planning decides: the tensors, the variant, its tiling data, launches and workspace.
   It speaks of a profile, never of a device; the runtime adds that. */
#ifndef KILN_SCHEDULE_H
#define KILN_SCHEDULE_H

#include "tiling/prototype.h"
#include "tiling/records.h"
#include "tiling/rules.h"

#include <kiln/kiln.h>
#include <kiln/package.h>

enum {
    SCHEDULE_ALIGNMENT = 16, /* of the workspace, of each scratch, and of a tensor by default */
    SCHEDULE_STATUS_BYTES = KILN_STATUS_ENTRIES * sizeof(uint64_t),
};

typedef struct {
    kiln_tensor described;
    const int64_t *strides;
    int64_t count, span; /* in elements */
    uint64_t alignment;  /* in bytes; at least the element's own */
    bool dense;
    int may_replace; /* the input whose very memory this output may have, or NO_INDEX */
    int data_dim;    /* the member that yields its outermost extent, or NO_INDEX */
} scheduled_tensor;

typedef struct {
    enum { POINTER_NULL, POINTER_TENSOR, POINTER_WORKSPACE } kind;
    uint64_t at;                  /* a tensor's index, or an offset in bytes */
    int64_t count, element_bytes; /* of a scratch */
} scheduled_pointer;

typedef struct {
    const manifest_view *form;
    uint32_t pointer;                                                  /* among the launch's */
    uint64_t extents[MANIFEST_VIEW_RANK], strides[MANIFEST_VIEW_RANK]; /* innermost first; strides in bytes */
} scheduled_view;

typedef struct {
    const manifest_kernel *kernel;
    const manifest_build *build; /* NULL if the package has none for the profile */
    const char *misfit; /* with `explain`: why the last build before that one was passed over, or NULL */
    uint32_t blocks[3];
    scheduled_pointer *pointers;
    uint32_t pointer_count;
    scheduled_view *views; /* one for each of the build's */
    baked_values baked;    /* with a supplier */
} scheduled_launch;

typedef struct {
    const manifest_signature *signature;
    const kiln_host_code *host;
    KILN_LIST(scheduled_tensor) tensors;
    KILN_LIST(scheduled_launch) launches;
    const unsigned char *tiling;            /* kiln_padded_tiling_bytes of it */
    uint64_t workspace_bytes, zeroed_bytes; /* a run starts by clearing so many of them */
    const kiln_candidate *choice;
    const char *choice_why;               /* with `explain`: what the heuristic said of it, or NULL */
    KILN_LIST(kiln_candidate) candidates; /* with `explain` */
    const char *problem;                  /* with `explain`: see kiln_problem_text */
    const tuning_record *record;          /* the one for these arguments, even if its candidate lost */
    const char *warning;                  /* see kiln_plan_warning */
    double plain_flops, matrix_flops;     /* see kiln_work */
    uint32_t matrix_dtype;
} kiln_schedule;

/* What stands in for the parts that a package lacks: the JIT. */
typedef struct schedule_supplier schedule_supplier;
struct schedule_supplier {
    /* Sets the schedule's host code, and may give it a fuller copy of its signature. */
    kiln_status (*host)(schedule_supplier *supplier, kiln_schedule *schedule);
    /* The launch's builds one by one, best first: the one after `previous`, which is NULL at the start. */
    const manifest_build *(*build)(schedule_supplier *supplier, const scheduled_launch *launch,
                                   const manifest_build *previous);
};

typedef struct {
    const kiln_prototype *prototype;
    const kiln_host_code *const *hosts;
    const kiln_profile *profile;
    const kiln_profile *planned_as; /* if set, what the operator's variants and host code see instead */
    const kiln_arg *args;
    size_t arg_count;
    uint32_t key, candidate; /* these as in kiln_plan_options */
    const char *variant, *driver;
    const uint64_t *max_workspace_bytes; /* NULL for no limit */
    const kiln_rules *rules;
    const tuning_records *records[2]; /* in the order of search; either may be NULL */
    bool explain;
    bool on_device;              /* only binaries that can run count as built */
    schedule_supplier *supplier; /* may be NULL */
} schedule_request;

/* The schedule lives in the arena and in the manifest. So does the message that a failure leaves. */
kiln_status kiln_schedule_make(const schedule_request *request, kiln_arena *arena, kiln_schedule *schedule,
                               const char **message);

/* Zeros follow the tiling data, so that a kernel may read it in 16-byte units, and one such unit of zeros. */
static inline uint32_t kiln_padded_tiling_bytes(const manifest_signature *signature)
{
    return kiln_zeros_after(signature->tiling_bytes) + 16;
}

/* Among a variant's isas, "cpu" stands for every processor, and "gpu" for all else but the twin. */
static inline bool kiln_variant_is_for(const manifest_variant *variant, const kiln_profile *profile)
{
    const char *kind = profile->vector_bytes ? "cpu" : kiln_same_name(profile->isa, "twin") ? "twin" : "gpu";
    return !variant->isas.count || kiln_word_index(variant->isas, profile->isa) != NO_INDEX ||
           kiln_word_index(variant->isas, kind) != NO_INDEX;
}

/* Whether the package holds code for the build, which it does not after `--no-code`. */
static inline bool kiln_build_can_run(const manifest_build *build)
{
    return build && (build->code.count || build->native);
}

/* The size of a build's kiln_kernel_args. */
static inline uint32_t kiln_argument_bytes(const manifest_build *build, uint32_t pointer_count)
{
    uint32_t addresses = pointer_count + (build->tiling_by_address ? 1 : 0);
    return (uint32_t)(sizeof(kiln_kernel_args) + addresses * sizeof(uint64_t)) + build->tiling_inline_bytes;
}

#endif
