/* Runs the calls that can block in the mount on other threads than the event loop's. Call these
 * functions on the loop's thread. */
#pragma once

#include <ev.h>
#include <stdint.h>

struct blocking_call {
    /* Runs on a pool thread, and returns 0 or an errno. It is repeated after EINTR, which SIGSTOP
     * causes. */
    int (*run)(struct blocking_call *blocking_call);
    /* Runs in the loop afterwards, and may submit the call again or free it. */
    void (*on_complete)(struct blocking_call *blocking_call, int error);

    int error;
    struct blocking_call *prev, *next;
};

/* Call it first, and with the signals blocked, since the threads inherit the mask. */
void thread_pool_init(struct ev_loop *event_loop);
/* Creates a thread unless one is idle, so callers must bound their outstanding calls. A call waits
 * for another only while no thread can be created. */
void blocking_call_submit(struct blocking_call *blocking_call);
/* For a thread or process, named by `description`, that could not be created: reports the first
 * `error`, and ends the idle threads and supervisors, which count against the same limits. */
void handle_process_limit(const char *description, int error);

/* Calls that are delayed in order to be submitted together. Zero-initialize it. */
struct call_batch {
    struct blocking_call *blocking_calls;
    size_t count;
    ev_timer flush_timer;
};

/* The batch is submitted at the latest `delay_ms` after its first call was added. */
void call_batch_add(struct call_batch *call_batch, struct blocking_call *blocking_call,
                    int64_t delay_ms);
void call_batch_submit(struct call_batch *call_batch);
