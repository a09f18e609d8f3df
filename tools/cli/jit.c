/* The compiler runs as a child, and writes into a scratch folder that goes as soon as the package is loaded.
 */
#include "tools/cli/jit.h"

#include "tools/cli/cli.h"
#include "tools/cli/scratch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define PACKAGE_NAME "kiln_jit"

static int compile_into(const char *folder, const jit_request *request)
{
    const char *source = *request->source == '-' ? cli_format("./%s", request->source) : request->source;
    const char *fixed[] = { request->compiler, source,       "--target", request->profile->name,
                            "--name",          PACKAGE_NAME, "-o",       folder };
    size_t flag_count = 0;
    while (request->flags[flag_count])
        flag_count++;
    const char **argv = cli_alloc(CLI_COUNT(fixed) + flag_count + 2, sizeof *argv);
    memcpy(argv, fixed, sizeof fixed);
    memcpy(argv + CLI_COUNT(fixed), request->flags, flag_count * sizeof *argv);
    argv[CLI_COUNT(fixed) + flag_count] = request->no_code ? "--no-code" : NULL;

    int ended;
    if (!scratch_run(argv, &ended))
        return cli_fail("cannot run the compiler %s: %s", request->compiler, strerror(errno));
    if (WIFSIGNALED(ended) && !scratch_interrupted())
        return cli_fail("the compiler died on %s: %s", source, strsignal(WTERMSIG(ended)));
    return ended ? CLI_FAILED : 0; /* the compiler has said why */
}

int jit_open(const jit_request *request, kiln_package **package)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    const char *folder = scratch_create(parent);
    if (!folder)
        return cli_fail("cannot make a temporary folder in %s: %s", parent, strerror(errno));
    int status = compile_into(folder, request);
    kiln_error error;
    if (!status && kiln_package_open(cli_format("%s/" PACKAGE_NAME ".so", folder), package, &error))
        status = cli_fail("%s", error.message);
    scratch_remove(folder);
    return status;
}
