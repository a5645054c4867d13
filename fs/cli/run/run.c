#include "fs/cli/run/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/cli/common/arguments.h"
#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/log_queue.h"
#include "fs/cli/process/spawn.h"
#include "fs/cli/process/supervisor.h"
#include "fs/cli/run/command.h"
#include "fs/cli/run/interrupt.h"
#include "fs/cli/run/member.h"
#include "recipes/base/names.h"

static const char help[] =
    "Usage: coordfs run BARRIER_DIR [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "Join a barrier, run COMMAND once all members have joined, and succeed once all have "
    "succeeded.\n"
    "\n"
    "  --size N           the number of members in a round (the barrier's own)\n"
    "  --name NAME        this member's name (HOST-PID; HOST if the barrier has 'expect')\n"
    "  --timeout D        fail if the round has not started after D, such as 500ms or 2m\n"
    "  --done-timeout D   abort the round if it is not done D after COMMAND has succeeded\n"
    "  --fail-fast        stop COMMAND as soon as the round breaks\n"
    "  --rm               remove the barrier if this member is the last to leave\n"
    "  -h, --help         print this\n"
    "\n"
    "COMMAND gets COORDFS_BARRIER, COORDFS_ROUND, COORDFS_SIZE, COORDFS_RANK (from 0),\n"
    "COORDFS_LEADER and COORDFS_LEADER_HOST.\n"
    "\n"
    "Exit status: COMMAND's own if it failed; 75 if another member failed; 124 on a timeout;\n"
    "125 for coordfs's own errors; 126 or 127 if COMMAND cannot be run.\n";

struct run {
    struct member member;
    char **command;
    bool fails_fast;
};

static void parse_arguments(struct run *run, int argc, char **argv)
{
    static const struct option options[] = {
        {"size", required_argument, nullptr, 's'},
        {"name", required_argument, nullptr, 'n'},
        {"timeout", required_argument, nullptr, 't'},
        {"done-timeout", required_argument, nullptr, 'd'},
        {"fail-fast", no_argument, nullptr, 'f'},
        {"rm", no_argument, nullptr, 'r'},
        {"help", no_argument, nullptr, 'h'},
        {},
    };
    struct arguments arguments = {.argc = argc, .argv = argv, .options = options, .help = help};
    struct member *member = &run->member;
    run->command = extract_command(&arguments);
    for (int option; (option = parse_next_option(&arguments));) {
        if (option == 's')
            member->size = parse_number_option(&arguments, 1, MAX_MEMBER_COUNT);
        if (option == 'n')
            member->requested_name = optarg;
        if (option == 't')
            member->timeout_ms = parse_duration_option(&arguments, 1);
        if (option == 'd')
            member->done_timeout_ms = parse_duration_option(&arguments, 1);
        run->fails_fast |= option == 'f';
        member->removes_barrier |= option == 'r';
    }
    if (!run->command)
        die("run needs a command after --, as in 'coordfs run BARRIER_DIR --size 3 -- make'");
    member->path = get_only_operand(&arguments, "a barrier's directory");
    const char *message =
        member->requested_name ? validate_member_name(member->requested_name).message : nullptr;
    if (message)
        die("'%s' cannot name a member: %s", member->requested_name, message);
}

/* Returns -1 if the round started without `member`. */
static long get_rank(const struct member *member)
{
    AUTO_FREE char *roster = xstrdup(buffer_get_string(&member->roster));
    long rank = 0;
    for (char *cursor = roster; cursor; rank++)
        if (strcmp(strsep(&cursor, "\n"), member->name) == 0)
            return rank;
    return -1;
}

static char *format_round_variable(const struct member *member, const char *variable,
                                   const char *key)
{
    AUTO_FREE char *value = get_field_string(&member->round_info, key);
    return xasprintf("%s=%s", variable, value ? value : "");
}

[[noreturn]] static void fail_start(struct run *run, int error)
{
    print_start_error(run->command[0], error);
    AUTO_FREE char *description = xasprintf("cannot run its command: %s", strerror(error));
    member_fail(&run->member, exit_status_from_errno(error), description);
}

static void start_command(struct run *run)
{
    struct member *member = &run->member;
    long rank = get_rank(member);
    if (rank < 0) {
        print_error("%s was evicted from barrier %s before the round started", member->name,
                    member->barrier.name);
        member_exit(member, EXIT_INTERNAL_ERROR);
    }
    char *extra_environment[] = {
        xasprintf("COORDFS_BARRIER=%s", member->barrier.path),
        xasprintf("COORDFS_RANK=%ld", rank),
        format_round_variable(member, "COORDFS_ROUND", "round"),
        format_round_variable(member, "COORDFS_SIZE", "size"),
        format_round_variable(member, "COORDFS_LEADER", "leader"),
        format_round_variable(member, "COORDFS_LEADER_HOST", "leader_host"),
        nullptr,
    };
    /* The progress line must be erased before COMMAND writes to the terminal. */
    log_queue_flush();
    int error = command_start(run->command, extra_environment);
    for (size_t i = 0; i < COUNT_OF(extra_environment); i++)
        free(extra_environment[i]);
    if (error)
        fail_start(run, error);
}

/* Returns the errno of a broken round, or 0 when the command has exited. */
static int watch_round(const struct member *member, struct command_result *result)
{
    int done_fd;
    do
        done_fd = openat(member->barrier.fd, "done", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    while (done_fd < 0 && errno == EINTR && !is_interrupted());
    /* After EINTR, command_wait() handles the interruption. */
    int error = done_fd < 0 && errno != EINTR ? errno : 0;
    for (int watched_fd = done_fd; !error && !command_wait(watched_fd, result);) {
        char byte;
        if (read(done_fd, &byte, 1) >= 0)
            watched_fd = -1;
        else if (errno != EAGAIN && errno != EINTR)
            error = errno;
    }
    if (done_fd >= 0)
        close(done_fd);
    return error;
}

static void run_command_or_exit(struct run *run)
{
    struct member *member = &run->member;
    start_command(run);
    struct command_result result = {};
    int error = 0;
    if (run->fails_fast)
        error = watch_round(member, &result);
    else
        (void)command_wait(-1, &result);
    if (error) {
        command_stop();
        member_exit_on_round_error(member, "done", error);
    }
    if (result.start_error)
        fail_start(run, result.start_error);
    int wait_status = result.wait_status, stop_signal = result.stop_signal;
    int exit_status = exit_status_from_wait_status(wait_status);
    if (!exit_status && !stop_signal)
        return;

    /* A command that received a stop signal may exit 0 without having completed its work. */
    AUTO_FREE char *description =
        exit_status ? format_wait_status(wait_status)
                    : xasprintf("was stopped by SIG%s", sigabbrev_np(stop_signal));
    print_error("%s %s, which breaks the round at barrier %s", run->command[0], description,
                member->barrier.name);
    AUTO_FREE char *reason = xasprintf("failed: its command %s", description);
    member_fail(member, exit_status ? exit_status : EXIT_SIGNALLED + stop_signal, reason);
}

int run_command(int argc, char **argv)
{
    static struct run run;
    parse_arguments(&run, argc, argv);
    supervisors_require_proc();
    interrupts_start();
    log_queue_start(LOG_TO_STDERR);
    member_join_round(&run.member);
    run_command_or_exit(&run);
    member_finish_round(&run.member);
    member_exit(&run.member, 0);
}
