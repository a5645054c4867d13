#include "fs/cli/work/state.h"

bool scheduler_uses_runs(const struct scheduler *scheduler)
{
    return scheduler->options->mode != MODE_CONTINUOUS;
}

bool scheduler_record_loss(struct scheduler *scheduler)
{
    bool is_first = !scheduler->has_reported_loss && !scheduler->is_closed;
    scheduler->has_reported_loss = true;
    return is_first;
}
