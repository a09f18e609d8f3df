/* A package made by hand, for testing the runtime without the compiler. Its kernels run on the twin.

   scale  y = factor * x + bias, over f32 (f16 plans, but has no kernel worth running).
          Candidates: 1 empty; 2 and 3 tiles, with SIZE 4 and 64, up to 4 blocks; 4 simt.
   keep   The values whose first key is below limit[0]. It has a data-dependent extent, scratch and data
   errors. cast   Launches nothing. Its outputs are shaped by its prepare function.

   Each test has a process of its own, so it may change anything here before its first toy_operator. */
#ifndef TESTS_TOY_PACKAGE_H
#define TESTS_TOY_PACKAGE_H

#include "runtime/plan.h"
#include "tests/support/support.h"

typedef struct {
    int64_t shape;
    kiln_operand x, bias, y;
    double factor;
    int64_t axis;
    kiln_ints pads;
    int32_t layout;
    const char *note;
} toy_scale;

typedef struct {
    int64_t n, r, m;
    kiln_operand values, keys, weights, kept;
    const int8_t *limit;
    const float *gain;
} toy_keep;

typedef struct {
    int64_t in, k, out;
    kiln_operand x, y, z, pairs;
    uint32_t to;
} toy_cast;

typedef struct {
    int64_t count;
    float factor;
    int32_t size;
} toy_tiling;

extern kiln_manifest toy_manifest;
enum { TOY_SCALE, TOY_KEEP, TOY_CAST };
extern manifest_build toy_fast_build,
    toy_general_build; /* of scale's tiles with SIZE 4; copied at the load */

/* If set, these run in place of the operator's own host code. */
extern const char *(*toy_prepare)(kiln_tiler *p, void *arguments);
extern const char *(*toy_tile)(kiln_tiler *p, uint32_t variant, uint32_t knob_set);

extern unsigned char toy_last_launch[256]; /* the kiln_kernel_args that scale's kernel got last */
extern int toy_blocks_run;

kiln_package_entry toy_entry(void); /* encodes toy_manifest as it is now */
const kiln_operator *toy_operator(const char *name);
kiln_device *toy_device(void);

#define SHAPE(...) (int)TEST_COUNT(((int64_t[]){ __VA_ARGS__ })), ((int64_t[]){ __VA_ARGS__ })
#define ARGS(...) (kiln_arg[]){ __VA_ARGS__ }, TEST_COUNT(((kiln_arg[]){ __VA_ARGS__ }))
#define F32(name, ...) kiln_arg_tensor(name, KILN_F32, SHAPE(__VA_ARGS__))

/* Plans use these options, and the twin unless the options name a profile. */
extern kiln_plan_options toy_options;
const kiln_plan *toy_plan(const char *op, const kiln_arg *args, size_t count);
void expect_refusal(kiln_status status, const char *message, const char *op, const kiln_arg *args,
                    size_t count);

#endif
