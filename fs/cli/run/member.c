#include "fs/cli/run/member.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/process/signals.h"
#include "fs/cli/run/interrupt.h"
#include "fs/cli/run/progress.h"

/* Much longer than another mount can still show a member that has left. */
constexpr int64_t FAST_NAME_RETRY_WINDOW_MS = 500;
constexpr int64_t NAME_RETRY_INTERVAL_MS = 10;
constexpr int64_t SLOW_NAME_RETRY_INTERVAL_MS = 100;
/* A session expires up to one and a half of the server's ticks late; a stock tick is 2 s. */
constexpr int64_t MAX_EXPIRY_DELAY_MS = 3000;
constexpr int64_t OUTAGE_RETRY_INTERVAL_MS = 200;
constexpr int64_t STATUS_READ_TIMEOUT_MS = 1000;
/* Bounds the retries after the barrier was removed during a join. */
constexpr int MAX_JOIN_ATTEMPTS = 20;

static const struct object_type barrier_type = {"barrier", "barriers", ".round"};

void member_exit(struct member *member, int exit_status)
{
    wait_progress_stop();
    start_exit_timeout(exit_status);
    /* Unlocking ends this membership alone, while the name may be someone else's by now. */
    if (member->member_fd >= 0)
        TEMP_FAILURE_RETRY(flock(member->member_fd, LOCK_UN));
    /* rmdir() fails unless this was the last member. */
    if (member->removes_barrier && member->barrier.fd >= 0)
        rmdir(member->barrier.path);
    /* Exit handlers are skipped: no output is buffered, and LeakSanitizer would report the callers'
     * allocations. */
    exit_or_raise_signal(exit_status);
}

[[noreturn]] static void fail_step(struct member *member, const char *action, const char *file,
                                   int error)
{
    wait_progress_stop();
    start_exit_timeout(EXIT_INTERNAL_ERROR);
    print_error("cannot %s barrier %s: %s", action, member->barrier.name,
                object_directory_get_error_message(&member->barrier, file, error));
    member_exit(member, EXIT_INTERNAL_ERROR);
}

static bool is_own_round_in_phase(const struct member *member, const struct byte_buffer *status,
                                  const char *phase)
{
    return field_equals(status, "phase", phase) &&
           get_field_number(status, "round") == member->round;
}

/* In any other phase or round, an abort would fail unrelated members. */
static void abort_if_running(const struct member *member, const struct byte_buffer *status,
                             const char *description)
{
    AUTO_FREE char *reason = xasprintf("%s %s\n", member->name, description);
    if (is_own_round_in_phase(member, status, "running"))
        write_file(member->barrier.fd, "abort", reason);
}

void member_fail(struct member *member, int exit_status, const char *description)
{
    start_exit_timeout(exit_status);
    AUTO_BUFFER struct byte_buffer status = {};
    read_file(member->barrier.fd, "status", &status);
    abort_if_running(member, &status, description);
    member_exit(member, exit_status);
}

[[noreturn]] static void fail_for_name_in_use(struct member *member)
{
    wait_progress_stop();
    print_error("the name %s is in use at barrier %s; choose another with --name, or evict that "
                "member by removing %s/%s",
                member->name, member->barrier.name, member->barrier.path, member->name);
    member_exit(member, EXIT_INTERNAL_ERROR);
}

[[noreturn]] static void exit_on_interruption(struct member *member, int64_t timeout_ms)
{
    int signal = consume_interruption().signal;
    if (signal == SIGALRM && member->is_waiting_for_name)
        fail_for_name_in_use(member);
    int exit_status = signal == SIGALRM ? EXIT_TIMED_OUT : EXIT_SIGNALLED + signal;
    wait_progress_stop();
    set_interrupt_timeout(STATUS_READ_TIMEOUT_MS);
    AUTO_BUFFER struct byte_buffer status = {};
    int error = read_file(member->barrier.fd, "status", &status);
    consume_interruption();
    start_exit_timeout(exit_status);

    AUTO_FREE char *description =
        signal == SIGALRM ? xasprintf("timed out after %s", format_duration(timeout_ms).text)
                          : xasprintf("was interrupted by SIG%s", sigabbrev_np(signal));
    AUTO_FREE char *progress =
        error ? xstrdup("ZooKeeper does not respond") : format_wait_progress(&status);
    print_error("%s %s at barrier %s: %s", member->name ? member->name : "run", description,
                member->barrier.name, progress);
    /* Leaving breaks the round only for a member that has not finished. */
    if (member->round && signal == SIGALRM) {
        AUTO_FREE char *reason = xasprintf("%s: %s", description, progress);
        abort_if_running(member, &status, reason);
    }
    member_exit(member, exit_status);
}

void member_exit_on_round_error(struct member *member, const char *file, int error)
{
    if (error != EOWNERDEAD && error != ECANCELED)
        fail_step(member, "continue at", file, error);
    wait_progress_stop();
    start_exit_timeout(EXIT_OTHERS_FAILED);
    AUTO_BUFFER struct byte_buffer status = {};
    read_file(member->barrier.fd, "status", &status);
    AUTO_FREE char *reason = get_field_string(&status, "reason");
    if (!reason)
        reason = object_directory_get_error_message(&member->barrier, file, error);
    print_error("the round at barrier %s %s: %s", member->barrier.name,
                error == ECANCELED ? "was aborted" : "broke", reason);
    member_exit(member, EXIT_OTHERS_FAILED);
}

static bool is_removal_error(int error)
{
    return error == ENOENT || error == EIDRM;
}

static int choose_name(struct member *member, bool reads_expect)
{
    free(member->name);
    member->name = member->requested_name ? xstrdup(member->requested_name) : nullptr;
    if (member->name)
        return 0;
    AUTO_BUFFER struct byte_buffer expected = {};
    int error = reads_expect ? read_file(member->barrier.fd, "expect", &expected) : 0;
    member->name = expected.length ? object_directory_get_host(&member->barrier)
                                   : object_directory_create_default_name(&member->barrier);
    return error;
}

/* The member's file, relative to the barrier. Joining through `.with_size` sets the size and keeps
 * the member out of every round of another size. */
static char *format_member_path(const struct member *member)
{
    return member->size ? xasprintf(".with_size/%" PRIu64 "/%s", member->size, member->name)
                        : xstrdup(member->name);
}

/* How long a name can stay in use after its host has crashed. */
static int64_t get_name_timeout_ms(const struct member *member)
{
    AUTO_BUFFER struct byte_buffer status = {};
    object_directory_read_mount(&member->barrier, &status);
    return (int64_t)get_field_number(&status, "session_timeout_ms") + MAX_EXPIRY_DELAY_MS;
}

/* Without O_EXCL, a name that is in use on this mount would be taken from its owner. O_DSYNC locks
 * the member as it is made, so there is no moment at which kill -9 would leave it behind. */
static int create_member(struct member *member)
{
    AUTO_FREE char *path = format_member_path(member);
    int64_t start_ms = get_clock_ms(CLOCK_MONOTONIC), timeout_ms = 0;
    for (;;) {
        member->member_fd =
            openat(member->barrier.fd, path,
                   O_WRONLY | O_CREAT | O_EXCL | O_DSYNC | O_NONBLOCK | O_CLOEXEC, 0666);
        if (member->member_fd >= 0)
            return 0;
        /* ESTALE: the name came and went again between the kernel's lookup and its open. */
        if (errno != EEXIST && errno != ESTALE)
            return errno;
        if (!timeout_ms)
            timeout_ms = get_name_timeout_ms(member);
        int64_t elapsed_ms = get_clock_ms(CLOCK_MONOTONIC) - start_ms;
        if (elapsed_ms >= timeout_ms)
            return EEXIST;
        if (!is_interrupted())
            sleep_ms(elapsed_ms < FAST_NAME_RETRY_WINDOW_MS ? NAME_RETRY_INTERVAL_MS
                                                            : SLOW_NAME_RETRY_INTERVAL_MS);
        member->is_waiting_for_name = is_interrupted();
        if (member->is_waiting_for_name)
            return EINTR;
    }
}

static bool has_size(const struct member *member)
{
    AUTO_BUFFER struct byte_buffer status = {};
    return !read_file(member->barrier.fd, "status", &status) && get_field_number(&status, "size");
}

/* Returns 0, EINTR, or an errno that means that the barrier was removed meanwhile. */
static int join_barrier(struct member *member)
{
    object_directory_close(&member->barrier);
    int error = object_directory_open(&member->barrier, &barrier_type, member->path);
    /* Reading `expect` costs a commit, and a barrier that is given a size seldom has one. */
    if (!error)
        error = choose_name(member, !member->size);
    if (!error) {
        wait_progress_start(member->barrier.path);
        error = create_member(member);
        if (error == EPERM && member->size && !member->requested_name) {
            error = choose_name(member, true);
            if (!error)
                error = create_member(member);
        }
    }
    if (!error || error == EINTR || is_removal_error(error))
        return error;

    if (error == EEXIST || error == EWOULDBLOCK)
        fail_for_name_in_use(member);
    AUTO_FREE char *path = format_member_path(member);
    if (member->size && (error == EBUSY || error == EINVAL))
        fail_step(member, "set the size of", path, error);
    if (error != EINVAL || has_size(member))
        fail_step(member, "join", path, error);
    print_error("barrier %s has no size; give one with --size", member->barrier.name);
    member_exit(member, EXIT_INTERNAL_ERROR);
}

void member_join_round(struct member *member)
{
    member->member_fd = member->barrier.fd = -1;
    set_interrupt_timeout(member->timeout_ms);
    /* The last round's --rm can remove the barrier at any step. */
    int error, attempt_count = 0;
    do
        RETRY_ON_EINTR(error, join_barrier(member), is_interrupted());
    while (is_removal_error(error) && ++attempt_count < MAX_JOIN_ATTEMPTS);
    if (is_removal_error(error))
        fail_step(member, "join", member->name, error);

    const char *file = "ready";
    int wait_fd = -1;
    if (!error)
        RETRY_ON_EINTR(error, wait_for_file(member->barrier.fd, file, &wait_fd, &member->roster),
                       is_interrupted());
    if (!error)
        RETRY_ON_EINTR(error, read_file(member->barrier.fd, file = ".round", &member->round_info),
                       is_interrupted());
    set_interrupt_timeout(0);
    if (is_interrupted())
        exit_on_interruption(member, member->timeout_ms);
    if (error)
        member_exit_on_round_error(member, file, error);
    wait_progress_stop();
    member->round = get_field_number(&member->round_info, "round");
}

void member_finish_round(struct member *member)
{
    set_interrupt_timeout(member->done_timeout_ms);
    wait_progress_start(member->barrier.path);
    AUTO_FREE char *mark_path = xasprintf("finished/%s", member->name);
    const char *file = mark_path;
    AUTO_BUFFER struct byte_buffer done_content = {};
    int error, wait_fd = -1;
    /* COMMAND has succeeded, so the mark is retried until an outage ends. */
    while ((error = touch_file(member->barrier.fd, mark_path, 0)) == EHOSTUNREACH ||
           error == EINTR) {
        if (is_interrupted())
            exit_on_interruption(member, member->done_timeout_ms);
        sleep_ms(OUTAGE_RETRY_INTERVAL_MS);
    }
    if (!error)
        RETRY_ON_EINTR(error,
                       wait_for_file(member->barrier.fd, file = "done", &wait_fd, &done_content),
                       is_interrupted());
    if (error == EINTR)
        exit_on_interruption(member, member->done_timeout_ms);
    if (error)
        member_exit_on_round_error(member, file, error);
}
