/* The gate workload: holders, waiters, an administrator and an external client. Its model has the
 * lock attempts, from the holders' calls, and the holds, from the committed znodes. */
#pragma once

#include "recipes/base/names.h"
#include "recipes/gate/gate.h"
#include "tests/sim/process.h"

enum {
    HOLD_COUNT = 3,
    /* Plus the hold's index. The value is 1 while the hold exists. */
    KEY_HOLD = KEY_FIRST_WORKLOAD,
};

/* One attempt to lock a hold. `token` is 0 unless it has succeeded. */
struct hold_lock {
    int hold;
    const struct host *host;
    struct call_interval acquisition;
    uint64_t token;
    bool is_released;
    struct hold_lock *previous;
};

struct holder {
    struct process process;
    int hold;
    /* nullptr unless it has a lock. */
    struct hold_lock *lock;
};

struct gate_workload {
    struct workload base;
    const struct znode *znode;
    struct {
        const char *name;
        const struct znode *znode;
        bool exists;
        int64_t deleted_at, created_at;
        /* Creations of its znode, less the exclusive adds that have succeeded. */
        int unclaimed_creation_count;
    } holds[HOLD_COUNT];
    struct hold_lock *locks;
    bool has_locks;
    /* The external client closed the gate while a mount was about to. No multi can check that the
     * gate has stayed empty since it was read, so that mount's add may hide the next opening. */
    bool has_undetectable_close;
    /* Logical times. `open_until` is when the gate last closed, or NO_DEADLINE while it is open. */
    int64_t open_until, last_opened_at, closed_externally_at;
};

static inline struct gate_workload *get_gate_workload(const struct process *process)
{
    return (struct gate_workload *)process->workload;
}

/* gate.c */
void gate_workload_begin(void);

/* gate_holders.c */
void holder_run_step(struct process *process);
void holder_begin_unlock(struct holder *holder);
void remove_hold(struct process *process, int hold);
/* Creates or deletes a hold's znode directly, as Curator's DistributedBarrier does. */
void external_client_run_step(struct process *process);
/* Whether a hold can have existed, or an add have been in flight, at any time since `since`. */
bool gate_may_have_holds(const struct gate_workload *gate, struct timestamp since);
/* Whether a hold can have been abandoned at any time since `since`. */
bool gate_may_be_abandoned(const struct gate_workload *gate, struct timestamp since);
bool hold_is_certainly_abandoned(const struct gate_workload *gate, int hold);
/* Whether a process has acquired the lock of `hold` and has not released it. */
bool hold_is_locked(const struct gate_workload *gate, int hold);
