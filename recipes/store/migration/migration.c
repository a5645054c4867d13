#include "recipes/store/migration/migration.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "recipes/base/names.h"
#include "recipes/store/migration/lockout.h"
#include "recipes/store/migration/objects.h"

/* Objects that are converted concurrently. It bounds the memory for records and replies. */
constexpr size_t MAX_TASK_COUNT = 128;

static void log_progress(struct migration *migration, const char *verb)
{
    /* Initializing an empty root is not logged. */
    if (!migration->object_count)
        return;
    AUTO_FREE char *message = xasprintf("%s %s to format 2 (%zu objects)", verb,
                                        migration->root_path, migration->object_count);
    migration->callbacks->log(migration, message);
}

static void on_root_write_reply(struct batch *batch)
{
    struct migration *migration = batch->context;
    if (!batch->failed_op) {
        migration->commit_count++;
        log_progress(migration, "migrated");
    } else {
        /* After a conflict, the owner finds what another client has written. */
        (void)migration_fail_if_rejected(migration, batch->failed_op);
    }
    migration_complete_step(migration);
}

static void write_current_root(struct migration *migration)
{
    AUTO_BUFFER struct byte_buffer data = {};
    struct root_record record = migration->root;
    record.state = ROOT_CURRENT;
    root_record_format(&record, &data);
    struct batch *batch = batch_new();
    batch_set(batch, migration->root_version, &data, "%s", "");
    migration_send(migration, batch, on_root_write_reply, migration);
}

static const struct object_type *get_object_type(const char *path)
{
    const struct object_type *type = object_types;
    while (strncmp(path, type->directory_name, strlen(type->directory_name)) != 0)
        type++;
    assert(type < object_types + OBJECT_TYPE_COUNT);
    return type;
}

static void remove_task(struct migration_task *task)
{
    struct migration *migration = task->migration;
    DL_DELETE(migration->tasks, task);
    migration->task_count--;
    task_free(task);
}

static void start_tasks(struct migration *migration);

static void on_task_complete(struct migration_task *task)
{
    struct migration *migration = task->migration;
    remove_task(task);
    start_tasks(migration);
}

/* Starts tasks up to MAX_TASK_COUNT, or ends the step if none is left. */
static void start_tasks(struct migration *migration)
{
    if (migration->failure || migration->has_root_changed) {
        if (!migration->tasks)
            migration_complete_step(migration);
        return;
    }
    while (migration->task_count < MAX_TASK_COUNT &&
           migration->next_object_index < migration->object_count) {
        const char *path = migration->object_paths[migration->next_object_index++];
        struct migration_task *task = xcalloc(1, sizeof *task);
        *task = (struct migration_task){.migration = migration,
                                        .type = get_object_type(path),
                                        .path = path,
                                        .on_complete = on_task_complete};
        DL_APPEND(migration->tasks, task);
        migration->task_count++;
        task_start(task);
    }
    if (!migration->tasks)
        write_current_root(migration);
}

static void add_objects(struct migration *migration, const struct op *listing)
{
    for (int32_t i = 0; i < listing->stat.child_count; i++) {
        /* No mount creates or shows a znode with any other name. */
        AUTO_FREE char *name = decode_canonical_znode_name(listing->children[i], validate_name);
        if (!name)
            continue;
        migration->object_paths = array_grow(migration->object_paths, migration->object_count,
                                             sizeof *migration->object_paths);
        migration->object_paths[migration->object_count++] =
            xasprintf("%s/%s", listing->path, listing->children[i]);
    }
}

static void on_directory_listings_reply(struct batch *batch)
{
    struct migration *migration = batch->context;
    for (const struct op *listing = batch->ops; listing; listing = listing->next)
        if (!migration_fail_if_rejected(migration, listing))
            add_objects(migration, listing);
    log_progress(migration, "migrating");
    start_tasks(migration);
}

void migration_start_step(struct migration *migration, struct root_record *root,
                          int32_t root_version)
{
    assert(!migration->tasks && !migration->object_paths && !migration->failure);
    migration->root = *root;
    root->unknown_lines = (struct byte_buffer){};
    migration->root_version = root_version;
    if (root->state != ROOT_MIGRATING) {
        lockout_start(migration);
        return;
    }
    struct batch *batch = batch_new();
    for (size_t i = 0; i < OBJECT_TYPE_COUNT; i++)
        batch_list(batch, 0, "%s", object_types[i].directory_name);
    migration_send(migration, batch, on_directory_listings_reply, migration);
}

void migration_cancel(struct migration *migration)
{
    while (migration->tasks)
        remove_task(migration->tasks);
    migration_clear_step(migration);
}
