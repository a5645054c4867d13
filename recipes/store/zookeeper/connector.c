#include "recipes/store/zookeeper/connector.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#include "recipes/store/zookeeper/connection.h"

/* Each pass over all addresses adds this to the delay before the next pass. */
constexpr int64_t RETRY_DELAY_STEP_MS = 10;
/* That delay is at most the session timeout divided by this. */
constexpr int64_t MAX_RETRY_DELAY_DIVISOR = 20;
constexpr int64_t MIN_RESOLVE_INTERVAL_MS = 1000;
/* How long the first connection is tried: if no server is reachable, and at least if one is. */
constexpr int64_t UNREACHABLE_TIMEOUT_MS = 1000;
constexpr int64_t MIN_FIRST_CONNECTION_TIMEOUT_MS = 10'000;
/* Sessions that open without a delay: in general, and as probes that a lease waits for. */
constexpr unsigned SESSION_BURST_COUNT = 3;
constexpr unsigned URGENT_PROBE_BURST_COUNT = 64;

static void log_message(const struct connector *connector, const char *pattern, ...)
    PRINTF_LIKE(2, 3);
static void log_message(const struct connector *connector, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    AUTO_FREE char *message = xvasprintf(pattern, arguments);
    va_end(arguments);
    connector->config->log(connector->config->context, message);
}

static bool has_ever_connected(const struct connector *connector)
{
    return connector->session_count != 0;
}

static int64_t get_outage_duration_ms(const struct connector *connector)
{
    return store_get_time_ms(connector->store) - connector->store->disconnected_since_ms;
}

static bool is_long_outage(const struct connector *connector)
{
    return get_outage_duration_ms(connector) > connector->store->timeout_ms;
}

static void fail_first_connection(struct connector *connector, const char *message)
{
    assert(!has_ever_connected(connector));
    connector->is_stopped = true;
    connector->config->on_refused(connector->config->context, message);
}

/* `message` may be nullptr. Before the first connection it is not logged: `on_refused` gets it. */
static void set_error_message(struct connector *connector, const char *message)
{
    if (message && has_ever_connected(connector) &&
        (!connector->error_message || strcmp(connector->error_message, message) != 0))
        log_message(connector, "%s", message);
    free(connector->error_message);
    connector->error_message = message ? xstrdup(message) : nullptr;
}

/* Starting an attempt. */

/* A request to resume a session renews it on the server even if the response is lost. So in two
 * cases a probe must get a response from the same address first:
 * - In a long outage the link may work in one direction only. Each attempt would then keep the
 *   session alive, and its shards would never be reassigned.
 * - While there is a lease, the server may grant a shorter timeout, and the session would then
 *   expire before the lease. */
static bool needs_probe(const struct connector *connector)
{
    return connector->session.client_id && !connector->has_probe_succeeded &&
           (is_long_outage(connector) || connector->store->timeout_listener);
}

static int64_t get_earliest_attempt_ms(const struct connector *connector)
{
    int64_t timeout_ms = connector->store->timeout_ms;
    if (!connector->session.client_id)
        return session_backoff_get_deadline(&connector->session_backoff, SESSION_BURST_COUNT,
                                            timeout_ms / 2);
    if (!needs_probe(connector))
        return 0;
    if (is_long_outage(connector))
        return session_backoff_get_deadline(&connector->probe_backoff, SESSION_BURST_COUNT,
                                            timeout_ms / 2);
    return session_backoff_get_deadline(&connector->probe_backoff, URGENT_PROBE_BURST_COUNT,
                                        timeout_ms / MAX_RETRY_DELAY_DIVISOR);
}

static void on_attempt_timer(struct timer *timer)
{
    struct connector *connector = CONTAINER_OF(timer, struct connector, attempt_timer);
    const struct resolver *resolver = &connector->resolver;
    int64_t earliest_ms = get_earliest_attempt_ms(connector);
    if (earliest_ms > store_get_time_ms(connector->store)) {
        timer_set(connector->store, timer, earliest_ms);
        return;
    }
    if (!connector->has_probe_succeeded) {
        free(connector->address);
        size_t index = connector->address_index % resolver->address_count;
        connector->address = xstrdup(resolver->addresses[index].address);
    }
    bool has_session = connector->session.client_id != 0;
    connector->is_probing = needs_probe(connector);
    connector->has_probe_succeeded = false;
    int64_t timeout_ms = connector->config->timeout_ms;
    if (has_session)
        timeout_ms = MIN(timeout_ms, connector->store->timeout_ms);
    connection_open(&connector->connection, connector->address,
                    has_session && !connector->is_probing ? &connector->session : nullptr,
                    timeout_ms);
}

static void on_resolved(struct resolver *resolver)
{
    struct connector *connector = CONTAINER_OF(resolver, struct connector, resolver);
    connector->resolved_at_ms = store_get_time_ms(connector->store);
    if (connector->address || connector->is_stopped)
        return;
    if (resolver->address_count) {
        timer_set(connector->store, &connector->attempt_timer, 0);
    } else {
        AUTO_FREE char *message = xasprintf("%s; check the server list", resolver->failure);
        fail_first_connection(connector, message);
    }
}

/* Diagnosing addresses. */

static void on_diagnosis_complete(struct diagnosis *diagnosis, enum diagnosis_result result)
{
    struct connector *connector = CONTAINER_OF(diagnosis, struct connector, diagnosis);
    bool is_unusable = result == DIAGNOSIS_TLS || result == DIAGNOSIS_OTHER_PROTOCOL;
    if (result == DIAGNOSIS_INCONCLUSIVE || (connector->unusable_count && !is_unusable))
        return;
    free(connector->diagnosis_message);
    connector->diagnosis_message = diagnosis_format_result(result, diagnosis->address);
    connector->unusable_count += is_unusable;
    if (connector->unusable_count >= connector->resolver.address_count)
        set_error_message(connector, connector->diagnosis_message);
}

/* Each address is diagnosed once in an outage, after an attempt has failed on all of them. */
static void diagnose_next_address(struct connector *connector)
{
    const struct resolver *resolver = &connector->resolver;
    bool is_due =
        has_ever_connected(connector) ? is_long_outage(connector) : connector->was_server_reachable;
    if (is_due && connector->failed_attempt_count >= resolver->address_count &&
        !connector->diagnosis.address && connector->diagnosed_count < resolver->address_count)
        diagnosis_start(&connector->diagnosis,
                        resolver->addresses[connector->diagnosed_count++].address);
}

static void reset_diagnosis(struct connector *connector)
{
    diagnosis_cancel(&connector->diagnosis);
    connector->diagnosed_count = connector->unusable_count = 0;
    free(connector->diagnosis_message);
    connector->diagnosis_message = nullptr;
}

/* Completing an attempt. */

static void on_established(struct connection *connection)
{
    struct connector *connector = CONTAINER_OF(connection, struct connector, connection);
    struct store *store = connector->store;
    if (connector->is_probing) {
        session_backoff_record(&connector->probe_backoff, store_get_time_ms(store));
    } else if (!connector->session.client_id) {
        session_backoff_record(&connector->session_backoff, store_get_time_ms(store));
        connector->session = *zoo_client_id(connection->handle);
    }
    store_report_timeout(store, (uint64_t)connector->session.client_id,
                         zoo_recv_timeout(connection->handle));
    connector->has_probe_succeeded = connector->is_probing;
    if (connector->is_probing)
        connection_fail(connection, "the probe is complete");
    else
        root_check_start(&connector->root_check);
}

static void on_root_checked(struct root_check *check, const char *error_message)
{
    struct connector *connector = CONTAINER_OF(check, struct connector, root_check);
    reset_diagnosis(connector);
    set_error_message(connector, error_message);
    if (error_message) {
        connection_fail(&connector->connection, "the root znode cannot be used");
        return;
    }
    uint64_t session = (uint64_t)connector->session.client_id;
    bool is_new_session = session != connector->store->session;
    int timeout_ms = zoo_recv_timeout(connector->connection.handle);
    connector->session_count += is_new_session;
    connector->connection_count++;
    connector->failed_attempt_count = 0;
    log_message(connector, "connected to %s, %s session %016" PRIx64 " with a timeout of %d ms",
                connector->address, is_new_session ? "in the new" : "resuming", session,
                timeout_ms);
    store_report_connected(connector->store, session, timeout_ms);
}

/* Handling a failure. */

static void disconnect(struct connector *connector, bool end_session)
{
    struct connection *connection = &connector->connection;
    struct store *store = connector->store;
    int64_t since_ms =
        connection->has_timed_out ? connection->last_received_ms : store_get_time_ms(store);
    struct batch *in_flight_batches = connection_close(connection, end_session);
    if (store->is_connected) {
        store_report_disconnected(store, in_flight_batches, since_ms);
        return;
    }
    /* They are the root check's, which the next connection starts again. */
    struct batch *batch, *next;
    DL_FOREACH_SAFE (in_flight_batches, batch, next)
        batch_free(batch);
    bool has_migration_progressed = root_check_cancel(&connector->root_check);
    /* The time that a migration takes does not count towards the first connection's timeout. */
    if (has_migration_progressed && !has_ever_connected(connector))
        store->disconnected_since_ms = store_get_time_ms(store);
}

static bool has_first_connection_timed_out(const struct connector *connector)
{
    int64_t timeout_ms = connector->was_server_reachable
                             ? MAX(connector->config->timeout_ms, MIN_FIRST_CONNECTION_TIMEOUT_MS)
                             : UNREACHABLE_TIMEOUT_MS;
    return !has_ever_connected(connector) &&
           connector->failed_attempt_count >= connector->resolver.address_count &&
           get_outage_duration_ms(connector) > timeout_ms;
}

/* There is a delay only after each complete pass over the addresses. */
static int64_t get_retry_delay_ms(const struct connector *connector)
{
    size_t retry_count = connector->failed_attempt_count - 1;
    size_t address_count = connector->resolver.address_count;
    if (!retry_count || retry_count % address_count)
        return 0;
    return MIN((int64_t)(retry_count / address_count) * RETRY_DELAY_STEP_MS,
               connector->store->timeout_ms / MAX_RETRY_DELAY_DIVISOR);
}

static const char *describe_authentication_failure(const struct zookeeper_config *config)
{
    if (config->auth)
        return "ZooKeeper does not accept auth_file, and requires another authentication scheme, "
               "such as SASL, which coordfs does not support; enable the digest scheme on the "
               "server";
    return "ZooKeeper requires authentication; give -o auth_file=FILE if it accepts the digest "
           "scheme, as coordfs does not support SASL";
}

static char *describe_timeout(const struct connector *connector, const char *failure_reason)
{
    if (connector->diagnosis_message)
        return xasprintf("cannot connect to ZooKeeper: %s", connector->diagnosis_message);
    if (connector->connection.pipeline.window_size)
        return xasprintf("ZooKeeper at %s throttles requests; reduce its load, or raise "
                         "zookeeper.throttled_op_wait_time",
                         connector->address);
    return xasprintf("cannot connect to ZooKeeper at %s (%s); check that the servers are running "
                     "and have a quorum",
                     connector->address, failure_reason);
}

void connector_handle_failure(struct connector *connector)
{
    const struct connection *connection = &connector->connection;
    struct store *store = connector->store;
    const char *failure_reason = connection->failure_reason;
    assert(failure_reason);
    if (connection->has_authentication_failed)
        set_error_message(connector, describe_authentication_failure(connector->config));
    bool is_fatal = connector->error_message && !has_ever_connected(connector);
    if (store->is_connected)
        log_message(connector, "lost the connection to %s: %s", connector->address, failure_reason);
    if (connection->has_session_expired) {
        log_message(connector, "session %016" PRIx64 " has expired",
                    (uint64_t)connector->session.client_id);
        connector->session.client_id = 0;
    }
    connector->was_server_reachable |= connection->is_tcp_connected || connection->has_timed_out;
    disconnect(connector, is_fatal);

    int64_t now_ms = store_get_time_ms(store);
    /* In both cases the address has just responded. */
    if (connection->has_session_expired || connector->has_probe_succeeded) {
        timer_set(store, &connector->attempt_timer, now_ms);
        return;
    }
    connector->address_index++;
    connector->failed_attempt_count++;
    if (is_fatal) {
        fail_first_connection(connector, connector->error_message);
    } else if (has_first_connection_timed_out(connector)) {
        AUTO_FREE char *message = describe_timeout(connector, failure_reason);
        fail_first_connection(connector, message);
    } else {
        timer_set(store, &connector->attempt_timer, now_ms + get_retry_delay_ms(connector));
        diagnose_next_address(connector);
        if (now_ms - connector->resolved_at_ms > MIN_RESOLVE_INTERVAL_MS)
            resolver_start(&connector->resolver);
    }
}

void connector_renew_session(struct connector *connector)
{
    connector->session.client_id = 0;
    if (connector->connection.handle)
        connection_fail(&connector->connection, "a new session is needed");
}

void connector_start(struct connector *connector, struct ev_loop *loop, struct store *store,
                     const struct zookeeper_config *config)
{
    *connector = (struct connector){
        .store = store,
        .config = config,
        .connection = {.loop = loop,
                       .store = store,
                       .config = config,
                       .on_established = on_established},
        .resolver = {.loop = loop, .config = config, .on_complete = on_resolved},
        .diagnosis = {.loop = loop, .store = store, .on_complete = on_diagnosis_complete},
        .attempt_timer.on_expire = on_attempt_timer,
        /* Spreads the mounts that share a server list over its servers. */
        .address_index = (uint32_t)store_get_random(store),
    };
    root_check_init(&connector->root_check, &connector->connection, on_root_checked);
    resolver_start(&connector->resolver);
}

void connector_stop(struct connector *connector, bool end_session)
{
    connector->is_stopped = true;
    timer_stop(connector->store, &connector->attempt_timer);
    reset_diagnosis(connector);
    if (connector->connection.handle)
        disconnect(connector, end_session);
}

void connector_free(struct connector *connector)
{
    assert(connector->is_stopped && !connector->connection.handle);
    resolver_free(&connector->resolver);
    free(connector->address);
    free(connector->error_message);
}
