/* Parses the lines of an instance's `.events`. */
#pragma once

#include "recipes/base/buffer.h"

enum event_kind {
    /* An unknown event name, or a line that lacks a field. */
    EVENT_UNKNOWN,
    EVENT_GRANT,
    EVENT_REVOKE,
    EVENT_LOST,
    EVENT_CLAIM,
    EVENT_LEASE,
};

struct event {
    enum event_kind kind;
    /* The fencing token; for EVENT_LEASE, the deadline in ms on CLOCK_BOOTTIME. */
    uint64_t number;
    const char *file;
    /* The item; for EVENT_CLAIM, the run number. */
    const char *detail;
};

/* Parses the next line of `*cursor` in place, and advances `*cursor`. The strings of `event` point
 * into that line. Returns false if no complete line remains. */
bool event_parse_next(char **cursor, struct event *event);
