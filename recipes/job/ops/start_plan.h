/* The rules for a start request, as a pure function of the request and the job's state.
 *
 * A host that starts late cannot be told from a new batch with the same item names, so only an
 * explicit run number identifies a run across hosts. Without one, a start that might skip work is
 * refused. */
#pragma once

#include "recipes/job/format/start_request.h"

/* All but START_JOINED are refusals. */
enum start_outcome {
    START_JOINED,
    /* The job has instances of another mode. */
    START_OTHER_MODE,
    /* A service would get no worker for the items that are marked. */
    START_HAS_MARKS,
    /* The requested run is below the job's, or there is no next one. */
    START_RUN_OUT_OF_RANGE,
    /* The next run was requested while the job has instances. */
    START_HAS_INSTANCES,
    /* The run would be resumed by a command that made none of its marks. */
    START_OTHER_COMMAND,
    /* The run is complete, without or with failed items. */
    START_RUN_FINISHED,
    START_RUN_FAILED,
    /* The list is empty, and the job has items. */
    START_EMPTY_LIST,
    START_OUTCOME_COUNT,
};

enum list_action {
    LIST_KEEP,
    LIST_APPEND,
    LIST_REPLACE,
};

/* The job's state before the start. */
struct job_summary {
    uint64_t run;
    uint32_t pending_count, finished_count, failed_count;
    size_t instance_count;
    /* Of the instances; JOB_MODE_NONE if none has a mode. */
    enum job_mode mode;
    /* The commands that made the run's marks are known, and the request's is not among them. */
    bool has_other_commands;
};

struct start_plan {
    enum start_outcome outcome;
    /* The job's run afterwards, and what happens to its list. A refusal changes neither. */
    uint64_t run;
    enum list_action list_action;
};

struct start_plan plan_start(const struct start_request *request, const struct job_summary *job);
const char *start_outcome_format(enum start_outcome outcome);
