/* Starts and stops the simulated hosts, and tracks whether the system is healthy. */
#include "tests/sim/host.h"

#include <stdio.h>
#include <string.h>
#include <utlist.h>

#include "recipes/barrier/barrier.h"
#include "recipes/gate/gate.h"
#include "recipes/job/job.h"
#include "recipes/runtime/lifecycle.h"
#include "tests/sim/process.h"

struct hosts hosts;

struct host *random_host(void)
{
    return &hosts.all[random_below(hosts.count)];
}

struct host *get_session_host(uint64_t session)
{
    return CONTAINER_OF(get_session(session)->label, struct host, name);
}

bool host_is_mounted(const struct host *host)
{
    return host->runtime && !host->runtime->is_stopping;
}

void extend_fault_window(int64_t duration_us)
{
    if (hosts.fault_window_end_us < simulation.now_us - ensemble.timeout_us && is_healthy())
        hosts.fault_window_start_us = simulation.now_us;
    hosts.fault_window_end_us =
        max_int64(hosts.fault_window_end_us, simulation.now_us + duration_us);
}

static void on_connected(struct runtime *runtime)
{
    struct host *host = runtime->context;
    host->connected_us = simulation.now_us;
    extend_fault_window(0);
    processes_wake_all();
}

static void on_session_end(const struct session *session)
{
    FOR_EACH_HOST (host)
        if (host->runtime && host->runtime->session == session->id)
            host->session_lost_at = next_logical_time();
    processes_on_session_end(session);
    extend_fault_window(0);
    processes_wake_all();
}

static void trace_log_message(struct runtime *runtime, const char *message)
{
    TRACE(runtime->host, "logs: %s", message);
}

void host_boot(struct host *host)
{
    static const struct recipe *const recipes[] = {&barrier_recipe, &gate_recipe, &job_recipe,
                                                   nullptr};
    TRACE(host->name, "boots");
    cancel_event(&host->boot_timer);
    client_open(&host->client, host->name);
    host->client.on_batch = hosts.on_batch;
    host->runtime = runtime_new(&host->client.store, host->name, recipes);
    host->runtime->context = host;
    host->runtime->on_connected = on_connected;
    host->runtime->log = trace_log_message;
    host->connected_us = 0;
    host->booted_at = next_logical_time();
}

static void on_boot_timer(struct timer *timer)
{
    host_boot(CONTAINER_OF(timer, struct host, boot_timer));
}

static void stop_host(struct host *host, bool end_session)
{
    host->session_lost_at = next_logical_time();
    host->client.on_batch = nullptr;
    client_close(&host->client, end_session);
    processes_on_host_stop(host);
    runtime_free(host->runtime);
    REQUIRE(!host->client.store.timers, "nothing leaked: %s left a timer running", host->name);
    host->runtime = nullptr;
    cancel_event(&host->client.wakeup_timer);
    cancel_event(&host->unmount_timer);
    extend_fault_window(0);
    if (host->downtime_us != NO_DEADLINE)
        schedule_event(&host->boot_timer, simulation.now_us + host->downtime_us);
}

void host_crash(struct host *host, int64_t downtime_us)
{
    TRACE(host->name, "crashes");
    host->downtime_us = downtime_us;
    stop_host(host, false);
}

static void stop_host_when_idle(struct timer *timer)
{
    struct host *host = CONTAINER_OF(timer, struct host, unmount_timer);
    if (host->client.frozen_until_us > simulation.now_us)
        schedule_event(timer, host->client.frozen_until_us);
    else if (runtime_is_idle(host->runtime) || simulation.now_us >= host->unmount_deadline_us)
        stop_host(host, !runtime_requires_session(host->runtime));
    else
        schedule_event(timer, simulation.now_us + random_log_uniform(MS, ensemble.timeout_us / 8));
}

void host_unmount(struct host *host, int64_t downtime_us)
{
    TRACE(host->name, "unmounts");
    host->downtime_us = downtime_us;
    host->unmount_deadline_us = simulation.now_us + ensemble.timeout_us / 2;
    host->session_lost_at = next_logical_time();
    runtime_stop(host->runtime);
    client_wake(&host->client);
    schedule_event(&host->unmount_timer, simulation.now_us);
}

void hosts_begin(size_t count)
{
    hosts = (struct hosts){.count = count, .on_batch = hosts.on_batch};
    ensemble.on_session_end = on_session_end;
    FOR_EACH_HOST (host) {
        (void)snprintf(host->name, sizeof host->name, "%c", (char)('A' + (host - hosts.all)));
        host->boot_timer.on_expire = on_boot_timer;
        host->unmount_timer.on_expire = stop_host_when_idle;
        host_boot(host);
    }
}

void hosts_end(void)
{
    FOR_EACH_HOST (host) {
        const struct runtime *runtime = host->runtime;
        const struct object *leaked = runtime->objects;
        /* The object that watches the trash lives as long as its runtime. */
        if (leaked && strcmp(leaked->path, "jobs/.trash") == 0)
            leaked = leaked->hh.next;
        REQUIRE(!runtime->open_call_count && runtime_is_idle(runtime) && !leaked,
                "nothing leaked: %s still references %s", host->name,
                leaked ? leaked->path : "a call");
    }
    FOR_EACH_HOST (host) {
        host->downtime_us = NO_DEADLINE;
        stop_host(host, true);
    }
}

bool is_healthy(void)
{
    if (hosts.fault_window_end_us > simulation.now_us || !ensemble_is_healthy())
        return false;
    size_t mounts = 0, sessions = 0;
    FOR_EACH_HOST (host) {
        if (!host->runtime)
            continue;
        const struct link *link = host->client.link;
        if (host->runtime->is_stopping || !host->runtime->is_connected || !link || !link->server ||
            !link->session->is_alive)
            return false;
        mounts++;
    }
    const struct session *session;
    LL_FOREACH (ensemble.sessions, session)
        sessions += session->is_alive;
    return sessions == mounts;
}

int64_t get_settling_time(void)
{
    return 3 * MAX_STALENESS_MS * MS + 100 * (ensemble.latency_us + ensemble.lag_us);
}

void run_until_healthy_for(int64_t duration_us)
{
    int64_t start_us = simulation.now_us,
            limit_us = max_int64(start_us, hosts.fault_window_end_us) + 20 * ensemble.timeout_us;
    for (;;) {
        simulation_run_for(max_int64(start_us, hosts.fault_window_end_us) + duration_us -
                           simulation.now_us);
        if (is_healthy() && simulation.now_us >= hosts.fault_window_end_us + duration_us)
            return;
        REQUIRE(simulation.now_us < limit_us, "never stuck: the mounts have not recovered");
        simulation_run_for(duration_us);
    }
}
