/* The hardware's matrix instructions, as data. One of them adds the product of m x k and k x n elements to
   m x n sums that the lanes of a subgroup hold between them. */
#ifndef KILN_IR_MATRIX_UNITS_H
#define KILN_IR_MATRIX_UNITS_H

#include <kiln/types.h>

typedef enum {
    UNIT_WARP,        /* NVIDIA's mma.sync; an instruction has half of n */
    UNIT_WARP_GROUP,  /* NVIDIA's wgmma: four warps read shared memory, in the background, for all of n */
    UNIT_MFMA,        /* AMD's CDNA */
    UNIT_WMMA,        /* AMD's RDNA */
    UNIT_COOPERATIVE, /* Vulkan's: only the driver knows which lane holds what */
} unit_kind;

/* A lane holds `run` neighbours along an axis, and the next run goes to the next of 2^bits lanes, which
   differ in the bits of their id from `shift` up. */
typedef struct {
    int run, shift, bits;
} lane_field;

typedef struct {
    unit_kind kind;
    const char *isas; /* with a space on both sides of each */
    uint64_t feature; /* that the profile must have too */
    kiln_dtype factor;
    bool takes_unsigned; /* u8 where the factor is s8 */
    int subgroup, m, n, k;
    /* Where the sums' rows and columns lie. Each factor has its other axis as `rows`, and k as `depth`.
       For a cooperative matrix this is a guess, which the kernel checks; see passes/fragment_lanes.c. */
    lane_field rows, columns, depth;
    const char *name; /* for its back end */
} matrix_unit;

/* The best come first. NULL past the last. */
const matrix_unit *matrix_unit_at(size_t index);

#endif
