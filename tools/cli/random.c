/* Values are uniform, and come from SplitMix64, whose state starts as a hash of the seed and the name. */
#include "tools/cli/random.h"

#include "tools/cli/cli.h"

#include <math.h>
#include <string.h>

enum { MOST_DRAWS = 1000 };

bool random_is_meant(const char *text)
{
    return text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789")] == '[' && !strstr(text, ".npy");
}

/* Returns the text after the closing bracket, or NULL. */
static const char *parse_shape(const char *at, npy_array *array)
{
    if (*at == ']')
        return at + 1;
    do {
        any_integer extent;
        at = parse_integer(at, &extent);
        if (!at || extent < 0 || extent > INT64_MAX || array->rank == KILN_MAX_RANK)
            return NULL;
        array->shape[array->rank++] = (int64_t)extent;
    } while (*at++ == ',');
    return at[-1] == ']' ? at : NULL;
}

static bool parse_range(const char *text, kiln_dtype dtype, random_range *range)
{
    const char *dots = strstr(text, "..");
    if (*text != ':' || !dots)
        return false;
    const char *low = cli_format("%.*s", (int)(dots - text - 1), text + 1), *high = dots + 2;
    if (!dtype_is_integer(dtype)) {
        low = parse_real(low, &range->low);
        high = parse_real(high, &range->high);
        return low && high && !*low && !*high && range->low < range->high &&
               isfinite(range->high - range->low);
    }
    low = parse_integer(low, &range->least);
    high = parse_integer(high, &range->greatest);
    range->greatest--;
    return low && high && !*low && !*high && dtype_least(dtype) <= range->least &&
           range->least <= range->greatest && range->greatest <= dtype_greatest(dtype);
}

int random_parse(const char *name, const char *text, npy_array *array, random_range *range)
{
    size_t length = strcspn(text, "[");
    const char *type = cli_format("%.*s", (int)length, text);
    *array = (npy_array){ .dtype = kiln_dtype_named(type) };
    if (!dtype_is_float(array->dtype) && !dtype_is_integer(array->dtype))
        return cli_misuse("%s=%s: '%s' is no type of random data; try f32, f16, bf16, u8, s8, i32 or i64",
                          name, text, type);
    const char *rest = parse_shape(text + length + 1, array);
    if (!rest)
        return cli_misuse("%s=%s: a shape is up to %d extents of 0 or more, as in %s[8,56]", name, text,
                          KILN_MAX_RANK, type);
    if (!npy_size_fits(array))
        return cli_fail("%s=%s: the shape is too large for any memory", name, text);

    *range = (random_range){ .low = -1, .high = 1, .least = 0, .greatest = UINT8_MAX };
    if (kiln_dtype_bytes(array->dtype) == 1) {
        range->least = dtype_least(array->dtype);
        range->greatest = dtype_greatest(array->dtype);
    }
    if (*rest && !parse_range(rest, array->dtype, range))
        return cli_misuse("%s=%s: a range is :LOW..HIGH, within %s and with LOW below HIGH", name, text,
                          type);
    return 0;
}

static inline uint64_t next_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Rounding to the type can carry a value out of the range; then it is drawn again. */
static bool draw_real(uint64_t *state, const random_range *range, npy_array *array, size_t index)
{
    for (int draw = 0; draw < MOST_DRAWS; draw++) {
        double offset = (double)(int64_t)(next_bits(state) >> 11) * 0x1p-53 * (range->high - range->low);
        double value = element_set_real(array, index, range->low + offset);
        if (value >= range->low && value < range->high)
            return true;
    }
    return false;
}

int random_fill(const char *name, uint64_t seed, const random_range *range, npy_array *array)
{
    if (array_allocate(name, array))
        return CLI_FAILED;
    uint64_t state = seed;
    for (const char *letter = name; *letter; letter++)
        state = next_bits(&state) ^ (unsigned char)*letter;

    bool integers = dtype_is_integer(array->dtype);
    unsigned __int128 span = (unsigned __int128)(range->greatest - range->least + 1);
    for (size_t i = 0, count = npy_count(array); i < count; i++)
        if (integers)
            element_set_integer(array, i, range->least + (any_integer)(next_bits(&state) * span >> 64));
        else if (!draw_real(&state, range, array, i))
            return cli_fail("%s: %s cannot hold the values of the range %g..%g", name,
                            kiln_dtype_name(array->dtype), range->low, range->high);
    return 0;
}
