/* What all of the `kiln` command shares. A function that returns an int returns an exit status, and has said
   on standard error why that is not 0. */
#ifndef KILN_CLI_H
#define KILN_CLI_H

#include <kiln/kiln.h>

enum { CLI_FAILED = 1, CLI_USAGE = 2 };

#define CLI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
    const char *device, *target, *op, *folder;
    const char *variant, *driver, *tuning;
    uint32_t key, candidate;
    uint64_t seed;
    uint64_t max_workspace;
    double budget, peak, tolerance; /* 0 unless given */
    bool limit_workspace, no_tuning, merge;
    bool writes_tuning;             /* set by the command that does */
    const kiln_profile *planned_as; /* likewise; see kiln_device */
    bool json, all, help;
    const char **rule_files, **rules_off; /* each ends with NULL */
    const char **words;                   /* all, from the command's name on; ends with NULL */
    const char **operands;                /* what is no option, in order; ends with NULL */
    const char **compiler_flags;          /* each -I and -D with its value; ends with NULL */
} cli_options;

typedef struct {
    const char *name, *synopsis, *summary;
    /* The names of the options it takes, between spaces. With NULL every word is an operand, --help too. */
    const char *options;
    const char *details, *examples; /* for --help; the tests run each line of the latter */
    int (*run)(const cli_options *options);
} cli_command;

extern const cli_command cli_new, cli_devices, cli_ops, cli_compile, cli_explain, cli_run, cli_check,
    cli_bench, cli_tune, cli_rules;

/* argv[0] is the command's name. */
int cli_parse_options(const cli_command *command, int argc, char **argv, cli_options *options);
void cli_print_help(const cli_command *command);

/* Prints "kiln: " and a line on standard error. */
__attribute__((format(printf, 1, 2))) void cli_say(const char *format, ...);
#define cli_fail(...) (cli_say(__VA_ARGS__), CLI_FAILED)
#define cli_misuse(...) (cli_say(__VA_ARGS__), CLI_USAGE)

/* Fails if anything printed so far did not reach standard output. */
int cli_flush(void);

/* Zeroed memory for small things, kept until the process ends. Running out of it ends the process. */
void *cli_alloc(size_t count, size_t size);
__attribute__((format(printf, 1, 2))) char *cli_format(const char *format, ...);
void cli_free_all(void); /* for a process that takes many command lines */

/* On a clock that only goes forward. */
double cli_seconds(void);

bool cli_ends_with(const char *text, const char *end);

#endif
