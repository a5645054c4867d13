#include "recipes/job/ops/lookup.h"

#include <errno.h>

#include "recipes/job/format/znodes.h"
#include "recipes/job/ops/cached_lookup.h"
#include "recipes/job/state/summary.h"

/* The token of a local shard that has never been granted. No job has a zxid this low. */
constexpr uint64_t UNGRANTED_TOKEN = 1;

struct shard_lookup {
    bool is_for_writing;
};

static struct instance *find_local_instance(const struct call *call)
{
    return instance_find_joined(job_from_call(call), call->instance_name);
}

static const struct assignment_entry *find_remote_entry(const struct call *call)
{
    return job_find_remote_entry(job_from_call(call), call->instance_name).entry;
}

/* NO_SLOT unless `entry_name` is a pending item. */
static uint32_t find_pending_slot(const struct call *call)
{
    const struct job_cache *cache = &job_from_call(call)->cache;
    uint32_t slot = item_list_find_file(cache->list, call->entry_name);
    return slot != NO_SLOT && bitmap_contains(cache->pending, slot) ? slot : NO_SLOT;
}

static void append_name_if_pending(const struct job *job, uint32_t slot, struct byte_buffer *names)
{
    if (bitmap_contains(job->cache.pending, slot))
        buffer_append_line(names, item_file_name(item_list_get(job->cache.list, slot)).string);
}

/* Instances. */

static void return_instances(struct call *call)
{
    const struct job *job = job_from_call(call);
    struct byte_buffer names = {};
    for (const struct instance *instance = job->local.instances; instance;
         instance = instance->hh.next)
        if (!instance->join_call)
            buffer_append_line(&names, instance->name);
    for (const struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next) {
        if (cached == job->local.assignment)
            continue;
        for (size_t i = 0; i < cached->assignment.entry_count; i++)
            if (!instance_find_joined(job, cached->assignment.entries[i].name))
                buffer_append_line(&names, cached->assignment.entries[i].name);
    }
    call_return_output(call, &names);
}

void job_list_instances(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_ASSIGNMENTS, return_instances);
}

/* A local instance is found even if the job has an error, so that it can leave. */
[[nodiscard]] static bool succeed_if_local(struct call *call)
{
    const struct instance *instance = find_local_instance(call);
    call->handle_id = instance ? instance->membership : 0;
    if (instance)
        call_succeed(call);
    return instance != nullptr;
}

static void complete_instance_lookup(struct call *call)
{
    if (!succeed_if_local(call) && !call_fail_if_unavailable(call))
        call_complete(call, find_remote_entry(call) ? 0 : ENOENT);
}

static void on_name_stat_reply(struct call *call, struct batch *batch)
{
    if (!batch->is_connection_lost && batch_get_last_op(batch, OP_STAT)->result == STORE_NO_NODE)
        call_complete(call, ENOENT);
    else
        call_refresh_then(call, REFRESH_ASSIGNMENTS, complete_instance_lookup);
}

/* Each join begins with a lookup of an unused name, which must not read every assignment. */
static void send_name_stat(struct call *call)
{
    AUTO_FREE char *znode = encode_znode_name(call->instance_name);
    struct batch *batch = batch_new();
    batch_stat(batch, 0, "%s/" NAMES_ZNODE "/%s", job_from_call(call)->cache.data_path, znode);
    call_send_batch(call, batch, on_name_stat_reply);
}

void job_find_instance(struct call *call)
{
    struct job *job = job_from_call(call);
    if (succeed_if_local(call))
        return;
    if (validate_name(call->instance_name).code) {
        call_complete(call, ENOENT);
        return;
    }
    cached_lookup_extend_window(job);
    bool is_cached = find_remote_entry(call);
    if (is_cached && cached_lookup_is_allowed(job, REFRESH_ASSIGNMENTS))
        call_succeed(call);
    else if (is_cached || job_is_leader(job))
        call_refresh_then(call, REFRESH_ASSIGNMENTS, complete_instance_lookup);
    else
        call_refresh_then(call, REFRESH_REQUIRE_EXISTS, send_name_stat);
}

/* Shards. */

static unsigned get_shard_refresh_flags(const struct call *call)
{
    return REFRESH_REQUIRE_EXISTS | (find_local_instance(call) ? REFRESH_LOCAL : REFRESH_OWNERS);
}

/* For a continuation: returns the slots of `instance_name`. Returns nullptr after failing the call,
 * or after requesting another refresh because the instance has joined or left this mount meanwhile.
 */
static const struct slot_set *resolve_owned_slots(struct call *call)
{
    if (call->refresh_flags != get_shard_refresh_flags(call)) {
        call_refresh_then(call, get_shard_refresh_flags(call), call->continuation);
        return nullptr;
    }
    const struct instance *instance = find_local_instance(call);
    if (instance)
        return &instance->owned_slots;
    const struct assignment_entry *entry = find_remote_entry(call);
    if (entry)
        return &entry->slots;
    call_complete(call, ENOENT);
    return nullptr;
}

static void return_shards(struct call *call)
{
    const struct slot_set *slots = resolve_owned_slots(call);
    if (!slots)
        return;
    struct byte_buffer names = {};
    FOR_EACH_SLOT (iterator, slots)
        append_name_if_pending(job_from_call(call), iterator.slot, &names);
    call_return_item_listing(call, &names);
}

void job_list_shards(struct call *call)
{
    call_refresh_then(call, get_shard_refresh_flags(call), return_shards);
}

static bool has_shard(const struct call *call, const struct slot_set *slots)
{
    uint32_t slot = find_pending_slot(call);
    return slot != NO_SLOT && slot_set_contains(slots, slot);
}

/* 0 if the instance has no such shard. One that is neither granted nor claimed counts only with
 * `accepts_ungranted`. A worker can still reach the file of a claim that has lost its slot. */
static uint64_t get_local_token(const struct call *call, const struct instance *instance,
                                bool accepts_ungranted)
{
    const struct job *job = job_from_call(call);
    uint32_t slot = find_pending_slot(call);
    if (slot != NO_SLOT && slot_set_contains(&instance->owned_slots, slot)) {
        const struct shard *shard = &job->local.shards[slot];
        if (shard->is_granted || shard->claim || accepts_ungranted)
            return shard->token ? shard->token : UNGRANTED_TOKEN;
    }
    const struct claim *claim = claim_find(job, call->entry_name);
    return claim && claim->instance == instance && claim->slot == NO_SLOT ? claim->grant_token : 0;
}

static void reject_missing_shard(struct call *call)
{
    if (!CALL_STATE(call, struct shard_lookup)->is_for_writing)
        call_complete(call, ENOENT);
    else if (item_list_find_file(job_from_call(call)->cache.list, call->entry_name) != NO_SLOT)
        call_fail(call, ESTALE, "the instance does not own that shard now; stop working on it");
    else
        call_fail(call, EPERM, "a shard file cannot be created; add the item to the job's items");
}

static void complete_shard_lookup(struct call *call)
{
    const struct slot_set *slots = resolve_owned_slots(call);
    if (!slots)
        return;
    const struct instance *instance = find_local_instance(call);
    call->handle_id = instance ? get_local_token(call, instance, true) : 0;
    if (instance ? call->handle_id != 0 : has_shard(call, slots))
        call_succeed(call);
    else
        reject_missing_shard(call);
}

static void find_shard(struct call *call, bool is_for_writing)
{
    struct job *job = job_from_call(call);
    CALL_STATE(call, struct shard_lookup)->is_for_writing = is_for_writing;
    const struct instance *instance = find_local_instance(call);
    bool is_connected = job->object.runtime->is_connected, is_found;
    if (instance) {
        /* A refresh may grant the shard, but not without a connection and a lease. */
        call->handle_id = get_local_token(call, instance, !is_connected || !job->local.has_lease);
        is_found = call->handle_id != 0;
    } else {
        call->handle_id = 0;
        cached_lookup_extend_window(job);
        const struct assignment_entry *entry =
            cached_lookup_is_allowed(job, REFRESH_OWNERS) ? find_remote_entry(call) : nullptr;
        is_found = entry && has_shard(call, &entry->slots);
    }
    if (is_found)
        call_succeed(call);
    else if (instance && !is_connected)
        reject_missing_shard(call);
    else
        call_refresh_then(call, get_shard_refresh_flags(call), complete_shard_lookup);
}

void job_find_shard(struct call *call)
{
    find_shard(call, false);
}

void job_open_shard(struct call *call)
{
    find_shard(call, true);
}

/* Owners. */

static void return_owned_items(struct call *call)
{
    const struct job *job = job_from_call(call);
    const struct item_list *list = job->cache.list;
    AUTO_SUMMARY struct instance_summary summary = summary_create(job);
    struct byte_buffer names = {};
    for (uint32_t i = 0; i < list->count; i++)
        if (!bitmap_contains(summary.unassigned, list->order[i]))
            append_name_if_pending(job, list->order[i], &names);
    call_return_item_listing(call, &names);
}

void job_list_owners(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_OWNERS, return_owned_items);
}

/* Completes the call and returns true if the cache has an owner for the item. */
[[nodiscard]] static bool try_return_owner(struct call *call)
{
    uint32_t slot = find_pending_slot(call);
    const struct assignment_entry *entry =
        slot == NO_SLOT ? nullptr : job_find_slot_owner(job_from_call(call), slot).entry;
    if (!entry)
        return false;
    struct byte_buffer name = {};
    buffer_append_string(&name, entry->name);
    call_return_output(call, &name);
    return true;
}

static void complete_owner_read(struct call *call)
{
    if (!try_return_owner(call))
        call_complete(call, ENOENT);
}

void job_read_owner(struct call *call)
{
    struct job *job = job_from_call(call);
    cached_lookup_extend_window(job);
    if (!cached_lookup_is_allowed(job, REFRESH_OWNERS) || !try_return_owner(call))
        call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_OWNERS, complete_owner_read);
}
