/* The mount registry: a cache of which mounts are alive. Each has an ephemeral znode
 * MOUNT_REGISTRY_PATH/SESSION that holds its host's name. So whatever else a session writes can be
 * persistent, and is known to be a dead mount's once that znode is gone. */
#pragma once

#include <inttypes.h>

#include "recipes/store/store.h"

#define MOUNT_REGISTRY_PATH "sessions"
/* The format of a session id in a path or a record. */
#define PRI_SESSION "%016" PRIx64

struct mount_registry;

struct mount_registry_listener {
    /* Some mount has expired since the previous listing, even one that no listing showed. */
    void (*on_mount_expired)(void *context);
    /* Runs for each failed listing, and with STORE_OK for the first success after one. */
    void (*on_listing_result)(void *context, enum store_result result);
};

/* `listener` must outlive the registry. */
struct mount_registry *mount_registry_new(struct store *store,
                                          const struct mount_registry_listener *listener,
                                          void *context);
void mount_registry_free(struct mount_registry *registry);

/* Adds a listing, with a watch. Add it after the reads that name sessions, and pass the completed
 * op to mount_registry_apply_listing(): a session that is then not alive is dead for good. */
struct op *mount_registry_add_listing(struct batch *batch);
void mount_registry_apply_listing(struct mount_registry *registry, const struct op *listing);
/* While the listing fails, every session but 0 counts as alive, so that nothing is cleared. The
 * listing is retried with backoff, and `on_mount_expired` runs once it succeeds. */
bool mount_registry_is_alive(const struct mount_registry *registry, uint64_t session);
/* No mount has registered or expired since the last listing, so a new one is not needed. */
bool mount_registry_is_current(const struct mount_registry *registry);
/* Schedules a listing unless the registry is current. Only a mount with an active object does. */
void mount_registry_keep_current(struct mount_registry *registry);

/* A live session's host, escaped for a terminal, or nullptr until it has been read. */
const char *mount_registry_get_host(const struct mount_registry *registry, uint64_t session);
/* Adds a read of the host unless that is cached, already in `batch`, or the session is dead. Pass
 * the completed batch to mount_registry_apply_host_reads(). */
void mount_registry_add_host_read(struct mount_registry *registry, struct batch *batch,
                                  uint64_t session);
void mount_registry_apply_host_reads(struct mount_registry *registry, const struct batch *batch);

/* For lifecycle.c. */
void mount_registry_on_watch_event(struct mount_registry *registry);
void mount_registry_on_connected(struct mount_registry *registry);
void mount_registry_on_disconnected(struct mount_registry *registry);
