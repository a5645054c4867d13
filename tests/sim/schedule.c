/* Runs the phases of a schedule: setup, bursts, quiescent checks and teardown. */
#include "tests/sim/schedule.h"

#include <inttypes.h>
#include <utlist.h>

#include "tests/sim/faults.h"
#include "tests/sim/workloads/barrier.h"
#include "tests/sim/workloads/gate.h"
#include "tests/sim/workloads/job.h"

unsigned schedule_get_kinds(uint64_t seed)
{
    static const unsigned kinds[] = {
        SCHEDULE_BARRIER, SCHEDULE_JOB,
        SCHEDULE_GATE,    SCHEDULE_BARRIER,
        SCHEDULE_JOB,     SCHEDULE_GATE,
        SCHEDULE_BARRIER, SCHEDULE_JOB,
        SCHEDULE_BARRIER, SCHEDULE_BARRIER | SCHEDULE_GATE | SCHEDULE_JOB};
    return kinds[seed % COUNT_OF(kinds)];
}

static enum scale get_scale(uint64_t seed)
{
    /* Ten consecutive seeds have every mix of schedule_get_kinds(). */
    uint64_t group = seed / 10;
    return group % 150 == 1 ? SCALE_LARGE : group % 30 == 2 ? SCALE_MEDIUM : SCALE_SMALL;
}

static void set_up_schedule(uint64_t seed)
{
    static const int64_t ticks_per_timeout[] = {2, 5, 5, 10, 20};
    int64_t timeout_us = one_in(2) ? 4000 * MS : 10000 * MS;
    int64_t tick_us = timeout_us / RANDOM_ELEMENT(ticks_per_timeout);
    int64_t latency_us = one_in(8) ? 8 * MS : random_log_uniform(100, MS);
    ensemble_begin(timeout_us, tick_us, latency_us, one_in(2) ? latency_us : 4 * latency_us);
    TRACE("sim", "timeout %" PRId64 " ms, tick %" PRId64 " ms, latency %" PRId64 " us",
          timeout_us / MS, tick_us / MS, latency_us);
    processes_begin();
    processes.interrupt_odds = (size_t)random_log_uniform(8, 256);
    faults_begin();
    hosts.on_batch = faults_on_batch;
    hosts_begin((size_t)random_between(2, 4));
    unsigned kinds = schedule_get_kinds(seed);
    if (kinds & SCHEDULE_BARRIER)
        barrier_workload_begin(get_scale(seed));
    if (kinds & SCHEDULE_GATE)
        gate_workload_begin();
    if (kinds & SCHEDULE_JOB)
        job_workload_begin(get_scale(seed));
}

/* Runs until the burst's steps are used up, or every process has been blocked for the settling time
 * (during a fault, for a session timeout). */
static void run_burst(void)
{
    TRACE("sim", "---- a burst of calls and faults");
    int64_t length = one_in(16) ? 4 : 1;
    processes.remaining_steps = (int)random_between(10, 70 * length) * processes.step_multiplier;
    processes.last_step_us = simulation.now_us;
    faults_allow((int)random_between(0, 3 * length));
    processes_wake_all();
    while (processes.remaining_steps > 0 &&
           simulation_step(max_int64(processes.last_step_us, hosts.fault_window_end_us) +
                           (is_healthy() ? get_settling_time() : ensemble.timeout_us)))
        continue;
    processes.remaining_steps = 0;
    simulation_run_for(8 * ensemble.latency_us);
    faults_allow(0);
}

static size_t count_open_calls(void)
{
    size_t count = 0;
    const struct process *process;
    LL_FOREACH (processes.all, process)
        count += process->call != nullptr;
    return count;
}

static bool has_call_in_grace_period(void)
{
    const struct process *process;
    LL_FOREACH (processes.all, process)
        if (process->call && process->spec.has_grace_period &&
            simulation.now_us <
                max_int64(process->interval.start.time_us, hosts.fault_window_end_us) +
                    2 * LOOKUP_TIMEOUT_MS * MS + get_settling_time())
            return true;
    return false;
}

static void run_until_quiescent(void)
{
    TRACE("sim", "---- waiting for quiescence");
    /* An expired lease is renewed only by a heartbeat that is old enough to be confirmed, so this
     * also waits for half a session timeout after the fault window. */
    do
        run_until_healthy_for(
            max_int64(get_settling_time(),
                      hosts.fault_window_end_us + ensemble.timeout_us / 2 - simulation.now_us));
    while (processes.last_step_us + get_settling_time() > simulation.now_us ||
           has_call_in_grace_period());
}

static void check_quiescent(void)
{
    const struct process *process;
    LL_FOREACH (processes.all, process)
        REQUIRE(!process->call || process->spec.may_block,
                "never stuck: %s does not complete in a healthy system (%s)",
                process->spec.description, process->label);
    struct workload *workload;
    LL_FOREACH (processes.workloads, workload)
        workload->check_quiescent(workload);
}

static void tear_down(void)
{
    TRACE("sim", "---- teardown");
    struct process *process;
    LL_FOREACH (processes.all, process)
        process_interrupt(process);
    run_until_quiescent();
    struct workload *workload;
    LL_FOREACH (processes.workloads, workload)
        workload->tear_down(workload);
    processes_release_objects();
    simulation_run_for(get_settling_time());
    REQUIRE(!count_open_calls(), "never stuck: a call is open at the end");
    hosts_end();
    for (struct znode *directory = tree_get_znode("")->first_child; directory;
         directory = directory->next_sibling)
        REQUIRE(!znode_count_descendants(directory),
                "nothing leaked: %zu znodes are left under /%s", znode_count_descendants(directory),
                directory->path);
}

void schedule_run(uint64_t seed, struct totals *totals)
{
    uint64_t faults_before = faults_get_injected_count();
    simulation_begin(seed);
    set_up_schedule(seed);
    int64_t first_zxid = tree.zxid;
    for (int64_t bursts = random_between(1, 3); bursts; bursts--) {
        run_burst();
        /* Random faults occur too early in a burst, before this host has all its instances. */
        if (get_scale(seed) == SCALE_LARGE && one_in(2))
            faults_end_session(&hosts.all[0]);
        /* Stopped hosts stay stopped during the checks, so the others must clean up after them. */
        FOR_EACH_HOST (host) {
            host->downtime_us = NO_DEADLINE;
            cancel_event(&host->boot_timer);
        }
        run_until_quiescent();
        check_quiescent();
        FOR_EACH_HOST (host)
            if (!host->runtime)
                host_boot(host);
        struct process *process;
        LL_FOREACH (processes.all, process)
            if (one_in(3))
                process_interrupt(process);
    }
    run_until_quiescent();
    tear_down();

    totals->schedules++;
    totals->calls += processes.call_count;
    totals->faults += faults_get_injected_count() - faults_before;
    totals->commits += (uint64_t)(tree.zxid - first_zxid);
    totals->events += simulation.event_count;
    faults_record_coverage();
    coverage_collect(&totals->coverage);
    processes_end();
    ensemble_end();
    simulation_end();
}
