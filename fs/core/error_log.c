#include "fs/core/error_log.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "fs/core/node.h"

constexpr size_t MAX_LINE_COUNT = 256;

static char *lines[MAX_LINE_COUNT];
static size_t oldest_index;
static uint64_t start_position, end_position;

void error_log_append(const struct node *node, const char *name, const char *message)
{
    char timestamp[sizeof "2000-01-01T00:00:00Z "];
    struct tm now;
    (void)strftime(timestamp, sizeof timestamp, "%FT%TZ ",
                   gmtime_r(&(time_t){time(nullptr)}, &now));
    AUTO_FREE char *path = node_format_path(node);
    AUTO_FREE char *raw = xasprintf("%s%s%s%s: %s.", timestamp, path, name || !*path ? "/" : "",
                                    name ? name : "", message);
    struct byte_buffer line = {};
    buffer_append_escaped(&line, raw, strlen(raw));
    start_position += lines[oldest_index] ? strlen(lines[oldest_index]) + 1 : 0;
    end_position += line.length + 1;
    free(lines[oldest_index]);
    lines[oldest_index] = buffer_detach(&line);
    oldest_index = (oldest_index + 1) % MAX_LINE_COUNT;
}

void reply_error(fuse_req_t req, const struct node *node, const char *name, struct error error)
{
    error_log_append(node, name, error.message);
    fuse_reply_err(req, error.code);
}

void error_log_render(struct byte_buffer *content)
{
    for (size_t i = 0; i < MAX_LINE_COUNT; i++)
        if (lines[(oldest_index + i) % MAX_LINE_COUNT])
            buffer_append_line(content, lines[(oldest_index + i) % MAX_LINE_COUNT]);
}

uint64_t error_log_get_start_position(void)
{
    return start_position;
}

uint64_t error_log_get_end_position(void)
{
    return end_position;
}

void error_log_free(void)
{
    for (size_t i = 0; i < MAX_LINE_COUNT; i++)
        free(lines[i]);
}
