#include "recipes/store/zookeeper/connection.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "recipes/store/zookeeper/pipeline.h"
#include "recipes/store/zookeeper/resolver.h"

/* The handshake may take the session timeout divided by this, but at least the minimum. */
constexpr int64_t HANDSHAKE_TIMEOUT_DIVISOR = 6;
constexpr int64_t MIN_HANDSHAKE_TIMEOUT_MS = 500;

/* The library's log callback has no context argument. */
static const struct zookeeper_config *logging_config;

static void log_library_message(const char *message)
{
    logging_config->log(logging_config->context, message);
}

static void set_tcp_option(int socket_fd, int option, int value)
{
    setsockopt(socket_fd, IPPROTO_TCP, option, &value, sizeof value);
}

static bool has_socket(const struct connection *connection)
{
    return ev_is_active(&connection->socket_watcher);
}

static void fail_with_timeout(struct connection *connection)
{
    connection->has_timed_out = true;
    connection_fail(connection, "no response");
}

/* The library's own timeout is not enough: a follower that is cut off from its leader still
 * responds to pings, but not to requests. */
static void on_response_timeout(struct timer *timer)
{
    fail_with_timeout(CONTAINER_OF(timer, struct connection, response_timer));
}

/* `code` is what zookeeper_process() or zookeeper_interest() has just returned. */
static void handle_library_result(struct connection *connection, int code)
{
    if (zoo_state(connection->handle) == ZOO_EXPIRED_SESSION_STATE) {
        connection->has_session_expired = true;
        connection_fail(connection, "the session expired");
    } else if (zoo_state(connection->handle) == ZOO_AUTH_FAILED_STATE) {
        connection_check_response_code(connection, ZAUTHFAILED);
    } else if (code == ZOPERATIONTIMEOUT) {
        fail_with_timeout(connection);
    } else if (code != ZOK && code != ZNOTHING) {
        connection_fail(connection, connection->is_tcp_connected
                                        ? "the server closed the connection"
                                        : strerror(errno));
    }
}

static void on_watch_event(zhandle_t *handle, int type, int state, const char *path, void *context)
{
    struct connection *connection = context;
    if (connection->failure_reason)
        return;
    if (type != ZOO_SESSION_EVENT) {
        size_t root_length = strlen(connection->config->root);
        if (connection->store->is_connected && strlen(path) > root_length)
            store_report_change(connection->store, path + root_length + 1, type == ZOO_CHILD_EVENT);
    } else if (state == ZOO_CONNECTED_STATE && handle == connection->handle) {
        connection->is_established = true;
        timer_stop(connection->store, &connection->response_timer);
        connection->on_established(connection);
    }
}

static void handle_connect_result(struct connection *connection)
{
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(connection->socket_watcher.fd, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error)
        connection_fail(connection, strerror(error));
    connection->is_tcp_connected = !error;
}

static void on_socket_ready(struct ev_loop *, struct ev_io *watcher, int events)
{
    struct connection *connection = CONTAINER_OF(watcher, struct connection, socket_watcher);
    if (!connection->is_tcp_connected)
        handle_connect_result(connection);
    connection->needs_flush |= (events & EV_WRITE) || !connection->is_established;
    int ready_events =
        (events & EV_READ ? ZOOKEEPER_READ : 0) | (events & EV_WRITE ? ZOOKEEPER_WRITE : 0);
    /* zookeeper_process() reads one response in each call. */
    while (!connection->failure_reason) {
        int code = zookeeper_process(connection->handle, ready_events);
        handle_library_result(connection, code);
        if (code != ZOK || !(ready_events & ZOOKEEPER_READ))
            break;
        connection->last_received_ms = store_get_time_ms(connection->store);
        if (!connection->in_flight_batches)
            break;
        ready_events = ZOOKEEPER_READ;
    }
}

/* zookeeper_interest() sends the ping. */
static void on_ping_timer(struct timer *timer)
{
    CONTAINER_OF(timer, struct connection, ping_timer)->needs_flush = true;
}

static void watch_socket(struct connection *connection, int library_fd, int interest)
{
    struct ev_io *watcher = &connection->socket_watcher;
    int events = EV_READ | (interest & ZOOKEEPER_WRITE ? EV_WRITE : 0);
    if (!has_socket(connection)) {
        fcntl(library_fd, F_SETFD, FD_CLOEXEC);
        watcher->fd = fcntl(library_fd, F_DUPFD_CLOEXEC, 0);
        if (watcher->fd < 0) {
            connection_fail(connection, strerror(errno));
            return;
        }
        /* The library writes each request in two parts. With TCP_CORK, all the requests of one
         * iteration of the loop are one packet, and wake the server once. */
        set_tcp_option(library_fd, TCP_CORK, 1);
    } else if ((watcher->events & (EV_READ | EV_WRITE)) == events) {
        return;
    }
    ev_io_stop(connection->loop, watcher);
    ev_io_set(watcher, watcher->fd, events);
    ev_io_start(connection->loop, watcher);
}

void connection_flush(struct connection *connection)
{
    if (!connection->handle || connection->failure_reason || !connection->needs_flush)
        return;
    connection->needs_flush = false;
    int library_fd, interest;
    struct timeval timeout;
    handle_library_result(connection,
                          zookeeper_interest(connection->handle, &library_fd, &interest, &timeout));
    if (connection->failure_reason)
        return;
    watch_socket(connection, library_fd, interest);
    /* Setting TCP_NODELAY transmits what TCP_CORK has queued. */
    set_tcp_option(library_fd, TCP_NODELAY, 1);
    int64_t timeout_ms = timeout.tv_sec * 1000 + timeout.tv_usec / 1000 + 1;
    timer_set(connection->store, &connection->ping_timer,
              store_get_time_ms(connection->store) + timeout_ms);
}

void connection_open(struct connection *connection, const char *address, const clientid_t *session,
                     int64_t timeout_ms)
{
    assert(!connection->handle && !connection->in_flight_batches);
    const struct zookeeper_config *config = connection->config;
    struct store *store = connection->store;
    connection->failure_reason = nullptr;
    connection->is_tcp_connected = connection->is_established = false;
    connection->has_session_expired = connection->has_timed_out = false;
    connection->has_authentication_failed = false;
    connection->needs_flush = true;
    connection->ping_timer.on_expire = on_ping_timer;
    connection->response_timer.on_expire = on_response_timeout;
    ev_init(&connection->socket_watcher, on_socket_ready);

    store->connect_started_ms = store_get_time_ms(store);
    /* The library accepts an IPv6 address only without its brackets. */
    const char *port;
    AUTO_FREE char *host = resolver_split_address(address, &port);
    AUTO_FREE char *library_address = xasprintf("%s:%s", host, port);
    logging_config = config;
    connection->handle = zookeeper_init2(library_address, on_watch_event, (int)timeout_ms, session,
                                         connection, 0, log_library_message);
    if (!connection->handle) {
        connection_fail(connection, strerror(errno));
        return;
    }
    zoo_set_servers_resolution_delay(connection->handle, -1);
    if (config->auth)
        zoo_add_auth(connection->handle, "digest", config->auth, (int)strlen(config->auth), nullptr,
                     nullptr);
    timer_set(store, &connection->response_timer,
              store_get_time_ms(store) +
                  MAX(timeout_ms / HANDSHAKE_TIMEOUT_DIVISOR, MIN_HANDSHAKE_TIMEOUT_MS));
}

struct connection_stats connection_get_stats(const struct connection *connection)
{
    struct connection_stats stats = connection->stats;
    struct tcp_info info = {};
    socklen_t size = sizeof info;
    if (has_socket(connection))
        getsockopt(connection->socket_watcher.fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    stats.bytes_sent += info.tcpi_bytes_sent;
    stats.bytes_received += info.tcpi_bytes_received;
    return stats;
}

static void close_socket(struct connection *connection, bool end_session)
{
    int socket_fd = connection->socket_watcher.fd;
    /* zookeeper_close() ends the session, unless its request cannot be sent. */
    if (end_session)
        set_tcp_option(socket_fd, TCP_CORK, 0);
    else
        shutdown(socket_fd, SHUT_RDWR);
    ev_io_stop(connection->loop, &connection->socket_watcher);
    close(socket_fd);
}

struct batch *connection_close(struct connection *connection, bool end_session)
{
    connection->stats = connection_get_stats(connection);
    if (has_socket(connection))
        close_socket(connection, end_session);
    timer_stop(connection->store, &connection->ping_timer);
    timer_stop(connection->store, &connection->response_timer);
    /* zookeeper_close() runs the callback of each request in flight, which must be ignored. */
    connection_fail(connection, "closed");
    zookeeper_close(connection->handle);
    pipeline_reset(connection);
    connection->handle = nullptr;
    connection->failure_reason = nullptr;

    struct batch *batches = connection->in_flight_batches;
    connection->in_flight_batches = nullptr;
    return batches;
}
