/* The one foreground COMMAND of this process, under a supervisor. Call interrupts_start() first. */
#pragma once

struct command_result {
    /* The errno of why COMMAND never ran, or else its wait() status. */
    int start_error, wait_status;
    /* The stop signal that this process passed on to COMMAND, or 0. */
    int stop_signal;
};

/* `extra_environment` are "NAME=value" strings, ending in nullptr. Returns 0 or an errno. */
[[nodiscard]] int command_start(char *const *argv, char *const *extra_environment);
/* Passes signals on to COMMAND until it has exited, and returns true. If it was stopped or killed,
 * its descendants have then exited too; otherwise they are left running. Returns false as soon as
 * `watched_fd`, which may be -1, is readable; call this or command_stop() next. */
[[nodiscard]] bool command_wait(int watched_fd, struct command_result *result);
/* Sends SIGTERM to COMMAND and its descendants, and SIGKILL after a grace period or another stop
 * signal. Returns when all have exited. */
void command_stop(void);
