/* PTX lets a store take the low bits of a wider register. But if an instruction wrote a float there, NVIDIA's
   assembler (CUDA 13.0) stores that float converted to an integer. A move of the register onto itself makes
   it plain bits again. This works on the text, since LLVM narrows stores last. */
#include "codegen/llvm/nvptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    bool *has_float; /* by a register's place; sharing one would only cost a move */
    size_t places;
    FILE *out;
} guard;

static const char *next_line(const char *line)
{
    line = strchrnul(line, '\n');
    return line + (*line != 0);
}

static const char *opcode_of(const char *line)
{
    line += strspn(line, " \t{");
    return *line == '@' ? line + strcspn(line, " \t\n") + 1 : line;
}

/* The first type among an opcode's suffixes is that of its result, or of what it stores. */
static const char *type_of(const char *opcode)
{
    for (const char *at = opcode; *(at += strcspn(at, ". \t\n")) == '.';) {
        at++;
        if (!strncmp(at, "bf16", 4) || (*at && strchr("bfsu", *at) && isdigit(at[1])))
            return at;
    }
    return "";
}

static bool is_one_float(const char *type)
{
    return (*type == 'f' || !strncmp(type, "bf", 2)) && type[strspn(type, "bf0123456789")] != 'x';
}

/* Of %r7 or %rs7; 0 for any other kind. */
static int bits_of(const char *name)
{
    return name[1] != 'r' ? 0 : isdigit(name[2]) ? 32 : name[2] == 's' ? 16 : 0;
}

static bool *has_float(const guard *g, const char *name)
{
    const bool half = bits_of(name) == 16;
    return &g->has_float[(2 * strtoul(name + 2 + half, NULL, 10) + half) % g->places];
}

static void mark_results(const guard *g, const char *opcode)
{
    const char *at = opcode + strcspn(opcode, "{[%\n"), *stops = *at == '{' ? "%}\n" : "%,[\n";
    for (; *(at += strcspn(at, stops)) == '%'; at++)
        if (bits_of(at))
            *has_float(g, at) = true;
}

static void move_wider_floats(const guard *g, const char *store)
{
    const long stored_bits = strtol(type_of(store) + 1, NULL, 10);
    for (const char *at = strchr(store, ']'); *(at += strcspn(at, "%;")) == '%'; at++) {
        const int length = (int)strcspn(at, ",};");
        if (bits_of(at) > stored_bits && *has_float(g, at))
            fprintf(g->out, "\tmov.b%d \t%.*s, %.*s;\n", bits_of(at), length, at, length, at);
    }
}

blob nvptx_guard_narrow_stores(kiln_arena *arena, blob ptx)
{
    text_capture guarded;
    const guard g = { NEW(arena, bool, ptx.bytes), ptx.bytes, capture_begin(&guarded) };
    for (const char *line = ptx.data; *line; line = next_line(line))
        if (is_one_float(type_of(opcode_of(line))))
            mark_results(&g, opcode_of(line));
    for (const char *line = ptx.data; *line; line = next_line(line)) {
        if (!strncmp(opcode_of(line), "st.", 3))
            move_wider_floats(&g, opcode_of(line));
        fwrite(line, 1, (size_t)(next_line(line) - line), g.out);
    }
    return capture_end(&guarded, arena);
}
