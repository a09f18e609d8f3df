/* Running Clang, lld and the like as filters: bytes in, bytes out, and no file in between. */
#ifndef KILN_SUBPROCESS_H
#define KILN_SUBPROCESS_H

#include "codegen/blob.h"
#include "codegen/support.h"
#include "tiling/manifest.h"

typedef struct {
    kiln_arena *arena;
    manifest_words words; /* the program's path, and its arguments */
    KILN_LIST(blob) inputs;
} subprocess;

#define subprocess_add(process, ...) subprocess_add_list(process, (const char *const[]){ __VA_ARGS__, NULL })
void subprocess_add_list(subprocess *process, const char *const *words);

/* Returns a path at which the program will find these bytes. It depends only on how many came before. */
const char *subprocess_input(subprocess *process, blob input);

/* Runs the program, without a shell, and puts its standard output in the arena. Returns NULL, or what went
   wrong, with all that the program said. Thread-safe. */
const char *subprocess_run(const subprocess *process, blob *output);

#endif
