/* The log queue, with standard error on a pipe, a socket and a terminal that nobody reads. Check
 * runs each test in a process of its own, and fails one that blocks. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "fs/cli/common/log_queue.h"
#include "recipes/base/memory.h"
#include "tests/unit/suite.h"

enum output_kind {
    OUTPUT_PIPE,
    OUTPUT_NONBLOCKING_PIPE,
    OUTPUT_SOCKET,
    OUTPUT_TERMINAL,
    OUTPUT_KIND_COUNT,
};

enum {
    LINE_BYTES = 1000,
    /* Enough to exceed the queue and the kernel's buffer together. */
    LINE_COUNT = 3 * LOG_QUEUE_CAPACITY_BYTES / LINE_BYTES,
    NOBODY_UID = 65534,
};

/* Returns the reading end. A terminal's output is stopped, as by Ctrl-S. */
static FILE *redirect_stderr(enum output_kind kind)
{
    int ends[2];
    if (kind == OUTPUT_TERMINAL) {
        struct termios raw = {};
        cfmakeraw(&raw);
        ck_assert_int_eq(openpty(&ends[0], &ends[1], nullptr, &raw, nullptr), 0);
        ck_assert_int_eq(tcflow(ends[1], TCOOFF), 0);
    } else if (kind == OUTPUT_SOCKET) {
        ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    } else {
        ck_assert_int_eq(pipe(ends), 0);
    }
    if (kind == OUTPUT_NONBLOCKING_PIPE)
        ck_assert_int_eq(fcntl(ends[1], F_SETFL, O_NONBLOCK), 0);
    ck_assert_int_eq(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

static char *format_line(size_t index)
{
    return xasprintf("%0*zu", LINE_BYTES, index);
}

static void add_lines(void)
{
    for (size_t index = 0; index < LINE_COUNT; index++) {
        AUTO_FREE char *line = format_line(index);
        log_queue_add_line(LOG_INFO, line);
    }
}

static const char *read_line(FILE *output)
{
    static char line[2 * LINE_BYTES];
    ck_assert_ptr_nonnull(fgets(line, sizeof line, output));
    return line;
}

static void assert_next_line(FILE *output, const char *expected)
{
    const char *line = read_line(output);
    ck_assert_str_eq(line, expected);
}

START_TEST(every_line_is_written_in_order_or_counted_as_dropped)
{
    FILE *output = redirect_stderr((enum output_kind)_i);
    int flags = fcntl(STDERR_FILENO, F_GETFL);
    log_queue_start(LOG_TO_STDERR);
    add_lines();
    ck_assert_int_eq(fcntl(STDERR_FILENO, F_GETFL), flags);
    if (_i == OUTPUT_TERMINAL)
        ck_assert_int_eq(tcflow(STDERR_FILENO, TCOON), 0);

    static const char notice[] = "coordfs: dropped ";
    size_t dropped_count = 0;
    for (size_t index = 0; index < LINE_COUNT;) {
        const char *line = read_line(output);
        if (strncmp(line, notice, strlen(notice)) == 0) {
            size_t count = strtoul(line + strlen(notice), nullptr, 10);
            dropped_count += count;
            index += count;
            ck_assert_uint_le(index, LINE_COUNT);
        } else {
            AUTO_FREE char *number = format_line(index++);
            AUTO_FREE char *expected = xasprintf("coordfs: %s\n", number);
            ck_assert_str_eq(line, expected);
        }
    }
    ck_assert_uint_gt(dropped_count, 0);
    log_queue_add_line(LOG_INFO, "later");
    assert_next_line(output, "coordfs: later\n");
}
END_TEST

START_TEST(progress_updates_replace_each_other_and_displace_no_line)
{
    FILE *output = redirect_stderr(OUTPUT_TERMINAL);
    log_queue_start(LOG_TO_STDERR);
    log_queue_add_line(LOG_INFO, "first");
    for (size_t index = 0; index < LINE_COUNT; index++) {
        AUTO_FREE char *progress = format_line(index);
        log_queue_add_progress(progress);
    }
    log_queue_add_progress("latest\n");
    log_queue_add_line(LOG_INFO, "second");
    ck_assert_int_eq(tcflow(STDERR_FILENO, TCOON), 0);
    assert_next_line(output, "coordfs: first\n");
    assert_next_line(output, "latest\n");
    assert_next_line(output, "coordfs: second\n");
}
END_TEST

START_TEST(a_closed_pipe_raises_no_signal)
{
    ck_assert_int_eq(fclose(redirect_stderr(OUTPUT_PIPE)), 0);
    log_queue_start(LOG_TO_STDERR);
    log_queue_add_line(LOG_INFO, "unread");
    log_queue_flush();
    sigset_t pending;
    sigpending(&pending);
    ck_assert(sigisemptyset(&pending));
}
END_TEST

START_TEST(exit_flushes_the_queue)
{
    FILE *output = redirect_stderr(OUTPUT_PIPE);
    pid_t child = fork();
    if (child == 0) {
        ck_assert_int_eq(fclose(output), 0);
        log_queue_start(LOG_TO_STDERR);
        log_queue_add_line(LOG_INFO, "last");
        exit(0);
    }
    close(STDERR_FILENO);
    assert_next_line(output, "coordfs: last\n");
    ck_assert_int_eq(fclose(output), 0);
    ck_assert_int_eq(waitpid(child, nullptr, 0), child);
}
END_TEST

static void *return_argument(void *argument)
{
    return argument;
}

/* Returns the exit status. Root is exempt from RLIMIT_NPROC. */
static int log_at_process_limit(void)
{
    pthread_t thread;
    if ((geteuid() == 0 && setuid(NOBODY_UID) != 0) ||
        setrlimit(RLIMIT_NPROC, &(struct rlimit){}) != 0 ||
        pthread_create(&thread, nullptr, return_argument, nullptr) != EAGAIN)
        return 1;
    log_queue_start(LOG_TO_STDERR);
    log_queue_add_line(LOG_INFO, "first");
    add_lines();
    return 0;
}

START_TEST(without_a_writer_thread_lines_appear_and_nothing_blocks)
{
    FILE *output = redirect_stderr(OUTPUT_PIPE);
    pid_t child = fork();
    /* LeakSanitizer's check at exit needs a thread. */
    if (child == 0)
        _exit(log_at_process_limit());
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    assert_next_line(output, "coordfs: first\n");
    ck_assert_int_eq(fclose(output), 0);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("log_queue");
    tcase_add_loop_test(tests, every_line_is_written_in_order_or_counted_as_dropped, 0,
                        OUTPUT_KIND_COUNT);
    tcase_add_test(tests, progress_updates_replace_each_other_and_displace_no_line);
    tcase_add_test(tests, a_closed_pipe_raises_no_signal);
    tcase_add_test(tests, exit_flushes_the_queue);
    tcase_add_test(tests, without_a_writer_thread_lines_appear_and_nothing_blocks);
    Suite *suite = suite_create("log_queue");
    suite_add_tcase(suite, tests);
    return suite;
}
