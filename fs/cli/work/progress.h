/* The line that shows a run's progress, over all instances. */
#pragma once

#include "fs/cli/common/object_directory.h"

constexpr int MAX_PROGRESS_SAMPLES = 120;

/* A ring buffer of one run's latest counts, from which its rate is computed. Zero-initialize it. */
struct progress {
    uint64_t run;
    struct sample {
        int64_t time_ms;
        uint64_t marked_count;
    } samples[MAX_PROGRESS_SAMPLES];
    size_t sample_count;
};

/* Records a sample from `progress_text`, the job's `.progress`. Returns the line, for the caller to
 * free. */
char *format_progress_line(struct progress *progress, const struct byte_buffer *progress_text,
                           int64_t now_ms);

/* Keeps that line on standard error, if it is a terminal, until progress_stop(). */
void progress_start(const struct object_directory *job);
void progress_stop(void);
