#include "recipes/job/ops/trash_entry.h"

#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/runtime/mount_registry.h"

static const char *get_znode_name(const struct object *job)
{
    return strrchr(job->path, '/') + 1;
}

struct op *trash_entry_add_read(struct batch *batch, const struct object *job)
{
    return batch_get(batch, 0, TRASH_PATH "/%s", get_znode_name(job));
}

struct op *trash_entry_add_create(struct batch *batch, const struct object *job)
{
    AUTO_BUFFER struct byte_buffer owner = {};
    buffer_printf(&owner, PRI_SESSION, job->runtime->session);
    return batch_create(batch, 0, &owner, TRASH_PATH "/%s", get_znode_name(job));
}

struct op *trash_entry_add_takeover(struct batch *batch, const struct object *job, int32_t version)
{
    AUTO_BUFFER struct byte_buffer owner = {};
    buffer_printf(&owner, PRI_SESSION, job->runtime->session);
    return batch_set(batch, version, &owner, TRASH_PATH "/%s", get_znode_name(job));
}

uint64_t trash_entry_parse_owner(const struct op *read)
{
    uint64_t session;
    return parse_hex(buffer_get_string(&read->data), &session) ? session : 0;
}
