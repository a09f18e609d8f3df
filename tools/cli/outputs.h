/* What becomes of a run's outputs. */
#ifndef KILN_CLI_OUTPUTS_H
#define KILN_CLI_OUTPUTS_H

#include "tools/cli/npy.h"

typedef struct {
    const char *name;
    npy_array array;
} cli_output;

void output_print(const cli_output *output);

/* Writes FOLDER/<name>.npy for all of them, making the folder; or fails and leaves everything as it was. */
int outputs_save(const char *folder, const cli_output *outputs, size_t count);

#endif
