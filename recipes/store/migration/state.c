#include "recipes/store/migration/state.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/names.h"

void migration_send(struct migration *migration, struct batch *batch,
                    void (*on_complete)(struct batch *batch), void *context)
{
    assert(batch->ops);
    batch->on_complete = on_complete;
    batch->context = context;
    migration->callbacks->send(migration, batch);
}

void migration_fail(struct migration *migration, const char *pattern, ...)
{
    if (migration->failure)
        return;
    va_list arguments;
    va_start(arguments, pattern);
    AUTO_FREE char *cause = xvasprintf(pattern, arguments);
    va_end(arguments);
    migration->failure =
        xasprintf(migration->root.state == ROOT_EMPTY ? "cannot initialize %s: %s"
                                                      : "cannot migrate %s to format 2: %s",
                  migration->root_path, cause);
}

/* Returns the absolute path of `op`, escaped for a terminal, for the caller to free. */
static char *format_op_path(const struct migration *migration, const struct op *op)
{
    struct byte_buffer path = {};
    buffer_printf(&path, "%s%s", migration->root_path, op->path[0] ? "/" : "");
    buffer_append_escaped(&path, op->path, strlen(op->path));
    return buffer_detach(&path);
}

static const char *get_required_permission(enum op_kind kind)
{
    switch (kind) {
    case OP_CREATE:
        return "CREATE on its parent";
    case OP_DELETE:
        return "DELETE on its parent";
    case OP_SET:
        return "WRITE on it";
    default:
        return "READ on it";
    }
}

bool migration_fail_if_rejected(struct migration *migration, const struct op *op)
{
    if (op->result != STORE_NO_AUTH && op->result != STORE_OVER_QUOTA &&
        op->result != STORE_PERMANENT_ERROR)
        return false;
    AUTO_FREE char *path = format_op_path(migration, op);
    if (op->result == STORE_NO_AUTH)
        migration_fail(migration,
                       "ZooKeeper denies access to the znode %s; grant %s with setAcl, or mount "
                       "with an auth_file that has that permission",
                       path, get_required_permission(op->kind));
    else if (op->result == STORE_OVER_QUOTA)
        migration_fail(migration, "writing the znode %s would exceed a quota; raise the quota",
                       path);
    else
        migration_fail(migration,
                       "ZooKeeper refuses a request for the znode %s; look for the cause in the "
                       "server's log",
                       path);
    return true;
}

void migration_fail_on_conflicts(struct migration *migration, const struct op *failed_op)
{
    AUTO_FREE char *path = format_op_path(migration, failed_op);
    migration_fail(migration,
                   "another client's changes made %u writes to the znode %s fail; stop that "
                   "client, or delete the znode",
                   MAX_CONFLICT_COUNT, path);
}

void migration_clear_step(struct migration *migration)
{
    assert(!migration->tasks);
    for (size_t i = 0; i < migration->object_count; i++)
        free(migration->object_paths[i]);
    free(migration->object_paths);
    migration->object_paths = nullptr;
    migration->object_count = migration->next_object_index = 0;
    root_record_free(&migration->root);
    free(migration->failure);
    migration->failure = nullptr;
    migration->has_root_changed = false;
}

void migration_complete_step(struct migration *migration)
{
    AUTO_FREE char *failure = migration->failure;
    migration->failure = nullptr;
    migration_clear_step(migration);
    migration->callbacks->on_step_complete(migration, failure);
}
