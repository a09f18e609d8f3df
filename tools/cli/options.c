/* One table holds the options of all commands, for parsing and for --help. A command names those it takes. */
#include "tools/cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPERAND = 1, DEVICE = 256, TARGET, OP, KEY, CANDIDATE, SEED, JSON, ALL };

static const struct {
    int code;
    const char *name, *value, *help;
} table[] = {
    { DEVICE, "--device", "D", "as in vulkan, vulkan:1 or vulkan@mali-g77; by default the best device" },
    { TARGET, "--target", "T", "plan for this profile, with no device" },
    { OP, "--op", "NAME", "the operator, where a file holds several" },
    { KEY, "--key", "N", "take only variants with this tiling key" },
    { CANDIDATE, "--candidate", "N", "take only this candidate, as `kiln explain` numbers them" },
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
            printf("  %-16s%s\n",
                   cli_format("%s %s", table[row].name, table[row].value ? table[row].value : ""),
                   table[row].help);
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
    case JSON: options->json = true; break;
    case ALL: options->all = true; break;
    case 'o': options->folder = value; break;
    case 'h': options->help = true; break;
    default: append(options->compiler_flags, name); append(options->compiler_flags, value);
    }
    return status;
}

int cli_parse_options(const cli_command *command, int argc, char **argv, cli_options *options)
{
    *options = (cli_options){ .operands = cli_alloc((size_t)argc, sizeof(char *)),
                              .compiler_flags = cli_alloc(2 * (size_t)argc, sizeof(char *)) };
    struct option long_options[CLI_COUNT(table) + 1] = { 0 }, *next = long_options;
    for (size_t row = 0; row < CLI_COUNT(table); row++)
        if (table[row].name[1] == '-')
            *next++ = (struct option){ table[row].name + 2, table[row].value != NULL, NULL, table[row].code };

    for (int code, at = optind;
         command->options && (code = getopt_long(argc, argv, "-:ho:I:D:", long_options, NULL)) != -1;
         at = optind) {
        if (code == '?')
            return cli_misuse("unknown option '%s'", argv[at]);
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
