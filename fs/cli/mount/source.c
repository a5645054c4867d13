#include "fs/cli/mount/source.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/base/names.h"

enum {
    DEFAULT_PORT = 2181,
    HOST_MAX_BYTES = 253,
    /* The source goes into the mount table, where the kernel allows it a page. */
    SOURCE_MAX_BYTES = 2048,
};

#define DEFAULT_ROOT "/coordfs"
#define BLANKS " \t"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static bool is_host_name(const char *name)
{
    size_t length = strlen(name);
    return length && length <= HOST_MAX_BYTES && strspn(name, HOST_CHARACTERS) == length;
}

static bool is_ipv6_address(const char *text)
{
    const char *zone = strchrnul(text, '%');
    AUTO_FREE char *address = xmemdup0(text, (size_t)(zone - text));
    struct in6_addr parsed;
    return inet_pton(AF_INET6, address, &parsed) == 1 && (!*zone || is_host_name(zone + 1));
}

/* Modifies `text`, and returns a pointer into it. */
static char *trim_blanks(char *text)
{
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, BLANKS);
}

static char *parse_server(struct mount_source *source, const char *text)
{
    bool is_bracketed = text[0] == '[';
    const char *host_end = strchrnul(text, is_bracketed ? ']' : ':');
    AUTO_FREE char *host = xmemdup0(text + is_bracketed, (size_t)(host_end - text) - is_bracketed);
    const char *rest = host_end + (*host_end == ']');

    if (!*text)
        return xasprintf("the source has an empty server; write HOST[:PORT],...[/ROOT] or local");
    if (strpbrk(text, ";" BLANKS))
        return xasprintf("'%s' is not a server; separate servers with a comma, as in "
                         "zk1:2181,zk2:2181",
                         text);
    if (!is_bracketed && is_ipv6_address(text))
        return xasprintf("'%s' is an IPv6 address; put it in brackets, as in [::1]:2181", text);
    if (is_bracketed ? !*host_end || !is_ipv6_address(host) : !is_host_name(host))
        return xasprintf("'%s' is not a server; write HOST, HOST:PORT or [IPV6]:PORT, with only a "
                         "comma before the next",
                         text);
    if (strcmp(rest, ":") == 0)
        return xasprintf("'%s' has no port; add one, or drop the colon, as in HOST/ROOT", text);

    uint64_t port = DEFAULT_PORT;
    if (*rest && (*rest != ':' || !parse_decimal(rest + 1, &port) || !port || port > UINT16_MAX))
        return xasprintf("'%s' has a bad port; write HOST:PORT with a port from 1 to 65535", text);
    mount_source_add_server(source, host, (uint16_t)port);
    return nullptr;
}

static bool is_znode_name(const char *name)
{
    AUTO_FREE char *encoded = encode_znode_name(name);
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(encoded, name) == 0;
}

static char *parse_root(struct mount_source *source, const char *path)
{
    if (strchr(path, ','))
        return xasprintf("the root cannot have a comma; write it once, after the last server");
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_BUFFER struct byte_buffer root = {};
    for (char *cursor = copy, *name; (name = strsep(&cursor, "/"));) {
        if (!*name)
            continue;
        if (!is_znode_name(name))
            return xasprintf("the root cannot have '%s' in it; choose a plainer name", name);
        if (!root.length && strcmp(name, "zookeeper") == 0)
            return xasprintf("/zookeeper belongs to the server; choose another root");
        buffer_printf(&root, "/%s", name);
    }
    /* Most likely "$SERVERS/$APP" with no APP, which must not fall into a shared default. */
    if (!root.length)
        return xasprintf(
            "the root cannot be / itself; name one, or drop the slash for " DEFAULT_ROOT);
    if (root.length > ROOT_MAX_BYTES)
        return xasprintf("the limit for the root is %d bytes; shorten it", ROOT_MAX_BYTES);
    source->root = buffer_detach(&root);
    return nullptr;
}

char *mount_source_parse(struct mount_source *source, const char *text)
{
    if (strlen(text) > SOURCE_MAX_BYTES)
        return xasprintf("the limit for the source is %d bytes; name fewer servers",
                         SOURCE_MAX_BYTES);

    const char *slash = strchrnul(text, '/');
    AUTO_FREE char *before_root = xmemdup0(text, (size_t)(slash - text));
    char *servers = trim_blanks(before_root);
    /* Not echoed, since it may hold a password. */
    if (strchr(text, '@'))
        return xasprintf("the source cannot have an @; for a password, use -o auth_file=FILE");
    if (strstr(text, "://"))
        return xasprintf(
            "the source is not a URL; drop its scheme, and write HOST[:PORT],...[/ROOT]");
    if (!*servers)
        return xasprintf("the source names no server; write HOST[:PORT],...[/ROOT] or local");

    source->is_local = strcmp(servers, "local") == 0;
    for (char *cursor = servers, *server; !source->is_local && (server = strsep(&cursor, ","));) {
        char *error = parse_server(source, trim_blanks(server));
        if (error)
            return error;
    }
    return parse_root(source, *slash ? slash : DEFAULT_ROOT);
}

void mount_source_add_server(struct mount_source *source, const char *host, uint16_t port)
{
    source->servers = array_grow(source->servers, source->server_count, sizeof *source->servers);
    source->servers[source->server_count++] =
        (struct server_address){.host = xstrdup(host), .port = xasprintf("%u", port)};
}

void mount_source_free(struct mount_source *source)
{
    for (size_t i = 0; i < source->server_count; i++) {
        free(source->servers[i].host);
        free(source->servers[i].port);
    }
    free(source->servers);
    free(source->root);
    *source = (struct mount_source){};
}
