#include "fs/cli/common/log_queue.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>
#include <utlist.h>

#include "fs/cli/common/duration.h"
#include "fs/cli/common/thread.h"
#include "recipes/base/memory.h"

struct message {
    struct message *prev, *next;
    int priority;
    bool is_progress;
    char *text;
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    /* The process that called log_queue_start(), or 0. */
    _Atomic pid_t owner_pid;
    enum log_destination destination;
    struct message *messages;
    /* Removed from `messages`, and not yet completely written. */
    struct message *in_flight;
    size_t byte_count, dropped_count;
    bool has_writer;
} queue = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static struct message *create_message(int priority, char *text)
{
    struct message *message = xcalloc(1, sizeof *message);
    *message = (struct message){.priority = priority, .text = text};
    return message;
}

static struct message *create_line(int priority, const char *line)
{
    bool is_syslog = queue.destination == LOG_TO_SYSLOG;
    return create_message(priority,
                          is_syslog ? xstrdup(line) : xasprintf(LOG_LINE_PREFIX "%s\n", line));
}

static void free_message(struct message *message)
{
    free(message->text);
    free(message);
}

static bool wait_until_writable(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, timeout_ms) > 0;
}

static void write_message(const struct message *message)
{
    if (queue.destination == LOG_TO_SYSLOG) {
        syslog(message->priority, "%s", message->text);
        return;
    }
    for (const char *remaining = message->text; *remaining;) {
        ssize_t written = write(STDERR_FILENO, remaining, strlen(remaining));
        if (written >= 0)
            remaining += written;
        else if (errno == EAGAIN) /* Another process set O_NONBLOCK on the shared description. */
            wait_until_writable(-1);
        else if (errno != EINTR)
            return;
    }
}

/* The functions from here to submit_message() require `queue.mutex`. */

static void append_message(struct message *message)
{
    DL_APPEND(queue.messages, message);
    queue.byte_count += strlen(message->text);
}

static struct message *remove_message(struct message *message)
{
    DL_DELETE(queue.messages, message);
    queue.byte_count -= strlen(message->text);
    return message;
}

static void report_dropped_messages(void)
{
    if (!queue.dropped_count)
        return;
    AUTO_FREE char *line =
        xasprintf("dropped %zu log message%s because %s was blocked", queue.dropped_count,
                  queue.dropped_count == 1 ? "" : "s",
                  queue.destination == LOG_TO_SYSLOG ? "syslog" : "standard error");
    queue.dropped_count = 0;
    append_message(create_line(LOG_WARNING, line));
}

/* Releases the mutex during the write. */
static void write_first_message(void)
{
    struct message *message = queue.in_flight = remove_message(queue.messages);
    pthread_mutex_unlock(&queue.mutex);
    write_message(message);
    pthread_mutex_lock(&queue.mutex);
    queue.in_flight = nullptr;
    free_message(message);
    if (!queue.messages)
        report_dropped_messages();
    pthread_cond_broadcast(&queue.changed);
}

[[noreturn]] static void *run_writer(void *)
{
    pthread_mutex_lock(&queue.mutex);
    for (;;) {
        if (queue.messages && !queue.in_flight)
            write_first_message();
        else
            pthread_cond_wait(&queue.changed, &queue.mutex);
    }
}

static void wake_writer(void)
{
    if (!queue.has_writer)
        queue.has_writer = start_background_thread(run_writer) == 0;
    pthread_cond_broadcast(&queue.changed);
    /* At RLIMIT_NPROC, the message that reports the limit must still appear. */
    while (!queue.has_writer && queue.messages && !queue.in_flight &&
           queue.destination == LOG_TO_STDERR && wait_until_writable(0))
        write_first_message();
}

static void enqueue_message(struct message *message)
{
    if (message->is_progress) {
        if (queue.messages && queue.messages->prev->is_progress)
            free_message(remove_message(queue.messages->prev));
        append_message(message);
    } else if (queue.byte_count >= LOG_QUEUE_CAPACITY_BYTES) {
        queue.dropped_count++;
        free_message(message);
    } else {
        report_dropped_messages();
        append_message(message);
    }
}

static void submit_message(struct message *message)
{
    if (queue.owner_pid != getpid()) {
        write_message(message);
        free_message(message);
        return;
    }
    pthread_mutex_lock(&queue.mutex);
    enqueue_message(message);
    wake_writer();
    pthread_mutex_unlock(&queue.mutex);
}

void log_queue_start(enum log_destination destination)
{
    if (queue.owner_pid)
        return;
    if (destination == LOG_TO_SYSLOG)
        openlog("coordfs", LOG_PID, LOG_DAEMON);
    pthread_mutex_lock(&queue.mutex);
    queue.destination = destination;
    queue.owner_pid = getpid();
    wake_writer();
    pthread_mutex_unlock(&queue.mutex);
    (void)atexit(log_queue_flush);
}

void log_queue_add_line(int priority, const char *line)
{
    submit_message(create_line(priority, line));
}

void log_queue_add_progress(const char *output)
{
    struct message *message = create_message(LOG_INFO, xstrdup(output));
    message->is_progress = true;
    submit_message(message);
}

void log_queue_flush(void)
{
    if (queue.owner_pid != getpid())
        return;
    struct timespec deadline =
        timespec_from_ms(get_clock_ms(CLOCK_MONOTONIC) + LOG_QUEUE_FLUSH_TIMEOUT_MS);
    pthread_mutex_lock(&queue.mutex);
    if (queue.messages)
        wake_writer();
    int error = 0;
    while (!error && (queue.messages || queue.in_flight))
        error = pthread_cond_clockwait(&queue.changed, &queue.mutex, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&queue.mutex);
}
