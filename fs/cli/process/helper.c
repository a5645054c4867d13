#include "fs/cli/process/helper.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *command_line;
static size_t command_line_length;
static pid_t parent_pid;

void helper_record_arguments(int argc, char **argv)
{
    command_line = argv[0];
    command_line_length = (size_t)(strchr(argv[argc - 1], '\0') - argv[0]);
}

pid_t helper_fork(const char *title)
{
    parent_pid = getpid();
    pid_t pid =
        (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, nullptr, nullptr, nullptr, nullptr);
    if (pid)
        return pid;
    sigset_t all_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_SETMASK, &all_signals, nullptr);
    prctl(PR_SET_PDEATHSIG, HELPER_WAKE_SIGNAL);
    prctl(PR_SET_NAME, title);
    strncpy(command_line, title, command_line_length);
    return 0;
}

bool helper_is_orphaned(void)
{
    return getppid() != parent_pid;
}
