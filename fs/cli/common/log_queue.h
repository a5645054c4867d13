/* The process's diagnostic output. After log_queue_start(), a writer thread drains a bounded queue,
 * so no caller blocks on a full pipe or socket, a stopped terminal or a stalled syslog daemon.
 * Before it, and in a forked child, each call writes synchronously. All functions are thread-safe;
 * none is async-signal-safe. */
#pragma once

/* Begins each line on standard error. */
#define LOG_LINE_PREFIX "coordfs: "

enum {
    /* Messages beyond this are dropped, and their count is logged in their place. */
    LOG_QUEUE_CAPACITY_BYTES = 1024 * 1024,
    LOG_QUEUE_FLUSH_TIMEOUT_MS = 2000,
};

enum log_destination {
    LOG_TO_STDERR,
    LOG_TO_SYSLOG,
};

/* Only the first call has an effect. Registers log_queue_flush() with atexit(3). The writer blocks
 * all signals. If it cannot be created, each new message tries again, and meanwhile the queue is
 * written for as long as poll(2) reports standard error writable. */
void log_queue_start(enum log_destination destination);
/* `line` has no newline and no LOG_LINE_PREFIX. `priority` is used for syslog only. */
void log_queue_add_line(int priority, const char *line);
/* Adds raw terminal output, which supersedes that of a directly preceding call if that is still
 * queued. It is never dropped. Requires LOG_TO_STDERR. */
void log_queue_add_progress(const char *output);
/* Waits until the queue is empty, for at most LOG_QUEUE_FLUSH_TIMEOUT_MS. Call it before ending
 * the process by a signal or _exit(2). */
void log_queue_flush(void);
