/* Each source in tests/golden/errors must be refused with the text beside it, and each in tests/golden/ir
   must give the tile IR and lane IR beside it. */
#include "tests/compiler/packages.h"

#include <glob.h>
#include <unistd.h>

static glob_t sources_in(const char *folder)
{
    glob_t found;
    cr_assert_eq(chdir(source_path("tests/golden/%s", folder)), 0);
    cr_assert_eq(glob("*.c", 0, NULL, &found), 0);
    return found;
}

static const char *golden_name(const char *folder, const char *source, const char *extension)
{
    return test_format("%s/%.*s.%s", folder, (int)strlen(source) - 2, source, extension);
}

Test(front_end, refuses_with_the_place_and_the_cause)
{
    glob_t sources = sources_in("errors");
    for (size_t i = 0; i < sources.gl_pathc; i++) {
        program_result run = run_compiler(sources.gl_pathv[i], "--target", "vulkan", "-o", temp_path("out"));
        cr_expect_eq(run.status, 1, "%s: exit status %d", sources.gl_pathv[i], run.status);
        expect_golden(golden_name("errors", sources.gl_pathv[i], "txt"), run.err);
    }
    globfree(&sources);
}

Test(front_end, lowers_to_the_expected_ir)
{
    glob_t sources = sources_in("ir");
    for (size_t i = 0; i < sources.gl_pathc; i++) {
        const char *folder = temp_path("%zu", i);
        succeeded(run_compiler(sources.gl_pathv[i], "--target", "gfx1100", "--no-code", "--emit", "ir", "-o",
                               folder));
        glob_t fast;
        cr_assert_eq(glob(test_format("%s/*_fast.ir", folder), 0, NULL, &fast), 0);
        expect_golden(golden_name("ir", sources.gl_pathv[i], "ir"), read_file(fast.gl_pathv[0], NULL));
        globfree(&fast);
    }
    globfree(&sources);
}
