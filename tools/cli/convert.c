/* Each rule tries types in an order of preference. No integer ever changes on its way to an integer type. */
#include "tools/cli/convert.h"

#include "tools/cli/cli.h"
#include "tools/cli/elements.h"

#include <math.h>
#include <stdlib.h>

static const kiln_dtype floats[] = { KILN_F32, KILN_F64, KILN_F16, KILN_BF16, KILN_NO_TYPE };
static const kiln_dtype narrow_first[] = { KILN_S8,  KILN_U8,  KILN_I16, KILN_U16,    KILN_I32,
                                           KILN_U32, KILN_I64, KILN_U64, KILN_NO_TYPE };
static const kiln_dtype wide_first[] = { KILN_I64, KILN_U64, KILN_I32, KILN_U32,  KILN_I16,
                                         KILN_U16, KILN_S8,  KILN_U8,  KILN_BOOL, KILN_NO_TYPE };

static kiln_dtype first_float(uint64_t taken)
{
    const kiln_dtype *dtype = floats;
    while (*dtype && !(taken & dtype_bit(*dtype)))
        dtype++;
    return *dtype;
}

static kiln_dtype first_holding(const kiln_dtype *dtype, uint64_t taken, any_integer least,
                                any_integer greatest)
{
    while (*dtype &&
           !(taken & dtype_bit(*dtype) && dtype_least(*dtype) <= least && greatest <= dtype_greatest(*dtype)))
        dtype++;
    return *dtype;
}

/* The widest integer type that is taken and holds every value. */
static kiln_dtype fitting_integer(const npy_array *array, uint64_t taken)
{
    any_integer least = 0, greatest = 0;
    for (size_t i = 0, count = npy_count(array); i < count; i++) {
        any_integer value = element_integer(array, i);
        least = value < least ? value : least;
        greatest = value > greatest ? value : greatest;
    }
    return first_holding(wide_first, taken, least, greatest);
}

/* Counts the finite values that become infinite. */
static int convert(const char *name, npy_array *array, kiln_dtype dtype, size_t *overflows)
{
    npy_array to = *array;
    to.dtype = dtype;
    if (array_allocate(name, &to))
        return CLI_FAILED;
    for (size_t i = 0, count = npy_count(array); i < count; i++)
        if (dtype_is_integer(dtype)) {
            element_set_integer(&to, i, element_integer(array, i));
        } else {
            double value = element_real(array, i);
            *overflows += isinf(element_set_real(&to, i, value)) && isfinite(value);
        }
    free(array->data);
    *array = to;
    return 0;
}

static int refuse_integers(const char *name, const npy_array *array, kiln_dtype dtype)
{
    size_t i = 0;
    while (i + 1 < npy_count(array) && element_integer(array, i) >= dtype_least(dtype) &&
           element_integer(array, i) <= dtype_greatest(dtype))
        i++;
    char text[ELEMENT_TEXT_BYTES];
    element_text(array, i, text);
    return cli_fail("%s: the value %s does not fit %s", name, text, kiln_dtype_name(dtype));
}

int convert_file(const char *name, npy_array *array, uint64_t taken)
{
    kiln_dtype from = array->dtype, to = KILN_NO_TYPE, widest = first_holding(wide_first, taken, 0, 0);
    size_t overflows = 0;
    if (taken & dtype_bit(from))
        return 0;
    if (from == KILN_U16 && taken & dtype_bit(KILN_BF16)) {
        array->dtype = KILN_BF16;
        return 0;
    }
    if (from == KILN_F64) {
        to = first_float(taken);
    } else if (dtype_is_integer(from) && widest) {
        to = first_holding(narrow_first, taken, dtype_least(from), dtype_greatest(from));
        if (to)
            return convert(name, array, to, &overflows);
        to = fitting_integer(array, taken);
        if (!to)
            return refuse_integers(name, array, widest);
    }
    if (!to)
        return 0;
    if (convert(name, array, to, &overflows))
        return CLI_FAILED;
    cli_say("notice: %s was narrowed from %s to %s%s", name, kiln_dtype_name(from), kiln_dtype_name(to),
            overflows ? cli_format("; %zu of its values became infinite", overflows) : "");
    return 0;
}

int convert_literal(const char *name, npy_array *array, uint64_t taken)
{
    kiln_dtype real = first_float(taken), widest = first_holding(wide_first, taken, 0, 0), to = real;
    if (dtype_is_integer(array->dtype)) {
        /* Where floats are taken too, narrow integers stand for quantised values, which 1,2,3 hardly means.
         */
        uint64_t plain =
            dtype_bit(KILN_I64) | dtype_bit(KILN_U64) | dtype_bit(KILN_I32) | dtype_bit(KILN_U32);
        kiln_dtype integer = fitting_integer(array, real ? taken & plain : taken);
        to = integer ? integer : real;
        if (!to && widest)
            return refuse_integers(name, array, widest);
    }
    if (!to && widest)
        return cli_fail("%s takes integers that fit %s", name, kiln_dtype_name(widest));
    if (!to)
        return cli_fail("%s takes no real numbers; give it a file", name);
    size_t overflows = 0;
    if (convert(name, array, to, &overflows))
        return CLI_FAILED;
    return overflows ? cli_fail("%s: a value is too large for %s", name, kiln_dtype_name(to)) : 0;
}
