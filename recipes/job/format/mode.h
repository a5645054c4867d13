/* The mode of an instance. All instances of a job that have one have the same. */
#pragma once

enum job_mode {
    /* The instance joined with mkdir, and may share a job with any other. */
    JOB_MODE_NONE,
    JOB_MODE_SERVICE,
    JOB_MODE_BATCH,
    JOB_MODE_SCHEDULE,
};

const char *job_mode_format(enum job_mode mode);
/* JOB_MODE_NONE for an unknown name. */
enum job_mode job_mode_parse(const char *name);
