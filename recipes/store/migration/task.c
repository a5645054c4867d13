#include "recipes/store/migration/task.h"

#include <assert.h>
#include <stdlib.h>

constexpr size_t MAX_LISTINGS_PER_BATCH = 128;

static void clear_attempt(struct migration_task *task)
{
    free(task->object.data_path);
    buffer_free(&task->object.record);
    task->object = (typeof(task->object)){};
    for (size_t i = 0; i < task->deletion.path_count; i++)
        free(task->deletion.paths[i]);
    free(task->deletion.paths);
    task->deletion = (typeof(task->deletion)){};
}

void task_free(struct migration_task *task)
{
    clear_attempt(task);
    free(task);
}

void task_complete(struct migration_task *task)
{
    task->on_complete(task);
}

static void send_batch(struct migration_task *task, struct batch *batch,
                       void (*on_reply)(struct batch *batch))
{
    if (task->migration->failure || task->migration->has_root_changed) {
        batch_free(batch);
        task_complete(task);
        return;
    }
    migration_send(task->migration, batch, on_reply, task);
}

/* Reads. */

static void on_record_reply(struct batch *batch)
{
    struct migration_task *task = batch->context;
    const struct op *read = batch_get_last_op(batch, OP_GET);
    if (read->result == STORE_OK) {
        task->record_version = read->stat.version;
        task->type->convert(task, read);
        return;
    }
    if (read->result != STORE_NO_AUTH || !task->type->can_be_foreign)
        (void)migration_fail_if_rejected(task->migration, read);
    task_complete(task);
}

void task_start(struct migration_task *task)
{
    clear_attempt(task);
    struct batch *batch = batch_new();
    batch_get(batch, 0, "%s", task->path);
    send_batch(task, batch, on_record_reply);
}

static void on_read_reply(struct batch *batch)
{
    struct migration_task *task = batch->context;
    if (migration_fail_if_rejected(task->migration, batch->ops))
        task_complete(task);
    else
        task->on_read(task, batch->ops);
}

void task_read(struct migration_task *task, struct batch *batch, task_read_fn *on_read)
{
    assert(batch->ops && !batch->ops->next && !op_is_write(batch->ops));
    task->on_read = on_read;
    send_batch(task, batch, on_read_reply);
}

/* Writes. */

struct batch *task_begin_multi(const struct migration_task *task)
{
    struct batch *batch = batch_new();
    batch_check(batch, task->migration->root_version, "%s", "");
    batch_check(batch, task->record_version, "%s", task->path);
    return batch;
}

static void handle_write_failure(struct migration_task *task, const struct op *failed_op)
{
    struct migration *migration = task->migration;
    if (!migration_fail_if_rejected(migration, failed_op)) {
        bool is_root_check = !failed_op->path[0];
        if (is_root_check)
            migration->has_root_changed = true;
        else if (++task->conflict_count == MAX_CONFLICT_COUNT)
            migration_fail_on_conflicts(migration, failed_op);
    }
    /* This completes the task if the step is over. */
    task_start(task);
}

static void on_commit_reply(struct batch *batch)
{
    struct migration_task *task = batch->context;
    if (batch->failed_op) {
        handle_write_failure(task, batch->failed_op);
        return;
    }
    task->migration->commit_count++;
    task_complete(task);
}

void task_commit(struct migration_task *task, struct batch *batch)
{
    send_batch(task, batch, on_commit_reply);
}

/* Deleting descendants: every znode is listed, and then they are deleted in reverse order. */

static void append_path(struct migration_task *task, char *path)
{
    typeof(task->deletion) *deletion = &task->deletion;
    deletion->paths = array_grow(deletion->paths, deletion->path_count, sizeof *deletion->paths);
    deletion->paths[deletion->path_count++] = path;
}

void task_add_parent(struct migration_task *task, const char *pattern, ...)
{
    assert(!task->deletion.on_complete);
    va_list arguments;
    va_start(arguments, pattern);
    append_path(task, xvasprintf(pattern, arguments));
    va_end(arguments);
    task->deletion.parent_count++;
}

static void delete_next_znodes(struct migration_task *task);

static void on_deletion_reply(struct batch *batch)
{
    struct migration_task *task = batch->context;
    if (batch->failed_op) {
        handle_write_failure(task, batch->failed_op);
        return;
    }
    task->migration->commit_count++;
    task->conflict_count = 0;
    delete_next_znodes(task);
}

static void delete_next_znodes(struct migration_task *task)
{
    typeof(task->deletion) *deletion = &task->deletion;
    if (deletion->path_count == deletion->parent_count) {
        deletion->on_complete(task);
        return;
    }
    struct batch *batch = task_begin_multi(task);
    do {
        AUTO_FREE char *path = deletion->paths[--deletion->path_count];
        batch_delete(batch, ANY_VERSION, "%s", path);
    } while (deletion->path_count > deletion->parent_count && !batch_is_full(batch));
    send_batch(task, batch, on_deletion_reply);
}

static void list_next_znodes(struct migration_task *task);

static void on_listings_reply(struct batch *batch)
{
    struct migration_task *task = batch->context;
    for (const struct op *listing = batch->ops; listing; listing = listing->next) {
        if (migration_fail_if_rejected(task->migration, listing)) {
            task_complete(task);
            return;
        }
        for (int32_t i = 0; i < listing->stat.child_count; i++)
            append_path(task, xasprintf("%s/%s", listing->path, listing->children[i]));
    }
    list_next_znodes(task);
}

static void list_next_znodes(struct migration_task *task)
{
    typeof(task->deletion) *deletion = &task->deletion;
    if (deletion->listed_count == deletion->path_count) {
        delete_next_znodes(task);
        return;
    }
    struct batch *batch = batch_new();
    for (size_t i = 0; i < MAX_LISTINGS_PER_BATCH && deletion->listed_count < deletion->path_count;
         i++)
        batch_list(batch, 0, "%s", deletion->paths[deletion->listed_count++]);
    send_batch(task, batch, on_listings_reply);
}

void task_delete_descendants(struct migration_task *task, task_fn *on_complete)
{
    assert(!task->deletion.on_complete);
    task->deletion.on_complete = on_complete;
    list_next_znodes(task);
}
