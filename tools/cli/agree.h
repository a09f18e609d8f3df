/* Whether two candidates gave the same result. */
#ifndef KILN_CLI_AGREE_H
#define KILN_CLI_AGREE_H

#include "tools/cli/cli.h"
#include "tools/cli/npy.h"

typedef struct {
    size_t tensor, element; /* the second is SIZE_MAX if the shapes differ */
} output_place;

/* NULL, or where they first differ, which also goes to `place` unless that is NULL. Each list has an entry
   per tensor of the plan, with no data for an input. */
const char *outputs_differ(const cli_options *options, const kiln_plan *plan, const npy_array *expected,
                           const npy_array *found, output_place *place);

#endif
