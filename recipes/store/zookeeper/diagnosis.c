#include "recipes/store/zookeeper/diagnosis.h"

#include <assert.h>
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "recipes/store/zookeeper/resolver.h"

constexpr int64_t RESPONSE_TIMEOUT_MS = 2000;
constexpr size_t RESPONSE_PREFIX_BYTES = 32;

/* Every server permits this command. The newline completes the header of a TLS record. */
static const char status_command[] = "srvr\n";
/* TLS 1.2 and 1.3, for any common kind of key. The handshake is never completed. */
static const char client_hello[] =
    /* record header */
    "\x16\x03\x01\x00\x6a"
    /* ClientHello, length, version */
    "\x01\x00\x00\x66\x03\x03"
    /* random */
    "0123456789abcdef0123456789abcdef"
    /* session id */
    "\x00"
    /* suites */
    "\x00\x10\x13\x01\x13\x02\x13\x03\xc0\x2b\xc0\x2c\xc0\x2f\xc0\x30\xcc\xa8"
    /* compression, length of the extensions */
    "\x01\x00\x00\x2d"
    /* supported_versions */
    "\x00\x2b\x00\x05\x04\x03\x04\x03\x03"
    /* supported_groups */
    "\x00\x0a\x00\x08\x00\x06\x00\x1d\x00\x17\x00\x18"
    /* signature_algorithms */
    "\x00\x0d\x00\x0e\x00\x0c\x04\x03\x05\x03\x08\x04\x08\x07\x08\x09\x04\x01"
    /* key_share, empty */
    "\x00\x33\x00\x02\x00\x00";

/* Each is sent on a new connection. Plain text is first, since a port may accept both. */
static const struct {
    const char *bytes;
    size_t length;
} requests[] = {{status_command, sizeof status_command - 1},
                {client_hello, sizeof client_hello - 1}};

enum diagnosis_result diagnosis_classify_response(const char *response, size_t length)
{
    static const struct {
        const char *prefix;
        enum diagnosis_result result;
    } prefixes[] = {
        {"Zookeeper version", DIAGNOSIS_INCONCLUSIVE},
        {"This ZooKeeper instance", DIAGNOSIS_INCONCLUSIVE},
        {"srvr is not executed", DIAGNOSIS_INCONCLUSIVE},
        {"\x15\x03", DIAGNOSIS_TLS},
        {"\x16\x03", DIAGNOSIS_TLS},
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (memcmp(response, prefixes[i].prefix, MIN(length, strlen(prefixes[i].prefix))) == 0)
            return prefixes[i].result;
    return DIAGNOSIS_OTHER_PROTOCOL;
}

char *diagnosis_format_result(enum diagnosis_result result, const char *address)
{
    static const char *const messages[] = {
        [DIAGNOSIS_CLOSES_CONNECTIONS] =
            "closes each connection without a response; check that it is the server's clientPort, "
            "that this host is within maxClientCnxns, and any proxy in between",
        [DIAGNOSIS_OTHER_PROTOCOL] =
            "does not use the ZooKeeper protocol; name the server's clientPort",
        [DIAGNOSIS_TLS] = "is a TLS port, and coordfs does not support TLS; name the server's "
                          "clientPort, or a tunnel to its secureClientPort",
    };
    assert(result != DIAGNOSIS_INCONCLUSIVE);
    return xasprintf("%s %s", address, messages[result]);
}

static void close_socket(struct diagnosis *diagnosis)
{
    timer_stop(diagnosis->store, &diagnosis->timer);
    if (!ev_is_active(&diagnosis->socket_watcher))
        return;
    ev_io_stop(diagnosis->loop, &diagnosis->socket_watcher);
    close(diagnosis->socket_watcher.fd);
}

void diagnosis_cancel(struct diagnosis *diagnosis)
{
    close_socket(diagnosis);
    free(diagnosis->address);
    diagnosis->address = nullptr;
}

static void complete_diagnosis(struct diagnosis *diagnosis, enum diagnosis_result result)
{
    diagnosis->on_complete(diagnosis, result);
    diagnosis_cancel(diagnosis);
}

/* Returns a socket that is connecting to `address`, or -1. */
static int connect_socket(const char *address)
{
    const char *port;
    AUTO_FREE char *host = resolver_split_address(address, &port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *results;
    if (getaddrinfo(host, port, &hints, &results) != 0)
        return -1;
    int socket_fd = socket(results->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (socket_fd >= 0 && connect(socket_fd, results->ai_addr, results->ai_addrlen) != 0 &&
        errno != EINPROGRESS) {
        close(socket_fd);
        socket_fd = -1;
    }
    freeaddrinfo(results);
    return socket_fd;
}

static void start_request(struct diagnosis *diagnosis)
{
    timer_set(diagnosis->store, &diagnosis->timer,
              store_get_time_ms(diagnosis->store) + RESPONSE_TIMEOUT_MS);
    int socket_fd = connect_socket(diagnosis->address);
    if (socket_fd < 0)
        return;
    ev_io_set(&diagnosis->socket_watcher, socket_fd, EV_WRITE);
    ev_io_start(diagnosis->loop, &diagnosis->socket_watcher);
}

/* `result` applies if no request is left. */
static void try_next_request(struct diagnosis *diagnosis, enum diagnosis_result result)
{
    close_socket(diagnosis);
    if (++diagnosis->request_index < COUNT_OF(requests))
        start_request(diagnosis);
    else
        complete_diagnosis(diagnosis, result);
}

static void send_request(struct diagnosis *diagnosis)
{
    struct ev_io *watcher = &diagnosis->socket_watcher;
    if (send(watcher->fd, requests[diagnosis->request_index].bytes,
             requests[diagnosis->request_index].length, MSG_NOSIGNAL) < 0 &&
        errno != EPIPE && errno != ECONNRESET) {
        complete_diagnosis(diagnosis, DIAGNOSIS_INCONCLUSIVE);
        return;
    }
    ev_io_stop(diagnosis->loop, watcher);
    ev_io_modify(watcher, EV_READ);
    ev_io_start(diagnosis->loop, watcher);
}

static void handle_socket_event(struct ev_loop *, struct ev_io *watcher, int events)
{
    struct diagnosis *diagnosis = CONTAINER_OF(watcher, struct diagnosis, socket_watcher);
    if (events & EV_WRITE) {
        send_request(diagnosis);
        return;
    }
    char response[RESPONSE_PREFIX_BYTES];
    ssize_t length = recv(watcher->fd, response, sizeof response, 0);
    if (length > 0)
        complete_diagnosis(diagnosis, diagnosis_classify_response(response, (size_t)length));
    else if (length == 0 || errno != EAGAIN)
        try_next_request(diagnosis, DIAGNOSIS_CLOSES_CONNECTIONS);
}

static void handle_timeout(struct timer *timer)
{
    try_next_request(CONTAINER_OF(timer, struct diagnosis, timer), DIAGNOSIS_INCONCLUSIVE);
}

void diagnosis_start(struct diagnosis *diagnosis, const char *address)
{
    assert(!diagnosis->address);
    diagnosis->address = xstrdup(address);
    diagnosis->request_index = 0;
    diagnosis->timer.on_expire = handle_timeout;
    ev_init(&diagnosis->socket_watcher, handle_socket_event);
    start_request(diagnosis);
}
