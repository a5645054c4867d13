#include "fs/cli/run/interrupt.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/log_queue.h"
#include "fs/cli/process/signals.h"

/* Ignored by default, so a handler for it does not change what other processes can do. */
constexpr int WAKEUP_SIGNAL = SIGURG;
constexpr int64_t WAKEUP_INTERVAL_MS = 10;
constexpr int MAX_WAKEUP_COUNT = 200;
constexpr int64_t EXIT_TIMEOUT_MS = 2000;
constexpr int FROM_TERMINAL = 1 << 8;

static pthread_t main_thread, signal_thread;
static sigset_t handled_signals;
/* A signal's number, perhaps with FROM_TERMINAL. */
static atomic_int pending_signal;
static atomic_int final_exit_status = -1;
static atomic_int latest_stop_signal;
static bool (*_Atomic forwarder)(int signal);

/* Another process's WAKEUP_SIGNAL can be delivered to `main_thread`, which does not block it. */
static void on_wakeup_signal(int signal, siginfo_t *received, void *)
{
    if (received->si_pid != getpid())
        pthread_kill(signal_thread, signal);
}

void set_signal_forwarder(bool (*forward)(int signal))
{
    forwarder = forward;
}

void record_stop_signal(int signal)
{
    latest_stop_signal = signal;
}

void exit_or_raise_signal(int exit_status)
{
    log_queue_flush();
    int signal = latest_stop_signal;
    if (signal && exit_status == EXIT_SIGNALLED + signal)
        terminate_by_signal(signal);
    _exit(exit_status);
}

[[noreturn]] static void exit_on_unresponsive_mount(int signal)
{
    if (final_exit_status >= 0)
        exit_or_raise_signal(final_exit_status);
    print_error("%s, and the mount does not respond",
                signal == SIGALRM ? "timed out" : "interrupted");
    exit_or_raise_signal(signal == SIGALRM ? EXIT_TIMED_OUT : EXIT_SIGNALLED + signal);
}

/* A signal from the kernel is this process's own, or has reached its whole process group. */
static bool try_forward_signal(const siginfo_t *received)
{
    bool (*forward)(int signal) = forwarder;
    return received->si_code != SI_KERNEL && forward && forward(received->si_signo);
}

static void *run_signal_thread(void *unused)
{
    for (;;) {
        siginfo_t received;
        if (sigwaitinfo(&handled_signals, &received) < 0)
            continue;
        if (is_stop_signal(received.si_signo))
            record_stop_signal(received.si_signo);
        else if (try_forward_signal(&received) || received.si_signo != SIGALRM)
            continue;
        pending_signal = received.si_signo | (received.si_code == SI_KERNEL ? FROM_TERMINAL : 0);
        for (int wakeup_count = 0; pending_signal; wakeup_count++) {
            if (wakeup_count == MAX_WAKEUP_COUNT)
                exit_on_unresponsive_mount(received.si_signo);
            pthread_kill(main_thread, WAKEUP_SIGNAL);
            sleep_ms(WAKEUP_INTERVAL_MS);
        }
    }
    return unused;
}

void interrupts_start(void)
{
    main_thread = pthread_self();
    sigset_t stop_signals = get_stop_signals(), forwarded_signals = get_forwarded_signals();
    sigorset(&handled_signals, &stop_signals, &forwarded_signals);
    sigset_t blocked = handled_signals;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
    sigaction(WAKEUP_SIGNAL,
              &(struct sigaction){.sa_sigaction = on_wakeup_signal, .sa_flags = SA_SIGINFO},
              nullptr);
    int error = pthread_create(&signal_thread, nullptr, run_signal_thread, nullptr);
    if (error)
        die("cannot start a thread: %s", strerror(error));
    sigdelset(&blocked, WAKEUP_SIGNAL);
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

void set_interrupt_timeout(int64_t timeout_ms)
{
    struct itimerval timer = {.it_value = {timeout_ms / 1000, timeout_ms % 1000 * 1000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

bool is_interrupted(void)
{
    return pending_signal != 0;
}

struct interruption consume_interruption(void)
{
    int value = atomic_exchange(&pending_signal, 0);
    return (struct interruption){value & ~FROM_TERMINAL, (value & FROM_TERMINAL) != 0};
}

void start_exit_timeout(int exit_status)
{
    final_exit_status = exit_status;
    set_interrupt_timeout(EXIT_TIMEOUT_MS);
}
