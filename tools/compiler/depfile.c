/* Make and Ninja read the same file, and spell few characters alike. Where they differ, Make has its way: it
   would take the rest of a path as a command or a variable, while Ninja only misses a file and builds again.
 */
#include "tools/compiler/depfile.h"

#include "codegen/blob.h"

#include <string.h>

#define ESCAPED " \t#:|"

static void write_path(const char *path, FILE *out)
{
    for (const char *at = path; *at; at++) {
        /* Backslashes count in pairs before what is escaped, and before the blank that ends the path. */
        if (strchr(ESCAPED, at[strspn(at, "\\")]))
            fputc('\\', out);
        if (*at == '$')
            fputc('$', out);
        fputc(*at, out);
    }
}

const char *depfile_text(const char *product, manifest_words files, kiln_arena *arena, blob *text)
{
    for (uint32_t i = 0; i <= files.count; i++) {
        const char *path = i < files.count ? files.at[i] : product;
        if (strpbrk(path, "\r\n;"))
            return must_format(arena, "a depfile cannot name a path that has a line break or a semicolon: %s",
                               path);
    }
    text_capture capture;
    FILE *out = capture_begin(&capture);
    write_path(product, out);
    fputc(':', out);
    /* Make takes an = for an assignment only near the start. */
    for (int with_equals = 0; with_equals < 2; with_equals++)
        for (uint32_t i = 0; i < files.count; i++)
            if ((strchr(files.at[i], '=') != NULL) == with_equals) {
                fputs(" \\\n  ", out);
                write_path(files.at[i], out);
            }
    fputc('\n', out);
    *text = capture_end(&capture, arena);
    return NULL;
}
