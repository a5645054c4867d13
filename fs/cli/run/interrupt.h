/* Signals and timeouts for a main thread that makes blocking calls on the mount.
 *
 * A signal handler is not sufficient: the signal can arrive just before the call, and a frozen
 * mount never replies to an interrupt. So a signal thread receives the signals, and makes the main
 * thread's calls fail with EINTR until that calls consume_interruption(). If it does not within
 * about 2 s, the signal thread ends the process. */
#pragma once

#include <stdint.h>

struct interruption {
    /* 0 for none, SIGALRM for the deadline, or one of get_stop_signals(). */
    int signal;
    /* If true, the whole foreground process group has received `signal`. */
    bool is_from_terminal;
};

/* Call it before starting any other thread. */
void interrupts_start(void);
/* Replaces the deadline with one that is `timeout_ms` from now; 0 cancels it. */
void set_interrupt_timeout(int64_t timeout_ms);
bool is_interrupted(void);
/* Returns the pending interruption and clears it. */
struct interruption consume_interruption(void);
/* Call it when only clean-up remains. If that blocks for EXIT_TIMEOUT_MS, it is interrupted; if it
 * stays blocked, the process exits with `exit_status`. */
void start_exit_timeout(int exit_status);

/* `forward` runs in the signal thread for each of get_forwarded_signals() that a process sends, and
 * returns false if it has no recipient. Such a signal is discarded, but SIGALRM acts as the
 * deadline. */
void set_signal_forwarder(bool (*forward)(int signal));
/* Has the effect on exit_or_raise_signal() of receiving the stop signal `signal`. */
void record_stop_signal(int signal);
/* Flushes the log queue and ends the process, without exit handlers. If `exit_status` is 128 plus
 * the latest stop signal, the process is terminated by that signal. */
[[noreturn]] void exit_or_raise_signal(int exit_status);
