#include "recipes/store/zookeeper/restrict_acl.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

#include "recipes/base/memory.h"

constexpr int SESSION_TIMEOUT_MS = 30'000;

struct restriction {
    size_t in_flight_count;
    struct error error;
};

static void on_response(int code, const void *context)
{
    struct restriction *restriction = (struct restriction *)context;
    restriction->in_flight_count--;
    if (code != ZOK)
        restriction->error = (struct error){EIO, zerror(code)};
}

static void on_stat_response(int code, const struct Stat *stat, const void *context)
{
    struct restriction *restriction = (struct restriction *)context;
    on_response(code, context);
    if (code == ZOK && (stat->mzxid != 0 || stat->pzxid != 0))
        restriction->error = (struct error){EPERM, "another client wrote to it first"};
}

/* Waits for the socket once, and runs the library. Returns false if the connection is lost. */
[[nodiscard]] static bool process_events(zhandle_t *handle)
{
    struct pollfd socket_poll = {};
    int interest;
    struct timeval timeout;
    if (zookeeper_interest(handle, &socket_poll.fd, &interest, &timeout) != ZOK)
        return false;
    socket_poll.events = (short)((interest & ZOOKEEPER_READ ? POLLIN : 0) |
                                 (interest & ZOOKEEPER_WRITE ? POLLOUT : 0));
    poll(&socket_poll, 1, (int)(timeout.tv_sec * 1000 + timeout.tv_usec / 1000));
    int ready_events = (socket_poll.revents & ~POLLOUT ? ZOOKEEPER_READ : 0) |
                       (socket_poll.revents & POLLOUT ? ZOOKEEPER_WRITE : 0);
    int code = zookeeper_process(handle, ready_events);
    return code == ZOK || code == ZNOTHING;
}

struct error zookeeper_restrict_builtin_acls(uint16_t port, const char *credentials)
{
    static const char *const paths[] = {"/", "/zookeeper", "/zookeeper/quota"};
    AUTO_FREE char *address = xasprintf("127.0.0.1:%u", port);
    zoo_set_debug_level((ZooLogLevel)0);
    zhandle_t *handle = zookeeper_init(address, nullptr, SESSION_TIMEOUT_MS, nullptr, nullptr, 0);
    if (!handle)
        return (struct error){EIO, strerror(errno)};

    struct restriction restriction = {.in_flight_count = 2 * COUNT_OF(paths)};
    bool is_usable = zoo_add_auth(handle, "digest", credentials, (int)strlen(credentials), nullptr,
                                  nullptr) == ZOK;
    for (size_t i = 0; is_usable && i < COUNT_OF(paths); i++)
        is_usable = zoo_aset_acl(handle, paths[i], 0, &ZOO_CREATOR_ALL_ACL, on_response,
                                 &restriction) == ZOK &&
                    zoo_aexists(handle, paths[i], 0, on_stat_response, &restriction) == ZOK;
    while (is_usable && restriction.in_flight_count)
        is_usable = process_events(handle);
    zookeeper_close(handle);
    if (!is_usable && !restriction.error.code)
        return (struct error){ECONNRESET, "the connection was lost"};
    return restriction.error;
}
