/* Models three ZooKeeper servers, their sessions, and the server side of each connection (a link).
 *
 * The leader commits immediately. A follower applies commits after a delay, and serves reads from
 * the state that it has applied. It reports session activity to the leader only in its reply to the
 * leader's ping. */
#pragma once

#include "tests/sim/model/simulation.h"
#include "tests/sim/model/tree.h"

enum {
    SERVER_COUNT = 3,
    /* How long a partitioned server continues to serve its clients. */
    SYNC_LIMIT_TICKS = 5,
};

struct session {
    uint64_t id;
    const char *label;
    bool is_alive;
    int64_t expiry_us;
    /* The timeout granted to its latest connection. */
    int64_t timeout_us;
    /* The timeout logged at its creation. A new leader knows only this one. */
    int64_t initial_timeout_us;
    /* For the checks: the deadline of the latest lease that relies on this session. */
    int64_t lease_deadline_us;
    /* The follower that has received a request on it and has not yet reported that, or nullptr. */
    struct server *touched_by;
    struct link *link;
    struct timer expiry_timer;
    struct session *next;
};

struct server {
    bool is_serving, is_partitioned;
    /* It was the leader when it was partitioned, and still acts as the leader. */
    bool is_deposed;
    int64_t stalled_until_us;
    int64_t applied_zxid, applying_zxid;
    size_t log_position;
    struct timer apply_timer, ping_timer, sync_limit_timer, rejoin_timer;
};

struct message {
    enum {
        MESSAGE_BATCH,
        MESSAGE_PING,
        MESSAGE_CHANGE,
        MESSAGE_CLOSE,
    } kind;
    int64_t arrival_us;
    struct batch *batch;
    /* The client has closed the link, and `batch` is an owned copy of its writes. */
    bool is_orphaned;
    const struct znode *znode;
    bool is_child_event;
    struct message *prev, *next;
};

struct watch {
    const struct znode *znode;
    bool is_child_watch;
};

struct link {
    /* Both are nullptr once the server has closed the link. */
    struct server *server;
    struct session *session;
    /* Scheduled for the arrival of the first of `replies`. nullptr once the client has closed the
     * link. */
    struct timer *receive_timer;
    const char *label;
    struct message *requests, *replies;
    /* The next request of the first batch, or nullptr once the whole batch has been executed. */
    struct op *cursor;
    bool has_begun_batch;
    /* The server executes no further request until it has applied this zxid. */
    int64_t required_zxid;
    /* The zxid of the commit that ended the session, or 0. */
    int64_t session_end_zxid;
    int64_t outbound_blocked_until_us;
    /* The leader executes the queued requests even if the session has expired by then, as it does
     * with localSessionsEnabled and a slow link from the follower to the leader. */
    bool outlives_session;
    struct watch *watches;
    size_t watch_count;
    struct timer serve_timer;
    struct link *next;
};

struct ensemble {
    /* `timeout_us` is the session timeout that each client requests; no session has a longer one.
     * `latency_us` is the usual bound on a message's delay, and `lag_us` that on a follower's. */
    int64_t timeout_us, tick_us, latency_us, lag_us;
    /* The servers' minSessionTimeout and maxSessionTimeout. */
    int64_t min_timeout_us, max_timeout_us;
    struct server servers[SERVER_COUNT];
    /* nullptr during an election. */
    struct server *leader;
    struct timer election_timer;
    /* The last time at which a deposed leader served requests; NO_DEADLINE while one does. */
    int64_t deposed_until_us;
    struct session *sessions;
    struct link *links;
    uint64_t session_count;
    /* For the coverage goals. */
    bool has_shortened_timeout, has_lengthened_timeout, has_expired_session_write;

    /* Optional. Runs after each commit that changed the tree, with its first index in
     * `tree.log`. */
    void (*on_commit)(size_t log_position);
    void (*on_session_end)(const struct session *session);
};

extern struct ensemble ensemble;

void ensemble_begin(int64_t timeout_us, int64_t tick_us, int64_t latency_us, int64_t lag_us);
void ensemble_end(void);
int64_t random_network_delay(void);

/* Resumes `session`, or creates a session if that is nullptr or has expired. Returns nullptr if
 * `server` is not accepting connections. */
struct link *link_open(struct server *server, struct session *session, int64_t timeout_us,
                       struct timer *receive_timer, const char *label);
/* Returns the session timeout that a server grants for `requested_timeout_us`. */
int64_t ensemble_negotiate_timeout(int64_t requested_timeout_us);
/* Queues `batch` for the server, or a ping if `batch` is nullptr. */
void link_send(struct link *link, struct batch *batch);
/* Closes the client side, and drops all references to the client's batches. Writes that were
 * already sent may still be committed. */
void link_abandon(struct link *link);
/* Closes the server side, and discards the requests that have not been executed. */
void link_break(struct link *link);
/* Returns the session with `id`, which may have ended. An unknown `id` is a violation. */
struct session *get_session(uint64_t id);
void session_end(struct session *session);

/* Executes `batch` directly on the leader, as an external client with no session. */
void ensemble_execute(struct batch *batch);

void server_stall(struct server *server, int64_t duration_us);
/* Separates `server` from the other servers, unless one is partitioned already. If it is the
 * leader, an election follows, which takes `election_us`. */
void server_partition(struct server *server, int64_t duration_us, int64_t election_us);
void ensemble_lose_quorum(int64_t duration_us);
/* Whether there is a leader, and no server is partitioned or stalled. */
bool ensemble_is_healthy(void);
