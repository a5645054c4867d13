/* Models replication, session expiry, elections and server faults. Connections are in link.c. */
#include "tests/sim/model/ensemble.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#include "tests/sim/model/link.h"

struct ensemble ensemble;

int64_t random_network_delay(void)
{
    return random_between(0, one_in(16) ? 8 * ensemble.latency_us : ensemble.latency_us);
}

static ptrdiff_t get_server_index(const struct server *server)
{
    return server - ensemble.servers;
}

static int64_t next_multiple(int64_t time_us, int64_t period_us)
{
    return (time_us / period_us + 1) * period_us;
}

/* Replication. */

void server_apply_to(struct server *server, int64_t zxid)
{
    server->applied_zxid = max_int64(server->applied_zxid, zxid);
    struct link *link;
    for (; server->log_position < tree.log_length; server->log_position++) {
        const struct change *change = &tree.log[server->log_position];
        if (change->zxid > zxid)
            break;
        LL_FOREACH (ensemble.links, link)
            if (link->server == server)
                link_fire_watches(link, change);
    }
    LL_FOREACH (ensemble.links, link)
        if (link->server == server)
            link_resume(link);
}

static void replicate(struct server *server)
{
    if (server == ensemble.leader) {
        server_apply_to(server, tree.zxid);
    } else if (!server->apply_timer.prev && server->applied_zxid < tree.zxid) {
        server->applying_zxid = tree.zxid;
        schedule_event(&server->apply_timer,
                       simulation.now_us + random_between(0, ensemble.lag_us));
    }
}

static void on_apply_timer(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, apply_timer);
    if (server->is_partitioned)
        return;
    if (server->stalled_until_us > simulation.now_us) {
        schedule_event(timer, server->stalled_until_us);
        return;
    }
    server_apply_to(server, server->applying_zxid);
    replicate(server);
}

void ensemble_publish_commit(size_t log_position)
{
    for (size_t i = 0; i < SERVER_COUNT; i++)
        replicate(&ensemble.servers[i]);
    if (ensemble.on_commit && log_position < tree.log_length)
        ensemble.on_commit(log_position);
}

void ensemble_execute(struct batch *batch)
{
    for (struct op *op = batch->ops; op; op = get_next_request(op)) {
        size_t log_position = tree.log_length;
        if (op_is_write(op))
            tree_commit(op, 0);
        else
            tree_read(op, tree.zxid);
        trace_request("external", op);
        ensemble_publish_commit(log_position);
    }
}

/* Sessions. */

int64_t ensemble_negotiate_timeout(int64_t requested_timeout_us)
{
    return max_int64(ensemble.min_timeout_us,
                     min_int64(requested_timeout_us, ensemble.max_timeout_us));
}

static void schedule_expiry(struct session *session, int64_t timeout_us)
{
    session->expiry_us = next_multiple(simulation.now_us + timeout_us, ensemble.tick_us);
    schedule_event_if_earlier(&session->expiry_timer, session->expiry_us);
}

void session_refresh(struct session *session)
{
    schedule_expiry(session, session->timeout_us);
}

void session_touch(struct session *session, struct server *server)
{
    if (server == ensemble.leader) {
        session_refresh(session);
    } else {
        session->touched_by = server;
        schedule_event_if_earlier(&server->ping_timer,
                                  next_multiple(simulation.now_us, ensemble.tick_us / 2));
    }
}

static void reply_to_leader_ping(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, ping_timer);
    if (server->stalled_until_us > simulation.now_us) {
        schedule_event(timer, server->stalled_until_us);
        return;
    }
    struct session *session;
    LL_FOREACH (ensemble.sessions, session) {
        if (session->touched_by != server)
            continue;
        session->touched_by = nullptr;
        if (session->is_alive && !server->is_partitioned)
            session_refresh(session);
    }
}

struct session *get_session(uint64_t id)
{
    struct session *session;
    LL_SEARCH_SCALAR(ensemble.sessions, session, id, id);
    REQUIRE(session, "a mount names the session %" PRIx64 ", which never existed", id);
    return session;
}

void session_end(struct session *session)
{
    TRACE("zk", "session %" PRIx64 " ends", session->id);
    session->is_alive = false;
    cancel_event(&session->expiry_timer);
    size_t log_position = tree.log_length;
    tree_close_session(session->id);
    if (ensemble.on_session_end)
        ensemble.on_session_end(session);
    ensemble_publish_commit(log_position);
    if (session->link)
        link_end_at(session->link, tree.zxid);
}

static void on_expiry_timer(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, expiry_timer);
    if (session->expiry_us > simulation.now_us)
        schedule_event(timer, session->expiry_us);
    else if (ensemble.leader)
        session_end(session);
}

struct session *session_new(const struct server *server, int64_t timeout_us)
{
    struct session *session = xcalloc(1, sizeof *session);
    /* As in ZooKeeper, the top byte identifies the server, so session ids are not monotonic. */
    session->id = (uint64_t)(get_server_index(server) * 100 + 1) << 56 | ++ensemble.session_count;
    session->is_alive = true;
    session->timeout_us = session->initial_timeout_us = timeout_us;
    session->expiry_timer.on_expire = on_expiry_timer;
    LL_PREPEND(ensemble.sessions, session);
    tree.zxid++;
    return session;
}

/* Faults. */

static void stop_serving(struct server *server)
{
    if (server->is_deposed)
        ensemble.deposed_until_us = simulation.now_us;
    server->is_serving = server->is_deposed = false;
    struct link *link;
    LL_FOREACH (ensemble.links, link)
        if (link->server == server)
            link_break(link);
}

static void on_sync_limit(struct timer *timer)
{
    stop_serving(CONTAINER_OF(timer, struct server, sync_limit_timer));
}

static void rejoin_ensemble(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, rejoin_timer);
    TRACE("zk", "server %td rejoins", get_server_index(server));
    cancel_event(&server->sync_limit_timer);
    stop_serving(server);
    server->is_partitioned = false;
    server->is_serving = ensemble.leader != nullptr;
    server_apply_to(server, tree.zxid);
}

static void elect_leader(struct timer *)
{
    do
        ensemble.leader = &RANDOM_ELEMENT(ensemble.servers);
    while (ensemble.leader->is_partitioned);
    TRACE("zk", "server %td is elected", get_server_index(ensemble.leader));
    for (size_t i = 0; i < SERVER_COUNT; i++) {
        struct server *server = &ensemble.servers[i];
        if (server->is_partitioned)
            continue;
        server->is_serving = true;
        server->stalled_until_us = 0;
        server_apply_to(server, tree.zxid);
    }
    /* A new leader restarts the timeout of every session. */
    struct session *session;
    LL_FOREACH (ensemble.sessions, session)
        if (session->is_alive)
            schedule_expiry(session, session->initial_timeout_us);
}

void ensemble_lose_quorum(int64_t duration_us)
{
    TRACE("zk", "no leader for %" PRId64 " ms", duration_us / MS);
    ensemble.leader = nullptr;
    for (size_t i = 0; i < SERVER_COUNT; i++)
        if (!ensemble.servers[i].is_partitioned)
            stop_serving(&ensemble.servers[i]);
    schedule_event(&ensemble.election_timer, simulation.now_us + duration_us);
}

void server_stall(struct server *server, int64_t duration_us)
{
    if (server == ensemble.leader)
        return;
    TRACE("zk", "server %td lags for %" PRId64 " ms", get_server_index(server), duration_us / MS);
    server->stalled_until_us =
        simulation.now_us + min_int64(duration_us, SYNC_LIMIT_TICKS * ensemble.tick_us);
}

void server_partition(struct server *server, int64_t duration_us, int64_t election_us)
{
    for (size_t i = 0; i < SERVER_COUNT; i++)
        if (ensemble.servers[i].is_partitioned)
            return;
    TRACE("zk", "server %td is partitioned for %" PRId64 " ms", get_server_index(server),
          duration_us / MS);
    server->is_partitioned = true;
    schedule_event(&server->sync_limit_timer,
                   simulation.now_us + SYNC_LIMIT_TICKS * ensemble.tick_us);
    schedule_event(&server->rejoin_timer, simulation.now_us + duration_us);
    if (server == ensemble.leader) {
        server->is_deposed = true;
        ensemble.deposed_until_us = NO_DEADLINE;
        ensemble_lose_quorum(election_us);
    }
}

bool ensemble_is_healthy(void)
{
    for (size_t i = 0; i < SERVER_COUNT; i++)
        if (ensemble.servers[i].is_partitioned ||
            ensemble.servers[i].stalled_until_us > simulation.now_us)
            return false;
    return ensemble.leader != nullptr;
}

void ensemble_begin(int64_t timeout_us, int64_t tick_us, int64_t latency_us, int64_t lag_us)
{
    tree_begin();
    ensemble = (struct ensemble){.timeout_us = timeout_us,
                                 .tick_us = tick_us,
                                 .latency_us = latency_us,
                                 .lag_us = lag_us,
                                 .max_timeout_us = timeout_us,
                                 .election_timer.on_expire = elect_leader};
    for (size_t i = 0; i < SERVER_COUNT; i++)
        ensemble.servers[i] = (struct server){.apply_timer.on_expire = on_apply_timer,
                                              .ping_timer.on_expire = reply_to_leader_ping,
                                              .sync_limit_timer.on_expire = on_sync_limit,
                                              .rejoin_timer.on_expire = rejoin_ensemble};
    elect_leader(&ensemble.election_timer);
}

void ensemble_end(void)
{
    while (simulation.event_queue.timers)
        cancel_event(simulation.event_queue.timers);
    struct link *link, *next_link;
    LL_FOREACH_SAFE (ensemble.links, link, next_link)
        link_free(link);
    struct session *session, *next_session;
    LL_FOREACH_SAFE (ensemble.sessions, session, next_session)
        free(session);
    tree_end();
}
