#include "fs/cli/work/thread_pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/process/signals.h"
#include "fs/cli/process/supervisor.h"
#include "fs/cli/work/event_loop.h"

constexpr size_t STACK_BYTES = 256 * 1024;
/* Two calls (on `.events` and `done`) can block for as long as the job runs, and all others can
 * share one thread. */
constexpr int MIN_THREAD_COUNT = 3;
constexpr int64_t THREAD_RETRY_INTERVAL_MS = 100;

static struct ev_loop *loop;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    struct blocking_call *queued_calls, *completed_calls;
    /* Threads to which no call has been assigned. */
    size_t idle_count;
    /* Queued calls for which no thread could be created, and idle threads that must exit. */
    size_t missing_count, exiting_count;
    /* Without `exiting_count`. Only the loop's thread uses it. */
    size_t thread_count;
    ev_async completion_watcher;
    ev_timer retry_timer;
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};

static void *run_pool_thread(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&pool.mutex);
        while (!pool.queued_calls && !pool.exiting_count)
            pthread_cond_wait(&pool.has_work, &pool.mutex);
        if (!pool.queued_calls) {
            pool.exiting_count--;
            pthread_mutex_unlock(&pool.mutex);
            return unused;
        }
        struct blocking_call *blocking_call = pool.queued_calls;
        DL_DELETE(pool.queued_calls, blocking_call);
        pthread_mutex_unlock(&pool.mutex);

        RETRY_ON_EINTR(blocking_call->error, blocking_call->run(blocking_call), false);

        pthread_mutex_lock(&pool.mutex);
        DL_APPEND(pool.completed_calls, blocking_call);
        if (pool.missing_count)
            pool.missing_count--;
        else
            pool.idle_count++;
        pthread_mutex_unlock(&pool.mutex);
        ev_async_send(loop, &pool.completion_watcher);
    }
}

static void on_calls_completed(struct ev_loop *, ev_async *, int)
{
    pthread_mutex_lock(&pool.mutex);
    struct blocking_call *completed_calls = pool.completed_calls, *blocking_call, *next;
    pool.completed_calls = nullptr;
    pthread_mutex_unlock(&pool.mutex);
    DL_FOREACH_SAFE (completed_calls, blocking_call, next)
        blocking_call->on_complete(blocking_call, blocking_call->error);
}

void handle_process_limit(const char *description, int error)
{
    static bool was_reported;
    if (!was_reported)
        print_error("cannot start %s yet: %s; retrying, but raise the limit on processes",
                    description, strerror(error));
    was_reported = true;
    supervisors_terminate_idle();
    pthread_mutex_lock(&pool.mutex);
    size_t count =
        MIN(pool.idle_count, pool.thread_count - MIN(pool.thread_count, MIN_THREAD_COUNT));
    pool.idle_count -= count;
    pool.thread_count -= count;
    pool.exiting_count += count;
    pthread_mutex_unlock(&pool.mutex);
    pthread_cond_broadcast(&pool.has_work);
}

static int create_thread(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, run_pool_thread, nullptr);
    pthread_attr_destroy(&attributes);
    return error;
}

static void create_missing_threads(void)
{
    int error = 0;
    pthread_mutex_lock(&pool.mutex);
    while (pool.missing_count && !(error = create_thread())) {
        pool.missing_count--;
        pool.thread_count++;
    }
    pthread_mutex_unlock(&pool.mutex);
    if (!error)
        return;
    if (pool.thread_count < MIN_THREAD_COUNT)
        handle_process_limit("a thread", error);
    if (!ev_is_active(&pool.retry_timer))
        timer_start(&pool.retry_timer, THREAD_RETRY_INTERVAL_MS);
}

static void on_retry_timer(struct ev_loop *, ev_timer *, int)
{
    create_missing_threads();
}

void blocking_call_submit(struct blocking_call *blocking_call)
{
    pthread_mutex_lock(&pool.mutex);
    DL_APPEND(pool.queued_calls, blocking_call);
    bool has_thread = pool.idle_count > 0;
    pool.idle_count -= has_thread;
    pool.missing_count += !has_thread;
    pthread_mutex_unlock(&pool.mutex);
    if (has_thread)
        pthread_cond_signal(&pool.has_work);
    else
        create_missing_threads();
}

void call_batch_submit(struct call_batch *call_batch)
{
    timer_cancel(&call_batch->flush_timer);
    struct blocking_call *blocking_call, *next;
    DL_FOREACH_SAFE (call_batch->blocking_calls, blocking_call, next)
        blocking_call_submit(blocking_call);
    call_batch->blocking_calls = nullptr;
    call_batch->count = 0;
}

static void on_flush_timer(struct ev_loop *, ev_timer *timer, int)
{
    call_batch_submit(CONTAINER_OF(timer, struct call_batch, flush_timer));
}

void call_batch_add(struct call_batch *call_batch, struct blocking_call *blocking_call,
                    int64_t delay_ms)
{
    DL_APPEND(call_batch->blocking_calls, blocking_call);
    if (call_batch->count++)
        return;
    ev_init(&call_batch->flush_timer, on_flush_timer);
    timer_start(&call_batch->flush_timer, delay_ms);
}

void thread_pool_init(struct ev_loop *event_loop)
{
    loop = event_loop;
    ev_init(&pool.retry_timer, on_retry_timer);
    ev_async_init(&pool.completion_watcher, on_calls_completed);
    ev_async_start(loop, &pool.completion_watcher);
}
