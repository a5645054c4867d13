/* Sets up and tears down the job workload, and checks its quiescent state: every pending item has
 * an owner, the assignment is balanced, and no instance or znode has leaked. */
#include "tests/sim/workloads/job.h"

#include <stdio.h>
#include <string.h>

#include "recipes/job/format/mark_page.h"
#include "recipes/job/format/metadata.h"
#include "recipes/job/sync/writes.h"
#include "tests/sim/coverage.h"
#include "tests/sim/output.h"

static const struct test_instance *find_owner(const struct job_workload *job, int item)
{
    FOR_EACH_INSTANCE (instance, job)
        if (instance->membership && instance->grants[item].is_live)
            return instance;
    return nullptr;
}

static bool has_active_instance(const struct job_workload *job, struct timestamp now)
{
    FOR_EACH_INSTANCE (instance, job)
        if (instance_was_active_since(instance, now))
            return true;
    return false;
}

static bool is_certainly_draining(const struct test_instance *instance, struct timestamp now)
{
    return instance->process.host->session_lost_at < instance->join_start.logical_time &&
           !history_allows(&instance->process.workload->history, KEY_DRAIN + instance->name_index,
                           0, now);
}

static void check_grants(const struct job_workload *job, struct timestamp now)
{
    size_t counts[MAX_INSTANCES] = {};
    bool may_have_marks = false;
    for (int item = 0; item < job->item_count; item++) {
        const struct test_instance *owner = find_owner(job, item);
        const char *name = job->items[item].name;
        unsigned states = get_item_states(job, item, now);
        may_have_marks |= (states & (ITEM_FINISHED | ITEM_FAILED)) != 0;
        REQUIRE(owner || states != ITEM_PENDING || !has_active_instance(job, now),
                "never stuck: %s has no owner", name);
        if (!owner)
            continue;
        REQUIRE(states & ITEM_PENDING, "never stuck: %s is not pending, and has an owner", name);
        REQUIRE(!is_certainly_draining(owner, now), "never stuck: %s drains, and keeps %s",
                owner->process.label, name);
        counts[owner->name_index]++;
    }
    int owner_count = 0;
    for (int i = 0; i < job->name_count; i++)
        owner_count += counts[i] > 0;
    coverage_record(GOAL_OWNERS_PAST_4, owner_count > 4);
    REQUIRE(may_have_marks || get_imbalance(job, counts, now) <= 1,
            "never stuck: the assignment stays unbalanced");
}

static void check_waiter(const struct job_workload *job, const struct process *process,
                         struct timestamp now)
{
    bool has_items = false, may_have_work = false;
    for (int item = 0; item < job->item_count; item++) {
        unsigned states = get_item_states_in_runs(job, item, process->call->round_or_run,
                                                  process->call->round_or_run, now);
        has_items |= !(states & ITEM_UNLISTED);
        may_have_work |= (states & ITEM_PENDING) != 0;
    }
    bool has_cause =
        process->spec.operation == job_wait_done ? may_have_work : !has_active_instance(job, now);
    REQUIRE(process->bound_at && history_allows(&job->base.history, KEY_EXISTS, 1, now) &&
                (!has_items || has_cause),
            "never stuck: %s blocks without cause (%s)", process->spec.description, process->label);
}

static void check_claim_waiter(const struct job_workload *job, const struct worker *worker)
{
    bool has_competitor = false;
    for (const struct claim_record *each = job->claims; each; each = each->previous)
        has_competitor |= each->item == worker->claim->item && each->token && !each->is_released;
    REQUIRE(has_competitor && !worker->claim->is_revoked,
            "never stuck: %s waits to claim without cause", worker->process.label);
}

/* Must be the last check, since reading the status makes the mount repair the job. */
static void check_instances(struct job_workload *job)
{
    struct host *host = random_host();
    if (!host->runtime || !znode_get_current(tree_get_znode("jobs/j")))
        return;
    struct process *process = process_new(sizeof *process, &job->base, host, "checker", nullptr);
    read_job_status(process);
    process_wait_for_call(process);
    size_t count = 0;
    FOR_EACH_INSTANCE (instance, job)
        count += instance->membership != 0;
    REQUIRE(get_status_number(buffer_get_string(&process->output), "instances") == count,
            "nothing leaked: there are %zu instances, and status is %s", count,
            format_escaped(&process->output));
}

static void check_quiescent(struct workload *workload)
{
    struct job_workload *job = (struct job_workload *)workload;
    struct timestamp now = timestamp_now();
    FOR_EACH_INSTANCE (instance, job)
        REQUIRE(!instance->membership || !instance->is_leaving, "never stuck: %s does not leave",
                instance->process.label);
    check_grants(job, now);
    FOR_EACH_PROCESS (process, workload) {
        if (process->call && process->run_step == worker_run_step)
            check_claim_waiter(job, (struct worker *)process);
        else if (process->call)
            check_waiter(job, process, now);
    }
    check_instances(job);
}

static void leave_all(struct job_workload *job)
{
    FOR_EACH_PROCESS (process, &job->base)
        if (process->run_step == worker_run_step && worker_has_claim((struct worker *)process))
            worker_begin_release((struct worker *)process);
    simulation_run_for(0);
    FOR_EACH_INSTANCE (instance, job)
        if (instance->membership)
            instance_begin_leave(instance);
    run_until_healthy_for(get_settling_time());
    FOR_EACH_INSTANCE (instance, job) {
        REQUIRE(!instance->membership, "never stuck: %s does not leave", instance->process.label);
        instance_close_handles(instance);
    }
}

static void check_no_leaked_znodes(const struct job_workload *job)
{
    static const char *const parts[] = {"names", "assignments", "reports", "list"};
    FOR_EACH_CHILD (data_znode, tree_get_znode("jobs/j")) {
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            size_t count = znode_count_descendants(
                tree_get_znode(simulation_format("%s/%s", data_znode->path, parts[i])));
            size_t chunks = 1 + strlen(job->padding) / CHUNK_BYTES;
            REQUIRE(count == (i + 1 == COUNT_OF(parts) ? chunks : 0),
                    "nothing leaked: the job has %zu znodes under %s", count, parts[i]);
        }
    }
}

static void tear_down(struct workload *workload)
{
    struct job_workload *job = (struct job_workload *)workload;
    struct process *process =
        process_new(sizeof *process, workload, random_host(), "teardown", nullptr);
    job->has_starts = false;
    leave_all(job);
    process_create_object(process);
    process_wait_for_call(process);
    write_items(process, get_all_items(job));
    REQUIRE(!process_wait_for_call(process), "never stuck: the list cannot be written");
    if (job->instances[0]) {
        instance_begin_join(job->instances[0]);
        REQUIRE(!process_wait_for_call(&job->instances[0]->process),
                "never stuck: no instance can join");
        begin_wait_ready(process);
        REQUIRE(!process_wait_for_call(process), "never stuck: the job does not settle");
        run_until_healthy_for(get_settling_time());
        leave_all(job);
    }
    check_no_leaked_znodes(job);
    process_remove_object(process, nullptr);
    REQUIRE(!process_wait_for_call(process), "never stuck: the job cannot be removed");
}

static void on_host_stop(struct workload *workload, struct host *host)
{
    FOR_EACH_PROCESS (process, workload) {
        if (process->host != host)
            continue;
        process->has_mandatory_step = false;
        if (process->run_step == instance_run_step)
            instance_close_handles((struct test_instance *)process);
        else if (process->run_step == worker_run_step)
            ((struct worker *)process)->claim = nullptr;
    }
}

static bool has_large_assignment(const struct job_workload *job, const struct host *host)
{
    int instance_count = 0;
    FOR_EACH_INSTANCE (instance, job)
        instance_count +=
            instance->process.host == host && instance->membership && !instance->is_leaving;
    return instance_count > MAX_NAMES_PER_MULTI;
}

static bool has_marks(const struct znode *page)
{
    return *znode_get_text(page) && strchr(znode_get_text(page), '\n')[1];
}

static void on_commit(struct workload *workload, size_t log_position)
{
    const struct job_workload *job = (struct job_workload *)workload;
    check_checkpoints(workload, log_position);
    coverage_record(GOAL_ASSIGNMENT_PAST_64, has_large_assignment(job, &hosts.all[0]));
    for (; log_position < tree.log_length; log_position++) {
        const struct znode *parent = tree.log[log_position].znode->parent;
        if (!parent || strcmp(parent->name, "marks") != 0)
            continue;
        int page_count = 0;
        FOR_EACH_CHILD (page, parent)
            page_count += has_marks(page);
        coverage_record(GOAL_MARK_PAGES_PAST_2, page_count > 2);
    }
}

static void on_session_end(struct workload *workload, const struct session *session)
{
    check_session_end(workload, session);
    coverage_record(
        GOAL_DEAD_ASSIGNMENT_PAST_64,
        has_large_assignment((struct job_workload *)workload, get_session_host(session->id)));
}

static void add_instance(struct job_workload *job, int number, struct host *host)
{
    struct test_instance *instance =
        process_new(sizeof *instance, &job->base, host, instance_names[number], instance_run_step);
    /* Sometimes instances on two hosts compete for one name. */
    instance->name_index =
        number && host != job->instances[0]->process.host && one_in(8) ? 0 : number;
    instance->read_timer.on_expire = instance_on_read_timer;
    job->instances[number] = instance;
    for (int i = (int)random_between(1, 2); i; i--) {
        const char *role = simulation_format("w%d.%d", number + 1, i);
        struct worker *worker =
            process_new(sizeof *worker, &job->base, host, role, worker_run_step);
        worker->instance = instance;
    }
}

static const char *create_padding(void)
{
    enum {
        LINES = CHUNK_BYTES / ITEM_MAX_BYTES + 2
    };
    char *lines = simulation_allocate(LINES * ITEM_MAX_BYTES + 1);
    for (int i = 0; i < LINES; i++)
        (void)snprintf(lines + i * ITEM_MAX_BYTES, ITEM_MAX_BYTES + 1, "%0*d\n", ITEM_MAX_BYTES - 1,
                       i);
    return lines;
}

/* Items keep their slots when the list is rewritten. So this first writes a longer list that puts
 * them `stride` slots apart, with the middle one at the start of a page of marks. */
static void spread_items_over_pages(struct job_workload *job, int stride)
{
    struct process *process =
        process_new(sizeof *process, &job->base, random_host(), "setup", nullptr);
    AUTO_BUFFER struct byte_buffer lines = {};
    int first_slot = PAGE_SLOTS - job->item_count / 2 * stride % PAGE_SLOTS;
    for (int slot = 0, item = 0; item < job->item_count; slot++) {
        if (slot == first_slot + item * stride)
            buffer_append_line(&lines, job->items[item++].name);
        else
            buffer_printf(&lines, "%d\n", slot);
    }
    process_create_object(process);
    process_wait_for_call(process);
    REQUIRE_CALL(process, job_write_items, .input = lines.bytes);
    write_items(process, get_all_items(job));
    process_wait_for_call(process);
}

static void init_item_names(struct job_workload *job)
{
    static const char *const names[] = {"a", "b", "dir/c", ".d", "e%", "f"};
    for (int i = 0; i < job->item_count; i++) {
        const char *name = i < (int)COUNT_OF(names) ? names[i] : simulation_format("item%d", i);
        job->items[i].name = name;
        job->items[i].file =
            simulation_format("%s", item_file_name((struct item){name, strlen(name)}).string);
    }
}

static void add_instances(struct job_workload *job, enum scale scale)
{
    for (int i = 0; i < job->name_count; i++)
        if (!instance_names[i][0])
            (void)snprintf(instance_names[i], sizeof instance_names[i], "n%hhu", (unsigned char)i);
    if (*job->padding || job->is_recreated)
        return;
    int count = scale == SCALE_SMALL ? (int)random_between(1, job->name_count) : job->name_count;
    /* Only the instances of one mount share an assignment znode, and so a multi. */
    for (int i = 0; i < count; i++)
        add_instance(job, i, scale == SCALE_LARGE && i >= 4 ? &hosts.all[0] : random_host());
    if (count / 4 > processes.step_multiplier)
        processes.step_multiplier = count / 4;
}

void job_workload_begin(enum scale scale)
{
    struct job_workload *job = workload_new(sizeof *job, &job_recipe, "j");
    struct workload *workload = &job->base;
    workload->check_quiescent = check_quiescent;
    workload->tear_down = tear_down;
    workload->on_commit = on_commit;
    workload->on_session_end = on_session_end;
    workload->on_host_stop = on_host_stop;
    bool is_small = scale == SCALE_SMALL;
    job->item_count = is_small ? 6 : (int)random_between(12, MAX_ITEMS);
    job->name_count = is_small               ? 4
                      : scale == SCALE_LARGE ? MAX_INSTANCES
                                             : (int)random_between(5, 12);
    job->leave_odds = scale == SCALE_LARGE ? 128 : 4;
    init_item_names(job);
    job->padding = is_small && one_in(200) ? create_padding() : "";
    job->highest_run = job->highest_written_run = 1;
    job->has_runs = !*job->padding && one_in(2);
    job->has_appends = !*job->padding && one_in(2);
    job->has_starts = job->has_appends && one_in(2);
    job->has_admin_ops = one_in(2);
    job->is_recreated = is_small && job->has_runs && one_in(6);
    if (job->has_runs && (!is_small || one_in(3)))
        spread_items_over_pages(job, is_small ? 1 : PAGE_SLOTS / 4);
    add_instances(job, scale);
    for (size_t i = random_below(3); i; i--)
        process_new(sizeof(struct process), workload, random_host(), "waiter", job_waiter_run_step);
    for (size_t i = job->is_recreated ? 4 : 1 + random_below(2); i; i--)
        process_new(sizeof(struct process), workload, random_host(), "admin", job_admin_run_step);
}
