/* One handle of the client library on one TCP connection, driven by the libev loop.
 *
 * The library's own failover, name resolution and restoring of watches are unreliable, so a handle
 * never reconnects. Once `failure_reason` is set the owner closes it, and resumes the session with
 * a new one. pipeline.h sends requests on a connection. */
#pragma once

#include "recipes/store/zookeeper/state.h"

/* The connection must be closed. `address` is a numeric ADDRESS:PORT. `session` is the one to
 * resume, or nullptr for a new one. `timeout_ms` is the session timeout to request. */
void connection_open(struct connection *connection, const char *address, const clientid_t *session,
                     int64_t timeout_ms);
/* Sends what the library has queued, and any ping that is due. Call before the loop sleeps. */
void connection_flush(struct connection *connection);
/* Returns the list of batches that were not complete, which the caller then owns. */
[[nodiscard]] struct batch *connection_close(struct connection *connection, bool end_session);
/* Includes the bytes of the present connection. */
[[nodiscard]] struct connection_stats connection_get_stats(const struct connection *connection);
