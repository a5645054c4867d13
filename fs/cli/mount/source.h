/* Parses the SOURCE of `coordfs mount`: `local[/ROOT]`, or `HOST[:PORT],...[/ROOT]`. */
#pragma once

#include "recipes/store/zookeeper/driver.h"

struct mount_source {
    /* If set, `servers` is empty until mount_source_add_server(). */
    bool is_local;
    struct server_address *servers;
    size_t server_count;
    char *root;
};

/* Does no I/O. Returns nullptr, or an error message for the caller to free. `source` starts as zero
 * and is to be freed either way. */
char *mount_source_parse(struct mount_source *source, const char *text);
void mount_source_add_server(struct mount_source *source, const char *host, uint16_t port);
void mount_source_free(struct mount_source *source);
