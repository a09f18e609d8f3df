/* From operators' files to a package on disk. */
#ifndef KILN_COMPILER_COMPILE_H
#define KILN_COMPILER_COMPILE_H

#include "tools/compiler/options.h"

/* `include_dir` holds the kiln/ headers. Prints what goes wrong, and then has written no file. */
bool compile_package(const compile_options *options, const char *include_dir);

#endif
