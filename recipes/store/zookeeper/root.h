/* The root check, which each new connection passes before the store is told of it. It
 * - makes the server catch up with the leader, and a local session global;
 * - sets the store's `has_observers`;
 * - creates the root znode if that is missing, and migrates the tree if it has format 1;
 * - fails if the root's format, data or ACL make it unusable. */
#pragma once

#include "recipes/store/migration/migration.h"
#include "recipes/store/zookeeper/state.h"

struct root_check;

/* `error_message` is nullptr, or says why the root cannot be used; it is valid during the call. */
typedef void root_check_fn(struct root_check *check, const char *error_message);

struct root_check {
    struct connection *connection;
    root_check_fn *on_complete;

    /* From the requests that are not in a batch, whose responses come before the batch's. */
    bool is_root_public;
    /* The session is known to its own server only, which therefore refuses ephemeral znodes. */
    bool is_session_local;
    /* One of those requests was throttled, so the check must be repeated. */
    bool was_throttled;

    /* Ops of the batch in flight. */
    const struct op *config_read, *root_op;

    struct migration migration;
    /* See root_check_cancel(). */
    bool has_started_migration, has_cancelled_migration;
    uint64_t commit_count_at_cancel;
};

void root_check_init(struct root_check *check, struct connection *connection,
                     root_check_fn *on_complete);
/* The connection must be established. `on_complete` runs later, unless the connection fails. */
void root_check_start(struct root_check *check);
/* Call when the connection has been closed before the check succeeded. Returns true if a migration
 * has made progress since the previous call: it has begun, or has committed a multi. */
[[nodiscard]] bool root_check_cancel(struct root_check *check);
