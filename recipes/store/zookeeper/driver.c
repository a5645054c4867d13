#include "recipes/store/zookeeper/driver.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "recipes/store/zookeeper/connection.h"
#include "recipes/store/zookeeper/connector.h"
#include "recipes/store/zookeeper/pipeline.h"

struct zookeeper_store {
    struct store store;
    struct connector connector;
    struct ev_loop *loop;
    struct ev_prepare prepare_watcher;
    /* Ends the loop's sleep at `wakeup_deadline_ms`, so that the store's timers run. */
    struct ev_timer wakeup_timer;
    int64_t wakeup_deadline_ms;
};

static struct connector *get_connector(struct store *store)
{
    return &CONTAINER_OF(store, struct zookeeper_store, store)->connector;
}

static void schedule_wakeup(struct zookeeper_store *zookeeper)
{
    struct ev_timer *timer = &zookeeper->wakeup_timer;
    int64_t deadline_ms = store_get_next_deadline(&zookeeper->store);
    /* An early wakeup costs less than moving the timer in every iteration of the loop. */
    if (deadline_ms == NO_DEADLINE ||
        (ev_is_active(timer) && zookeeper->wakeup_deadline_ms <= deadline_ms))
        return;
    zookeeper->wakeup_deadline_ms = deadline_ms;
    ev_timer_stop(zookeeper->loop, timer);
    ev_now_update(zookeeper->loop);
    ev_timer_set(timer, (double)(deadline_ms - store_get_time_ms(&zookeeper->store)) / 1000, 0);
    ev_timer_start(zookeeper->loop, timer);
}

/* Runs before each sleep of the loop, and so outside every callback of the client library. */
static void on_prepare(struct ev_loop *, struct ev_prepare *watcher, int)
{
    struct zookeeper_store *zookeeper =
        CONTAINER_OF(watcher, struct zookeeper_store, prepare_watcher);
    struct connection *connection = &zookeeper->connector.connection;
    do {
        if (connection->failure_reason)
            connector_handle_failure(&zookeeper->connector);
        store_run_due(&zookeeper->store);
        connection_flush(connection);
    } while (connection->failure_reason);
    schedule_wakeup(zookeeper);
}

/* on_prepare() does the work. */
static void on_wakeup(struct ev_loop *, struct ev_timer *, int)
{
}

static void send_batch(struct store *store, struct batch *batch)
{
    pipeline_send_batch(&get_connector(store)->connection, batch);
}

static int64_t get_boot_time_ms(struct store *)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

static uint64_t get_random(struct store *)
{
    uint64_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}

static void renew_session(struct store *store)
{
    connector_renew_session(get_connector(store));
}

struct store *zookeeper_store_open(struct ev_loop *loop, const struct zookeeper_config *config)
{
    static const struct store_driver driver = {
        .send = send_batch,
        .get_time_ms = get_boot_time_ms,
        .get_random = get_random,
        .renew_session = renew_session,
    };
    assert(config->server_count && config->root[0] == '/');
    zoo_set_debug_level(config->library_log ? ZOO_LOG_LEVEL_INFO : (ZooLogLevel)0);

    struct zookeeper_store *zookeeper = xcalloc(1, sizeof *zookeeper);
    struct store *store = &zookeeper->store;
    *store = (struct store){.driver = &driver,
                            .timeout_ms = config->timeout_ms,
                            .disconnected_since_ms = get_boot_time_ms(store)};
    zookeeper->loop = loop;
    ev_init(&zookeeper->wakeup_timer, on_wakeup);
    ev_prepare_init(&zookeeper->prepare_watcher, on_prepare);
    ev_prepare_start(loop, &zookeeper->prepare_watcher);
    connector_start(&zookeeper->connector, loop, store, config);
    return store;
}

void zookeeper_store_describe(struct store *store, struct byte_buffer *status)
{
    const struct connector *connector = get_connector(store);
    struct connection_stats stats = connection_get_stats(&connector->connection);
    buffer_printf(status, "server %s\nroot %s\nsession %016" PRIx64 "\n",
                  store->is_connected ? connector->address : "-", connector->config->root,
                  store->session);
    buffer_printf(status, "session_timeout_ms %" PRId64 "\n", store->timeout_ms);
    if (connector->error_message)
        buffer_printf(status, "problem %s\n", connector->error_message);
    buffer_printf(status, "connections %" PRIu64 "\nsessions %" PRIu64 "\n",
                  connector->connection_count, connector->session_count);
    buffer_printf(status, "requests %" PRIu64 "\ntransactions %" PRIu64 "\n", stats.request_count,
                  stats.transaction_count);
    buffer_printf(status, "heartbeats %" PRIu64 "\n", stats.heartbeat_count);
    buffer_printf(status, "bytes_sent %" PRIu64 "\nbytes_received %" PRIu64 "\n", stats.bytes_sent,
                  stats.bytes_received);
}

void zookeeper_store_close(struct store *store, bool end_session)
{
    struct zookeeper_store *zookeeper = CONTAINER_OF(store, struct zookeeper_store, store);
    ev_prepare_stop(zookeeper->loop, &zookeeper->prepare_watcher);
    ev_timer_stop(zookeeper->loop, &zookeeper->wakeup_timer);
    connector_stop(&zookeeper->connector, end_session);
}

void zookeeper_store_free(struct store *store)
{
    struct zookeeper_store *zookeeper = CONTAINER_OF(store, struct zookeeper_store, store);
    connector_free(&zookeeper->connector);
    free(zookeeper);
}
