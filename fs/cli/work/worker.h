/* A worker: one start of the command, with all its descendants. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "fs/cli/work/thread_pool.h"

struct worker {
    /* Set by the caller. The worker inherits `claim_fd`, which began in the watchdog's `epoch`. */
    int claim_fd;
    uint64_t epoch;
    /* The descendants that remain when the command has exited get SIGTERM, and SIGKILL `grace_ms`
     * later. After a success they first have `linger_ms` to exit. If that is not 0, it is extended
     * up to `grace_ms` while one of them has the standard output or error of this process. */
    int64_t grace_ms, linger_ms;
    /* Runs in the loop once the command and all its descendants have exited. */
    void (*on_exit)(struct worker *worker);

    /* The command's wait() status. It is meaningless if `was_stopped`: by worker_stop() or by the
     * watchdog. */
    int wait_status;
    bool was_stopped;
    /* Without `was_stopped`, this means that descendants outlived the command. */
    bool was_sigterm_sent;
    /* If not 0, the errno of why the command never ran: ECANCELED if it was stopped before its
     * start, or the watchdog did not allow it. */
    int start_error;

    struct supervisor *supervisor;
    sigset_t forwarded_signals;
    bool has_command_exited;
    /* The latest time to which the linger period can be extended, or 0. */
    int64_t max_linger_until_ms;
    int64_t sigterm_at_ms, sigkill_at_ms;
    unsigned kill_count;
    struct worker *prev, *next;
};

/* Prepares this process for having workers. Returns how many descriptors it may have open. */
size_t workers_init(void);
/* Call it on SIGCHLD. It also collects the orphans that are left to this process. */
void workers_reap(void);
/* Whether the command of some running worker has been executed. */
bool workers_has_started_command(void);
/* Sends `signal` to the command of each worker, and not to its descendants. */
void workers_forward_signal(int signal);

/* Returns 0, or the errno of why no supervisor can be created. Does not wait for the start. */
[[nodiscard]] int worker_start(struct worker *worker, char *const *argv,
                               char *const *extra_environment);
/* Sends SIGTERM now, and SIGKILL after `grace_ms` unless that is due earlier. */
void worker_stop(struct worker *worker, int64_t grace_ms);
/* Whether the command, which has exited, was killed by a signal from workers_forward_signal(). */
bool worker_was_killed_by_forwarded_signal(const struct worker *worker);
