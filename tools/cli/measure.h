/* Times work on a device with the device's own timers. */
#ifndef KILN_CLI_MEASURE_H
#define KILN_CLI_MEASURE_H

#include "tools/cli/arguments.h"

typedef struct {
    double median, least; /* seconds per run */
    int runs;
    uint64_t bytes; /* read and written per run */
} timing;

/* Times a plan, whose arguments all have their data, on memory that is in no cache; and times a large copy.
 * With `wakes_up`, the device may have been idle. */
kiln_status measure_plan(kiln_device *device, const kiln_plan *plan, const cli_arguments *arguments,
                         bool wakes_up, timing *of_plan, timing *of_copy, kiln_error *error);

#endif
