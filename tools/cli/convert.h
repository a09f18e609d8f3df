/* Gives an argument a type that its parameter takes. `taken` is a set of types, as in kiln_param.dtypes. */
#ifndef KILN_CLI_CONVERT_H
#define KILN_CLI_CONVERT_H

#include "tools/cli/npy.h"

/* For a file. One that no rule covers keeps its type, so that the plan refuses it. */
int convert_file(const char *name, npy_array *array, uint64_t taken);

/* For numbers on the command line, which come as i64, u64 or f64 but have no type of their own. */
int convert_literal(const char *name, npy_array *array, uint64_t taken);

#endif
