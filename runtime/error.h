#ifndef KILN_ERROR_H
#define KILN_ERROR_H

#include <kiln/kiln.h>

__attribute__((format(printf, 2, 3))) void kiln_set_message(kiln_error *error, const char *format, ...);

/* Leaves a message and gives the status: `return kiln_fail(error, KILN_INVALID, "...")`. */
#define kiln_fail(error, status, ...) (kiln_set_message(error, __VA_ARGS__), (status))

#endif
