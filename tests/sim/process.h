/* Models a user's process: it runs on a host, and makes one call at a time on one barrier, gate or
 * job. The processes of one object, with the checks on them, form a workload. */
#pragma once

#include <errno.h>

#include "recipes/runtime/call.h"
#include "tests/sim/history.h"
#include "tests/sim/host.h"

struct process;
typedef void process_fn(struct process *process);

/* The object under test, with the history of its writes and the hooks that check it. */
struct workload {
    const struct recipe *recipe;
    const char *name;
    struct history history;
    /* Runs when the system is healthy and no process is taking steps. Checks that each blocked call
     * has a reason to block. */
    void (*check_quiescent)(struct workload *workload);
    /* Releases everything that the processes hold, checks that the object works like a new one, and
     * removes it. */
    void (*tear_down)(struct workload *workload);
    /* Optional. Runs after each commit. */
    void (*on_commit)(struct workload *workload, size_t log_position);
    /* Optional. */
    void (*on_session_end)(struct workload *workload, const struct session *session);
    /* Optional. Runs when `host` stops, after its calls have ended and before its objects are
     * freed. */
    void (*on_host_stop)(struct workload *workload, struct host *host);
    /* A reference for each host, like that of the kernel's cached directory entry. */
    struct object *cached_objects[MAX_HOSTS];
    struct workload *next;
};

/* The operation and arguments of a call, and how its result is checked. */
struct call_spec {
    const char *description;
    call_fn *operation;
    const char *name, *instance_name, *input;
    unsigned flags;
    uint64_t token;
    /* It may block indefinitely, depending on other processes. */
    bool may_block;
    /* It is never chosen for a random interrupt. */
    bool is_uninterruptible;
    /* When ZooKeeper is slow, it returns the result that its mount has cached, even an error. */
    bool may_use_stale_cache;
    /* It may wait up to twice LOOKUP_TIMEOUT_MS for other mounts, even in a healthy system. */
    bool has_grace_period;
    /* It may have output although it fails. */
    bool prepares_output;
    /* Unless `key` is 0, the call is recorded in the history as a write; see struct write. */
    int key;
    uint64_t value, set_mask, clear_mask;
    /* Optional. Checks the result. It runs inside the recipe, so it must not begin a call. */
    process_fn *on_complete;
};

struct process {
    struct host *host;
    struct workload *workload;
    const char *label;
    /* Takes one step, which usually begins one call. nullptr for a process that a test drives
     * directly. */
    process_fn *run_step;
    /* Its next step must run, even outside a burst, and does not count against
     * `remaining_steps`. */
    bool has_mandatory_step;
    /* Set by a step that had nothing to do. No further step is scheduled until the process is
     * woken. */
    bool is_idle;
    /* Added to the delay before its next step, so that other processes take most of the steps. */
    int64_t extra_delay_us;

    /* From here to `round_or_run`, the fields describe the latest call. `error` is EINTR if it was
     * interrupted, and ECONNABORTED if its host stopped. */
    struct call_spec spec;
    struct call_interval interval;
    struct write *write;
    /* The logical time at which a wait was bound to its round or run, or 0. */
    int64_t bound_at;
    int error;
    struct byte_buffer output;
    uint64_t token, round_or_run;

    /* nullptr between calls. */
    struct call *call;
    /* It is in a long delay, which processes_wake_all() may shorten. */
    bool is_sleeping;
    struct timer step_timer, interrupt_timer;
    struct process *next;
};

/* How many members, instances and items a schedule has. */
enum scale {
    SCALE_SMALL,
    /* Past 16 members, 4 instances and 2 pages of marks. */
    SCALE_MEDIUM,
    /* Past 64 members, and 64 instances on one mount. */
    SCALE_LARGE,
};

struct process_table {
    struct process *all;
    struct workload *workloads;
    int remaining_steps;
    /* Scales the steps of a burst with the number of processes. */
    int step_multiplier;
    int64_t last_step_us;
    /* One call in this many is interrupted. */
    size_t interrupt_odds;
    /* An external client has modified the znodes, so any call may fail. */
    bool has_mutated_znodes;
    uint64_t call_count, success_count;
};

extern struct process_table processes;

#define FOR_EACH_PROCESS(each, owner)                                                              \
    for (struct process * (each) = processes.all; (each); (each) = (each)->next)                   \
        if ((each)->workload == (owner))

void processes_begin(void);
void processes_end(void);
/* These allocate `size` bytes, for a struct whose first member is the workload or the process. */
void *workload_new(size_t size, const struct recipe *recipe, const char *name);
void *process_new(size_t size, struct workload *workload, struct host *host, const char *role,
                  process_fn *run_step);

#define CALL_SPEC(function, ...)                                                                   \
    ((struct call_spec){.description = #function, .operation = function, __VA_ARGS__})
/* Begins a call of `function`. The remaining arguments initialize fields of struct call_spec. */
#define BEGIN_CALL(process, function, ...)                                                         \
    process_begin_call(process, CALL_SPEC(function, __VA_ARGS__))
void process_begin_call(struct process *process, struct call_spec spec);
void process_interrupt(struct process *process);
/* Runs the simulation until the call of `process` completes, and returns its error. It is a
 * violation if that takes longer than half a session timeout plus the settling time. */
int process_wait_for_call(struct process *process);
/* Like BEGIN_CALL(), but waits for the call, requires it to succeed, and returns its output. */
#define REQUIRE_CALL(process, function, ...)                                                       \
    process_run_call_checked(process, CALL_SPEC(function, __VA_ARGS__))
const char *process_run_call_checked(struct process *process, struct call_spec spec);
/* Schedules the next step of `process` within `delay_us`, unless it has an open call. */
void process_schedule_step(struct process *process, int64_t delay_us);

/* Records that the latest call's write may or may not have taken effect, whatever its result. */
void process_mark_write_indeterminate(struct process *process);
/* Whether the latest call ran entirely outside the fault window. */
bool process_call_was_fault_free(const struct process *process);
/* Whether the latest call has a conclusive result that cannot have come from a deposed leader. */
bool process_has_fresh_result(const struct process *process);
/* Whether a call that gave `error` may or may not have taken effect. */
bool is_inconclusive(int error);
/* Whether a request was rejected after `since`, or so shortly before that its retry was pending. */
bool may_have_seen_rejection(struct timestamp since);
/* Reports a violation if the latest call has a conclusive error and `has_cause` is false. */
void check_error_cause(const struct process *process, bool has_cause);

/* These begin the calls that every recipe has: mkdir, lookup and rmdir. */
void process_create_object(struct process *process);
void process_look_up_object(struct process *process);
/* `on_complete` may be nullptr. */
void process_remove_object(struct process *process, process_fn *on_complete);
/* Whether the latest call can have observed that the object does not exist. */
bool object_may_have_been_missing(const struct process *process);

/* Checks the error of a call that may fail only with ENOENT. Returns true if the call succeeded
 * with a fresh result, which the caller can check against the history. */
bool check_read_result(const struct process *process);

/* Schedules a step for each process that has none scheduled, and for about half of the sleeping
 * ones. */
void processes_wake_all(void);
void processes_on_session_end(const struct session *session);
void processes_on_host_stop(struct host *host);
/* Drops all `cached_objects`, as when the kernel evicts its directory entries. */
void processes_release_objects(void);
