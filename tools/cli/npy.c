/* A .npy file is a magic string, a version, the length of a header, the header, and the elements. The header
   is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.

   No length in a file is trusted: memory grows only as bytes really arrive, which also serves for pipes. */
#include "tools/cli/npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are kept little-endian");

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, DATA_ALIGNMENT = 64, FIRST_READ = 1 << 16 };

static const char *const type_codes[] = {
    [KILN_F32] = "f4", [KILN_F16] = "f2", [KILN_F64] = "f8",  [KILN_S8] = "i1",  [KILN_U8] = "u1",
    [KILN_I16] = "i2", [KILN_U16] = "u2", [KILN_I32] = "i4",  [KILN_U32] = "u4", [KILN_I64] = "i8",
    [KILN_U64] = "u8", [KILN_C64] = "c8", [KILN_BOOL] = "b1",
};

typedef struct {
    const char *path;
    FILE *file;
    kiln_error *error;
    const char *at; /* in the header */
    bool big_endian, fortran_order;
    npy_array array;
} reader;

bool npy_size_fits(const npy_array *array)
{
    int64_t bytes = (int64_t)kiln_dtype_bytes(array->dtype);
    for (int axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] && __builtin_mul_overflow(bytes, array->shape[axis], &bytes))
            return false;
    return true;
}

size_t npy_count(const npy_array *array)
{
    size_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= (size_t)array->shape[axis];
    return count;
}

size_t npy_bytes(const npy_array *array)
{
    return npy_count(array) * kiln_dtype_bytes(array->dtype);
}

__attribute__((format(printf, 2, 3))) static void set_message(reader *r, const char *format, ...)
{
    char cause[256];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    if (r->error)
        snprintf(r->error->message, sizeof r->error->message, "%.700s: %s", r->path, cause);
}

#define refuse(r, ...) (set_message(r, __VA_ARGS__), false)

/* Returns the next `bytes` bytes followed by a NUL, or NULL. */
static char *read_part(reader *r, size_t bytes, const char *what)
{
    char *part = NULL;
    size_t have = 0;
    do {
        size_t room = have < FIRST_READ ? FIRST_READ : 2 * have;
        room = room < bytes ? room : bytes;
        char *grown = realloc(part, room + 1);
        if (!grown) {
            set_message(r, "no memory for the %zu bytes of its %s", bytes, what);
            free(part);
            return NULL;
        }
        part = grown;
        have += fread(part + have, 1, room - have, r->file);
        if (have < room) {
            if (ferror(r->file))
                set_message(r, "%s", strerror(errno));
            else
                set_message(r, "the file is cut short: its %s should have %zu bytes, and has %zu", what,
                            bytes, have);
            free(part);
            return NULL;
        }
    } while (have < bytes);
    part[bytes] = 0;
    return part;
}

static bool accept(reader *r, const char *token)
{
    r->at += strspn(r->at, " \t\r\n");
    if (strncmp(r->at, token, strlen(token)) != 0)
        return false;
    r->at += strlen(token);
    return true;
}

static bool accept_string(reader *r, char *text, size_t size)
{
    if (!accept(r, "'") && !accept(r, "\""))
        return false;
    const char *end = strchr(r->at, r->at[-1]);
    if (!end)
        return false;
    size_t length = 0;
    for (; r->at + length < end && length + 1 < size; length++)
        text[length] = isprint((unsigned char)r->at[length]) ? r->at[length] : '?';
    text[length] = 0;
    r->at = end + 1;
    return true;
}

static bool parse_descr(reader *r)
{
    char descr[32] = "";
    if (!accept_string(r, descr, sizeof descr))
        return refuse(r, "its descr is not a plain type; arrays of records are not supported");
    r->big_endian = descr[0] == '>';
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    for (size_t dtype = 0; dtype < sizeof type_codes / sizeof *type_codes; dtype++)
        if (type_codes[dtype] && strcmp(code, type_codes[dtype]) == 0) {
            r->array.dtype = (kiln_dtype)dtype;
            return true;
        }
    return refuse(r, "the element type '%s' is not supported", descr);
}

static bool parse_order(reader *r)
{
    r->fortran_order = accept(r, "True");
    return r->fortran_order || accept(r, "False") || refuse(r, "its fortran_order is neither True nor False");
}

static bool parse_shape(reader *r)
{
    if (!accept(r, "("))
        return refuse(r, "its shape is not a tuple");
    for (bool more = true; !accept(r, ")"); more = accept(r, ",")) {
        if (!more || !isdigit((unsigned char)*r->at))
            return refuse(r, "its shape is not a tuple of extents that are 0 or more");
        if (r->array.rank == KILN_MAX_RANK)
            return refuse(r, "its shape has more than %d axes", KILN_MAX_RANK);
        char *end;
        errno = 0;
        r->array.shape[r->array.rank++] = strtoll(r->at, &end, 10);
        if (errno)
            return refuse(r, "an extent of its shape is above 2^63 - 1");
        r->at = end + (*end == 'L'); /* as Python 2 wrote long integers */
    }
    return true;
}

static bool parse_header(reader *r)
{
    struct {
        const char *key;
        bool (*parse)(reader *r);
        bool seen;
    } fields[] = {
        { "descr", parse_descr, false },
        { "fortran_order", parse_order, false },
        { "shape", parse_shape, false },
    };
    const size_t field_count = sizeof fields / sizeof *fields;

    if (!accept(r, "{"))
        return refuse(r, "its header is not a dictionary");
    for (bool more = true; !accept(r, "}"); more = accept(r, ",")) {
        char key[32];
        if (!more || !accept_string(r, key, sizeof key) || !accept(r, ":"))
            return refuse(r, "its header is not a well-formed dictionary");
        size_t i = 0;
        while (i < field_count && strcmp(key, fields[i].key) != 0)
            i++;
        if (i == field_count || fields[i].seen)
            return refuse(r, "its header has an unknown or repeated key '%s'", key);
        fields[i].seen = true;
        if (!fields[i].parse(r))
            return false;
    }
    for (size_t i = 0; i < field_count; i++)
        if (!fields[i].seen)
            return refuse(r, "its header has no '%s'", fields[i].key);
    return npy_size_fits(&r->array) || refuse(r, "its shape is too large for any memory");
}

static bool read_header(reader *r)
{
    unsigned char start[MAGIC_BYTES + 2];
    if (fread(start, sizeof start, 1, r->file) != 1 || memcmp(start, magic, MAGIC_BYTES) != 0)
        return refuse(r, "%s",
                      ferror(r->file) ? strerror(errno) : "not a .npy file: the magic string is wrong");
    int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor)
        return refuse(r, "version %d.%d of the .npy format is not supported", major, minor);
    uint32_t length = 0;
    if (fread(&length, major == 1 ? 2 : 4, 1, r->file) != 1)
        return refuse(r, "the file is cut short before its header");

    char *header = read_part(r, length, "header");
    r->at = header;
    bool ok = header && parse_header(r);
    free(header);
    return ok;
}

static void swap_bytes(npy_array *array)
{
    size_t unit = array->dtype == KILN_C64 ? sizeof(float) : kiln_dtype_bytes(array->dtype);
    char *data = array->data;
    for (char *at = data, *end = data + npy_bytes(array); at < end; at += unit)
        for (char *low = at, *high = at + unit - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
}

/* Walks the column-major elements in their order, with an odometer for the row-major place of each. */
static bool make_row_major(reader *r)
{
    npy_array *array = &r->array;
    size_t width = kiln_dtype_bytes(array->dtype), bytes = npy_bytes(array);
    char *rows = malloc(bytes + 1);
    if (!rows)
        return refuse(r, "no memory to put its %zu bytes in row-major order", bytes);

    size_t strides[KILN_MAX_RANK] = { 0 }, stride = width, to = 0;
    int64_t index[KILN_MAX_RANK] = { 0 };
    for (int axis = array->rank; axis--; stride *= (size_t)array->shape[axis])
        strides[axis] = stride;
    for (size_t from = 0; from < bytes; from += width) {
        memcpy(rows + to, (char *)array->data + from, width);
        for (int axis = 0; axis < array->rank; axis++) {
            to += strides[axis];
            if (++index[axis] < array->shape[axis])
                break;
            to -= strides[axis] * (size_t)index[axis];
            index[axis] = 0;
        }
    }
    free(array->data);
    array->data = rows;
    return true;
}

static bool read_data(reader *r)
{
    r->array.data = read_part(r, npy_bytes(&r->array), "data");
    if (!r->array.data)
        return false;
    if (fgetc(r->file) != EOF)
        return refuse(r, "it holds more than the %zu bytes of data that its shape says",
                      npy_bytes(&r->array));
    if (r->big_endian)
        swap_bytes(&r->array);
    return !r->fortran_order || make_row_major(r);
}

bool npy_read(const char *path, npy_array *array, kiln_error *error)
{
    reader r = { .path = path, .file = fopen(path, "rbe"), .error = error };
    *array = r.array;
    if (!r.file)
        return refuse(&r, "%s", strerror(errno));
    bool ok = read_header(&r) && read_data(&r);
    fclose(r.file);
    if (ok)
        *array = r.array;
    else
        free(r.array.data);
    return ok;
}

bool npy_write(FILE *file, const npy_array *array)
{
    char header[384]; /* an extent takes at most 21 characters */
    int length = sprintf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                         kiln_dtype_bytes(array->dtype) == 1 ? '|' : '<',
                         type_codes[array->dtype == KILN_BF16 ? KILN_U16 : array->dtype]);
    for (int axis = 0; axis < array->rank; axis++)
        length += sprintf(header + length, "%s%lld", axis ? ", " : "", (long long)array->shape[axis]);
    length += sprintf(header + length, "%s), }", array->rank == 1 ? "," : "");
    while ((MAGIC_BYTES + 4 + length + 1) % DATA_ALIGNMENT)
        header[length++] = ' ';
    header[length++] = '\n';

    size_t bytes = npy_bytes(array);
    return fprintf(file, "%s%c%c%c%c%.*s", magic, 1, 0, length & 0xff, length >> 8, length, header) > 0 &&
           (!bytes || fwrite(array->data, bytes, 1, file) == 1);
}
