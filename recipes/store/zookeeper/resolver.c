#include "recipes/store/zookeeper/resolver.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "recipes/base/fields.h"

/* Owned by the thread, which shares no memory with the loop, so the daemon can exit while
 * getaddrinfo() blocks. `queries` has a line `PORT HOST` for each server. The response, written to
 * `response_fd`, has lines `SERVER_INDEX ADDRESS:PORT` and `failure MESSAGE`. */
struct resolve_request {
    struct byte_buffer queries;
    int response_fd;
};

static void resolve_server(struct byte_buffer *response, size_t server_index, const char *host,
                           const char *port)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *results;
    int error = getaddrinfo(host, port, &hints, &results);
    if (error) {
        buffer_printf(response, "failure cannot resolve %s (%s)\n", host, gai_strerror(error));
        return;
    }
    for (const struct addrinfo *result = results; result; result = result->ai_next) {
        char numeric_host[NI_MAXHOST];
        if (getnameinfo(result->ai_addr, result->ai_addrlen, numeric_host, sizeof numeric_host,
                        nullptr, 0, NI_NUMERICHOST) == 0)
            buffer_printf(response, result->ai_family == AF_INET6 ? "%zu [%s]:%s\n" : "%zu %s:%s\n",
                          server_index, numeric_host, port);
    }
    freeaddrinfo(results);
}

static void *run_resolver_thread(void *argument)
{
    struct resolve_request *request = argument;
    AUTO_BUFFER struct byte_buffer response = {};
    char *cursor = request->queries.bytes, *host;
    size_t server_index = 0;
    for (const char *port; (port = read_next_field(&cursor, &host));)
        resolve_server(&response, server_index++, host, port);
    send(request->response_fd, buffer_get_string(&response), response.length, MSG_NOSIGNAL);
    close(request->response_fd);
    buffer_free(&request->queries);
    free(request);
    return nullptr;
}

static void apply_response(struct resolver *resolver)
{
    AUTO_FREE bool *is_resolved = xcalloc(resolver->config->server_count, sizeof *is_resolved);
    struct resolved_address *addresses = nullptr;
    size_t address_count = 0;
    char *cursor = resolver->response.bytes, *value;
    for (const char *key; (key = read_next_field(&cursor, &value));) {
        uint64_t server_index;
        if (parse_decimal(key, &server_index)) {
            is_resolved[server_index] = true;
            addresses = array_grow(addresses, address_count, sizeof *addresses);
            addresses[address_count++] = (struct resolved_address){server_index, xstrdup(value)};
        } else {
            free(resolver->failure);
            resolver->failure = xstrdup(value);
        }
    }
    for (size_t i = 0; i < resolver->address_count; i++) {
        if (is_resolved[resolver->addresses[i].server_index]) {
            free(resolver->addresses[i].address);
        } else {
            addresses = array_grow(addresses, address_count, sizeof *addresses);
            addresses[address_count++] = resolver->addresses[i];
        }
    }
    free(resolver->addresses);
    resolver->addresses = addresses;
    resolver->address_count = address_count;
}

static void stop_reading(struct resolver *resolver)
{
    if (ev_is_active(&resolver->response_watcher)) {
        ev_io_stop(resolver->loop, &resolver->response_watcher);
        close(resolver->response_watcher.fd);
    }
    buffer_free(&resolver->response);
}

static void on_response_readable(struct ev_loop *, struct ev_io *watcher, int)
{
    struct resolver *resolver = CONTAINER_OF(watcher, struct resolver, response_watcher);
    char buffer[4096];
    ssize_t length = read(watcher->fd, buffer, sizeof buffer);
    if (length > 0) {
        buffer_append(&resolver->response, buffer, (size_t)length);
        return;
    }
    apply_response(resolver);
    stop_reading(resolver);
    resolver->on_complete(resolver);
}

static void handle_start_failure(struct resolver *resolver, int error)
{
    stop_reading(resolver);
    free(resolver->failure);
    resolver->failure = xasprintf("cannot resolve the servers (%s)", strerror(error));
    resolver->on_complete(resolver);
}

void resolver_start(struct resolver *resolver)
{
    if (ev_is_active(&resolver->response_watcher))
        return;
    int socket_fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socket_fds) != 0) {
        handle_start_failure(resolver, errno);
        return;
    }
    ev_io_init(&resolver->response_watcher, on_response_readable, socket_fds[0], EV_READ);
    ev_io_start(resolver->loop, &resolver->response_watcher);

    struct resolve_request *request = xcalloc(1, sizeof *request);
    request->response_fd = socket_fds[1];
    for (size_t i = 0; i < resolver->config->server_count; i++)
        buffer_printf(&request->queries, "%s %s\n", resolver->config->servers[i].port,
                      resolver->config->servers[i].host);
    pthread_t thread;
    int error = pthread_create(&thread, nullptr, run_resolver_thread, request);
    if (!error) {
        pthread_detach(thread);
        return;
    }
    close(socket_fds[1]);
    buffer_free(&request->queries);
    free(request);
    handle_start_failure(resolver, error);
}

void resolver_free(struct resolver *resolver)
{
    stop_reading(resolver);
    for (size_t i = 0; i < resolver->address_count; i++)
        free(resolver->addresses[i].address);
    free(resolver->addresses);
    free(resolver->failure);
}

char *resolver_split_address(const char *address, const char **port)
{
    const char *colon = strrchr(address, ':');
    int bracket_length = *address == '[';
    *port = colon + 1;
    return xasprintf("%.*s", (int)(colon - address) - 2 * bracket_length, address + bracket_length);
}
