/* Error messages, exit statuses and the progress line of the commands. */
#pragma once

#include "recipes/base/memory.h"

enum exit_status {
    /* Another member, or an item, failed. */
    EXIT_OTHERS_FAILED = 75,
    EXIT_TIMED_OUT = 124,
    /* coordfs's own errors, wrong usage among them. */
    EXIT_INTERNAL_ERROR = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    /* Plus the signal's number. */
    EXIT_SIGNALLED = 128,
};

/* Prints "coordfs: MESSAGE" on standard error in one write, with control characters escaped. After
 * log_queue_start(), neither this nor show_progress() blocks. */
void print_error(const char *pattern, ...) PRINTF_LIKE(1, 2);
/* Calls print_error(), and exits with get_failure_status(). */
[[noreturn]] void die(const char *pattern, ...) PRINTF_LIKE(1, 2);
/* The exit status for coordfs's own errors, initially EXIT_INTERNAL_ERROR. Not thread-safe. */
void set_failure_status(int status);
int get_failure_status(void);

/* Whether `fd` is a terminal, and TERM is not "dumb". */
bool supports_ansi(int fd);
/* Whether standard error is such a terminal, on which this process is in the foreground. */
bool can_show_progress(void);
/* Replaces the progress line, truncated to the terminal's width. nullptr or print_error() erases
 * it.
 */
void show_progress(const char *line);
