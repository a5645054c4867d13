#include "recipes/runtime/mount_registry.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "recipes/base/fields.h"
#include "recipes/base/names.h"

/* Without this interval, n mounts that start together would each list the registry n times. */
constexpr int64_t MIN_LISTING_INTERVAL_MS = 50;
constexpr int64_t MAX_RETRY_DELAY_MS = 4000;

struct registered_mount {
    uint64_t session;
    /* nullptr until it has been read. */
    char *host;
    /* The batch that already reads the host. It is only compared, never dereferenced. */
    const struct batch *pending_batch;
};

struct mount_registry {
    struct store *store;
    const struct mount_registry_listener *listener;
    void *context;
    /* Sorted by session. */
    struct registered_mount *mounts;
    size_t mount_count;
    /* Of the directory's znode at the last listing; `created_zxid` is 0 before the first. */
    int64_t created_zxid;
    uint32_t deletion_count;
    bool is_watched, has_watch_fired, is_listing_in_flight;
    int64_t listed_at_ms;
    /* Not 0 while the latest listing has failed: the interval until the next attempt. */
    int64_t retry_delay_ms;
    struct timer listing_timer;
};

static int compare_by_session(const void *left, const void *right)
{
    uint64_t left_session = ((const struct registered_mount *)left)->session;
    uint64_t right_session = ((const struct registered_mount *)right)->session;
    return (left_session > right_session) - (left_session < right_session);
}

static struct registered_mount *find_mount(const struct mount_registry *registry, uint64_t session)
{
    if (!registry->mount_count)
        return nullptr;
    struct registered_mount key = {.session = session};
    return bsearch(&key, registry->mounts, registry->mount_count, sizeof key, compare_by_session);
}

static void free_mounts(struct mount_registry *registry)
{
    for (size_t i = 0; i < registry->mount_count; i++)
        free(registry->mounts[i].host);
    free(registry->mounts);
}

/* Keeps the cached hosts of the sessions that are still listed. */
static void replace_mounts(struct mount_registry *registry, const struct op *listing)
{
    size_t child_count = listing->result == STORE_OK ? (size_t)listing->stat.child_count : 0;
    struct registered_mount *mounts = xcalloc(child_count, sizeof *mounts);
    size_t count = 0;
    for (size_t i = 0; i < child_count; i++) {
        if (!parse_hex(listing->children[i], &mounts[count].session))
            continue;
        struct registered_mount *cached = find_mount(registry, mounts[count].session);
        if (cached) {
            mounts[count].host = cached->host;
            cached->host = nullptr;
        }
        count++;
    }
    qsort(mounts, count, sizeof *mounts, compare_by_session);
    free_mounts(registry);
    registry->mounts = mounts;
    registry->mount_count = count;
}

struct op *mount_registry_add_listing(struct batch *batch)
{
    return batch_list(batch, OP_WATCH, MOUNT_REGISTRY_PATH);
}

static void handle_listing_error(struct mount_registry *registry, enum store_result result)
{
    registry->is_watched = false;
    registry->retry_delay_ms = MAX(registry->retry_delay_ms, MIN_LISTING_INTERVAL_MS);
    registry->listener->on_listing_result(registry->context, result);
    mount_registry_keep_current(registry);
}

void mount_registry_apply_listing(struct mount_registry *registry, const struct op *listing)
{
    assert(listing->kind == OP_LIST && !listing->batch->is_connection_lost);
    /* A missing directory has no children, so that result does prove every mount dead. */
    if (listing->result != STORE_OK && listing->result != STORE_NO_NODE) {
        handle_listing_error(registry, listing->result);
        return;
    }
    bool has_recovered = registry->retry_delay_ms != 0;
    registry->retry_delay_ms = 0;
    if (has_recovered)
        registry->listener->on_listing_result(registry->context, STORE_OK);
    replace_mounts(registry, listing);
    registry->is_watched = true;

    /* The count also reveals a mount that registered and expired between two listings. */
    uint32_t deletion_count = count_deleted_children(&listing->stat);
    bool has_expiry =
        registry->created_zxid && (deletion_count != registry->deletion_count ||
                                   listing->stat.created_zxid != registry->created_zxid);
    registry->deletion_count = deletion_count;
    registry->created_zxid = listing->stat.created_zxid;
    if (has_expiry || has_recovered || !find_mount(registry, registry->store->session))
        registry->listener->on_mount_expired(registry->context);
}

static void on_listing_reply(struct batch *batch)
{
    struct mount_registry *registry = batch->context;
    registry->is_listing_in_flight = false;
    if (batch->is_connection_lost)
        return;
    /* Only this batch ends with its listing. In a recipe's batch, the watch may have fired between
     * the listing and the last reply. */
    registry->has_watch_fired = false;
    registry->retry_delay_ms = MIN(2 * registry->retry_delay_ms, MAX_RETRY_DELAY_MS);
    mount_registry_apply_listing(registry, batch_get_last_op(batch, OP_LIST));
}

static void on_listing_timer(struct timer *timer)
{
    struct mount_registry *registry = CONTAINER_OF(timer, struct mount_registry, listing_timer);
    if (mount_registry_is_current(registry))
        return;
    struct batch *batch = batch_new();
    mount_registry_add_listing(batch);
    registry->is_listing_in_flight = true;
    registry->listed_at_ms = store_get_time_ms(registry->store);
    batch_send(registry->store, batch, on_listing_reply, registry);
}

void mount_registry_keep_current(struct mount_registry *registry)
{
    if (mount_registry_is_current(registry) || registry->is_listing_in_flight)
        return;
    int64_t delay_ms = MAX(registry->retry_delay_ms, MIN_LISTING_INTERVAL_MS);
    timer_set_if_earlier(registry->store, &registry->listing_timer,
                         registry->listed_at_ms + delay_ms);
}

void mount_registry_on_connected(struct mount_registry *registry)
{
    if (registry->retry_delay_ms)
        mount_registry_keep_current(registry);
}

void mount_registry_on_watch_event(struct mount_registry *registry)
{
    registry->has_watch_fired = true;
}

void mount_registry_on_disconnected(struct mount_registry *registry)
{
    registry->is_watched = registry->has_watch_fired = false;
    for (size_t i = 0; i < registry->mount_count; i++)
        registry->mounts[i].pending_batch = nullptr;
    timer_stop(registry->store, &registry->listing_timer);
}

bool mount_registry_is_current(const struct mount_registry *registry)
{
    return registry->is_watched && !registry->has_watch_fired;
}

bool mount_registry_is_alive(const struct mount_registry *registry, uint64_t session)
{
    return find_mount(registry, session) || (session && registry->retry_delay_ms);
}

const char *mount_registry_get_host(const struct mount_registry *registry, uint64_t session)
{
    const struct registered_mount *mount = find_mount(registry, session);
    return mount ? mount->host : nullptr;
}

void mount_registry_add_host_read(struct mount_registry *registry, struct batch *batch,
                                  uint64_t session)
{
    struct registered_mount *mount = find_mount(registry, session);
    if (!mount || mount->host || mount->pending_batch == batch)
        return;
    mount->pending_batch = batch;
    batch_get(batch, 0, MOUNT_REGISTRY_PATH "/" PRI_SESSION, session)->tag = registry;
}

void mount_registry_apply_host_reads(struct mount_registry *registry, const struct batch *batch)
{
    for (const struct op *op = batch->ops; op; op = op->next) {
        uint64_t session;
        if (op->tag != registry || !parse_hex(op->path + sizeof MOUNT_REGISTRY_PATH, &session))
            continue;
        struct registered_mount *mount = find_mount(registry, session);
        if (!mount || mount->host)
            continue;
        mount->pending_batch = nullptr;
        if (op->result != STORE_OK)
            continue;
        struct byte_buffer host = {};
        buffer_append_escaped(&host, op->data.bytes, MIN(op->data.length, NAME_MAX_BYTES));
        mount->host = buffer_detach(&host);
    }
}

struct mount_registry *mount_registry_new(struct store *store,
                                          const struct mount_registry_listener *listener,
                                          void *context)
{
    struct mount_registry *registry = xcalloc(1, sizeof *registry);
    *registry = (struct mount_registry){.store = store,
                                        .listener = listener,
                                        .context = context,
                                        .listing_timer.on_expire = on_listing_timer};
    return registry;
}

void mount_registry_free(struct mount_registry *registry)
{
    timer_stop(registry->store, &registry->listing_timer);
    free_mounts(registry);
    free(registry);
}
