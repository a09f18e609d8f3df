/* Integers travel as any_integer and floats as double, so that nothing is lost on the way between types. */
#include "tools/cli/elements.h"

#include "tools/cli/cli.h"
#include "tools/cli/halves.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool dtype_is_float(kiln_dtype dtype)
{
    return dtype >= KILN_F32 && dtype <= KILN_F64;
}

bool dtype_is_integer(kiln_dtype dtype)
{
    return dtype >= KILN_S8 && dtype <= KILN_BOOL;
}

any_integer dtype_least(kiln_dtype integer)
{
    bool is_signed = integer == KILN_S8 || integer == KILN_I16 || integer == KILN_I32 || integer == KILN_I64;
    return is_signed ? -((any_integer)1 << (8 * kiln_dtype_bytes(integer) - 1)) : 0;
}

any_integer dtype_greatest(kiln_dtype integer)
{
    if (integer == KILN_BOOL)
        return 1;
    return dtype_least(integer) + ((any_integer)1 << 8 * kiln_dtype_bytes(integer)) - 1;
}

#define AT(type) ((type *)array->data)[index]

any_integer element_integer(const npy_array *array, size_t index)
{
    switch (array->dtype) {
    case KILN_S8: return AT(int8_t);
    case KILN_I16: return AT(int16_t);
    case KILN_U16: return AT(uint16_t);
    case KILN_I32: return AT(int32_t);
    case KILN_U32: return AT(uint32_t);
    case KILN_I64: return AT(int64_t);
    case KILN_U64: return AT(uint64_t);
    case KILN_BOOL: return AT(uint8_t) != 0;
    default: return AT(uint8_t);
    }
}

double element_real(const npy_array *array, size_t index)
{
    switch (array->dtype) {
    case KILN_F16: return f16_to_float(AT(uint16_t));
    case KILN_BF16: return bf16_to_float(AT(uint16_t));
    case KILN_F32: return AT(float);
    case KILN_F64: return AT(double);
    default: return (double)element_integer(array, index);
    }
}

void element_set_integer(npy_array *array, size_t index, any_integer value)
{
    switch (kiln_dtype_bytes(array->dtype)) {
    case 1: AT(uint8_t) = (uint8_t)value; break;
    case 2: AT(uint16_t) = (uint16_t)value; break;
    case 4: AT(uint32_t) = (uint32_t)value; break;
    default: AT(uint64_t) = (uint64_t)value;
    }
}

double element_set_real(npy_array *array, size_t index, double value)
{
    switch (array->dtype) {
    case KILN_F16: return f16_to_float(AT(uint16_t) = f16_from_double(value));
    case KILN_BF16: return bf16_to_float(AT(uint16_t) = bf16_from_double(value));
    case KILN_F32: return AT(float) = (float)value;
    default: return AT(double) = value;
    }
}

static void real_text(kiln_dtype dtype, double value, char text[ELEMENT_TEXT_BYTES])
{
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, ELEMENT_TEXT_BYTES, "%.*g", digits, isnan(value) ? NAN : value);
        double back = strtod(text, NULL);
        if (kiln_dtype_bytes(dtype) == 2 || (dtype == KILN_F32 ? (float)back : back) == value)
            break;
    }
}

void element_text(const npy_array *array, size_t index, char text[ELEMENT_TEXT_BYTES])
{
    if (array->dtype == KILN_C64) {
        char real[ELEMENT_TEXT_BYTES], imaginary[ELEMENT_TEXT_BYTES];
        const float *parts = (const float *)array->data + 2 * index;
        real_text(KILN_F32, parts[0], real);
        real_text(KILN_F32, parts[1], imaginary);
        snprintf(text, ELEMENT_TEXT_BYTES, "%.24s%s%.24sj", real, *imaginary == '-' ? "" : "+", imaginary);
    } else if (dtype_is_float(array->dtype)) {
        real_text(array->dtype, element_real(array, index), text);
    } else {
        any_integer value = element_integer(array, index);
        snprintf(text, ELEMENT_TEXT_BYTES, "%s%" PRIu64, value < 0 ? "-" : "",
                 (uint64_t)(value < 0 ? -value : value));
    }
}

const char *parse_integer(const char *text, any_integer *value)
{
    text += strspn(text, " ");
    const char *digits = text + (*text == '-' || *text == '+');
    char *end;
    errno = 0;
    any_integer magnitude = strtoull(digits, &end, 10);
    *value = *text == '-' ? -magnitude : magnitude;
    return isdigit((unsigned char)*digits) && !errno && *value >= INT64_MIN ? end : NULL;
}

const char *parse_real(const char *text, double *value)
{
    char *end;
    errno = 0;
    *value = strtod(text, &end);
    return end == text || (errno && isinf(*value)) ? NULL : end;
}

int array_allocate(const char *name, npy_array *array)
{
    array->data = npy_size_fits(array) ? calloc(npy_bytes(array) + 1, 1) : NULL;
    if (!array->data)
        return cli_fail("%s: no memory for %s", name, shape_text(array->dtype, array->rank, array->shape));
    return 0;
}

const char *shape_text(kiln_dtype dtype, int rank, const int64_t *shape)
{
    const char *extents = "";
    for (int axis = 0; axis < rank; axis++)
        extents = cli_format("%s%s%" PRId64, extents, axis ? "," : "", shape[axis]);
    return cli_format("%s[%s]", kiln_dtype_name(dtype), extents);
}
