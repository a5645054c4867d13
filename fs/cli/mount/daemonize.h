/* Detaches the process that serves a mount, reports its readiness, and routes its log. */
#pragma once

/* Returns in a child process. The parent exits with 0 after daemon_ready(), or else with the
 * child's status. */
void daemon_detach(void);
/* Notifies the parent or systemd that the mount is in place. `warning`, unless it is nullptr, goes
 * both to the log and to the caller's standard error. */
void daemon_ready(const char *warning);
/* Prints why mounting failed, with the first line of any buffered standard error. */
void daemon_failed(const char *message);
/* To standard error in the foreground, else to syslog. */
void daemon_log(int priority, const char *message);
/* Until daemon_ready() or daemon_failed(), buffers the log and standard error, on which fusermount3
 * reports its errors. So a mount that fails prints one message. */
void daemon_buffer_output(void);
