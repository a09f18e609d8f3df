/* One table holds the options of all commands, for parsing and for --help. A command names those it takes. */
#include "tiling/suggest.h"
#include "tools/cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPERAND = 1,
    DEVICE = 256,
    TARGET,
    OP,
    KEY,
    CANDIDATE,
    SEED,
    JSON,
    ALL,
    VARIANT,
    MAX_WORKSPACE,
    DRIVER,
    RULES,
    RULE_OFF,
    TUNING,
    NO_TUNING,
    BUDGET,
    MERGE,
    PEAK,
    TOLERANCE
};

static const struct {
    int code;
    const char *name, *value, *help;
} table[] = {
    { DEVICE, "--device", "D", "as in vulkan, vulkan:1 or vulkan@mali-g77; by default the best device" },
    { TARGET, "--target", "T", "plan for this profile, with no device" },
    { OP, "--op", "NAME", "the operator, where a file holds several" },
    { KEY, "--key", "N", "take only variants with this tiling key" },
    { VARIANT, "--variant", "NAME", "take only the variant of this name" },
    { CANDIDATE, "--candidate", "N", "take only this candidate, as `kiln explain` numbers them" },
    { MAX_WORKSPACE, "--max-workspace", "N",
      "take only what needs at most N bytes of workspace; K, M and G count in 1024s" },
    { DRIVER, "--driver", "NAME[:V]",
      "apply the workaround rules of this driver and version, as in opencl:4.4" },
    { RULES, "--rules", "FILE", "add the workaround rules in this file" },
    { RULE_OFF, "--rule-off", "NAME", "switch a workaround rule off; `kiln rules` lists them" },
    { TUNING, "--tuning", "FILE", "the file of tuning records; by default KILN_TUNING, or one in the cache" },
    { NO_TUNING, "--no-tuning", NULL, "ignore all tuning records" },
    { BUDGET, "--budget", "SECONDS", "start no further candidate after this long; by default 10" },
    { MERGE, "--merge", NULL, "tune nothing, and add the records of the files named" },
    { PEAK, "--peak", "TFLOPS", "the device's peak of arithmetic, instead of measuring it" },
    { TOLERANCE, "--tolerance", "R", "how far floats may differ, as a share of their size" },
    { SEED, "--seed", "N", "the seed of random arguments; by default 0" },
    { JSON, "--json", NULL, "print one JSON object" },
    { ALL, "--all", NULL, "time every applicable candidate, not only the chosen one" },
    { 'o', "-o", "DIR", "write each output to DIR/<name>.npy, and do not print it" },
    { 'I', "-I", "DIR", "a folder of headers for FILE.c" },
    { 'D', "-D", "X=Y", "a macro for FILE.c" },
    { 'h', "--help", NULL, "print this text" },
};

static bool takes(const cli_command *command, size_t row)
{
    return table[row].code == 'h' ||
           strstr(cli_format(" %s ", command->options), cli_format(" %s ", table[row].name));
}

void cli_print_help(const cli_command *command)
{
    printf("usage: kiln %s%s\n\n%s\n", command->name, command->synopsis, command->details);
    for (size_t row = 0; command->options && row < CLI_COUNT(table); row++)
        if (takes(command, row))
            printf("  %-20s%s\n",
                   cli_format("%s %s", table[row].name, table[row].value ? table[row].value : ""),
                   table[row].help);
    printf("%sExamples:\n%s%s", command->options ? "\n" : "", command->examples,
           command->options ? "" : "\n");
}

static int parse_count(const char *option, const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || *value < least || *value > most)
        return cli_misuse("%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, least, most,
                          text);
    return 0;
}

static int parse_bytes(const char *option, const char *text, uint64_t *bytes)
{
    static const char units[] = "KMG";
    char *end;
    errno = 0;
    *bytes = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || errno || (unit ? end[1] && strcmp(end + 1, "iB") : *end) ||
        __builtin_mul_overflow(*bytes, UINT64_C(1) << shift, bytes))
        return cli_misuse("%s takes a number of bytes, such as 0, 4096 or 64M, not '%s'", option, text);
    return 0;
}

static int parse_positive(const char *option, const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    if (*end || !isfinite(*value) || *value <= 0)
        return cli_misuse("%s takes a number above 0, not '%s'", option, text);
    return 0;
}

static void append(const char **list, const char *word)
{
    while (*list)
        list++;
    *list = word;
}

static int take_option(const cli_command *command, int code, const char *value, cli_options *options)
{
    size_t row = 0;
    while (row + 1 < CLI_COUNT(table) && table[row].code != code)
        row++;
    const char *name = table[row].name;
    if (!takes(command, row))
        return cli_misuse("%s is not an option of `kiln %s`", name, command->name);
    if (table[row].value && !*value)
        return cli_misuse("%s needs a value", name);

    uint64_t number = 0;
    int status = code == KEY || code == CANDIDATE ? parse_count(name, value, 1, UINT32_MAX, &number) : 0;
    switch (code) {
    case DEVICE: options->device = value; break;
    case TARGET: options->target = value; break;
    case OP: options->op = value; break;
    case KEY: options->key = (uint32_t)number; break;
    case CANDIDATE: options->candidate = (uint32_t)number; break;
    case SEED: return parse_count(name, value, 0, UINT64_MAX, &options->seed);
    case VARIANT: options->variant = value; break;
    case MAX_WORKSPACE:
        options->limit_workspace = true;
        return parse_bytes(name, value, &options->max_workspace);
    case DRIVER: options->driver = value; break;
    case RULES: append(options->rule_files, value); break;
    case RULE_OFF: append(options->rules_off, value); break;
    case TUNING:
        if (options->tuning)
            return cli_misuse("--tuning takes one file; `kiln tune --merge` joins several");
        options->tuning = value;
        break;
    case NO_TUNING: options->no_tuning = true; break;
    case BUDGET: return parse_positive(name, value, &options->budget);
    case MERGE: options->merge = true; break;
    case PEAK: return parse_positive(name, value, &options->peak);
    case TOLERANCE: return parse_positive(name, value, &options->tolerance);
    case JSON: options->json = true; break;
    case ALL: options->all = true; break;
    case 'o': options->folder = value; break;
    case 'h': options->help = true; break;
    default: append(options->compiler_flags, name); append(options->compiler_flags, value);
    }
    return status;
}

static int refuse_option(const cli_command *command, const char *word)
{
    const char *name = cli_format("%.*s", (int)strcspn(word, "="), word);
    return cli_misuse("unknown option '%s'%s", word,
                      kiln_suggest(name, cli_format("%s --help", command->options)).text);
}

int cli_parse_options(const cli_command *command, int argc, char **argv, cli_options *options)
{
    *options = (cli_options){ .words = (const char **)argv,
                              .operands = cli_alloc((size_t)argc, sizeof(char *)),
                              .rule_files = cli_alloc((size_t)argc, sizeof(char *)),
                              .rules_off = cli_alloc((size_t)argc, sizeof(char *)),
                              .compiler_flags = cli_alloc(2 * (size_t)argc, sizeof(char *)) };
    struct option long_options[CLI_COUNT(table) + 1] = { 0 }, *next = long_options;
    for (size_t row = 0; row < CLI_COUNT(table); row++)
        if (table[row].name[1] == '-')
            *next++ = (struct option){ table[row].name + 2, table[row].value != NULL, NULL, table[row].code };

    for (int code, at = optind;
         command->options && (code = getopt_long(argc, argv, "-:ho:I:D:", long_options, NULL)) != -1;
         at = optind) {
        if (code == '?')
            return refuse_option(command, argv[at]);
        if (code == ':')
            return cli_misuse("%s needs a value", argv[at]);
        if (code == OPERAND)
            append(options->operands, optarg);
        else if (take_option(command, code, optarg, options))
            return CLI_USAGE;
    }
    for (int i = optind; i < argc; i++) {
        options->help |= !command->options && (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"));
        append(options->operands, argv[i]);
    }
    return 0;
}
