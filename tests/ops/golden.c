/* Outputs of other implementations, through the harness. tests/golden/<folder>/cases.txt has a case per
   line:

       softmax x:f16=softmax_x.npy axis=0 -> y:f16=softmax_y.npy[2]

   A value is a file, a row of one, integers, a number with a point, or a word. A type after an input's name
   converts the file. After an output's name it says that the file holds unrounded results; an output without
   one must match bit for bit, or lie between the two values of `low..high`. Only the chosen candidate runs:
   the references cover the rest, and each costs a compilation. */
#include "tests/support/harness.h"
#include "tools/cli/npy.h"

#include <stdlib.h>

static const char *folder;

static const char *golden_path(const char *name)
{
    return source_path("tests/golden/%s/%s", folder, name);
}

static tensor read_tensor(char *text)
{
    npy_array array;
    kiln_error error;
    cr_assert(npy_read(golden_path(strsep(&text, "[")), &array, &error), "%s", error.message);

    int row_axes = text != NULL;
    test_shape shape = { array.rank - row_axes };
    memcpy(shape.at, array.shape + row_axes, shape.rank * sizeof *shape.at);
    tensor t = tensor_zeros(array.dtype, shape);
    size_t bytes = shape_count(shape) * kiln_dtype_bytes(t.dtype);
    memcpy(t.data, (char *)array.data + (text ? strtoul(text, NULL, 10) * bytes : 0), bytes);
    free(array.data);
    return t;
}

static kiln_arg read_arg(const char *name, kiln_dtype dtype, char *text)
{
    if (strstr(text, ".npy"))
        return tensor_arg(name, dtype ? tensor_converted(read_tensor(text), dtype) : read_tensor(text));
    if (strchr(text, '.') && !text[strspn(text, "-0123456789.e")])
        return kiln_arg_float(name, strtod(text, NULL));
    if (text[strspn(text, "-0123456789,")])
        return kiln_arg_word(name, text);

    int64_t *numbers = test_alloc(strlen(text) * sizeof *numbers);
    int count = 0;
    while (text)
        numbers[count++] = strtoll(strsep(&text, ","), NULL, 10);
    return count == 1 ? kiln_arg_int(name, numbers[0]) : kiln_arg_ints(name, count, numbers);
}

static expected read_output(kiln_dtype dtype, char *text)
{
    char *dots = strstr(text, "..");
    if (!dots)
        return dtype ? roughly(read_tensor(text), dtype) : exactly(read_tensor(text));
    *dots = 0;
    return (expected){ read_tensor(text), read_tensor(dots + 2) };
}

static test_case read_case(char *line)
{
    test_case c = { test_format("%s", line), .effort = CHOSEN_CANDIDATE };
    test_output *output = NULL;
    for (char *value; (value = strsep(&line, " "));) {
        if (strcmp(value, "->") == 0) {
            output = c.outputs;
            continue;
        }
        char *type = strsep(&value, "=");
        const char *name = strsep(&type, ":");
        kiln_dtype dtype = type ? kiln_dtype_named(type) : KILN_NO_TYPE;
        cr_assert(value && output != c.outputs + CASE_MAX_OUTPUTS, "cannot read %s", c.name);
        if (output)
            *output++ = (test_output){ name, read_output(dtype, value) };
        else
            case_add_arg(&c, read_arg(name, dtype, value));
    }
    return c;
}

static void check_folder(const char *name)
{
    folder = name;
    char *text = read_file(golden_path("cases.txt"), NULL);
    const char *open = NULL;
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!*line || *line == '#')
            continue;
        const char *op = strsep(&line, " ");
        if (!open || strcmp(op, open) != 0)
            harness_open(open = op);
        test_case c = read_case(line);
        check_case(&c);
    }
    cr_expect(open != NULL, "there are no cases");
}

Test(golden, operators_agree_with_other_implementations, .fini = harness_close)
{
    check_folder("operators");
}

Test(golden, pooling, .fini = harness_close)
{
    check_folder("pooling");
}
