/* The job workload: instances, their workers, waiters and administrators. The valid results are
 * derived from the history of calls, not from the job's znodes. */
#pragma once

#include "recipes/job/format/mode.h"
#include "recipes/job/job.h"
#include "tests/sim/process.h"

enum {
    MAX_ITEMS = 24,
    MAX_INSTANCES = 72,
    LIST_IS_WRITTEN = 1 << MAX_ITEMS,
    /* The value has a bit for each item in the list, and LIST_IS_WRITTEN. */
    KEY_LIST = KEY_FIRST_WORKLOAD,
    KEY_RUN,
    KEY_RESET,
    /* Each plus the item's index. The value of a mark is twice its run, plus 1 if the item
     * failed. */
    KEY_LISTED,
    KEY_MARK = KEY_LISTED + MAX_ITEMS,
    KEY_CHECKPOINT = KEY_MARK + MAX_ITEMS,
    /* Plus the index in instance_names. */
    KEY_DRAIN = KEY_CHECKPOINT + MAX_ITEMS,
};

struct grant {
    uint64_t token;
    bool is_live;
    int64_t granted_at;
    /* The commit of `token`, a zxid. The mount had seen it, and so every list written before it. */
    struct timestamp fresh_as_of;
    const struct session *session;
};

/* Models `coordfs work`: joins as an instance, and reads its event stream. */
struct test_instance {
    struct process process;
    int name_index;
    /* The handle id from its join, or 0 while it is not joined. */
    uint64_t membership;
    /* When its latest join began, and the logical time at which that succeeded. */
    struct timestamp join_start;
    int64_t joined_at;
    bool is_locked, is_leaving;
    /* JOB_MODE_NONE unless it joined by a start request. */
    enum job_mode mode;
    /* Of the latest start request: the run that it sets, and the items that it may drop. */
    struct write *run_write, *replacement_write;
    struct object *object;
    struct job_events *events;
    struct timer read_timer;
    struct grant grants[MAX_ITEMS];
};

/* One attempt to claim a shard, from flock to the release. `token` is 0 unless it has succeeded. If
 * the host stops first, it is never released. */
struct claim_record {
    struct test_instance *instance;
    int item;
    struct grant grant;
    uint64_t token, run;
    bool is_revoked, is_lost, is_marked, is_released;
    struct claim_record *previous;
};

struct worker {
    struct process process;
    struct test_instance *instance;
    /* Its latest claim, even if that has failed or been released, or nullptr. */
    struct claim_record *claim;
};

struct job_workload {
    struct workload base;
    /* nullptr-terminated. */
    struct test_instance *instances[MAX_INSTANCES + 1];
    struct claim_record *claims;
    struct {
        const char *name, *file;
        uint64_t latest_token;
        const struct test_instance *latest_owner;
    } items[MAX_ITEMS];
    /* How many of `items` and of instance_names the schedule uses. */
    int item_count, name_count;
    /* A joined instance leaves in one of this many steps. */
    size_t leave_odds;
    /* The greatest run that was written as a number. Each `next` may add one to it. */
    uint64_t highest_written_run;
    uint64_t highest_run, checkpoint_count;
    /* Whether workers mark items, lists are appended to, and administrators drain, unmark and
     * remove. */
    bool has_runs, has_appends, has_admin_ops;
    /* Most instances join by start requests. */
    bool has_starts;
    /* The job is repeatedly removed and recreated. Such a job has no instances. */
    bool is_recreated;
    /* Items that make the list larger than one chunk, or "". Such a job has no instances. */
    const char *padding;
};

extern char instance_names[MAX_INSTANCES][8];

#define FOR_EACH_INSTANCE(each, job)                                                               \
    for (struct test_instance *const *each##_at = (job)->instances, *(each);                       \
         ((each) = *each##_at); each##_at++)

static inline struct job_workload *get_job_workload(const struct process *process)
{
    return (struct job_workload *)process->workload;
}

static_assert(KEY_MARK + MAX_ITEMS <= MASK_KEY_COUNT);

/* Returns a mask with a bit for each item of `job`. */
static inline unsigned get_all_items(const struct job_workload *job)
{
    return (1U << job->item_count) - 1;
}

static inline bool worker_has_claim(const struct worker *worker)
{
    return worker->claim && worker->claim->token && !worker->claim->is_released;
}

/* job.c */
void job_workload_begin(enum scale scale);

/* job_oracle.c */
enum item_state {
    ITEM_UNLISTED = 1,
    ITEM_PENDING = 2,
    ITEM_FINISHED = 4,
    ITEM_FAILED = 8,
};
/* Returns a run above all that were written as numbers. */
uint64_t allocate_run(struct job_workload *job);
/* Returns a lower bound on the job's run at `since` and later. */
uint64_t get_min_run(const struct job_workload *job, struct timestamp since);
/* Returns the states that `item` can have had since `since`, in any run from `first_run` to
 * `last_run`, as a mask of enum item_state. */
unsigned get_item_states_in_runs(const struct job_workload *job, int item, uint64_t first_run,
                                 uint64_t last_run, struct timestamp since);
/* The same for every run that can have been the job's current run. */
unsigned get_item_states(const struct job_workload *job, int item, struct timestamp since);
bool instance_may_be_draining(const struct test_instance *instance, struct timestamp since);
/* Whether `instance` has certainly been joined and not draining, from before `since` until now. */
bool instance_was_active_since(const struct test_instance *instance, struct timestamp since);
/* Returns the greatest difference between the shard `counts` of two active instances. */
size_t get_imbalance(const struct job_workload *job, const size_t counts[MAX_INSTANCES],
                     struct timestamp since);

/* job_instances.c */
void instance_run_step(struct process *process);
void instance_on_read_timer(struct timer *timer);
void instance_begin_join(struct test_instance *instance);
void instance_begin_leave(struct test_instance *instance);
/* Closes its event stream and drops its object reference, as the kernel does when a process
 * exits. */
void instance_close_handles(struct test_instance *instance);

/* Checks the result of a join, and records the membership if it succeeded. */
void instance_on_join_complete(struct process *process);

/* job_starts.c */
/* Joins by a start request with a random mode, run and list. */
void instance_begin_start(struct test_instance *instance);

/* job_workers.c */
void worker_run_step(struct process *process);
void worker_begin_release(struct worker *worker);
/* Schedules a step for each worker of `instance`, which is mandatory if its claim must be
 * released. */
void wake_instance_workers(const struct test_instance *instance);
void check_checkpoints(struct workload *workload, size_t log_position);
void check_session_end(struct workload *workload, const struct session *session);

/* job_admin.c */
void job_waiter_run_step(struct process *process);
void job_admin_run_step(struct process *process);
/* Returns the list of the items in the mask `items`, followed by `padding`. */
const char *format_item_list(const struct job_workload *job, unsigned items, const char *padding);
void write_items(struct process *process, unsigned items);
void begin_wait_ready(struct process *process);
void read_job_status(struct process *process);
