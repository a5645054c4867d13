/* The kinds of fault, one function each (see `kinds`), and the timer that injects them. */
#include "tests/sim/faults.h"

#include <inttypes.h>

#include "recipes/runtime/mount_registry.h"
#include "tests/sim/coverage.h"
#include "tests/sim/host.h"
#include "tests/sim/model/rejections.h"

static struct {
    /* A bit for each enabled element of `kinds`. */
    unsigned kinds;
    int remaining_count;
    /* One in this many calls of faults_on_batch() triggers a fault. */
    size_t batch_odds;
    uint64_t injected_count;
    struct host *target;
    struct timer injection_timer;
} faults;

/* Extends the fault window by a random duration, and returns that: much shorter than the session
 * timeout, close to it, or longer. */
static int64_t open_random_fault_window(void)
{
    int64_t timeout_us = ensemble.timeout_us;
    const int64_t durations_us[] = {
        random_log_uniform(MS, timeout_us / 4),
        random_between(timeout_us / 2, timeout_us + 2 * ensemble.tick_us),
        random_between(timeout_us, 5 * timeout_us / 2)};
    int64_t duration_us = RANDOM_ELEMENT(durations_us);
    extend_fault_window(duration_us);
    return duration_us;
}

static int64_t choose_downtime(void)
{
    return one_in(4) ? NO_DEADLINE : random_log_uniform(MS, 2 * ensemble.timeout_us);
}

static struct server *get_host_server(const struct host *host)
{
    const struct link *link = host->client.link;
    return link && link->server ? link->server : &RANDOM_ELEMENT(ensemble.servers);
}

static void reset_client(struct host *host)
{
    if (host->client.frozen_until_us <= simulation.now_us)
        client_disconnect(&host->client);
}

static void drop_connection(struct host *host)
{
    if (host->client.link)
        link_break(host->client.link);
}

static void blackhole_link(struct host *host)
{
    int64_t duration_us = open_random_fault_window();
    size_t direction = random_below(4);
    client_block(&host->client, direction == 0 ? 0 : duration_us, direction == 1 ? 0 : duration_us);
}

static void cut_link(struct host *host)
{
    int64_t duration_us = open_random_fault_window();
    drop_connection(host);
    client_block(&host->client, duration_us, 0);
}

/* Delays the requests in flight, so that they may arrive after the client has disconnected. */
static void delay_requests_and_reset(struct host *host)
{
    int64_t duration_us = random_log_uniform(ensemble.latency_us, ensemble.timeout_us / 16);
    extend_fault_window(duration_us);
    client_block(&host->client, duration_us, 0);
    reset_client(host);
}

static void freeze_host(struct host *host)
{
    client_freeze(&host->client, open_random_fault_window());
}

static void crash_host(struct host *host)
{
    host_crash(host, choose_downtime());
}

static void unmount_host(struct host *host)
{
    if (host_is_mounted(host) && host->client.frozen_until_us <= simulation.now_us)
        host_unmount(host, choose_downtime());
}

static void stall_server(struct host *host)
{
    server_stall(get_host_server(host), open_random_fault_window());
}

static void partition_server(struct host *host)
{
    int64_t election_us = random_log_uniform(MS, ensemble.timeout_us / 2);
    extend_fault_window(election_us);
    server_partition(get_host_server(host), open_random_fault_window(), election_us);
}

static void lose_quorum(struct host *)
{
    ensemble_lose_quorum(open_random_fault_window());
}

/* Returns the end time of a rejection that begins now. */
static int64_t begin_rejection(void)
{
    /* Some last long enough for dozens of retries. */
    int64_t duration_us = one_in(32) ? 40 * MAX_RETRY_DELAY_US : open_random_fault_window();
    extend_fault_window(duration_us + MAX_RETRY_DELAY_US);
    return simulation.now_us + duration_us;
}

/* Returns the znode of a recent change or one of its ancestors, which mounts are likely to read. */
static const struct znode *choose_active_znode(void)
{
    size_t age = (size_t)random_log_uniform(1, (int64_t)tree.log_length);
    const struct znode *znode = tree.log[tree.log_length - (age ? age : 1)].znode;
    while (znode->parent && one_in(3))
        znode = znode->parent;
    return znode;
}

static void reject_reads(struct host *)
{
    static const unsigned op_kinds[] = {1 << OP_GET | 1 << OP_LIST,
                                        1 << OP_GET | 1 << OP_LIST | 1 << OP_STAT, 1 << OP_GET,
                                        1 << OP_LIST};
    struct read_rejection *rejection = &rejections.read;
    if (rejection->end_us > simulation.now_us)
        return;
    rejection->end_us = begin_rejection();
    rejection->result = one_in(2) ? STORE_NO_AUTH : STORE_PERMANENT_ERROR;
    rejection->znode = one_in(4) ? tree_get_znode(MOUNT_REGISTRY_PATH) : choose_active_znode();
    rejection->includes_descendants = one_in(2);
    rejection->op_kinds = RANDOM_ELEMENT(op_kinds);
    TRACE("zk", "reads of /%s%s fail until %" PRId64, rejection->znode->path,
          rejection->includes_descendants ? "/**" : "", rejection->end_us / MS);
}

static void exhaust_quota(struct host *)
{
    bool is_count = one_in(2);
    int64_t *end_us = is_count ? &rejections.count_quota_end_us : &rejections.byte_quota_end_us;
    *end_us = max_int64(*end_us, begin_rejection());
    TRACE("zk", "the %s quota is reached until %" PRId64, is_count ? "count" : "byte",
          *end_us / MS);
}

/* The servers are reconfigured, and each client gets the new timeout when it next connects. */
static void change_timeout_limits(struct host *host)
{
    /* A lease needs two ticks, and heartbeats that are slow compared with a round trip. */
    int64_t min_timeout_us = max_int64(max_int64(2 * ensemble.tick_us, ensemble.timeout_us / 4),
                                       250 * ensemble.latency_us);
    bool is_raised = ensemble.max_timeout_us < ensemble.timeout_us && !one_in(4);
    ensemble.max_timeout_us =
        is_raised ? ensemble.timeout_us
                  : random_between(min_timeout_us / MS, ensemble.timeout_us / MS) * MS;
    ensemble.min_timeout_us = is_raised && one_in(2) ? ensemble.timeout_us : 0;
    TRACE("zk", "session timeouts are from %" PRId64 " to %" PRId64 " ms",
          ensemble.min_timeout_us / MS, ensemble.max_timeout_us / MS);
    if (one_in(2))
        drop_connection(host);
    else
        lose_quorum(host);
}

/* Delays the requests of `host` until after its session has expired, when other mounts may have
 * taken over its work. */
static void delay_writes_past_expiry(struct host *host)
{
    struct link *link = host->client.link;
    if (!link)
        return;
    int64_t expiry_delay_us = ensemble.timeout_us + 2 * ensemble.tick_us;
    int64_t write_delay_us = expiry_delay_us + random_log_uniform(MS, ensemble.timeout_us);
    extend_fault_window(write_delay_us);
    client_block(&host->client, expiry_delay_us, 0);
    link->outbound_blocked_until_us =
        max_int64(link->outbound_blocked_until_us, simulation.now_us + write_delay_us);
    link->outlives_session = true;
}

static void (*const kinds[])(struct host *host) = {
    reset_client,
    drop_connection,
    blackhole_link,
    cut_link,
    delay_requests_and_reset,
    freeze_host,
    crash_host,
    unmount_host,
    stall_server,
    partition_server,
    lose_quorum,
    delay_writes_past_expiry,
    change_timeout_limits,
    exhaust_quota,
    reject_reads,
};

static void inject_fault(struct timer *timer)
{
    struct host *host = faults.target ? faults.target : random_host();
    faults.target = nullptr;
    if (host->runtime) {
        size_t kind;
        do
            kind = random_below(COUNT_OF(kinds));
        while (!(faults.kinds >> kind & 1));
        extend_fault_window(0);
        kinds[kind](host);
        faults.injected_count++;
    }
    if (--faults.remaining_count > 0)
        schedule_event(timer, simulation.now_us + random_log_uniform(16 * ensemble.latency_us,
                                                                     2 * ensemble.timeout_us));
}

void faults_end_session(struct host *host)
{
    if (host->runtime)
        (one_in(2) ? crash_host : delay_writes_past_expiry)(host);
}

void faults_on_batch(struct client *client)
{
    if (faults.remaining_count <= 0 || !one_in(faults.batch_odds))
        return;
    faults.target = CONTAINER_OF(client, struct host, client);
    schedule_event(&faults.injection_timer,
                   simulation.now_us + random_log_uniform(1, 2 * ensemble.latency_us));
}

void faults_allow(int count)
{
    faults.remaining_count = count;
    faults.target = nullptr;
    if (count)
        schedule_event(&faults.injection_timer,
                       simulation.now_us + random_between(0, 400 * ensemble.latency_us));
    else
        cancel_event(&faults.injection_timer);
}

void faults_begin(void)
{
    faults.remaining_count = 0;
    faults.injection_timer = (struct timer){.on_expire = inject_fault};
    faults.batch_odds = (size_t)random_log_uniform(8, 128);
    faults.kinds = 0;
    for (int64_t count = random_between(1, 6); count; count--)
        faults.kinds |= 1U << random_below(COUNT_OF(kinds));
}

void faults_record_coverage(void)
{
    coverage_record(GOAL_FAILED_READ, rejections.has_rejected_read);
    coverage_record(GOAL_FAILED_MOUNT_LISTING, rejections.has_rejected_mount_listing);
    coverage_record(GOAL_QUOTA_REJECTION, rejections.has_rejected_write);
    coverage_record(GOAL_SHORTER_TIMEOUT, ensemble.has_shortened_timeout);
    coverage_record(GOAL_LONGER_TIMEOUT, ensemble.has_lengthened_timeout);
    coverage_record(GOAL_EXPIRED_SESSION_WRITE, ensemble.has_expired_session_write);
}

uint64_t faults_get_injected_count(void)
{
    return faults.injected_count;
}
