/* The contract suite's backend for a real server. run.sh sets ZK, PROXY and PROXY_CONTROL, each to
 * one ADDRESS:PORT. */
#include <check.h>
#include <ev.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recipes/store/zookeeper/driver.h"
#include "tests/sim/contract/test_client.h"

static struct store_settings {
    struct server_address address;
    struct zookeeper_config config;
} settings_table[8];
static size_t store_count;
static char *root;

/* Parses the environment variable `variable`. The caller frees `host`, which also contains
 * `port`. */
static struct server_address parse_address_variable(const char *variable)
{
    const char *value = getenv(variable);
    if (!value || !strchr(value, ':'))
        ck_abort_msg("%s is not set; run `make sim/contract`", variable);
    char *port = xstrdup(value), *host = strsep(&port, ":");
    return (struct server_address){host, port};
}

static void begin_backend(void)
{
    static unsigned root_count;
    root = xasprintf("/contract-%d-%u", getpid(), root_count++);
}

static void end_backend(void)
{
    while (store_count)
        free(settings_table[--store_count].address.host);
    free(root);
}

static void ignore_log_message(void *, const char *)
{
}

static void fail_on_rejection(void *, const char *message)
{
    ck_abort_msg("%s", message);
}

static struct store *open_store(bool is_proxied, int64_t timeout_ms)
{
    struct store_settings *settings = &settings_table[store_count++];
    settings->address = parse_address_variable(is_proxied ? "PROXY" : "ZK");
    settings->config = (struct zookeeper_config){.servers = &settings->address,
                                                 .server_count = 1,
                                                 .root = root,
                                                 .timeout_ms = timeout_ms,
                                                 .log = ignore_log_message,
                                                 .on_refused = fail_on_rejection};
    return zookeeper_store_open(EV_DEFAULT, &settings->config);
}

static void close_store(struct store *store, bool end_session)
{
    zookeeper_store_close(store, end_session);
    zookeeper_store_free(store);
}

static void set_link(struct store *store, enum link_state state)
{
    static const char *const commands[] = {"pass", "cut", "drop-reply"};
    (void)store;
    struct server_address control = parse_address_variable("PROXY_CONTROL");
    struct addrinfo *address, hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    ck_assert_int_eq(getaddrinfo(control.host, control.port, &hints, &address), 0);
    int fd = socket(address->ai_family, SOCK_STREAM, 0);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(connect(fd, address->ai_addr, address->ai_addrlen), 0);
    dprintf(fd, "%s\n", commands[state]);
    char response[32];
    ck_assert_int_gt(read(fd, response, sizeof response), 0);
    close(fd);
    freeaddrinfo(address);
    free(control.host);
}

static void on_poll_timer(struct ev_loop *, struct ev_timer *, int)
{
}

/* The store does some of its work just before the loop sleeps, so the sleep must be short. */
static void run_once(void)
{
    struct ev_timer timer;
    ev_timer_init(&timer, on_poll_timer, 0.005, 0);
    ev_timer_start(EV_DEFAULT, &timer);
    ev_run(EV_DEFAULT, EVRUN_ONCE);
    ev_timer_stop(EV_DEFAULT, &timer);
}

const struct backend server_backend = {"server", begin_backend, open_store, close_store,
                                       set_link, run_once,      end_backend};
