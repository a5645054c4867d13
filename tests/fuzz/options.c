/* The source and the -o list of `coordfs mount`. */
#include "fs/cli/mount/options.h"
#include "fs/cli/mount/local/server.h"
#include "fs/cli/mount/source.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/model/tree.h"

static void check_source(const char *text)
{
    struct mount_source source = {};
    AUTO_FREE char *refusal = mount_source_parse(&source, text);
    if (!refusal) {
        CHECK(source.is_local == !source.server_count);
        CHECK(source.root[0] == '/' && source.root[1] && is_valid_path(source.root + 1));
        CHECK(strlen(source.root) <= ROOT_MAX_BYTES);
        for (size_t i = 0; i < source.server_count; i++)
            CHECK(*source.servers[i].host && !strpbrk(source.servers[i].host, ",/ "));
    }
    mount_source_free(&source);
}

static void check_options(const char *list)
{
    struct mount_options options = mount_options_default();
    AUTO_FREE char *refusal = mount_options_parse(&options, list);
    if (!refusal) {
        CHECK(options.session_timeout_ms > 0);
        CHECK(options.session_timeout_ms <= MAX_SESSION_TIMEOUT_MS && options.umask <= 0777);
        CHECK(!options.host || !validate_name(options.host).code);
        AUTO_FREE char *for_fuse = mount_options_for_fuse(&options, "local");
        CHECK(options.is_shared || strncmp(for_fuse, "allow_", strlen("allow_")) != 0);
        CHECK(!options.is_shared || strstr(for_fuse, ",default_permissions"));
    }
    mount_options_free(&options);
}

void fuzz(const struct byte_buffer *input)
{
    check_source(input->bytes);
    check_options(input->bytes);
}
