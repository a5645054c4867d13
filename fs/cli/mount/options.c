#include "fs/cli/mount/options.h"

#include <fnmatch.h>
#include <fuse_opt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/cli/common/duration.h"
#include "fs/cli/mount/local/server.h"
#include "recipes/base/fields.h"
#include "recipes/base/name_list.h"

enum {
    DEFAULT_SESSION_TIMEOUT_MS = 10 * 1000,
    MIN_SESSION_TIMEOUT_MS = 100,
    DEFAULT_UMASK = 022,
};

/* Each setter returns nullptr, or what is wrong with the value. */

static const char *set_session_timeout(struct mount_options *options, const char *value)
{
    int64_t ms;
    if (!parse_duration(value, &ms) || ms < MIN_SESSION_TIMEOUT_MS || ms > MAX_SESSION_TIMEOUT_MS)
        return "write a duration from 100ms to 1h, such as 10s";
    options->session_timeout_ms = ms;
    return nullptr;
}

static const char *set_host(struct mount_options *options, const char *value)
{
    free(options->host);
    options->host = xstrdup(value);
    return validate_name(value).message;
}

static const char *set_auth_file(struct mount_options *options, const char *value)
{
    free(options->auth_file);
    options->auth_file = xstrdup(value);
    return *value ? nullptr : "name a file that holds user:password";
}

static const char *set_id(id_t *id, const char *value)
{
    uint64_t number;
    if (!parse_decimal(value, &number) || number >= (id_t)-1)
        return "write a number, as id(1) prints it";
    *id = (id_t)number;
    return nullptr;
}

static const char *set_uid(struct mount_options *options, const char *value)
{
    return set_id(&options->uid, value);
}

static const char *set_gid(struct mount_options *options, const char *value)
{
    return set_id(&options->gid, value);
}

static const char *set_umask(struct mount_options *options, const char *value)
{
    unsigned long mask = strtoul(value, nullptr, 8);
    if (!*value || value[strspn(value, "01234567")] || mask > 0777)
        return "write an octal mask, such as 027";
    options->umask = (mode_t)mask;
    return nullptr;
}

static const struct setting {
    const char *name;
    const char *(*set)(struct mount_options *options, const char *value);
} settings[] = {
    {"session_timeout", set_session_timeout},
    {"host", set_host},
    {"auth_file", set_auth_file},
    {"uid", set_uid},
    {"gid", set_gid},
    {"umask", set_umask},
};

/* The lists below are patterns for fnmatch(). */
static const char sharing_pattern[] = "allow_@(other|root)";
static const char libfuse_pattern[] =
    "@(ro|rw|?(no)exec|default_permissions|auto_unmount|?(fs|def|root)context=*)";
/* What mount(8) and systemd read for themselves, and what means nothing for these files. */
static const char ignored_pattern[] =
    "@(defaults|_netdev|nofail|?(no)auto|?(no)user|user=*|users|owner|group|comment=*|[xX]-*"
    "|?(no)@(suid|dev|?(dir|rel|strict)atime|relatime|lazytime)|?(a|dir)sync)";

static bool matches_pattern(const char *pattern, const char *option)
{
    return fnmatch(pattern, option, FNM_EXTMATCH) == 0;
}

static void add_escaped(char **list, const char *option)
{
    if (fuse_opt_add_opt_escaped(list, option) != 0)
        abort();
}

static char *apply_option(struct mount_options *options, const char *option)
{
    const char *equals = strchrnul(option, '=');
    AUTO_FREE char *name = xmemdup0(option, (size_t)(equals - option));
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(name, settings[i].name) != 0)
            continue;
        const char *message = settings[i].set(options, *equals ? equals + 1 : "");
        return message ? xasprintf("the option '%s' has a bad value; %s", option, message)
                       : nullptr;
    }

    if (matches_pattern(sharing_pattern, option)) {
        options->is_shared = true;
        add_escaped(&options->fuse_options, option);
    } else if (matches_pattern(libfuse_pattern, option)) {
        if (matches_pattern("r[ow]", option))
            options->is_read_only = option[1] == 'o';
        add_escaped(&options->fuse_options, option);
    } else if (strcmp(option, "debug") == 0) {
        options->is_debug = true;
    } else if (strcmp(option, "remount") == 0) {
        return xasprintf("a mount's options cannot change; unmount it and mount it again");
    } else if (*option && !options->is_sloppy && !matches_pattern(ignored_pattern, option)) {
        /* The value is not echoed, since it may be a password. */
        return xasprintf("'%s%s' is not a mount option; 'coordfs mount --help' lists them", name,
                         *equals ? "=..." : "");
    }
    return nullptr;
}

struct mount_options mount_options_default(void)
{
    return (struct mount_options){
        .session_timeout_ms = DEFAULT_SESSION_TIMEOUT_MS,
        .uid = getuid(),
        .gid = getgid(),
        .umask = DEFAULT_UMASK,
    };
}

struct option_parser {
    struct mount_options *options;
    char *error_message;
};

static int on_option(void *context, const char *option, int, struct fuse_args *)
{
    struct option_parser *parser = context;
    parser->error_message = apply_option(parser->options, option);
    return parser->error_message ? -1 : 0;
}

char *mount_options_parse(struct mount_options *options, const char *list)
{
    char *arguments[] = {"", "-o", (char *)list};
    struct fuse_args args = FUSE_ARGS_INIT(COUNT_OF(arguments), arguments);
    struct option_parser parser = {.options = options};
    fuse_opt_parse(&args, &parser, nullptr, on_option);
    fuse_opt_free_args(&args);
    return parser.error_message;
}

char *mount_options_for_fuse(const struct mount_options *options, const char *source)
{
    char *list = options->fuse_options ? xstrdup(options->fuse_options) : nullptr;
    /* Exactly as it was given, which is how `mount -a` knows that it is mounted. */
    AUTO_FREE char *fsname = xasprintf("fsname=%s", source);
    add_escaped(&list, fsname);
    add_escaped(&list, "subtype=coordfs");
    /* The daemon checks no modes; without this, everyone who is let in could do everything. */
    if (options->is_shared)
        add_escaped(&list, "default_permissions");
    if (options->is_debug)
        add_escaped(&list, "debug");
    return list;
}

void mount_options_free(struct mount_options *options)
{
    free(options->host);
    free(options->auth_file);
    free(options->fuse_options);
    *options = (struct mount_options){};
}

const char *mount_credentials_parse(const struct byte_buffer *content, char **credentials)
{
    if (content->length > CREDENTIALS_MAX_BYTES)
        return "is over the limit of 4 KiB";
    AUTO_FREE char *line = nullptr;
    if (trim_value(content, &line).code || has_control_character(line, strlen(line)))
        return "is not one line of text";
    const char *colon = strchr(line, ':');
    if (!colon || colon == line || !colon[1])
        return "lacks a user or a password";
    *credentials = xstrdup(line);
    return nullptr;
}
