/* The event loop of `work`, and its timers. The loop runs on the main thread, and must not block
 * while the mount is slow or frozen: use thread_pool.h for every call on the mount. */
#pragma once

#include <ev.h>
#include <stdint.h>

/* Call it once, before the other functions. */
struct ev_loop *event_loop_create(void);
/* No callback runs in another thread after this returns. For exit handlers: when a pool thread
 * calls exit(), the loop must not start processes, or reap the children that they wait for. */
void event_loop_suspend(void);

/* Starts `timer`, or restarts it, to expire once after `delay_ms`. */
void timer_start(ev_timer *timer, int64_t delay_ms);
void timer_cancel(ev_timer *timer);
