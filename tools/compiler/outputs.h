/* The files that a compilation makes. They wait in memory until all of it has succeeded. */
#ifndef KILN_COMPILER_OUTPUTS_H
#define KILN_COMPILER_OUTPUTS_H

#include "codegen/subprocess.h"

#include <stdio.h>

typedef struct {
    const char *path;
    blob contents;
} output_file;

typedef KILN_LIST(output_file) output_files;

/* Writes all of the files, and the folders on their way, or else none. Returns NULL or what went wrong. */
const char *publish_outputs(output_files files, kiln_arena *arena);

/* A stream whose text ends up in an arena. */
typedef struct {
    FILE *stream;
    char *text;
    size_t bytes;
} text_capture;

FILE *capture_begin(text_capture *capture);
blob capture_end(text_capture *capture, kiln_arena *arena);

blob copy_blob(blob original, kiln_arena *arena);

#endif
