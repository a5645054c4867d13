/* Models a host: one mount's runtime on a model client. It can crash, unmount and restart. */
#pragma once

#include "recipes/runtime/runtime.h"
#include "tests/sim/model/client.h"

enum {
    MAX_HOSTS = 5
};

/* A mount retries a rejected request at most this long after the rejection has ended. */
#define MAX_RETRY_DELAY_US (4000 * MS)

struct host {
    char name[4];
    struct client client;
    /* nullptr while the host is stopped. */
    struct runtime *runtime;
    /* The logical time at which it last lost a session or stopped, or 0. */
    int64_t session_lost_at;
    int64_t booted_at;
    int64_t connected_us;
    /* An unmount waits until this time for the runtime to become idle. */
    int64_t unmount_deadline_us;
    int64_t downtime_us;
    struct timer boot_timer, unmount_timer;
};

struct hosts {
    struct host all[MAX_HOSTS];
    size_t count;
    /* The fault window ends when the latest fault, or the recovery from it, ends. */
    int64_t fault_window_end_us;
    /* It starts with the first fault after a session timeout with none. */
    int64_t fault_window_start_us;
    /* See struct timestamp. */
    int64_t settled_before_us;
    /* Optional. The `on_batch` hook of each host's client. */
    void (*on_batch)(struct client *client);
};

extern struct hosts hosts;

#define FOR_EACH_HOST(host)                                                                        \
    for (struct host * (host) = hosts.all; (host) < hosts.all + hosts.count; (host)++)

void hosts_begin(size_t count);
/* Stops all hosts, and checks that none has leaked a call, an object or a timer. */
void hosts_end(void);
struct host *random_host(void);
struct host *get_session_host(uint64_t session);
/* Whether `host` is mounted and is not being unmounted. */
bool host_is_mounted(const struct host *host);

void host_boot(struct host *host);
/* These stop `host`. It restarts after `downtime_us`, unless that is NO_DEADLINE. */
void host_crash(struct host *host, int64_t downtime_us);
void host_unmount(struct host *host, int64_t downtime_us);

/* Makes the fault window last for at least `duration_us` from now. */
void extend_fault_window(int64_t duration_us);
/* Whether no fault is active, every mount is connected, and every abandoned session has expired. */
bool is_healthy(void);
/* Returns an upper bound on the time for a healthy mount to commit its pending writes, and for the
 * other mounts to observe them. */
int64_t get_settling_time(void);
/* Runs the simulation until the system has been healthy for `duration_us`. */
void run_until_healthy_for(int64_t duration_us);
