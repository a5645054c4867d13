/* This process's instance of a job; setup.h fills it in. The functions block, so call them in a
 * blocking_call. */
#pragma once

#include "fs/cli/common/object_directory.h"
#include "fs/cli/work/options.h"

struct instance {
    const struct work_options *options;
    struct object_directory job;
    int64_t session_timeout_ms;
    bool has_reported_outage;
    /* The run that it joined. */
    uint64_t first_run;
    /* The normalized item list of the command line; emptied if the job does not use it. */
    struct byte_buffer requested_items;
    /* `path` is "instances/ID", and `name` points at its ID. */
    char *path;
    const char *name;
    /* Valid after the join: the directories `path`, `finished` and `failed`, and the files `.lock`
     * and `.events`. */
    int shards_fd, finished_fd, failed_fd, lock_fd, events_fd;
};

/* Replaces `events_fd`, after the stream has overflowed. Returns 0 or an errno. */
[[nodiscard]] int instance_reopen_events(struct instance *instance);
/* Returns true if a setup step that failed with `error` should be repeated: after EINTR, and,
 * except under --once, after EHOSTUNREACH. In that case it reports the first outage, and sleeps. */
[[nodiscard]] bool instance_prepare_retry(struct instance *instance, int error);
