/* Runs a command so that all its descendants can be found, stopped and waited for.
 *
 * A supervisor is a helper process (see helper.h) that starts one command at a time and is its
 * subreaper. A descendant can leave its process group, its session and its parent, but not the
 * supervisor's subtree. This needs no privilege, cgroup or namespace.
 *
 * If this process exits, each supervisor kills its descendants. If a supervisor is killed, this
 * process adopts them and kills them.
 *
 * Call these functions on the main thread. SIGCHLD announces every change of status. */
#pragma once

#include "fs/cli/process/spawn.h"
#include "fs/cli/process/supervisor_mode.h"
#include "fs/cli/process/table.h"

struct command_status {
    /* `has_exited` is also true if the command could not be started. */
    bool has_started, has_exited;
    /* The command and all its descendants have exited. */
    bool is_tree_empty;
    /* Once `has_exited`: the errno of why the command never ran, or else its wait() status. */
    int start_error, wait_status;
};

struct supervisor;

/* Exits unless descendants can be found in /proc. Call it before joining a barrier or a job. */
void supervisors_require_proc(void);
/* Call it once, before the following functions. */
void supervisors_init(enum supervisor_mode mode);
/* Declares that the child `pid` is not an adopted descendant of a command. */
void supervisors_exempt_child(pid_t pid);
/* Call it on SIGCHLD. Reaps all children, and calls `on_exempt_exit`, if it is not nullptr, for
 * each exempt one. */
void supervisors_reap(void (*on_exempt_exit)(pid_t pid));
/* Ends the supervisors that supervisor_release() kept for reuse. */
void supervisors_terminate_idle(void);

/* Copies `options`, whose `environment` holds only the variables to add or replace, and returns
 * without waiting for the start. Returns nullptr and sets errno if no supervisor can be created. */
[[nodiscard]] struct supervisor *supervisor_start(const struct spawn_options *options);
struct command_status supervisor_get_status(const struct supervisor *supervisor);
/* Returns the id of the command's process while it runs, and otherwise 0. For any thread. */
pid_t supervisor_get_command_pid(const struct supervisor *supervisor);
/* A command that has not started yet fails with ECANCELED. */
void supervisor_cancel_start(struct supervisor *supervisor);
/* Signals the command and its descendants. Read `table` after supervisor_cancel_start(). */
void supervisor_signal_tree(struct supervisor *supervisor, struct process_table *table, int signal);
/* Whether a process of the tree still has this process's standard output or error. */
bool supervisor_has_output_writer(const struct supervisor *supervisor,
                                  const struct process_table *table);
/* Frees `supervisor`, whose command has exited. Remaining descendants are left running. Only a
 * background supervisor is reused, so this may be followed by another start only in that mode. */
void supervisor_release(struct supervisor *supervisor);
