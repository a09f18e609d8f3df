/* Whether two candidates gave the same result. */
#ifndef KILN_CLI_AGREE_H
#define KILN_CLI_AGREE_H

#include "tools/cli/npy.h"

typedef struct {
    size_t tensor, element; /* the second is SIZE_MAX if the shapes differ */
} output_place;

/* NULL, or where they first differ, which also goes to `place` unless that is NULL. Each list has an entry
   per tensor of the plan, with no data for an input. `relative` is the tolerance, or 0 for each type's own.
 */
const char *outputs_differ(const kiln_plan *plan, const npy_array *expected, const npy_array *found,
                           double relative, output_place *place);

#endif
