/* sparse_slice: one pass that copies the entries inside the window. Sums have 128 bits, so none overflows. */
#include "tests/reference/reference.h"

sparse_tensor reference_sparse_slice(sparse_tensor x, const int64_t *start, const int64_t *size)
{
    int64_t n = x.indices.shape.at[0], rank = x.indices.shape.at[1], kept = 0;
    sparse_tensor y = { tensor_zeros(KILN_I64, SHAPE(n, rank)), tensor_zeros(x.values.dtype, SHAPE(n)),
                        tensor_zeros(KILN_I64, SHAPE(rank)) };
    const int64_t *shape = x.shape.data;
    int64_t *y_shape = y.shape.data;
    for (int64_t d = 0; d < rank; d++) {
        __int128 end = (__int128)start[d] + size[d];
        if (end > shape[d])
            end = shape[d];
        y_shape[d] = end > start[d] ? (int64_t)(end - start[d]) : 0;
    }

    for (int64_t i = 0; i < n; i++) {
        const int64_t *index = tensor_at(&x.indices, i * rank);
        bool inside = true;
        for (int64_t d = 0; d < rank; d++)
            inside &= start[d] <= index[d] && index[d] < (__int128)start[d] + y_shape[d];
        if (!inside)
            continue;
        int64_t *y_index = tensor_at(&y.indices, kept * rank);
        for (int64_t d = 0; d < rank; d++)
            y_index[d] = index[d] - start[d];
        memcpy(tensor_at(&y.values, kept++), tensor_at(&x.values, i), kiln_dtype_bytes(x.values.dtype));
    }
    y.indices.shape.at[0] = y.values.shape.at[0] = kept;
    return y;
}
