/* How the commands that wrap a COMMAND treat the signals that they receive. */
#pragma once

#include <errno.h>
#include <signal.h>

/* Assigns `call`, which returns 0 or an errno, to `error`, and repeats that after EINTR unless
 * `is_cancelled`. A call on a mount fails with EINTR even after SIGSTOP and SIGCONT. */
#define RETRY_ON_EINTR(error, call, is_cancelled)                                                  \
    do                                                                                             \
        (error) = (call);                                                                          \
    while ((error) == EINTR && !(is_cancelled))

/* The signals that ask a command to stop. SIGHUP and SIGQUIT stay ignored if they were. */
sigset_t get_stop_signals(void);
bool is_stop_signal(int signal);

/* The signals whose meaning is up to COMMAND, such as SIGUSR1. Those for faults, job control,
 * children and pipes concern the wrapper itself, and are in neither set. */
sigset_t get_forwarded_signals(void);

/* Terminates this process by `signal`, without exit handlers or a core dump. A shell continues its
 * script after Ctrl-C unless the command ended in this way. */
[[noreturn]] void terminate_by_signal(int signal);
