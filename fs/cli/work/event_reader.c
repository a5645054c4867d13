#include "fs/cli/work/event_reader.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/work/event_loop.h"
#include "fs/cli/work/watchdog.h"

/* SIGKILL precedes the lease's end by this fraction of the session timeout: an exit takes time. */
constexpr int KILL_MARGIN_DIVISOR = 50;
/* SIGTERM precedes SIGKILL by this fraction, unless a `lost` event came earlier. */
constexpr int SIGTERM_MARGIN_DIVISOR = 20;
/* The grace period after `lost` is at most this fraction. */
constexpr int LOST_GRACE_DIVISOR = 10;

int64_t event_reader_get_lost_grace_ms(const struct event_reader *reader)
{
    int64_t remaining_ms = reader->deadline_ms - get_clock_ms(CLOCK_BOOTTIME);
    int64_t max_grace_ms = reader->session_timeout_ms / LOST_GRACE_DIVISOR;
    return MIN(MIN(remaining_ms, max_grace_ms), reader->scheduler->options->grace_ms);
}

static void on_lease_timer(struct ev_loop *, ev_timer *timer, int)
{
    struct event_reader *reader = CONTAINER_OF(timer, struct event_reader, lease_timer);
    reader->has_lease = false;
    scheduler_invalidate_claims(reader->scheduler, event_reader_get_lost_grace_ms(reader));
}

static void apply_lease(struct event_reader *reader, uint64_t lease_end_ms)
{
    if (reader->reported_timeout_ms != reader->session_timeout_ms) {
        reader->session_timeout_ms = reader->reported_timeout_ms;
        watchdog_set_session_timeout(reader->session_timeout_ms);
    }
    int64_t timeout_ms = reader->session_timeout_ms;
    int64_t deadline_ms = (int64_t)MIN(lease_end_ms, INT64_MAX) - timeout_ms / KILL_MARGIN_DIVISOR;
    /* The new lease does not cover the workers of lost claims, and the watchdog has only one
     * deadline. */
    if (deadline_ms > reader->deadline_ms)
        scheduler_kill_lost_workers(reader->scheduler);
    reader->deadline_ms = deadline_ms;
    watchdog_set_deadline(deadline_ms);
    int64_t remaining_ms =
        deadline_ms - timeout_ms / SIGTERM_MARGIN_DIVISOR - get_clock_ms(CLOCK_BOOTTIME);
    reader->has_lease = remaining_ms > 0;
    timer_start(&reader->lease_timer, MAX(remaining_ms, 0));
}

/* A server can grant another timeout whenever the mount reconnects. */
static void read_session_timeout(struct event_reader *reader)
{
    AUTO_BUFFER struct byte_buffer status = {};
    object_directory_read_mount(&reader->instance->job, &status);
    int64_t timeout_ms = (int64_t)get_field_number(&status, "session_timeout_ms");
    if (timeout_ms > 0)
        reader->reported_timeout_ms = timeout_ms;
}

static int read_events(struct blocking_call *blocking_call)
{
    struct event_reader *reader = CONTAINER_OF(blocking_call, struct event_reader, blocking_call);
    /* Polling costs two more requests, which a busy batch would pay for every item. */
    if (!reader->had_shard_event)
        wait_until_readable(reader->instance->events_fd);
    char bytes[32 * 1024];
    ssize_t count = read(reader->instance->events_fd, bytes, sizeof bytes);
    /* The mount's queue overflowed, so events are missing and every grant counts as lost. */
    if (count < 0 && errno == ENOBUFS) {
        int error = instance_reopen_events(reader->instance);
        return error ? error : ENOBUFS;
    }
    if (count < 0)
        return errno;
    reader->is_at_eof = count == 0;
    buffer_append(&reader->unparsed, bytes, (size_t)count);
    if (strstr(buffer_get_string(&reader->unparsed), "lease\t"))
        read_session_timeout(reader);
    return 0;
}

static void dispatch_events(struct event_reader *reader)
{
    char *cursor = reader->unparsed.bytes;
    reader->had_shard_event = false;
    for (struct event event; event_parse_next(&cursor, &event);) {
        reader->had_shard_event |= event.kind != EVENT_LEASE;
        if (event.kind == EVENT_LEASE)
            apply_lease(reader, event.number);
        else if (event.kind != EVENT_UNKNOWN)
            scheduler_handle_event(reader->scheduler, &event,
                                   event_reader_get_lost_grace_ms(reader));
    }
    size_t partial_length = strlen(cursor);
    memmove(reader->unparsed.bytes, cursor, partial_length);
    buffer_resize(&reader->unparsed, partial_length);
}

static void on_events_read(struct blocking_call *blocking_call, int error)
{
    struct event_reader *reader = CONTAINER_OF(blocking_call, struct event_reader, blocking_call);
    if (error == ENOBUFS) {
        buffer_resize(&reader->unparsed, 0);
        scheduler_invalidate_shards(reader->scheduler, event_reader_get_lost_grace_ms(reader));
    } else if (error || reader->is_at_eof) {
        reader->on_end(error);
        return;
    } else {
        dispatch_events(reader);
    }
    blocking_call_submit(blocking_call);
}

void event_reader_start(struct event_reader *reader)
{
    reader->session_timeout_ms = reader->reported_timeout_ms = reader->instance->session_timeout_ms;
    ev_init(&reader->lease_timer, on_lease_timer);
    reader->blocking_call =
        (struct blocking_call){.run = read_events, .on_complete = on_events_read};
    blocking_call_submit(&reader->blocking_call);
}
