/* The lease: the time until which this mount's session is certain to be alive, derived from
 * heartbeats. docs/lease.md has the proof. */
#pragma once

#include "recipes/store/store.h"

struct lease;

struct lease_listener {
    /* The lease has become valid or invalid, or its deadline has moved in either direction. */
    void (*on_change)(struct lease_listener *listener);
    struct lease_listener *prev, *next;
};

struct lease *lease_new(struct store *store);
void lease_free(struct lease *lease);
/* For lifecycle.c. */
void lease_connected(struct lease *lease);
void lease_disconnected(struct lease *lease);

/* Confirming a lease costs the ensemble log writes, so it is extended only while it has a listener.
 * `listener` starts zeroed but for `on_change`. Both calls are idempotent. */
void lease_subscribe(struct lease *lease, struct lease_listener *listener);
void lease_unsubscribe(struct lease *lease, struct lease_listener *listener);

/* Whether work may start or go on. This ends a tenth of the session timeout before the deadline. */
bool lease_is_valid(const struct lease *lease);
/* When work must have stopped, on the store's clock. */
int64_t lease_get_deadline(const struct lease *lease);
