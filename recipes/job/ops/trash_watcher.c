#include "recipes/job/ops/trash_watcher.h"

#include <string.h>

#include "recipes/job/ops/cleanup.h"
#include "recipes/job/ops/trash_entry.h"
#include "recipes/job/state/state.h"
#include "recipes/runtime/mount_registry.h"
#include "recipes/runtime/scheduler.h"

/* The object for TRASH_PATH. */
struct trash_watcher {
    struct object object;
    const struct recipe *job_recipe;
    /* No watch has fired since the latest series of reads began. */
    bool is_current;
};

static struct trash_watcher *watcher_from_object(struct object *object)
{
    return CONTAINER_OF(object, struct trash_watcher, object);
}

static void resume_cleanup_if_orphaned(const struct trash_watcher *watcher, const struct op *read)
{
    struct runtime *runtime = watcher->object.runtime;
    uint64_t owner = trash_entry_parse_owner(read);
    AUTO_FREE char *name = decode_canonical_znode_name(strrchr(read->path, '/') + 1, validate_name);
    if (!name || (owner != runtime->session && mount_registry_is_alive(runtime->registry, owner)))
        return;
    struct job *job = job_from_object(object_open(runtime, watcher->job_recipe, name));
    if (owner != runtime->session || !job->cleanup)
        cleanup_start(job, owner);
    object_unref(&job->object);
}

static void on_entries_reply(struct object *object, struct batch *batch)
{
    const struct op *mount_listing = batch_get_last_op(batch, OP_LIST);
    mount_registry_apply_listing(object->runtime->registry, mount_listing);
    for (const struct op *read = batch->ops; read != mount_listing; read = read->next)
        if (read->result == STORE_OK)
            resume_cleanup_if_orphaned(watcher_from_object(object), read);
}

/* Whether or not the deletion succeeded, a watch reports the next change. */
static void ignore_reply(struct object *, struct batch *)
{
}

static void on_listing_reply(struct object *object, struct batch *batch)
{
    const struct op *listing = batch_get_last_op(batch, OP_LIST);
    if (listing->result != STORE_OK)
        return;
    struct batch *next = batch_new();
    if (!listing->stat.child_count) {
        batch_delete(next, ANY_VERSION, TRASH_PATH);
        object_send_batch(object, next, ignore_reply);
        return;
    }
    for (int32_t i = 0; i < listing->stat.child_count; i++)
        batch_get(next, OP_WATCH, TRASH_PATH "/%s", listing->children[i]);
    mount_registry_add_listing(next);
    object_send_batch(object, next, on_entries_reply);
}

static void on_stat_reply(struct object *object, struct batch *batch)
{
    object->exists = batch_get_last_op(batch, OP_STAT)->result == STORE_OK;
    if (!object->exists)
        return;
    struct batch *next = batch_new();
    batch_list(next, OP_WATCH, TRASH_PATH);
    object_send_batch(object, next, on_listing_reply);
}

static void read_if_stale(struct object *object)
{
    struct trash_watcher *watcher = watcher_from_object(object);
    if (watcher->is_current || object->runtime->is_stopping)
        return;
    watcher->is_current = true;
    struct batch *batch = batch_new();
    batch_stat(batch, OP_WATCH, TRASH_PATH);
    object_send_batch(object, batch, on_stat_reply);
}

static void invalidate_watcher(struct object *object)
{
    watcher_from_object(object)->is_current = false;
}

static void on_watch_event(struct object *object, const char *, bool)
{
    invalidate_watcher(object);
}

static void on_mount_expired(struct object *object)
{
    if (object->exists)
        invalidate_watcher(object);
}

/* The runtime reports an expired mount at once only while some object is active. */
static bool is_active(const struct object *object)
{
    return object->exists && !object->runtime->is_stopping;
}

/* No call is ever begun on its object, so it needs no `refresh`. */
static const struct recipe trash_recipe = {
    .directory_name = JOBS_ZNODE,
    .type_name = "trash",
    .object_size = sizeof(struct trash_watcher),
    .send_pending = read_if_stale,
    .on_watch_event = on_watch_event,
    .on_disconnected = invalidate_watcher,
    .on_retry = invalidate_watcher,
    .on_mount_expired = on_mount_expired,
    .is_active = is_active,
};

void trash_start_watcher(struct runtime *runtime, const struct recipe *job_recipe)
{
    watcher_from_object(object_open(runtime, &trash_recipe, TRASH_ZNODE))->job_recipe = job_recipe;
}
