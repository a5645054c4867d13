/* A start request: what is written to a job's `.start`, one field a line.
 *
 *     name ID             the instance
 *     mode MODE           service, batch or schedule
 *     run N|next          optional; not for a service, and `next` only for a batch
 *     command HASH        optional; identifies, in hex, the command that will make marks
 *     retry-failed        optional; the caller will remove the failed marks
 *     keep-items          optional; use the list only if the job has no items
 *     items               optional; all the following lines are the list
 */
#pragma once

#include "recipes/base/names.h"
#include "recipes/job/format/mode.h"

struct start_request {
    char name[NAME_MAX_BYTES + 1];
    enum job_mode mode;
    /* 0 if not given. */
    uint64_t run, command_hash;
    bool starts_next_run, retries_failed, keeps_items;
    /* Whether there is a list, and how many distinct items it has. */
    bool has_list;
    size_t item_count;
};

/* Appends the fields. With `has_list`, the caller appends the list after them. */
void start_request_format(const struct start_request *request, struct byte_buffer *data);
/* On success, sets the empty `lines` to the list as normalized lines that meet job_item_limits. */
struct error start_request_parse(struct start_request *request, const struct byte_buffer *data,
                                 struct byte_buffer *lines);
