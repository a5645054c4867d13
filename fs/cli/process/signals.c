#include "fs/cli/process/signals.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"

bool is_stop_signal(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

sigset_t get_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    static const int optional_signals[] = {SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(optional_signals); i++) {
        struct sigaction action;
        if (sigaction(optional_signals[i], nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, optional_signals[i]);
    }
    return signals;
}

sigset_t get_forwarded_signals(void)
{
    static const int standard_signals[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF,  SIGXCPU,
                                           SIGIO,   SIGPWR,  SIGURG,  SIGWINCH,  SIGSTKFLT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(standard_signals); i++)
        sigaddset(&signals, standard_signals[i]);
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++)
        sigaddset(&signals, signal);
    return signals;
}

void terminate_by_signal(int signal)
{
    prctl(PR_SET_DUMPABLE, 0);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, signal);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    (void)raise(signal);
    /* The kernel discards the signal if this process is PID 1. */
    _exit(EXIT_SIGNALLED + signal);
}
