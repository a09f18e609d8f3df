/* Running kiln-compile, and looking into what it made. */
#ifndef TESTS_COMPILER_PACKAGES_H
#define TESTS_COMPILER_PACKAGES_H

#include "tests/support/support.h"
#include "tiling/manifest.h"

#include <dlfcn.h>
#include <kiln/package.h>

#define DOUBLED source_path("tests/operators/doubled.c")

#define run_compiler(...) run_program(build_path("kiln-compile"), __VA_ARGS__)

static inline program_result succeeded(program_result run)
{
    cr_assert_eq(run.status, 0, "exit status %d:\n%s%s", run.status, run.out, run.err);
    return run;
}

static inline kiln_manifest manifest_of(const char *package)
{
    void *library = dlopen(package, RTLD_NOW);
    cr_assert(library, "%s", dlerror());
    const kiln_package_entry *entry = dlsym(library, KILN_PACKAGE_SYMBOL);
    cr_assert(entry, "%s has no entry", package);
    static kiln_arena arena;
    kiln_manifest manifest;
    const char *fault = kiln_manifest_decode(entry->manifest, entry->manifest_bytes, &arena, &manifest);
    cr_assert_null(fault, "%s", fault);
    return manifest;
}

#endif
