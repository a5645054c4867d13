#include "fs/cli/work/command.h"

#include <string.h>

#include "fs/cli/common/diagnostics.h"
#include "recipes/job/format/item.h"

#define DEFAULT_PLACEHOLDER "{}"

static const char *const shells[] = {"sh",    "ash",  "bash", "csh",  "dash", "fish",
                                     "hush",  "ksh",  "mksh", "oksh", "posh", "tcsh",
                                     "rbash", "yash", "zsh",  nullptr};
/* These pass the value of -c or --command, which may follow their operands, to a shell. */
static const char *const shell_launchers[] = {"runuser", "script", "sg", "su", nullptr};
static const char *const flock_names[] = {"flock", nullptr};
static const char *const env_names[] = {"env", nullptr};
static const char *const long_options_with_value[] = {"--init-file", "--rcfile", nullptr};

/* Ignores the directory and a version suffix, as in /bin/ksh93. */
static bool matches_name(const char *argument, const char *const *names)
{
    const char *name = basename(argument);
    for (; *names; names++) {
        size_t length = strlen(*names);
        if (strncmp(name, *names, length) == 0 &&
            !name[length + strspn(name + length, "0123456789.-")])
            return true;
    }
    return false;
}

static bool has_short_option(const char *argument, const char *letters)
{
    return (argument[0] == '-' || argument[0] == '+') && argument[1] != '-' &&
           strpbrk(argument, letters);
}

/* With -c among a shell's options, the script is its first operand. nullptr if there is none. */
static const char *find_shell_script(char *const *arguments)
{
    bool has_script = false;
    for (; *arguments && (**arguments == '-' || **arguments == '+'); arguments++) {
        if (strcmp(*arguments, "--") == 0)
            return has_script ? arguments[1] : nullptr;
        has_script |= has_short_option(*arguments, "c") || strcmp(*arguments, "--command") == 0;
        if (arguments[1] && (has_short_option(*arguments, "oO") ||
                             matches_name(*arguments, long_options_with_value)))
            arguments++;
    }
    return has_script ? *arguments : nullptr;
}

static const char *find_launcher_script(char *const *arguments)
{
    for (; *arguments; arguments++) {
        if (strncmp(*arguments, "--command=", strlen("--command=")) == 0)
            return *arguments;
        if (has_short_option(*arguments, "c") || strcmp(*arguments, "--command") == 0)
            return arguments[1];
    }
    return nullptr;
}

/* Whether `argument` is "--NAME" or an abbreviation of it, with or without "=VALUE". */
static bool is_long_option(const char *argument, const char *name)
{
    size_t length = strcspn(argument, "=");
    return length > 2 && strncmp(argument, name, length) == 0;
}

/* Whether the option `argument` is followed by its value: if it is one of `long_options` without
 * "=", or if the first of `letters` in it is its last character. */
static bool has_separate_value(const char *argument, const char *letters,
                               const char *const *long_options)
{
    for (; *long_options; long_options++)
        if (is_long_option(argument, *long_options))
            return !strchr(argument, '=');
    return has_short_option(argument, letters) && !strpbrk(argument, letters)[1];
}

/* flock accepts -c only directly after the lock file. A later one belongs to its command. */
static const char *find_flock_script(char *const *arguments)
{
    static const char *const long_options[] = {"--timeout", "--wait", "--conflict-exit-code",
                                               nullptr};
    while (*arguments && **arguments == '-') {
        const char *option = *arguments++;
        if (strcmp(option, "--") == 0)
            break;
        if (*arguments && has_separate_value(option, "wE", long_options))
            arguments++;
    }
    bool has_script = *arguments && arguments[1] &&
                      (strcmp(arguments[1], "-c") == 0 || strcmp(arguments[1], "--command") == 0);
    return has_script ? arguments[2] : nullptr;
}

/* Whether the options of env include -S, whose value can hold a shell and its -c. */
static bool has_split_option(char *const *arguments)
{
    static const char *const long_options[] = {"--unset", "--chdir", "--argv0", nullptr};
    for (; *arguments && **arguments == '-'; arguments++) {
        if (is_long_option(*arguments, "--split-string") ||
            (has_short_option(*arguments, "S") && *strpbrk(*arguments, "SuCa") == 'S'))
            return true;
        if (arguments[1] && has_separate_value(*arguments, "uCa", long_options))
            arguments++;
    }
    return false;
}

/* A shell can start at any index, after a wrapper such as env, sudo or timeout. */
static void check_scripts(const struct work_options *options)
{
    for (char *const *argument = options->command; *argument; argument++) {
        const char *script = nullptr;
        if (matches_name(*argument, shells))
            script = find_shell_script(argument + 1);
        else if (matches_name(*argument, shell_launchers))
            script = find_launcher_script(argument + 1);
        else if (matches_name(*argument, flock_names))
            script = find_flock_script(argument + 1);
        else if (matches_name(*argument, env_names) && has_split_option(argument + 1))
            die("-I cannot be used with env -S, where an item could become code; give the words of "
                "the -S string as separate arguments");
        if (script && strstr(script, options->placeholder))
            die("-I would replace %s in the -c script of %s, where an item would become code; "
                "pass the item as an argument, as in sh -c '... \"$1\"' sh %s",
                options->placeholder, *argument, options->placeholder);
    }
}

void check_command_template(const struct work_options *options)
{
    if (options->placeholder) {
        check_scripts(options);
        return;
    }
    for (char *const *argument = options->command; *argument; argument++)
        if (strstr(*argument, DEFAULT_PLACEHOLDER) && strcmp(*argument, DEFAULT_PLACEHOLDER) != 0)
            die("'%s' contains {}, but only an argument that is exactly {} becomes the item; give "
                "-I {} to replace it there too, or -I with another string to keep {} literal",
                *argument);
}

static const char *get_placeholder(const struct work_options *options)
{
    return options->placeholder ? options->placeholder : DEFAULT_PLACEHOLDER;
}

char **build_worker_argv(const struct work_options *options, const char *item)
{
    const char *placeholder = get_placeholder(options);
    AUTO_BUFFER struct byte_buffer strings = {};
    size_t count = 0;
    for (; options->command[count]; count++) {
        const char *rest = options->command[count];
        for (const char *match; (match = strstr(rest, placeholder));
             rest = match + strlen(placeholder)) {
            buffer_append(&strings, rest, (size_t)(match - rest));
            buffer_append_string(&strings, item);
        }
        buffer_append(&strings, rest, strlen(rest) + 1);
    }
    char **argv = (char **)xcalloc(1, (count + 1) * sizeof *argv + strings.length);
    char *string = memcpy((char *)(argv + count + 1), buffer_get_string(&strings), strings.length);
    for (size_t i = 0; i < count; i++, string += strlen(string) + 1)
        argv[i] = string;
    return argv;
}

bool is_program_named_by_item(const struct work_options *options)
{
    return strstr(options->command[0], get_placeholder(options)) != nullptr;
}

uint64_t hash_command_template(const struct work_options *options)
{
    AUTO_BUFFER struct byte_buffer strings = {};
    buffer_append_string(&strings, get_placeholder(options));
    for (char *const *argument = options->command; *argument; argument++) {
        buffer_append(&strings, "", 1);
        buffer_append_string(&strings, *argument);
    }
    return item_hash((struct item){strings.bytes, strings.length}) | 1;
}
