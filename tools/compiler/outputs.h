/* The files that a compilation makes. They wait in memory until all of it has succeeded. */
#ifndef KILN_COMPILER_OUTPUTS_H
#define KILN_COMPILER_OUTPUTS_H

#include "codegen/subprocess.h"

typedef struct {
    const char *path;
    blob contents;
} output_file;

typedef KILN_LIST(output_file) output_files;

/* Writes all of the files, and the folders on their way, or else none. Returns NULL or what went wrong. */
const char *publish_outputs(output_files files, kiln_arena *arena);

#endif
