/* The state of the scheduler; scheduler.h describes its transitions. */
#pragma once

#include <uthash.h>

#include "fs/cli/work/instance.h"
#include "fs/cli/work/thread_pool.h"
#include "fs/cli/work/worker.h"

/* A commit takes about this long. The marks of shorter tasks are delayed by as much, so that they
 * share a commit. */
constexpr int64_t SHORT_TASK_MS = 10;
/* Bounds the pending marks of short tasks, unless --parallel is higher. */
constexpr size_t MAX_SHORT_TASK_MARKS = 32;

/* Exists while it is granted or has a task. */
struct shard {
    struct task *task;
    char *item;
    bool is_granted;
    /* Consecutive failures of its worker, and transient errors of its claim, start or mark. */
    unsigned failure_count, error_count;
    /* A non-nullptr `prev` means that it is in `shard_queue`. */
    struct shard *prev, *next;
    UT_hash_handle hh;
    /* Its name in the instance's directory, and the key of `shards`. */
    char file[];
};

enum task_state {
    TASK_CLAIMING,
    TASK_RUNNING,
    TASK_BACKOFF,
    /* Holds its claim, and is in `ready_queue` until another worker may start. */
    TASK_READY,
    TASK_MARKING,
};

/* One claim on a shard, from its request to the end of the backoff that follows it. */
struct task {
    struct scheduler *scheduler;
    struct shard *shard;
    enum task_state state;
    /* `worker.claim_fd` is -1 while the task has no claim. */
    struct worker worker;
    /* Locks the shard, or stores its mark. */
    struct blocking_call blocking_call;
    /* Ends TASK_BACKOFF, or TASK_READY for a claim that was made in advance. */
    ev_timer timer;
    /* From the `claim` event; `run` is 0 until then. */
    uint64_t token, run;
    int64_t started_ms;
    bool is_locked, is_lost, has_failed;
    struct task *prev, *next, *prev_ready, *next_ready;
};

struct scheduler {
    /* Set by the caller. */
    const struct work_options *options;
    const struct instance *instance;
    size_t max_claim_count;
    /* Called after an error that no retry can fix has been printed. */
    void (*on_fatal_error)(int exit_status);

    /* All shards by `file`, and the list of those that are granted and have no task. */
    struct shard *shards, *shard_queue;
    struct task *tasks, *ready_queue;
    struct call_batch mark_batch;
    /* The number of tasks in each state. */
    size_t claiming_count, ready_count, running_count, marking_count;
    /* Claims that are open or being opened, and items that this instance has marked finished. */
    size_t claim_count, finished_count;
    /* If not 0, a bound on `running_count` since a fork failed. `limit_timer` raises it. */
    size_t worker_limit;
    ev_timer limit_timer;
    /* Whether the latest item of a run took less than SHORT_TASK_MS. */
    bool has_short_tasks;
    bool is_closed, has_started_command, has_reported_fd_limit, has_reported_loss;
};

/* True under --once and --every, where each item is run to success and then marked. */
bool scheduler_uses_runs(const struct scheduler *scheduler);
/* Records that a running worker has lost its claim. Returns true if the caller should report it:
 * only for the first since a worker last started, so that simultaneous losses give one message. */
[[nodiscard]] bool scheduler_record_loss(struct scheduler *scheduler);
