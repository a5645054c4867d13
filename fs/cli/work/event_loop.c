#include "fs/cli/work/event_loop.h"

#include <pthread.h>
#include <stdlib.h>

#include "fs/cli/common/diagnostics.h"

static struct ev_loop *loop;
/* Held by the loop's thread, except while it waits for events. */
static pthread_mutex_t loop_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void lock_loop(struct ev_loop *)
{
    pthread_mutex_lock(&loop_mutex);
}

static void unlock_loop(struct ev_loop *)
{
    pthread_mutex_unlock(&loop_mutex);
}

void event_loop_suspend(void)
{
    lock_loop(loop);
}

struct ev_loop *event_loop_create(void)
{
    loop = ev_loop_new(EVFLAG_NOSIGMASK);
    if (!loop)
        die("cannot start an event loop: %m");
    lock_loop(loop);
    ev_set_loop_release_cb(loop, unlock_loop, lock_loop);
    (void)atexit(event_loop_suspend);
    return loop;
}

void timer_start(ev_timer *timer, int64_t delay_ms)
{
    ev_timer_stop(loop, timer);
    ev_now_update(loop);
    ev_timer_set(timer, (double)delay_ms / 1000, 0);
    ev_timer_start(loop, timer);
}

void timer_cancel(ev_timer *timer)
{
    ev_timer_stop(loop, timer);
}
