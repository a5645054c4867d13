/* The state of a migration, and the accessors that its steps share. See migration.h. */
#pragma once

#include "recipes/store/root_record.h"

/* A step whose writes lose this many races in a row fails the migration. */
constexpr unsigned MAX_CONFLICT_COUNT = 32;

struct migration;
struct migration_task;

/* What the owner of a migration provides. */
struct migration_callbacks {
    /* Takes `batch`, whose `on_complete` and `context` are set, as a store driver's `send` does.
     * After a connection loss, the owner calls migration_cancel() and completes no batch. */
    void (*send)(struct migration *migration, struct batch *batch);
    void (*log)(struct migration *migration, const char *message);
    /* A step has ended and no batch is in flight. `failure` is a message for the operator, valid
     * during the call; or nullptr, and then the owner reads the root record again. */
    void (*on_step_complete)(struct migration *migration, const char *failure);
};

/* The owner sets the first two fields and zeroes the rest. */
struct migration {
    const struct migration_callbacks *callbacks;
    /* Absolute. Only messages use it. */
    const char *root_path;

    /* The root record that the present step started from, and its znode's version. */
    struct root_record root;
    int32_t root_version;
    /* Why the step fails, or nullptr. */
    char *failure;
    /* A write has found that `root_version` is out of date. */
    bool has_root_changed;
    /* Consecutive attempts at the lockout that lost a race. */
    unsigned lockout_conflict_count;
    /* Multis committed, over all steps and connections. */
    uint64_t commit_count;

    /* The paths of all objects, of which those before `next_object_index` have had a task. */
    char **object_paths;
    size_t object_count, next_object_index;
    /* The tasks in progress. Each has one batch in flight. */
    struct migration_task *tasks;
    size_t task_count;
};

void migration_send(struct migration *migration, struct batch *batch,
                    void (*on_complete)(struct batch *batch), void *context);
/* Sets `failure` unless it is already set. */
void migration_fail(struct migration *migration, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Sets `failure` and returns true if the result of `op` is one that no retry can change. */
[[nodiscard]] bool migration_fail_if_rejected(struct migration *migration, const struct op *op);
/* Sets `failure` after MAX_CONFLICT_COUNT conflicts, of which `failed_op` was the last. */
void migration_fail_on_conflicts(struct migration *migration, const struct op *failed_op);
/* Frees the state of the present step, which must have no task. */
void migration_clear_step(struct migration *migration);
/* Clears the step and calls `on_step_complete`. No batch may be in flight. */
void migration_complete_step(struct migration *migration);
