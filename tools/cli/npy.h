/* NumPy's .npy files. This needs nothing of Kiln but the dtype functions, so tests link it too. */
#ifndef KILN_CLI_NPY_H
#define KILN_CLI_NPY_H

#include <kiln/kiln.h>
#include <stdio.h>

/* A dense row-major array in host memory. */
typedef struct {
    kiln_dtype dtype;
    int rank;
    int64_t shape[KILN_MAX_RANK];
    void *data;
} npy_array;

/* Whether the array's size in bytes, with or without its empty axes, stays below 2^63. */
bool npy_size_fits(const npy_array *array);
size_t npy_count(const npy_array *array);
size_t npy_bytes(const npy_array *array);

/* Reads format 1, 2 or 3 in either byte order and either axis order. The caller frees `data`, which is not
   NULL even for an empty array. On failure there is nothing to free, and the message starts with the path. */
bool npy_read(const char *path, npy_array *array, kiln_error *error);

/* Writes bf16, which the format lacks, as u16. On failure errno says why. */
bool npy_write(FILE *file, const npy_array *array);

#endif
