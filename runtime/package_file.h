#ifndef KILN_PACKAGE_FILE_H
#define KILN_PACKAGE_FILE_H

#include <kiln/kiln.h>

/* Loads a package's shared object. On success, `library` is for dlclose. */
kiln_status kiln_package_file_open(const char *path, void **library, const struct kiln_package_entry **entry,
                                   kiln_error *error);

#endif
