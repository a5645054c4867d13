/* The process that kills the workers when `work` cannot: because it has died or is frozen.
 *
 * It runs in a session of its own, and shares two things with `work`:
 *   - the table of descriptors, so that the claims and the instance's lock outlast a killed `work`
 *     until its workers are dead, even workers that closed their own copy;
 *   - a page of memory with the deadline and each claim's supervisor. A worker registers itself
 *     there and then checks that the epoch has not changed, before it executes anything. So
 *     either the watchdog sees the worker, or the worker sees the new epoch and exits.
 *
 * It touches the mount only while no worker runs or can start: when `work` stays frozen, it
 * releases the claims and drains the instance until `work` resumes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct watchdog_config {
    /* The job's directory, and the instance's path relative to it. */
    int job_fd;
    const char *instance_path;
    /* One more than the highest descriptor that a claim can have. */
    size_t fd_limit;
    int64_t session_timeout_ms;
    /* Runs in the loop, once, when the first watchdog is running. */
    void (*on_started)(void);
};

/* Call it in the loop. At the limit on processes, the start is retried; no worker can start
 * meanwhile. The watchdog ends with the process. */
void watchdog_start(const struct watchdog_config *initial_config);
/* Starts another watchdog if the child `pid`, which has exited, was the watchdog. */
void watchdog_handle_child_exit(pid_t pid);

/* The watchdog's intervals are fractions of the session timeout. */
void watchdog_set_session_timeout(int64_t timeout_ms);
/* The workers are killed at `deadline_ms`, on CLOCK_BOOTTIME, unless a later call replaces it. */
void watchdog_set_deadline(int64_t deadline_ms);

/* Changes whenever the watchdog kills the workers. Claims and workers from an earlier epoch are
 * invalid. */
uint64_t watchdog_get_epoch(void);
/* Whether a claim that began in `epoch` may start a worker now. */
bool watchdog_allows_worker(uint64_t epoch);

/* Call it before locking `claim_fd`, and again when its worker has exited. */
void watchdog_add_claim(int claim_fd);
/* Call it before closing `claim_fd`. */
void watchdog_remove_claim(int claim_fd);
/* Call it in the new worker, which must be a group leader and the child of a supervisor. If it
 * returns false, the worker must not execute the command. */
[[nodiscard]] bool watchdog_register_worker(int claim_fd, uint64_t epoch);
