/* Runs of bytes, and streams that gather text into one. */
#ifndef KILN_CODEGEN_BLOB_H
#define KILN_CODEGEN_BLOB_H

#include "tiling/arena.h"

#include <stdio.h>

typedef struct {
    const void *data;
    size_t bytes;
} blob;

blob copy_blob(blob original, kiln_arena *arena);

/* A stream whose text ends up in an arena, with a zero after its bytes. */
typedef struct {
    FILE *stream;
    char *text;
    size_t bytes;
} text_capture;

FILE *capture_begin(text_capture *capture);
blob capture_end(text_capture *capture, kiln_arena *arena);

#endif
