/* Finds out why an address accepts connections and grants no session. A server without a quorum, a
 * TLS port and a server at its connection limit all look the same to the client library. */
#pragma once

#include <ev.h>

#include "recipes/store/store.h"

enum diagnosis_result {
    /* A ZooKeeper client port, or no response. */
    DIAGNOSIS_INCONCLUSIVE,
    DIAGNOSIS_CLOSES_CONNECTIONS,
    DIAGNOSIS_OTHER_PROTOCOL,
    DIAGNOSIS_TLS,
};

struct diagnosis {
    /* Set by the owner. `on_complete` may read `address`. */
    struct ev_loop *loop;
    struct store *store;
    void (*on_complete)(struct diagnosis *diagnosis, enum diagnosis_result result);

    /* nullptr unless a diagnosis is running. */
    char *address;
    size_t request_index;
    struct ev_io socket_watcher;
    struct timer timer;
};

/* `address` is a numeric ADDRESS:PORT. No diagnosis may be running. */
void diagnosis_start(struct diagnosis *diagnosis, const char *address);
/* Stops a running diagnosis, if any, without calling `on_complete`. */
void diagnosis_cancel(struct diagnosis *diagnosis);

/* Classifies the first `length` bytes of a response; `length` must not be 0. */
enum diagnosis_result diagnosis_classify_response(const char *response, size_t length);
/* Returns "cause; remedy" for the caller to free. `result` must not be DIAGNOSIS_INCONCLUSIVE. */
[[nodiscard]] char *diagnosis_format_result(enum diagnosis_result result, const char *address);
