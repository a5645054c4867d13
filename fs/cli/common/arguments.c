#include "fs/cli/common/arguments.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "recipes/base/buffer.h"
#include "recipes/base/fields.h"

char **extract_command(struct arguments *arguments)
{
    for (int i = 1; i < arguments->argc; i++) {
        if (strcmp(arguments->argv[i], "--") == 0) {
            arguments->argc = i;
            return arguments->argv[i + 1] ? &arguments->argv[i + 1] : nullptr;
        }
    }
    arguments->lacks_separator = true;
    return nullptr;
}

int parse_next_option(struct arguments *arguments)
{
    int index = 0;
    const char *short_options = arguments->short_options ? arguments->short_options : ":h";
    int option =
        getopt_long(arguments->argc, arguments->argv, short_options, arguments->options, &index);
    const char *command = arguments->argv[0], *argument = arguments->argv[optind - 1];
    if (option == 'h') {
        (void)fputs(arguments->help, stdout);
        exit(0);
    }
    if (option == ':')
        die("%s needs a value; 'coordfs %s --help' says more", argument, command);
    if (option == '?') {
        const char letter[] = {'-', (char)optopt, '\0'};
        die("'%s' is not an option of %s; 'coordfs %s --help' lists them%s",
            optopt && strncmp(argument, "--", 2) != 0 ? letter : argument, command, command,
            arguments->lacks_separator ? ", and your command goes after --" : "");
    }
    arguments->current_option = arguments->options[index].name;
    return option < 0 ? 0 : option;
}

const char *get_only_operand(const struct arguments *arguments, const char *description)
{
    const char *command = arguments->argv[0];
    if (optind == arguments->argc || !*arguments->argv[optind])
        die("%s needs %s; 'coordfs %s --help' says more", command, description, command);
    if (optind + 1 < arguments->argc)
        die("%s takes only %s, not also '%s'; 'coordfs %s --help' says more", command, description,
            arguments->argv[optind + 1], command);
    return arguments->argv[optind];
}

uint64_t parse_number_option(const struct arguments *arguments, uint64_t minimum, uint64_t maximum)
{
    uint64_t number;
    if (!parse_decimal(optarg, &number) || number < minimum || number > maximum)
        die("--%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
            arguments->current_option, minimum, maximum, optarg);
    return number;
}

int64_t parse_duration_option(const struct arguments *arguments, int64_t minimum)
{
    int64_t milliseconds;
    if (!parse_duration(optarg, &milliseconds))
        die("--%s needs a duration such as 500ms, 1.5s or 2m, not '%s'", arguments->current_option,
            optarg);
    if (milliseconds < minimum)
        die("--%s must be at least %s", arguments->current_option, format_duration(minimum).text);
    return milliseconds;
}
