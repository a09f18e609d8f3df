#include "tests/cli/command.h"

#include <stdlib.h>

const char *output_of(program_result result)
{
    cr_assert(result.status == 0, "status %d:\n%s", result.status, result.err);
    cr_expect_str_eq(result.err, "");
    return result.out;
}

void expect_refusal(program_result result, int status, const char *words)
{
    cr_expect(result.status == status, "status %d, not %d, with \"%s\":\n%s", result.status, status, words,
              result.err);
    expect_contains(result.err, words);
    cr_expect_str_eq(result.out, "");
}

npy_array load_array(const char *path)
{
    npy_array array;
    kiln_error error;
    cr_assert(npy_read(path, &array, &error), "%s", error.message);
    void *read = array.data;
    array.data = memcpy(test_alloc(npy_bytes(&array) + 1), read, npy_bytes(&array));
    free(read);
    return array;
}

const char *list_argument(const char *name, kiln_dtype dtype, int64_t count, const void *data)
{
    const char *path = temp_path("%s.npy", name);
    FILE *file = fopen(path, "wb");
    cr_assert(file && npy_write(file, &(npy_array){ dtype, 1, { count }, (void *)data }) && !fclose(file));
    return test_format("%s=%s", name, path);
}

const char *listing(const char *folder)
{
    return output_of(run_program("env", "LC_ALL=C", "ls", "-A", folder));
}

double json_number(const char *text, const char *key)
{
    const char *label = test_format("\"%s\": ", key), *at = strstr(text, label);
    cr_assert(at, "no %s in:\n%s", key, text);
    return strtod(at + strlen(label), NULL);
}
