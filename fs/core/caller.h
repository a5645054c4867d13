/* Reads /proc for the thread that sent a request. `thread` is 0 if it is outside the daemon's PID
 * namespace, and everything about it is then unknown. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number) - 1))

/* Returns the base name of the thread's executable, which the caller frees, or nullptr if it is
 * unknown. Unlike `comm`, this is the interpreter's name for a script. */
char *caller_read_executable_name(pid_t thread);
/* Whether that name is known and ends in "sh". */
bool caller_is_shell(pid_t thread);
/* Returns the thread's pending, unblocked signals as SIGNAL_BIT()s, or all bits if they are
 * unknown. */
uint64_t caller_read_pending_signals(pid_t thread);
/* Returns the id of the thread's process, or 0 if it is unknown. */
pid_t caller_read_process_id(pid_t thread);
/* Whether the thread is known to belong to the process `root_pid` or to one of its descendants. */
bool caller_is_in_process_tree(pid_t thread, pid_t root_pid);
