/* Sends a connection's batches in order, completes them, and handles ZTHROTTLEDOP.
 *
 * A server with `throttled_op_wait_time` rejects single requests unexecuted, and may execute later
 * ones. To keep the order that store.h promises, every response from the throttled request on is
 * discarded, and after a delay all those requests are sent again. That is impossible if one of them
 * has changed a znode, and then the connection fails. So that this happens at most once in a period
 * of overload, a request that changes znodes is then sent only when no other is in flight. */
#pragma once

#include "recipes/store/zookeeper/state.h"

/* Takes `batch`, whose `on_complete` must be set. The connection must be established. If it fails
 * first, connection_close() returns the batch. A path with a leading slash is absolute. */
void pipeline_send_batch(struct connection *connection, struct batch *batch);
/* Call once the connection's handle is closed. */
void pipeline_reset(struct connection *connection);
