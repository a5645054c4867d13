/* Helper processes: copies of this process that clean up after it, even after SIGKILL.
 *
 * A helper shares the descriptor table of its parent, so no lock of the parent is released before
 * the last helper has exited. It is a copy of a process with threads, so it must not call malloc()
 * or print_error(). All its signals are blocked, and it waits for them with sigwaitinfo(). */
#pragma once

#include <signal.h>

/* Tells a helper to check its shared memory and getppid(); the kernel sends it when the parent
 * exits. It also resumes a helper that was stopped. */
constexpr int HELPER_WAKE_SIGNAL = SIGCONT;

/* Call it first in main(), while `argv` is unchanged. */
void helper_record_arguments(int argc, char **argv);

/* Returns as fork() does. Call it on the main thread. `title` replaces the helper's name and
 * command line; it must not contain "coordfs", so that `pkill coordfs` spares the helper. */
pid_t helper_fork(const char *title);

/* Whether the parent has exited. Call it only in a helper. */
bool helper_is_orphaned(void);
