#include "fs/cli/work/watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/process/helper.h"
#include "fs/cli/process/kill_retry.h"
#include "fs/cli/process/supervisor.h"
#include "fs/cli/work/event_loop.h"
#include "fs/cli/work/thread_pool.h"

constexpr int TICKS_PER_SESSION_TIMEOUT = 10;
/* After this many ticks without a heartbeat, `work` counts as frozen. */
constexpr int MAX_MISSED_HEARTBEATS = 5;
constexpr int NO_GROUP = -1;

static struct shared {
    _Atomic int64_t deadline_ms, tick_ms;
    /* Odd from kill_workers() until resume_instance(). */
    _Atomic uint64_t epoch;
    atomic_uint missed_heartbeat_count;
    atomic_bool has_drained, is_running, is_stop_requested;
    atomic_int highest_claim_fd;
    /* Indexed by the claim's file descriptor. */
    struct claim_entry {
        /* 0, NO_GROUP for a claim without a worker, or the worker's process group. */
        _Atomic pid_t group_id;
        /* Valid if `group_id` is positive. */
        _Atomic pid_t supervisor_pid;
    } claims[];
} *shared;

static struct watchdog_config config;
static char *drain_path;
static pid_t work_pid, watchdog_pid;
static ev_timer heartbeat_timer;

/* The watchdog process. It is a helper (see helper.h), so it must not allocate. */

/* Returns true if some worker has a process group. */
static bool kill_groups(void)
{
    bool has_workers = false;
    for (int claim_fd = 0; claim_fd <= shared->highest_claim_fd; claim_fd++) {
        pid_t group_id = shared->claims[claim_fd].group_id;
        if (group_id > 0) {
            kill(-group_id, SIGKILL);
            has_workers = true;
        }
    }
    return has_workers;
}

/* Returns true if some worker had a live process. Clears the other entries, whose ids can be
 * reused. */
static bool kill_trees(void)
{
    struct process_table table;
    bool has_table = process_table_read(&table), has_live_process = false;
    for (int claim_fd = 0; claim_fd <= shared->highest_claim_fd; claim_fd++) {
        struct claim_entry *entry = &shared->claims[claim_fd];
        pid_t group_id = entry->group_id;
        if (group_id <= 0)
            continue;
        if (has_table ? process_table_signal_descendants(&table, entry->supervisor_pid, SIGKILL) > 0
                      : kill(-group_id, SIGKILL) == 0)
            has_live_process = true;
        else
            atomic_compare_exchange_strong(&entry->group_id, &group_id, NO_GROUP);
    }
    process_table_free(&table);
    return has_live_process;
}

/* Returns when all processes of the workers are dead, or after one tick. */
static void kill_workers(void)
{
    shared->epoch |= 1;
    /* This reaches most processes without the delay of reading the process table. */
    if (!kill_groups())
        return;
    int64_t deadline_ms = get_clock_ms(CLOCK_MONOTONIC) + shared->tick_ms;
    for (unsigned kill_count = 1; kill_trees(); kill_count++) {
        int64_t remaining_ms = deadline_ms - get_clock_ms(CLOCK_MONOTONIC);
        if (remaining_ms <= 0)
            return;
        sleep_ms(MIN(get_kill_retry_delay_ms(kill_count), remaining_ms));
    }
}

static void release_claims_and_drain(void)
{
    /* The claim of a worker that has survived SIGKILL stays locked. */
    for (int claim_fd = 0; claim_fd <= shared->highest_claim_fd; claim_fd++)
        if (shared->claims[claim_fd].group_id == NO_GROUP)
            flock(claim_fd, LOCK_UN);
    /* An existing `.drain` is an operator's, and must stay. After any other error, the creation may
     * have taken effect. */
    if (touch_file(config.job_fd, drain_path, O_EXCL) != EEXIST)
        shared->has_drained = true;
}

static void resume_instance(void)
{
    if (shared->has_drained && unlinkat(config.job_fd, drain_path, 0) < 0 && errno != ENOENT)
        return;
    shared->has_drained = false;
    shared->epoch++;
    /* Wakes the loop of `work`, which then finds the new epoch. */
    kill(work_pid, SIGCHLD);
}

static void run_watchdog_loop(timer_t timer)
{
    sigset_t wake_signals;
    sigemptyset(&wake_signals);
    sigaddset(&wake_signals, HELPER_WAKE_SIGNAL);
    int64_t next_tick_ms = 0, enforced_deadline_ms = 0;
    while (!helper_is_orphaned() && !shared->is_stop_requested) {
        int64_t deadline_ms = shared->deadline_ms, now_ms = get_clock_ms(CLOCK_BOOTTIME);
        /* Ticks are counted rather than timed, so a suspension of the whole host does not make
         * `work` count as frozen. */
        if (now_ms >= next_tick_ms) {
            shared->missed_heartbeat_count++;
            next_tick_ms = INT64_MAX;
        }
        next_tick_ms = MIN(next_tick_ms, now_ms + shared->tick_ms);
        unsigned missed_heartbeat_count = shared->missed_heartbeat_count;
        if (missed_heartbeat_count >= MAX_MISSED_HEARTBEATS ||
            (now_ms >= deadline_ms && deadline_ms != enforced_deadline_ms)) {
            kill_workers();
            enforced_deadline_ms = deadline_ms;
        }
        /* One tick after the kill, which gives the workers time to exit. */
        if (missed_heartbeat_count > MAX_MISSED_HEARTBEATS)
            release_claims_and_drain();
        else if (missed_heartbeat_count < MAX_MISSED_HEARTBEATS && shared->epoch % 2)
            resume_instance();

        int64_t wake_ms =
            now_ms < deadline_ms && deadline_ms < next_tick_ms ? deadline_ms : next_tick_ms;
        timer_settime(timer, TIMER_ABSTIME,
                      &(struct itimerspec){.it_value = timespec_from_ms(wake_ms)}, nullptr);
        sigwaitinfo(&wake_signals, nullptr);
    }
}

[[noreturn]] static void run_watchdog(void)
{
    setsid();
    /* Timers count against RLIMIT_SIGPENDING. */
    timer_t timer;
    struct sigevent wake_event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = HELPER_WAKE_SIGNAL};
    if (timer_create(CLOCK_BOOTTIME, &wake_event, &timer) < 0)
        _exit(EXIT_INTERNAL_ERROR);
    shared->is_running = true;
    run_watchdog_loop(timer);
    kill_workers();
    _exit(0);
}

/* The `work` process. */

static void wake_watchdog(void)
{
    if (watchdog_pid)
        kill(watchdog_pid, HELPER_WAKE_SIGNAL);
}

/* Returns 0 or an errno. */
static int spawn_watchdog(void)
{
    pid_t pid = helper_fork("work-watchdog");
    if (pid == 0)
        run_watchdog();
    if (pid < 0)
        return errno;
    while (!shared->is_running) {
        if (waitpid(pid, nullptr, WNOHANG) == pid) {
            shared->is_running = false;
            return EAGAIN;
        }
        sleep_ms(1);
    }
    watchdog_pid = pid;
    supervisors_exempt_child(pid);
    return 0;
}

static void ensure_running(void)
{
    int error = watchdog_pid ? 0 : spawn_watchdog();
    if (error) {
        handle_process_limit("the watchdog", error);
        return;
    }
    void (*on_started)(void) = config.on_started;
    config.on_started = nullptr;
    if (on_started)
        on_started();
}

static void send_heartbeat(struct ev_loop *, ev_timer *timer, int)
{
    if (atomic_exchange(&shared->missed_heartbeat_count, 0) >= MAX_MISSED_HEARTBEATS)
        wake_watchdog();
    ensure_running();
    timer_start(timer, shared->tick_ms);
}

/* An exit handler, so that the watchdog does not have the mount open after `work` has exited. */
static void stop_watchdog(void)
{
    event_loop_suspend();
    shared->is_stop_requested = true;
    wake_watchdog();
    /* In an odd epoch, the watchdog may be blocked in a frozen mount. */
    if (watchdog_pid && shared->epoch % 2 == 0)
        waitpid(watchdog_pid, nullptr, 0);
}

void watchdog_start(const struct watchdog_config *initial_config)
{
    config = *initial_config;
    drain_path = xasprintf("%s/.drain", config.instance_path);
    shared = mmap(nullptr, sizeof *shared + config.fd_limit * sizeof *shared->claims,
                  PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        die("cannot start the watchdog: %m");
    work_pid = getpid();
    (void)atexit(stop_watchdog);
    ev_init(&heartbeat_timer, send_heartbeat);
    watchdog_set_session_timeout(config.session_timeout_ms);
}

void watchdog_handle_child_exit(pid_t pid)
{
    if (pid != watchdog_pid)
        return;
    watchdog_pid = 0;
    shared->is_running = false;
    ensure_running();
}

void watchdog_set_session_timeout(int64_t timeout_ms)
{
    shared->tick_ms = MAX(timeout_ms / TICKS_PER_SESSION_TIMEOUT, 1);
    timer_start(&heartbeat_timer, 0);
}

void watchdog_set_deadline(int64_t deadline_ms)
{
    shared->deadline_ms = deadline_ms;
    wake_watchdog();
}

uint64_t watchdog_get_epoch(void)
{
    return shared->epoch;
}

bool watchdog_allows_worker(uint64_t epoch)
{
    return shared->is_running && epoch % 2 == 0 && shared->epoch == epoch &&
           get_clock_ms(CLOCK_BOOTTIME) < shared->deadline_ms;
}

void watchdog_add_claim(int claim_fd)
{
    int highest_fd = shared->highest_claim_fd;
    while (highest_fd < claim_fd &&
           !atomic_compare_exchange_weak(&shared->highest_claim_fd, &highest_fd, claim_fd))
        continue;
    shared->claims[claim_fd].group_id = NO_GROUP;
}

void watchdog_remove_claim(int claim_fd)
{
    shared->claims[claim_fd].group_id = 0;
}

bool watchdog_register_worker(int claim_fd, uint64_t epoch)
{
    shared->claims[claim_fd].supervisor_pid = getppid();
    shared->claims[claim_fd].group_id = getpid();
    return watchdog_allows_worker(epoch);
}
