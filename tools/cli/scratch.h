/* A private folder that is always removed. While it exists, a signal that would end the process is passed on
   to the child, if one is running, and takes effect only once the folder is gone. One exists at a time. */
#ifndef KILN_CLI_SCRATCH_H
#define KILN_CLI_SCRATCH_H

#include <stdbool.h>

/* Returns the path of a new folder in `parent`, or NULL with errno set. */
const char *scratch_create(const char *parent);
void scratch_remove(const char *folder);

/* Whether such a signal has come. */
bool scratch_interrupted(void);

/* Runs a program to its end, with its standard output on standard error, and gives its wait status. Fails
   with errno set. */
bool scratch_run(const char *const argv[], int *wait_status);

#endif
