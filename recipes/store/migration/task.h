/* A task converts one object. It has one batch in flight, and each function of its conversion ends
 * by calling exactly one of task_read(), task_delete_descendants(), task_commit() and
 * task_complete(). The task may be freed during that call.
 *
 * Every multi of a task checks the versions of the root znode and of the object's record. So it has
 * no effect once the migration is complete, however long its mount was frozen. After a conflict
 * with another migrator, the task starts again by reading the record. */
#pragma once

#include "recipes/store/migration/state.h"

/* Receives a completed read, whose result is STORE_OK or STORE_NO_NODE. */
typedef void task_read_fn(struct migration_task *task, const struct op *read);
typedef void task_fn(struct migration_task *task);

struct object_type {
    const char *directory_name;
    /* Starts the conversion. The result of `read`, that of the object's record, is STORE_OK. */
    task_read_fn *convert;
    /* Other clients create such objects too, so one whose ACL denies reading it is skipped. */
    bool can_be_foreign;
};

struct migration_task {
    struct migration *migration;
    const struct object_type *type;
    /* Of the object. It is not owned. */
    const char *path;
    /* Must remove the task from its migration and free it. */
    task_fn *on_complete;
    struct migration_task *prev, *next;

    /* For the conversion; zeroed at each start. */
    struct {
        /* `path`/ID, or nullptr. */
        char *data_path;
        struct byte_buffer record;
        /* A mask of the children of `data_path` that exist. */
        unsigned child_mask;
    } object;

    int32_t record_version;
    unsigned conflict_count;
    task_read_fn *on_read;

    /* For task_delete_descendants(); zeroed at each start. */
    struct {
        /* In breadth-first order. The first `parent_count` stay. */
        char **paths;
        size_t path_count, parent_count, listed_count;
        task_fn *on_complete;
    } deletion;
};

/* Reads the object's record and converts it. The fields up to `on_complete` must be set. */
void task_start(struct migration_task *task);
void task_free(struct migration_task *task);

/* Sends `batch`, which has one read. */
void task_read(struct migration_task *task, struct batch *batch, task_read_fn *on_read);
/* Names a znode for task_delete_descendants(). It need not exist. */
void task_add_parent(struct migration_task *task, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Deletes every znode below those that task_add_parent() named, and then calls `on_complete`. */
void task_delete_descendants(struct migration_task *task, task_fn *on_complete);
/* Returns a batch that has the version checks, for the caller to add writes to. */
[[nodiscard]] struct batch *task_begin_multi(const struct migration_task *task);
/* Sends a batch from task_begin_multi(), and completes the task once that has been committed. */
void task_commit(struct migration_task *task, struct batch *batch);
void task_complete(struct migration_task *task);
