#include "recipes/job/format/mode.h"

#include <string.h>

#include "recipes/base/memory.h"

static const char *const mode_names[] = {
    [JOB_MODE_NONE] = "none",
    [JOB_MODE_SERVICE] = "service",
    [JOB_MODE_BATCH] = "batch",
    [JOB_MODE_SCHEDULE] = "schedule",
};

const char *job_mode_format(enum job_mode mode)
{
    return mode_names[mode];
}

enum job_mode job_mode_parse(const char *name)
{
    for (size_t mode = 0; mode < COUNT_OF(mode_names); mode++)
        if (strcmp(name, mode_names[mode]) == 0)
            return (enum job_mode)mode;
    return JOB_MODE_NONE;
}
