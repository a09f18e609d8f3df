#ifndef KILN_CHECKSUM_H
#define KILN_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Finds accidents, not forgeries. Packages store its values, so it may never change. */
uint64_t kiln_checksum(const void *data, size_t bytes, uint64_t seed);

#endif
