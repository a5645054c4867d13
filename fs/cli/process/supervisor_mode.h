/* How a supervisor's command relates to the terminal. */
#pragma once

enum supervisor_mode {
    /* The command is in the caller's process group, and keeps the controlling terminal. */
    SUPERVISOR_FOREGROUND,
    /* The command leads a process group, and has no controlling terminal. */
    SUPERVISOR_BACKGROUND,
};
