/* Decides what an interrupted open of a waiting file does. For most programs it succeeds, and the
 * read waits instead. But a shell's `$(<file)` ignores the error of a read, so a failed wait would
 * look like success. */
#pragma once

#include <sys/types.h>

enum interruption_action {
    INTERRUPTION_WAIT_IN_READ,
    /* The kernel sends only one INTERRUPT per request, so the caller must poll for later
     * signals. */
    INTERRUPTION_WAIT_IN_OPEN,
    INTERRUPTION_FAIL,
};

/* `thread` is blocked in the open. It is 0 if it is outside the daemon's PID namespace. */
enum interruption_action get_interruption_action(pid_t thread);
