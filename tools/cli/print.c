/* Prints an array in nested brackets, a row to a line, and a large one with only the ends of each axis.
   The same walk runs twice: first to measure the widest element, then to print. */
#include "tools/cli/elements.h"
#include "tools/cli/outputs.h"

#include <string.h>

enum { MOST_IN_FULL = 1000, EDGE = 3, LINE_WIDTH = 100 };

typedef struct {
    const npy_array *array;
    bool elide, measuring;
    int width;
} printer;

static void put_element(printer *p, size_t index)
{
    char text[ELEMENT_TEXT_BYTES];
    element_text(p->array, index, text);
    if (!p->measuring)
        printf("%*s", p->width, text);
    else if ((int)strlen(text) > p->width)
        p->width = (int)strlen(text);
}

static void put(const printer *p, const char *text, int indent)
{
    if (!p->measuring)
        printf("%s%*s", text, indent, "");
}

/* `outer` is the row-major index over the axes before `axis`. */
static void put_axis(printer *p, int axis, size_t outer)
{
    int rank = p->array->rank;
    if (axis == rank) {
        put_element(p, outer);
        return;
    }
    int64_t extent = p->array->shape[axis], edge = rank - axis <= 2 ? EDGE : 1;
    int64_t per_line = axis == rank - 1 ? (LINE_WIDTH - rank) / (p->width + 2) : 1;
    put(p, "[", 0);
    for (int64_t i = 0, shown = 0; i < extent; i++, shown++) {
        if (shown && shown % per_line == 0)
            put(p, rank - axis > 2 ? ",\n\n" : ",\n", axis + 1);
        else if (shown)
            put(p, ", ", 0);
        if (p->elide && i == edge && extent > 2 * edge) {
            put(p, "...", 0);
            i = extent - edge - 1;
        } else {
            put_axis(p, axis + 1, outer * (size_t)extent + (size_t)i);
        }
    }
    put(p, "]", 0);
}

void output_print(const cli_output *output)
{
    const npy_array *array = &output->array;
    printf("%s: %s\n", output->name, shape_text(array->dtype, array->rank, array->shape));
    if (!npy_count(array)) {
        puts("[]");
        return;
    }
    printer p = { .array = array, .elide = npy_count(array) > MOST_IN_FULL, .measuring = true };
    put_axis(&p, 0, 0);
    p.measuring = false;
    put_axis(&p, 0, 0);
    putchar('\n');
}
