/* Models a job's instances, which join and leave. Each event is checked as soon as it is readable:
 * leases are valid, tokens increase, and no shard has two owners. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/runtime/scheduler.h"
#include "tests/sim/workloads/job.h"

/* job_workload_begin() fills in the rest. */
char instance_names[MAX_INSTANCES][8] = {"i1", "i2", "i 3", "i4"};

static void read_events(struct test_instance *instance);

static struct session *get_instance_session(const struct test_instance *instance)
{
    return get_session(instance->process.host->runtime->session);
}

static void handle_lease_event(struct test_instance *instance, uint64_t deadline_ms)
{
    struct session *session = get_instance_session(instance);
    int64_t end_us =
        client_to_simulation_time(&instance->process.host->client, (int64_t)deadline_ms);
    REQUIRE(session->is_alive || end_us <= simulation.now_us,
            "one worker per shard: %s gets a lease on a session that has ended",
            instance->process.label);
    session->lease_deadline_us = end_us;
}

static void handle_grant_event(struct test_instance *instance, int item, uint64_t token)
{
    struct job_workload *job = get_job_workload(&instance->process);
    const char *name = job->items[item].name;
    struct session *session = get_instance_session(instance);
    /* A mount that was just frozen may open a stream with its previous grants and expired lease. */
    if (instance->process.has_mandatory_step && session->lease_deadline_us <= simulation.now_us)
        return;
    REQUIRE(token > job->items[item].latest_token,
            "one worker per shard: the token of %s does not increase", name);
    REQUIRE(session->lease_deadline_us > simulation.now_us,
            "one worker per shard: %s is granted with no lease", name);
    FOR_EACH_INSTANCE (other, job) {
        /* Two instances of one mount get the revoke and the grant in one step, in either order. */
        if (other != instance && other->read_timer.prev)
            read_events(other);
        REQUIRE(!other->grants[item].is_live || !other->grants[item].session->is_alive,
                "one worker per shard: %s is granted to %s while %s has it", name,
                instance->process.label, other->process.label);
    }
    job->items[item].latest_token = token;
    job->items[item].latest_owner = instance;
    instance->grants[item] = (struct grant){token, true, next_logical_time(),
                                            timestamp_at_commit((int64_t)token), session};
}

static void check_loss(const struct test_instance *instance)
{
    const struct host *host = instance->process.host;
    /* A reset ends the claims that its mount did not know of. */
    if (history_may_have_write(&instance->process.workload->history, KEY_RESET,
                               instance->join_start))
        return;
    int64_t end_us = host->runtime->is_connected && ensemble_is_healthy()
                         ? hosts.fault_window_end_us
                         : simulation.now_us;
    REQUIRE(!host_is_mounted(host) || may_have_seen_rejection(timestamp_now()) ||
                (end_us > simulation.now_us - ensemble.timeout_us &&
                 end_us - hosts.fault_window_start_us >= client_get_timeout(&host->client) / 3),
            "%s loses a shard in an outage of under a third of the session timeout",
            instance->process.label);
}

static void end_grant(struct test_instance *instance, int item, uint64_t token, bool is_lost)
{
    if (is_lost)
        check_loss(instance);
    if (instance->grants[item].token == token)
        instance->grants[item].is_live = false;
    for (struct claim_record *each = get_job_workload(&instance->process)->claims; each;
         each = each->previous) {
        if (each->instance == instance && each->item == item && each->grant.token == token) {
            each->is_revoked = true;
            each->is_lost |= is_lost;
        }
    }
}

static void handle_claim_event(const struct test_instance *instance, int item, uint64_t run)
{
    const struct job_workload *job = get_job_workload(&instance->process);
    struct claim_record *claim = job->claims;
    while (claim && (claim->instance != instance || claim->item != item || !claim->token))
        claim = claim->previous;
    REQUIRE(claim && run && run <= job->highest_run, "a claim event has no claim");
    claim->run = run;
    REQUIRE(get_item_states_in_runs(job, item, run, run, timestamp_now()) &
                (ITEM_PENDING | ITEM_UNLISTED),
            "nothing lost: %s is claimed for run %" PRIu64 ", for which it is marked",
            job->items[item].name, run);
}

static void handle_event(struct test_instance *instance, char *line)
{
    const struct job_workload *job = get_job_workload(&instance->process);
    TRACE(instance->process.label, "reads %s", line);
    const char *kind = strsep(&line, "\t");
    uint64_t number = strtoull(strsep(&line, "\t"), nullptr, 10);
    if (strcmp(kind, "lease") == 0) {
        handle_lease_event(instance, number);
        return;
    }
    const char *file = strsep(&line, "\t");
    int item = 0;
    while (strcmp(file, job->items[item].file) != 0)
        REQUIRE(++item < job->item_count, "an event names %s, which was never listed", file);
    if (strcmp(kind, "claim") == 0)
        handle_claim_event(instance, item, strtoull(line, nullptr, 10));
    else if (strcmp(kind, "grant") == 0)
        handle_grant_event(instance, item, number);
    else
        end_grant(instance, item, number, strcmp(kind, "lost") == 0);
    processes.last_step_us = simulation.now_us;
    wake_instance_workers(instance);
}

static void close_events(struct test_instance *instance)
{
    if (instance->events)
        job_events_close(instance->events);
    cancel_event(&instance->read_timer);
    instance->events = nullptr;
    instance->membership = 0;
}

void instance_close_handles(struct test_instance *instance)
{
    close_events(instance);
    if (instance->object)
        object_unref(instance->object);
    instance->object = nullptr;
    client_wake(&instance->process.host->client);
}

static bool has_claim(const struct test_instance *instance);

static void end_membership(struct test_instance *instance)
{
    const struct host *host = instance->process.host;
    REQUIRE(instance->is_leaving || host->session_lost_at > instance->join_start.logical_time,
            "nothing lost: the instance %s ends without cause", instance->process.label);
    for (int item = 0; item < MAX_ITEMS; item++)
        REQUIRE(!instance->grants[item].is_live, "one worker per shard: a grant outlives %s",
                instance->process.label);
    close_events(instance);
    /* If the host has no stream or claim left, nothing relies on its lease, and no process could be
     * notified of a shorter session timeout. */
    FOR_EACH_INSTANCE (other, get_job_workload(&instance->process))
        if (other->process.host == host && (other->events || has_claim(other)))
            return;
    get_instance_session(instance)->lease_deadline_us = 0;
}

static void read_events(struct test_instance *instance)
{
    AUTO_BUFFER struct byte_buffer lines = {};
    cancel_event(&instance->read_timer);
    int error;
    while (!(error = job_events_read(instance->events, &lines, SIZE_MAX).code))
        continue;
    for (char *cursor = lines.bytes; cursor && *cursor;)
        handle_event(instance, strsep(&cursor, "\n"));
    if (error != EAGAIN)
        end_membership(instance);
}

void instance_on_read_timer(struct timer *timer)
{
    read_events(CONTAINER_OF(timer, struct test_instance, read_timer));
}

static void on_events_readable(void *context)
{
    schedule_event_first(&((struct test_instance *)context)->read_timer);
}

static void open_events(struct test_instance *instance)
{
    struct process *process = &instance->process;
    if (!instance->object)
        instance->object =
            object_open(process->host->runtime, &job_recipe, process->workload->name);
    instance->events = job_events_open(instance->object, instance_names[instance->name_index],
                                       instance->membership, on_events_readable, instance);
    if (instance->events)
        read_events(instance);
    else
        end_membership(instance);
    process->has_mandatory_step = false;
}

static bool name_may_be_taken(const struct test_instance *instance)
{
    FOR_EACH_INSTANCE (other, get_job_workload(&instance->process))
        if (other != instance && other->name_index == instance->name_index)
            return true;
    /* The name may still belong to this instance's previous session. */
    return instance->process.host->session_lost_at &&
           (hosts.fault_window_end_us >= instance->join_start.settled_before_us);
}

void instance_on_join_complete(struct process *process)
{
    struct test_instance *instance = (struct test_instance *)process;
    check_error_cause(process, process->error == EEXIST
                                   ? name_may_be_taken(instance)
                                   : (process->error == ENOENT || process->error == EIDRM) &&
                                         object_may_have_been_missing(process));
    if (process->error)
        return;
    FOR_EACH_INSTANCE (other, get_job_workload(process))
        REQUIRE(other->name_index != instance->name_index || !other->membership ||
                    other->is_leaving ||
                    other->process.host->session_lost_at > other->join_start.logical_time ||
                    process->host->session_lost_at > instance->join_start.logical_time,
                "never a false success: two instances are called %s",
                instance_names[instance->name_index]);
    instance->membership = process->token;
    instance->joined_at = process->interval.effective_at;
    instance->is_locked = instance->is_leaving = false;
    process->has_mandatory_step = true;
}

void instance_begin_join(struct test_instance *instance)
{
    instance->join_start = timestamp_now();
    instance->process.extra_delay_us = 0;
    memset(instance->grants, 0, sizeof instance->grants);
    instance->mode = JOB_MODE_NONE;
    if (get_job_workload(&instance->process)->has_starts && !one_in(4)) {
        instance_begin_start(instance);
        return;
    }
    BEGIN_CALL(&instance->process, job_join, .instance_name = instance_names[instance->name_index],
               .key = KEY_DRAIN + instance->name_index, .on_complete = instance_on_join_complete);
}

static bool has_claim(const struct test_instance *instance)
{
    FOR_EACH_PROCESS (process, instance->process.workload)
        if (process->run_step == worker_run_step &&
            ((struct worker *)process)->instance == instance &&
            worker_has_claim((struct worker *)process))
            return true;
    return false;
}

static void on_leave_complete(struct process *process)
{
    struct test_instance *instance = (struct test_instance *)process;
    check_error_cause(process, process->error == EBUSY && has_claim(instance));
    if (process->error == EBUSY)
        instance->is_leaving = false;
}

void instance_begin_leave(struct test_instance *instance)
{
    instance->is_leaving = true;
    if (instance->is_locked)
        BEGIN_CALL(&instance->process, job_unlock_instance,
                   .instance_name = instance_names[instance->name_index],
                   .token = instance->membership, .flags = CALL_UNORDERED);
    else
        BEGIN_CALL(&instance->process, job_leave,
                   .instance_name = instance_names[instance->name_index], .flags = CALL_UNORDERED,
                   .on_complete = on_leave_complete);
}

static void on_lock_complete(struct process *process)
{
    struct test_instance *instance = (struct test_instance *)process;
    check_error_cause(process, process->error == ESTALE && process->host->session_lost_at >
                                                               instance->join_start.logical_time);
    instance->is_locked = !process->error;
}

void instance_run_step(struct process *process)
{
    struct test_instance *instance = (struct test_instance *)process;
    if (instance->membership && !instance->events) {
        open_events(instance);
    } else if (instance->membership) {
        process->extra_delay_us =
            random_log_uniform(16 * ensemble.latency_us, 256 * ensemble.latency_us);
        if (!instance->is_locked && !instance->is_leaving && one_in(3))
            BEGIN_CALL(process, job_lock_instance,
                       .instance_name = instance_names[instance->name_index],
                       .token = instance->membership, .on_complete = on_lock_complete);
        else if (!instance->is_leaving && one_in(get_job_workload(process)->leave_odds))
            instance_begin_leave(instance);
    } else if (process->error == ENOENT || process->error == EIDRM) {
        process_create_object(process);
    } else if (process->spec.operation == job_recipe.create && !process->error) {
        write_items(process, (unsigned)random_between(1, get_all_items(get_job_workload(process))));
    } else {
        if (!has_claim(instance))
            instance_close_handles(instance);
        instance_begin_join(instance);
    }
}
