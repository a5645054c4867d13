/* The connector keeps one session alive across connections: it decides which address to try next
 * and when, and reports each connection and disconnection to the store.
 *
 * An attempt opens the connection, waits for the session, and checks the root (root.h). A probe is
 * an attempt with a throwaway session, which tests an address before the real session is resumed
 * there. */
#pragma once

#include "recipes/store/zookeeper/diagnosis.h"
#include "recipes/store/zookeeper/resolver.h"
#include "recipes/store/zookeeper/root.h"
#include "recipes/store/zookeeper/session_backoff.h"

struct connector {
    struct store *store;
    const struct zookeeper_config *config;
    struct connection connection;
    struct root_check root_check;
    struct resolver resolver;
    int64_t resolved_at_ms;
    /* Starts the next attempt. */
    struct timer attempt_timer;
    bool is_stopped;

    /* A `client_id` of 0 is no session. */
    clientid_t session;
    struct session_backoff session_backoff, probe_backoff;
    /* Of the latest attempt, or nullptr before the first. */
    char *address;
    /* Modulo the number of resolved addresses. */
    size_t address_index;
    /* Since the store was last connected. */
    size_t failed_attempt_count;
    bool is_probing, has_probe_succeeded;
    /* Some attempt has established TCP or timed out, so a server may exist. */
    bool was_server_reachable;
    /* Why the server or the root cannot be used, if that ended the latest attempt; or nullptr. */
    char *error_message;

    struct diagnosis diagnosis;
    /* Addresses that were diagnosed in this outage, and those of them that are no client port. */
    size_t diagnosed_count, unusable_count;
    /* Of the latest diagnosis that was conclusive, or nullptr. */
    char *diagnosis_message;

    /* Those that were reported to the store. */
    uint64_t connection_count, session_count;
};

/* Initializes `connector` and resolves the servers, after which it connects. */
void connector_start(struct connector *connector, struct ev_loop *loop, struct store *store,
                     const struct zookeeper_config *config);
/* Closes the connection, whose `failure_reason` must be set, and schedules the next attempt. Must
 * not be called inside a callback of the client library. */
void connector_handle_failure(struct connector *connector);
/* Leaves the session to expire, and connects again with a new one. */
void connector_renew_session(struct connector *connector);
/* Closes the connection and makes no further attempt. See zookeeper_store_close(). */
void connector_stop(struct connector *connector, bool end_session);
/* The connector must be stopped. */
void connector_free(struct connector *connector);
