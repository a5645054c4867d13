/* Fuzzes the command line of `coordfs work`, one argument a line. That covers all of
 * common/arguments.h. */
#include <getopt.h>
#include <setjmp.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/work/command.h"
#include "tests/fuzz/fuzz.h"

static jmp_buf die_target;

/* The linker substitutes this for die(), which would end the process. */
void __wrap_die(const char *pattern, ...);
void __wrap_die(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    free(xvasprintf(pattern, arguments));
    va_end(arguments);
    longjmp(die_target, 1);
}

/* --help and its abbreviations would end the process too. */
static bool is_help_option(const char *argument)
{
    return argument[0] == '-' && (argument[1] == 'h' || (argument[1] == '-' && argument[2] == 'h'));
}

static void check_arguments(int argc, char **argv)
{
    struct work_options options;
    optind = 0;
    if (setjmp(die_target))
        return;
    work_options_parse(&options, argc, argv);
    check_command_template(&options);
    CHECK(*options.path && options.command[0] && options.parallel && options.grace_ms >= 0);
    CHECK((options.mode == MODE_EVERY) == (options.period_ms > 0));
    CHECK(!options.items || !options.items_from);
    CHECK(!options.name || !validate_name(options.name).code);
    AUTO_FREE char **worker_argv = build_worker_argv(&options, "item");
    for (size_t i = 0; options.command[i]; i++)
        CHECK(options.placeholder || strcmp(worker_argv[i], "item") == 0 ||
              strcmp(worker_argv[i], options.command[i]) == 0);
}

void fuzz(const struct byte_buffer *input)
{
    AUTO_FREE char *copy = xstrdup(input->bytes);
    AUTO_FREE char **argv = xcalloc(input->length + 3, sizeof *argv);
    int argc = 0;
    argv[argc++] = "work";
    for (char *cursor = copy, *argument; (argument = strsep(&cursor, "\n"));)
        if (!is_help_option(argument))
            argv[argc++] = argument;
    check_arguments(argc, argv);
}
