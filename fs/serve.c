#include "fs/serve.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <syslog.h>

#include "fs/core/daemon.h"
#include "fs/core/pending.h"
#include "fs/core/request.h"
#include "fs/fuse_session.h"
#include "fs/namespace/root.h"
#include "recipes/runtime/lifecycle.h"

/* A fixed threshold, so that freeing a large list returns its memory to the system. */
constexpr int MMAP_THRESHOLD_BYTES = 256 * 1024;

constexpr int64_t MIN_REGISTRATION_TIMEOUT_MS = (int64_t)10 * 1000;

static struct ev_loop *loop;
static struct ev_idle idle_watcher;
static enum {
    CONNECTING,
    SERVING,
    STOPPING,
    STOPPED
} stage;
static bool is_unmounted;
static struct timer shutdown_timer, registration_timer;
/* The result of serve(), and the latest message that libfuse logged. */
static char *failure_message, *libfuse_message;

static void stop_loop(void)
{
    stage = STOPPED;
    ev_break(loop, EVBREAK_ALL);
}

static void stop_with_error(void *, const char *message)
{
    if (!failure_message)
        failure_message = xstrdup(message);
    stop_loop();
}

static void on_shutdown_timeout(struct timer *)
{
    stop_loop();
}

static void begin_shutdown(void)
{
    if (stage == CONNECTING)
        stop_with_error(nullptr, "stopped by a signal before the filesystem was mounted");
    if (stage != SERVING)
        return;
    stage = STOPPING;
    runtime_stop(daemon_state.runtime);
    shutdown_timer.on_expire = on_shutdown_timeout;
    timer_set(daemon_state.store, &shutdown_timer,
              store_get_time_ms(daemon_state.store) + daemon_state.store->timeout_ms / 2);
}

/* /dev/fuse reports an unmount and an abort alike, but an unmount cannot complete while a request
 * is pending. */
static bool was_aborted(void)
{
    return pending_count() || daemon_state.config->is_stale(daemon_state.config->context);
}

static void on_unmounted(int error)
{
    if (error)
        failure_message = xasprintf("cannot read /dev/fuse: %s", strerror(error));
    else if (was_aborted())
        failure_message = xstrdup("the kernel aborted the FUSE connection, because of a request "
                                  "timeout, 'umount -f' or a write to its abort file in fusectl");
    is_unmounted = true;
    begin_shutdown();
}

static void on_stop_signal(struct ev_loop *, struct ev_signal *, int)
{
    begin_shutdown();
}

/* Blocks the signal first: libev restores its default action, so a second SIGTERM would kill the
 * process during a clean shutdown. */
static void stop_signal_watcher(struct ev_signal *watcher)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, watcher->signum);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    ev_signal_stop(loop, watcher);
}

/* Closing the session has the effect of every pending leave, so only an unstored list justifies
 * waiting through an outage. A claim delays the shutdown while its RELEASE can still arrive, that
 * is, until the unmount. */
static bool is_shutdown_complete(void)
{
    const struct runtime *runtime = daemon_state.runtime;
    if (requests_have_unstored_list())
        return false;
    if (runtime_requires_session(runtime))
        return is_unmounted;
    return !runtime->is_connected || runtime_is_idle(runtime);
}

static int64_t get_registration_timeout_ms(void)
{
    return MAX(daemon_state.config->zookeeper.timeout_ms, MIN_REGISTRATION_TIMEOUT_MS);
}

static void on_registration_timeout(struct timer *)
{
    AUTO_FREE char *message = xasprintf(
        "connected to ZooKeeper, but could not register this mount under %s within %" PRId64
        " ms; check that the servers have a quorum, and look for the cause in their logs",
        daemon_state.config->zookeeper.root, get_registration_timeout_ms());
    stop_with_error(nullptr, message);
}

/* The store fails only if it never connects; after that it reconnects indefinitely. */
static void start_registration_timer(void)
{
    if (registration_timer.on_expire || !daemon_state.store->session)
        return;
    registration_timer.on_expire = on_registration_timeout;
    timer_set(daemon_state.store, &registration_timer,
              store_get_time_ms(daemon_state.store) + get_registration_timeout_ms());
}

static void mount_filesystem(void)
{
    timer_stop(daemon_state.store, &registration_timer);
    daemon_state.mounted_at = time(nullptr);
    if (mount_fuse_session(loop, on_unmounted)) {
        stage = SERVING;
        daemon_state.config->on_ready(daemon_state.config->context);
        return;
    }
    AUTO_FREE char *message =
        xasprintf("cannot mount on %s%s%s", daemon_state.config->mountpoint,
                  libfuse_message ? ": " : "", libfuse_message ? libfuse_message : "");
    stop_with_error(nullptr, message);
}

static void on_prepare(struct ev_loop *, struct ev_prepare *, int)
{
    /* The store's prepare watcher has already run, and does not see a timer that is set from here
     * on. An active idle watcher keeps the loop from sleeping past it. */
    int64_t deadline_ms = store_get_next_deadline(daemon_state.store);
    if (stage == CONNECTING)
        start_registration_timer();
    if (requests_dispatch_completed() || store_get_next_deadline(daemon_state.store) < deadline_ms)
        ev_idle_start(loop, &idle_watcher);
    else
        ev_idle_stop(loop, &idle_watcher);
    if (stage == CONNECTING && daemon_state.runtime->is_connected)
        mount_filesystem();
    else if (stage == CONNECTING && daemon_state.runtime->error.code)
        stop_with_error(nullptr, daemon_state.runtime->error.message);
    else if (stage == STOPPING && is_shutdown_complete())
        stop_loop();
}

static void on_idle(struct ev_loop *, struct ev_idle *, int)
{
}

static void log_connection(void *, const char *message)
{
    daemon_log_printf(LOG_NOTICE, "%s", message);
}

static void log_recipe(struct runtime *, const char *message)
{
    daemon_log_printf(LOG_WARNING, "%s", message);
}

static void log_libfuse(enum fuse_log_level level, const char *pattern, va_list arguments)
{
    char *line = xvasprintf(pattern, arguments);
    line[strcspn(line, "\n")] = '\0';
    /* libfuse's log levels are syslog priorities. */
    if (stage != CONNECTING || level == FUSE_LOG_DEBUG)
        daemon_log_printf((int)level, "%s", line);
    free(libfuse_message);
    libfuse_message = line;
}

char *serve(struct serve_config *config)
{
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    (void)signal(SIGPIPE, SIG_IGN);
    fuse_set_log_func(log_libfuse);
    /* Not the default loop, which would reap libfuse's fusermount3. */
    loop = ev_loop_new(EVFLAG_NOENV);
    config->zookeeper.log = log_connection;
    config->zookeeper.on_refused = stop_with_error;
    daemon_state.config = config;
    daemon_state.store = zookeeper_store_open(loop, &config->zookeeper);
    daemon_state.runtime = runtime_new(daemon_state.store, config->host, served_recipes);
    daemon_state.runtime->log = log_recipe;

    static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};
    struct ev_signal signal_watchers[COUNT_OF(stop_signals)];
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        ev_signal_init(&signal_watchers[i], on_stop_signal, stop_signals[i]);
        ev_signal_start(loop, &signal_watchers[i]);
    }
    struct ev_prepare prepare_watcher;
    ev_prepare_init(&prepare_watcher, on_prepare);
    /* Runs after the store's prepare watcher, which sends the batches that are due. */
    ev_set_priority(&prepare_watcher, EV_MINPRI);
    ev_prepare_start(loop, &prepare_watcher);
    ev_idle_init(&idle_watcher, on_idle);
    if (stage != STOPPED)
        ev_run(loop, 0);

    bool may_end_session = !runtime_requires_session(daemon_state.runtime);
    if (!may_end_session)
        daemon_log_printf(LOG_WARNING,
                          "shards are still claimed, so the session is left to expire");
    timer_stop(daemon_state.store, &shutdown_timer);
    timer_stop(daemon_state.store, &registration_timer);
    close_fuse_session(loop);
    zookeeper_store_close(daemon_state.store, may_end_session);
    runtime_free(daemon_state.runtime);
    zookeeper_store_free(daemon_state.store);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        stop_signal_watcher(&signal_watchers[i]);
    ev_loop_destroy(loop);
    free(libfuse_message);
    return failure_message;
}
