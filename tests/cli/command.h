/* Runs build/kiln, and makes and reads its files. */
#ifndef TESTS_CLI_COMMAND_H
#define TESTS_CLI_COMMAND_H

#include "tests/support/support.h"
#include "tools/cli/npy.h"

#define kiln(...) run_program(build_path("kiln"), __VA_ARGS__)
#define on_twin(command, ...) kiln(command, "--device", "twin", __VA_ARGS__)

/* Runs a line of shell in which "$@" is the command. */
#define kiln_within(line, ...) run_program("sh", "-c", line, "sh", build_path("kiln"), __VA_ARGS__)

#define EVERY_KIND build_path("tests/operators/every_kind.so")
#define EXAMPLE_SLICE \
    "sparse_slice", test_format("indices=%s", source_path("docs/examples/sparse/indices.npy")), \
        test_format("values=%s", source_path("docs/examples/sparse/values.npy")), "shape=4,6", "start=1,2", \
        "size=2,9"

/* Expects success with nothing on standard error, and returns the standard output. */
const char *output_of(program_result result);

/* Expects this status, these words on standard error, and no standard output. */
void expect_refusal(program_result result, int status, const char *words);

npy_array load_array(const char *path);
/* Saves a list in the test's folder, and returns "name=path". */
const char *list_argument(const char *name, kiln_dtype dtype, int64_t count, const void *data);

/* The names in a folder, hidden ones too, in order and a line each. */
const char *listing(const char *folder);

/* The number after the first such key in a JSON text. */
double json_number(const char *text, const char *key);

#endif
