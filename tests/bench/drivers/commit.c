/* Measures the latency of a single ZooKeeper write, which is a lower bound for any barrier phase.
 *
 *     commit SERVER COUNT
 *
 * Prints the duration of each of COUNT writes, in nanoseconds. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <zookeeper/zookeeper.h>

#include "tests/bench/drivers/clock.h"

enum {
    SESSION_TIMEOUT_MS = 10000
};

static bool has_reply;

static void check_status(int status)
{
    if (status != ZOK)
        errx(1, "%s", zerror(status));
}

static void on_reply(int status, const struct Stat *, const void *)
{
    check_status(status);
    has_reply = true;
}

static void commit_write(zhandle_t *handle)
{
    has_reply = false;
    check_status(zoo_aset(handle, "/", "x", 1, -1, on_reply, nullptr));
    while (!has_reply) {
        struct pollfd poll_fd = {.events = POLLIN};
        struct timeval timeout;
        int interest;
        check_status(zookeeper_interest(handle, &poll_fd.fd, &interest, &timeout));
        if (interest & ZOOKEEPER_WRITE)
            poll_fd.events |= POLLOUT;
        if (poll(&poll_fd, 1, SESSION_TIMEOUT_MS) != 1)
            errx(1, "the server does not respond");
        zookeeper_process(handle, (poll_fd.revents & ~POLLOUT ? ZOOKEEPER_READ : 0) |
                                      (poll_fd.revents & POLLOUT ? ZOOKEEPER_WRITE : 0));
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: commit SERVER COUNT");
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    zhandle_t *handle = zookeeper_init(argv[1], nullptr, SESSION_TIMEOUT_MS, nullptr, nullptr, 0);
    if (!handle)
        err(1, "%s", argv[1]);
    zoo_set_servers_resolution_delay(handle, -1);
    commit_write(handle); /* This one includes connecting. */
    for (long remaining_count = strtol(argv[2], nullptr, 10); remaining_count > 0;
         remaining_count--) {
        int64_t start = get_time_ns();
        commit_write(handle);
        printf("%jd\n", (intmax_t)(get_time_ns() - start));
    }
    zookeeper_close(handle);
    return 0;
}
