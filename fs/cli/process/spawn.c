#include "fs/cli/process/spawn.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"

size_t count_strings(char *const *strings)
{
    size_t count = 0;
    while (strings[count])
        count++;
    return count;
}

static bool is_variable_set(char *const *extra_environment, const char *variable)
{
    for (; *extra_environment; extra_environment++)
        if (strncmp(*extra_environment, variable, strcspn(*extra_environment, "=") + 1) == 0)
            return true;
    return false;
}

char **merge_environment(char *const *extra_environment)
{
    size_t count = count_strings(extra_environment);
    char **environment = xcalloc(count + count_strings(environ) + 1, sizeof *environment);
    memcpy(environment, extra_environment, count * sizeof *environment);
    for (char **inherited = environ; *inherited; inherited++)
        if (!is_variable_set(extra_environment, *inherited))
            environment[count++] = *inherited;
    return environment;
}

/* Returns only with an errno. */
static int exec_child(const struct spawn_options *options, pid_t parent_pid)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent_pid)
        return ESRCH;
    int error = options->prepare ? options->prepare(options->context) : 0;
    if (error)
        return error;
    sigset_t empty_mask;
    sigemptyset(&empty_mask);
    sigprocmask(SIG_SETMASK, &empty_mask, nullptr);
    execvpe(options->argv[0], options->argv, options->environment);
    return errno;
}

/* fork() would copy the page tables for every item, and posix_spawn() cannot run `prepare`. */
/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
int spawn_child(const struct spawn_options *options, pid_t *pid)
{
    volatile int error = 0;
    volatile pid_t parent_pid = getpid();
    pid_t child_pid = vfork(); /* NOLINT(bugprone-unsafe-functions) */
    if (child_pid == 0) {
        error = exec_child(options, parent_pid);
        _exit(EXIT_INTERNAL_ERROR);
    }
    if (child_pid < 0)
        return errno;
    if (error)
        waitpid(child_pid, nullptr, 0);
    *pid = child_pid;
    return error;
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

void print_start_error(const char *command, int error)
{
    bool is_shell_line = error == ENOENT && strchr(command, ' ');
    print_error("cannot run %s: %s%s", command, strerror(error),
                is_shell_line ? "; no shell reads the command, so put sh -c before it" : "");
}

int exit_status_from_errno(int error)
{
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int exit_status_from_wait_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : EXIT_SIGNALLED + WTERMSIG(wait_status);
}

char *format_wait_status(int wait_status)
{
    if (WIFEXITED(wait_status))
        return xasprintf("exited with status %d", WEXITSTATUS(wait_status));
    const char *name = sigabbrev_np(WTERMSIG(wait_status));
    return name ? xasprintf("was killed by SIG%s", name)
                : xasprintf("was killed by signal %d", WTERMSIG(wait_status));
}
