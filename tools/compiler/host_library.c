/* Starting a program that links LLVM takes longer than its work here, so this runs just two: Clang, and lld
   with no driver before it. The library never leaves this host, so it is linked against the very C libraries
   that the compiler has loaded. */
#include "tools/compiler/host_library.h"

#include "codegen/blob.h"
#include "runtime/jit/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SOURCE, OVERLAY, HEADERS, FILE_COUNT, ABOVE_SUBPROCESS_INPUTS = 32 };

/* A file in memory that children inherit, or -1. */
static int shared_file(blob contents)
{
    int made = memfd_create("kiln", MFD_CLOEXEC);
    if (made < 0)
        return -1;
    bool written = kiln_write_whole(made, &(jit_bytes){ contents.data, contents.bytes }, 1);
    int shared = written ? fcntl(made, F_DUPFD, ABOVE_SUBPROCESS_INPUTS) : -1;
    close(made);
    return shared;
}

/* Tells Clang to find the file `source` at an absolute path. */
static blob overlay(const char *path, int source, kiln_arena *arena)
{
    text_capture text;
    FILE *out = capture_begin(&text);
    fputs("{ 'version': 0, 'use-external-names': false, 'roots': [ { 'type': 'file', 'name': \"", out);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        fprintf(out, *at < ' ' || *at == '"' || *at == '\\' ? "\\x%02x" : "%c", *at);
    fprintf(out, "\", 'external-contents': '/dev/fd/%d' } ] }\n", source);
    return capture_end(&text, arena);
}

/* Clang lists a header a line, with a backslash before each quote and backslash, and \n for a line break. */
static const char *add_headers(int list, const char *operator_path, input_list *inputs)
{
    jit_bytes text;
    if (!kiln_read_whole(list, inputs->arena, &text))
        return "cannot read Clang's list of headers";
    for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *to = line;
        for (const char *at = line; *at; at++)
            *to++ = *at != '\\' || !at[1] ? *at : *++at == 'n' ? '\n' : *at;
        *to = 0;
        if (strcmp(line, operator_path) != 0 && !add_header_input(inputs, line))
            return must_format(inputs->arena, "%s changed while it was being compiled", line);
    }
    return NULL;
}

static const char *compile_object(const package_options *options, dsl_source *source, const char *path,
                                  const int files[FILE_COUNT], kiln_arena *arena, blob *object)
{
    package_host host = { .operator_file = path, .alone = true };
    manifest_words dialect = dsl_host_flags(source, 0);
    for (uint32_t i = 0; i < dialect.count; i++)
        PUSH(arena, host.flags, dialect.at[i]);
    const char *flags[] = {
        "-ivfsoverlay", must_format(arena, "/dev/fd/%d", files[OVERLAY]),
        "-Xclang",      "-sys-header-deps",
        "-Xclang",      "-header-include-file",
        "-Xclang",      must_format(arena, "/dev/fd/%d", files[HEADERS]),
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        PUSH(arena, host.flags, flags[i]);

    text_capture glue;
    const char *symbol = package_host_symbol(options, 0, arena);
    dsl_write_host(source, 0, symbol, options->twin, capture_begin(&glue));
    fprintf(glue.stream,
            "__attribute__((visibility(\"default\"))) const kiln_host_code *const " JIT_HOST_SYMBOL
            " = &%s;\n",
            symbol);
    host.glue = capture_end(&glue, arena);
    return package_compile_host(options, &host, arena, object);
}

static const char *link_library(const package_options *options, blob object, kiln_arena *arena, blob *library)
{
    subprocess lld = { arena };
    subprocess_add(&lld, KILN_LLD, "-shared", "--eh-frame-hdr", "--threads=1", "-o", "-");
    subprocess_add(&lld, "-z", options->watched ? "undefs" : "defs");
    subprocess_add(&lld, subprocess_input(&lld, object), "--as-needed");
    manifest_words system =
        loaded_libraries((const char *[]){ "libc.so", "libm.so", "libgcc_s.so", "ld-", NULL }, arena);
    for (uint32_t i = 0; i < system.count; i++)
        subprocess_add(&lld, system.at[i]);
    return subprocess_run(&lld, library);
}

const char *compile_host_library(const package_options *options, dsl_source *source, const char *path,
                                 blob text, input_list *inputs, blob *library)
{
    kiln_arena *arena = inputs->arena;
    char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    path = folder ? must_format(arena, "%s/%s", folder, path) : path;
    free(folder);
    int files[FILE_COUNT] = { [SOURCE] = shared_file(text), [HEADERS] = shared_file((blob){ 0 }) };
    files[OVERLAY] = shared_file(overlay(path, files[SOURCE], arena));
    blob object;
    const char *failure = files[SOURCE] < 0 || files[OVERLAY] < 0 || files[HEADERS] < 0
                              ? must_format(arena, "cannot pass files to Clang: %s", strerror(errno))
                              : compile_object(options, source, path, files, arena, &object)
                                    ?: add_headers(files[HEADERS], path, inputs)
                                    ?: link_library(options, object, arena, library);
    for (int i = 0; i < FILE_COUNT; i++)
        close(files[i]);
    return failure;
}
