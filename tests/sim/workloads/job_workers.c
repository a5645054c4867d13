/* Models workers, which claim a shard, write checkpoints, mark the item and release the claim. Some
 * keep writing after their claim has ended, which fencing must reject. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/workloads/job.h"

#define BEGIN_SHARD_CALL(worker, function, ...)                                                    \
    BEGIN_CALL(&(worker)->process, function,                                                       \
               .instance_name = instance_names[(worker)->instance->name_index],                    \
               .name = get_job_workload(&(worker)->process)->items[(worker)->claim->item].file,    \
               __VA_ARGS__)

static bool must_release(const struct worker *worker)
{
    return worker_has_claim(worker) && (worker->claim->is_revoked || worker->claim->is_marked);
}

void wake_instance_workers(const struct test_instance *instance)
{
    FOR_EACH_PROCESS (process, instance->process.workload) {
        if (process->run_step != worker_run_step ||
            ((struct worker *)process)->instance != instance)
            continue;
        process->has_mandatory_step = must_release((struct worker *)process);
        process_schedule_step(
            process,
            random_log_uniform(1, one_in(16) ? get_settling_time() : 16 * ensemble.latency_us));
    }
}

static bool excludes_others(const struct claim_record *claim)
{
    return claim->token && !claim->is_released && claim->grant.session->is_alive;
}

void check_session_end(struct workload *workload, const struct session *session)
{
    const struct host *host = get_session_host(session->id);
    bool has_expired = session->expiry_us <= simulation.now_us;
    REQUIRE(!has_expired || session->lease_deadline_us <= simulation.now_us,
            "one worker per shard: the session of %s expires within its lease", host->name);
    for (const struct claim_record *each = ((struct job_workload *)workload)->claims; each;
         each = each->previous) {
        if (each->grant.session != session || !each->token || each->is_released)
            continue;
        REQUIRE(has_expired, "one worker per shard: %s ends its session under a claim", host->name);
        bool could_emit_lost = host->runtime && host->booted_at < each->grant.granted_at &&
                               host->client.frozen_until_us + MS < simulation.now_us;
        REQUIRE(each->is_lost || !could_emit_lost,
                "one worker per shard: the session of %s expires before `lost`", host->name);
    }
}

static void on_claim_complete(struct process *process)
{
    struct worker *worker = (struct worker *)process;
    const struct job_workload *job = get_job_workload(process);
    struct claim_record *claim = worker->claim;
    /* The events that explain these errors have not been read yet, so no cause is required. */
    check_error_cause(process, process->error == ESTALE || process->error == EAGAIN);
    if (process->error)
        return;
    REQUIRE(claim->grant.session->is_alive && !claim->is_revoked,
            "one worker per shard: %s claims with a grant that has ended", process->label);
    for (const struct claim_record *other = job->claims; other; other = other->previous)
        REQUIRE(other->item != claim->item || !excludes_others(other),
                "one worker per shard: %s claims %s, which %s has claimed", process->label,
                job->items[claim->item].name, other->instance->process.label);
    claim->token = process->token;
}

static bool is_claimable(const struct test_instance *instance, int item)
{
    for (const struct claim_record *each = get_job_workload(&instance->process)->claims; each;
         each = each->previous)
        if (each->item == item && each->instance == instance && excludes_others(each))
            return false;
    return instance->grants[item].is_live;
}

static void begin_claim(struct worker *worker)
{
    struct job_workload *job = get_job_workload(&worker->process);
    struct test_instance *instance = worker->instance;
    int item = (int)random_below((size_t)job->item_count);
    for (int attempt = 1; attempt < job->item_count && !is_claimable(instance, item); attempt++)
        item = (item + 1) % job->item_count;
    struct grant grant = instance->grants[item];
    if (!grant.token || !instance->events || (!is_claimable(instance, item) && !one_in(6))) {
        worker->process.is_idle = true;
        return;
    }
    worker->claim = simulation_allocate(sizeof *worker->claim);
    *worker->claim = (struct claim_record){instance, item, grant, .is_revoked = !grant.is_live,
                                           .previous = job->claims};
    job->claims = worker->claim;
    bool is_blocking = one_in(8);
    BEGIN_SHARD_CALL(worker, job_claim, .token = grant.token, .may_block = is_blocking,
                     .flags = is_blocking ? CALL_NO_TIMEOUT : CALL_NONBLOCKING,
                     .on_complete = on_claim_complete);
}

void worker_begin_release(struct worker *worker)
{
    worker->claim->is_released = true;
    worker->process.has_mandatory_step = false;
    BEGIN_SHARD_CALL(worker, job_release, .token = worker->claim->token, .flags = CALL_UNORDERED);
}

/* Checks that each committed checkpoint is from the latest owner of its item. A checkpoint's text
 * is its sequence number, the item's index and the writing instance's index. */
void check_checkpoints(struct workload *workload, size_t log_position)
{
    const struct job_workload *job = (struct job_workload *)workload;
    for (; log_position < tree.log_length; log_position++) {
        const struct change *change = &tree.log[log_position];
        char *cursor = (char *)znode_get_text(change->znode);
        if (change->kind == ZNODE_CHILDREN_CHANGED || !*cursor ||
            !strstr(change->znode->path, "/checkpoints/"))
            continue;
        (void)strtoul(cursor, &cursor, 10);
        unsigned long item = strtoul(cursor, &cursor, 10);
        const struct test_instance *owner = job->items[item].latest_owner;
        REQUIRE(owner == job->instances[strtoul(cursor, nullptr, 10)],
                "one worker per shard: a former owner overwrites the checkpoint of %s",
                job->items[item].name);
    }
}

static bool claim_may_have_expired(const struct worker *worker)
{
    return worker->claim->is_lost ||
           hosts.fault_window_end_us > simulation.now_us - ensemble.timeout_us || !is_healthy();
}

static void on_checkpoint_written(struct process *process)
{
    const struct worker *worker = (struct worker *)process;
    check_error_cause(process, process->error == ESTALE &&
                                   (!worker_has_claim(worker) || claim_may_have_expired(worker)));
}

static void write_checkpoint(struct worker *worker)
{
    struct job_workload *job = get_job_workload(&worker->process);
    int item = worker->claim->item, writer = 0;
    while (job->instances[writer] != worker->instance)
        writer++;
    uint64_t number = ++job->checkpoint_count;
    BEGIN_SHARD_CALL(worker, job_write_checkpoint, .token = worker->claim->grant.token,
                     .input = simulation_format("%" PRIu64 " %d %d", number, item, writer),
                     .key = KEY_CHECKPOINT + item, .value = number,
                     .on_complete = on_checkpoint_written);
}

static void on_mark_complete(struct process *process)
{
    struct worker *worker = (struct worker *)process;
    struct claim_record *claim = worker->claim;
    check_error_cause(process, process->error == ENOLCK && claim_may_have_expired(worker));
    claim->is_marked = true;
    process->has_mandatory_step = true;
    /* A claim can expire while its mark is in flight, and an item removed from the list has no
     * mark. */
    if (process->error || history_allows(&process->workload->history, KEY_LISTED + claim->item, 0,
                                         claim->grant.fresh_as_of))
        process_mark_write_indeterminate(process);
}

static void begin_mark(struct worker *worker)
{
    int key = KEY_MARK + worker->claim->item;
    uint64_t value = 2 * worker->claim->run;
    if (one_in(4))
        BEGIN_SHARD_CALL(worker, job_mark_failed, .key = key, .value = value + 1,
                         .on_complete = on_mark_complete);
    else
        BEGIN_SHARD_CALL(worker, job_mark_finished, .key = key, .value = value,
                         .on_complete = on_mark_complete);
}

void worker_run_step(struct process *process)
{
    struct worker *worker = (struct worker *)process;
    bool has_runs = get_job_workload(process)->has_runs;
    if (!worker_has_claim(worker)) {
        if (worker->claim && worker->instance->events && one_in(8))
            write_checkpoint(worker);
        else
            begin_claim(worker);
    } else if (one_in(has_runs || process->has_mandatory_step ? 4 : 2)) {
        write_checkpoint(worker);
    } else if (has_runs && !worker->claim->is_marked && !one_in(8)) {
        begin_mark(worker);
    } else if (process->has_mandatory_step || one_in(2)) {
        worker_begin_release(worker);
    } else {
        process->is_idle = true;
    }
}
