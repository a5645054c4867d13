/* The code that a supervisor process runs, and the memory that it shares with its parent.
 * Private to supervisor.c. */
#pragma once

#include <stdatomic.h>

#include "fs/cli/process/spawn.h"
#include "fs/cli/process/supervisor_mode.h"
#include "fs/cli/process/table.h"

/* The parent sets COMMAND_REQUESTED, and the supervisor all other states. */
enum command_state {
    COMMAND_TREE_EMPTY,
    COMMAND_REQUESTED,
    COMMAND_RUNNING,
    /* The command has exited, and other descendants remain. */
    COMMAND_EXITED,
};

/* Mapped at the same address in both processes. */
struct control_block {
    _Atomic enum command_state state;
    /* Stored by the command's process before it loads `is_cancelled`, so either the parent finds
     * that process or the process does not execute the command. */
    _Atomic pid_t command_pid;
    atomic_bool is_cancelled;
    /* Valid once the command has exited. */
    int start_error, wait_status;
    /* The pointers of `options` point into `data`. */
    struct spawn_options options;
    alignas(max_align_t) char data[];
};

/* Starts each requested command, and reports its end to `parent_pid` with SIGCHLD. When the parent
 * has exited, kills all descendants and exits. */
[[noreturn]] void subreaper_run(struct control_block *control, enum supervisor_mode mode,
                                pid_t parent_pid);

/* Sends `signal` to the descendants of the supervisor `supervisor_pid`. If `table` is empty, only
 * the command and its process group can be found. */
void subreaper_signal_descendants(const struct control_block *control, pid_t supervisor_pid,
                                  struct process_table *table, int signal);
