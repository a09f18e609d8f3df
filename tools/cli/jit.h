/* Compiles an operator's source for one use. */
#ifndef KILN_CLI_JIT_H
#define KILN_CLI_JIT_H

#include <kiln/kiln.h>

typedef struct {
    const char *compiler, *source;
    const kiln_profile *profile;
    bool no_code;             /* the package need only serve to explain and to list */
    const char *const *flags; /* ends with NULL */
} jit_request;

int jit_open(const jit_request *request, kiln_package **package);

#endif
