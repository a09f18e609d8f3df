/* Integers must be equal. Floats may differ as sums in another order do: by a few roundings of the value, and
   as much again of the output's usual size, since a value near zero may come of large terms that cancel. */
#include "tools/cli/agree.h"

#include "tools/cli/cli.h"
#include "tools/cli/elements.h"

#include <math.h>
#include <string.h>

enum { SAMPLES = 1 << 16 };

typedef struct {
    double relative, least; /* the second is the step between subnormal values, or what may be flushed */
} tolerance;

static tolerance tolerance_of(kiln_dtype dtype, double asked)
{
    switch (dtype) {
    case KILN_F16: return (tolerance){ asked ?: 0x1p-9, 0x1p-24 };
    case KILN_BF16: return (tolerance){ asked ?: 0x1p-6, 1e-35 };
    default: return (tolerance){ asked ?: 1e-4, 1e-35 };
    }
}

/* The mean magnitude of a sample of the finite values. */
static double usual_size(const npy_array *array)
{
    double sum = 0, taken = 0;
    for (size_t i = 0, count = npy_count(array); i < count; i += count / SAMPLES | 1) {
        double value = element_real(array, i);
        if (isfinite(value)) {
            sum += fabs(value);
            taken++;
        }
    }
    return taken ? sum / taken : 0;
}

static bool reals_agree(double expected, double found, double usual, tolerance t)
{
    if (!isfinite(expected) || !isfinite(found))
        return expected == found || (isnan(expected) && isnan(found));
    return fabs(found - expected) <= t.relative * (fabs(expected) + usual) + t.least;
}

static const char *array_differs(const char *name, const npy_array *expected, const npy_array *found,
                                 double relative, size_t *element)
{
    if (memcmp(expected->shape, found->shape, (size_t)expected->rank * sizeof *found->shape) != 0)
        return cli_format("%s is %s, not %s", name, shape_text(found->dtype, found->rank, found->shape),
                          shape_text(expected->dtype, expected->rank, expected->shape));
    if (!memcmp(expected->data, found->data, npy_bytes(expected)))
        return NULL;
    bool real = dtype_is_float(expected->dtype);
    double usual = real ? usual_size(expected) : 0;
    size_t size = kiln_dtype_bytes(expected->dtype);
    const unsigned char *a = expected->data, *b = found->data;
    for (size_t at = 0, bytes = npy_bytes(expected); at < bytes; at++) {
        if (a[at] == b[at])
            continue;
        size_t i = at / size;
        if (real && reals_agree(element_real(expected, i), element_real(found, i), usual,
                                tolerance_of(found->dtype, relative)))
            continue;
        char wanted[ELEMENT_TEXT_BYTES], got[ELEMENT_TEXT_BYTES];
        element_text(expected, i, wanted);
        element_text(found, i, got);
        *element = i;
        return cli_format("element %zu of %s is %s, not %s", i, name, got, wanted);
    }
    return NULL;
}

const char *outputs_differ(const kiln_plan *plan, const npy_array *expected, const npy_array *found,
                           double relative, output_place *place)
{
    const char *difference = NULL;
    output_place at = { 0, SIZE_MAX };
    for (size_t i = 0; !difference && kiln_plan_tensor(plan, i); i++)
        if (expected[at.tensor = i].data)
            difference = array_differs(kiln_plan_tensor(plan, i)->name, &expected[i], &found[i], relative,
                                       &at.element);
    if (place)
        *place = at;
    return difference;
}
