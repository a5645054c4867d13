#include "fs/cli/common/diagnostics.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "fs/cli/common/log_queue.h"
#include "recipes/base/names.h"

#define ERASE_LINE "\r\033[K"

static atomic_bool is_progress_shown;
static int failure_status = EXIT_INTERNAL_ERROR;

bool supports_ansi(int fd)
{
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool can_show_progress(void)
{
    return supports_ansi(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void show_progress(const char *line)
{
    bool was_shown = atomic_exchange(&is_progress_shown, line != nullptr);
    if (line) {
        AUTO_BUFFER struct byte_buffer printable = {};
        buffer_append_escaped(&printable, line, strlen(line));
        /* Line wrapping is turned off, so the terminal truncates the line. */
        AUTO_FREE char *output =
            xasprintf(ERASE_LINE "\033[?7l%s \033[?7h", buffer_get_string(&printable));
        log_queue_add_progress(output);
    } else if (was_shown) {
        log_queue_add_progress(ERASE_LINE);
    }
}

static void print_error_list(const char *pattern, va_list arguments) PRINTF_LIKE(1, 0);

static void print_error_list(const char *pattern, va_list arguments)
{
    AUTO_FREE char *message = xvasprintf(pattern, arguments);
    AUTO_BUFFER struct byte_buffer line = {};
    buffer_append_escaped(&line, message, strlen(message));
    show_progress(nullptr);
    log_queue_add_line(LOG_ERR, buffer_get_string(&line));
}

void print_error(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    print_error_list(pattern, arguments);
    va_end(arguments);
}

void die(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    print_error_list(pattern, arguments);
    va_end(arguments);
    exit(failure_status);
}

void set_failure_status(int status)
{
    failure_status = status;
}

int get_failure_status(void)
{
    return failure_status;
}
