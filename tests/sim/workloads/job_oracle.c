/* The job's oracle: derives from the history of calls which runs, item states and drain flags are
 * possible at some time since a given timestamp. */
#include "tests/sim/workloads/job.h"

uint64_t allocate_run(struct job_workload *job)
{
    job->highest_run++;
    return ++job->highest_written_run;
}

uint64_t get_min_run(const struct job_workload *job, struct timestamp since)
{
    const struct history *history = &job->base.history;
    uint64_t run = 1;
    for (const struct write *write = history->newest; write; write = write->previous)
        if (write->key == KEY_RUN && write->value > run && !write->interval.is_rejected &&
            write->interval.effective_at < since.logical_time &&
            !history_may_have_write(history, KEY_ALL, write->interval.start) &&
            !history_may_have_write(history, KEY_RESET, write->interval.start))
            run = write->value;
    return run;
}

unsigned get_item_states_in_runs(const struct job_workload *job, int item, uint64_t first_run,
                                 uint64_t last_run, struct timestamp since)
{
    const struct history *history = &job->base.history;
    unsigned states = history_allows(history, KEY_LISTED + item, 0, since) ? ITEM_UNLISTED : 0;
    if (!history_allows(history, KEY_LISTED + item, 1, since))
        return states;
    for (uint64_t mark = 0; mark <= (job->has_runs ? 2 * job->highest_run + 1 : 0); mark++) {
        if (!history_allows(history, KEY_MARK + item, mark, since))
            continue;
        if (mark / 2 < last_run)
            states |= ITEM_PENDING;
        if (mark / 2 >= first_run)
            states |= mark % 2 ? ITEM_FAILED : ITEM_FINISHED;
    }
    return states;
}

unsigned get_item_states(const struct job_workload *job, int item, struct timestamp since)
{
    return get_item_states_in_runs(job, item, get_min_run(job, since), job->highest_run, since);
}

bool instance_may_be_draining(const struct test_instance *instance, struct timestamp since)
{
    /* An instance that rejoins after a session loss restores the drain flag that its mount last
     * saw. */
    bool has_joined_again =
        instance->process.host->session_lost_at > instance->join_start.logical_time;
    return history_allows(&instance->process.workload->history, KEY_DRAIN + instance->name_index, 1,
                          has_joined_again ? instance->join_start : since);
}

bool instance_was_active_since(const struct test_instance *instance, struct timestamp since)
{
    const struct host *host = instance->process.host;
    return instance->membership && !instance->is_leaving &&
           instance->joined_at < since.logical_time && host_is_mounted(host) &&
           !instance_may_be_draining(instance, since) &&
           (host->session_lost_at < instance->join_start.logical_time ||
            host->connected_us < since.settled_before_us) &&
           get_session(host->runtime->session)->is_alive;
}

size_t get_imbalance(const struct job_workload *job, const size_t counts[MAX_INSTANCES],
                     struct timestamp since)
{
    size_t min_count = MAX_ITEMS, max_count = 0;
    FOR_EACH_INSTANCE (instance, job) {
        size_t count = counts[instance->name_index];
        if (!instance_was_active_since(instance, since))
            continue;
        min_count = count < min_count ? count : min_count;
        max_count = count > max_count ? count : max_count;
    }
    return max_count > min_count ? max_count - min_count : 0;
}
