/* Reads an instance's `.events`. Passes shard events to the scheduler, and lease deadlines to the
 * watchdog. */
#pragma once

#include "fs/cli/work/scheduler.h"
#include "fs/cli/work/thread_pool.h"

struct event_reader {
    /* Set by the caller. `on_end` gets 0 if the instance has left the job, or else an errno. */
    struct scheduler *scheduler;
    struct instance *instance;
    void (*on_end)(int error);

    /* When the workers are killed unless the lease is renewed, on CLOCK_BOOTTIME. */
    int64_t deadline_ms;
    bool has_lease;
    /* The value in use, and the one that `blocking_call` has read from the mount's status. */
    int64_t session_timeout_ms, reported_timeout_ms;
    ev_timer lease_timer;
    struct blocking_call blocking_call;
    struct byte_buffer unparsed;
    /* Whether the last read returned an event other than a lease, and whether it returned 0. */
    bool had_shard_event, is_at_eof;
};

void event_reader_start(struct event_reader *reader);
/* Returns the grace period for a worker whose shard may soon have another owner. */
int64_t event_reader_get_lost_grace_ms(const struct event_reader *reader);
