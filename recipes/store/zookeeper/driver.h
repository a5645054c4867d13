/* The store driver for a real ZooKeeper ensemble, on a libev loop. */
#pragma once

#include "recipes/store/store.h"
#include "recipes/store/zookeeper/config.h"

struct ev_loop;

/* `config` must outlive the store. Set the store's listener before the loop runs. */
[[nodiscard]] struct store *zookeeper_store_open(struct ev_loop *loop,
                                                 const struct zookeeper_config *config);
/* Appends `key value` lines about the connection and its counters to `status`. */
void zookeeper_store_describe(struct store *store, struct byte_buffer *status);
/* Completes the batches in flight as lost, and stops reconnecting. With `end_session`, other
 * clients see the session end at once; without, it is left to expire. */
void zookeeper_store_close(struct store *store, bool end_session);
/* The store must be closed. */
void zookeeper_store_free(struct store *store);
