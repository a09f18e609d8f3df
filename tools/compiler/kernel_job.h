/* The job of compiling one kernel, with one set of knobs, for one isa. */
#ifndef KILN_COMPILER_KERNEL_JOB_H
#define KILN_COMPILER_KERNEL_JOB_H

#include "dsl/front_end.h"
#include "tools/compiler/options.h"
#include "tools/compiler/outputs.h"

/* The failure of a step that has printed its own diagnostics. */
#define ALREADY_REPORTED ""

typedef struct {
    const compile_options *options;
    const kiln_profile *profile;
    dsl_source *source;
    uint32_t signature, kernel;
    const char *name; /* <target>_<types>_<kernel>[_<knobs>], for emitted files and messages */

    kiln_arena work; /* freed when the job ends */
    ir_kernel *for_fast, *for_general;

    kiln_arena results; /* the caller frees it */
    KILN_LIST(manifest_build) builds;
    output_files emitted;
} kernel_job;

const char *start_kernel_job(void *data);
const char *finish_kernel_job(void *data);

#endif
