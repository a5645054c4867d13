#include "recipes/barrier/lookup.h"

#include <errno.h>
#include <stdlib.h>

#include "recipes/barrier/paths.h"
#include "recipes/barrier/state.h"
#include "recipes/base/names.h"

/* How old a cached result may be. The rest of MAX_STALENESS_MS allows for the read's latency. */
constexpr int64_t MAX_CACHE_AGE_MS = MAX_STALENESS_MS * 4 / 5;

struct lookup_state {
    bool requires_finished;
};

static bool requires_finished(const struct call *call)
{
    return CALL_STATE(call, struct lookup_state)->requires_finished;
}

static bool is_in_member_list(const struct call *call)
{
    const struct member_entry *entry =
        barrier_get_member_entry(barrier_from_call(call), call->entry_name);
    return entry && !(requires_finished(call) && entry->ticket);
}

/* A corrupt barrier appears to have no members. */
static void complete_from_member_list(struct call *call)
{
    struct error error = call->object->error;
    if (error.code == EBADMSG || !call_fail_on_error(call, error))
        call_complete(call, is_in_member_list(call) ? 0 : ENOENT);
}

static void on_probe_reply(struct call *call, struct batch *batch)
{
    if (!batch->is_connection_lost && batch_get_last_op(batch, OP_STAT)->result == STORE_NO_NODE &&
        barrier_is_cache_current(barrier_from_call(call)))
        call_complete(call, ENOENT);
    else
        call_refresh_then(call, REFRESH_MEMBER_LIST, complete_from_member_list);
}

static void send_probe(struct call *call)
{
    AUTO_FREE char *encoded_name = encode_znode_name(call->entry_name);
    struct batch *batch = batch_new();
    batch_sync(batch);
    batch_stat(batch, 0, NAME_PATH, barrier_from_call(call)->data_path, encoded_name);
    call_send_batch(call, batch, on_probe_reply);
}

/* Whether the cached member list, roster or `expect` suggests that another mount has `name`. */
static bool is_member_cached(const struct barrier *barrier, const char *name)
{
    const struct record *record = &barrier->record;
    uint64_t session = barrier->object.runtime->session;
    const struct member_entry *entry = member_list_find(&barrier->member_list, name);
    if (entry && entry->session != session)
        return true;
    /* With `expect`, the roster is not sorted by name. */
    if (record->expect_version)
        return expect_list_allows(&barrier->expect, name);
    const struct roster_entry *roster_entry = nullptr;
    if (record->roster_count)
        roster_entry = bsearch(&(struct roster_entry){.name = name}, record->roster,
                               record->roster_count, sizeof *roster_entry, roster_entry_compare);
    return roster_entry && roster_entry->session != session;
}

/* A process that has read a name in `ready` must find its file, however slow ZooKeeper is. */
static void on_lookup_timeout(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    if (!requires_finished(call) && barrier->record.state == ROUND_RUNNING &&
        is_member_cached(barrier, call->entry_name))
        call_succeed(call);
    else
        complete_from_member_list(call);
}

static void find_remote_member(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    int64_t now_ms = object_get_time_ms(call->object);
    /* `ls -l` looks every member up, and a member list for each would be quadratic. */
    if (barrier_is_cache_current(barrier) &&
        now_ms - barrier->cache.member_list_read_ms < MAX_CACHE_AGE_MS && is_in_member_list(call)) {
        call_succeed(call);
        return;
    }
    if (runtime_get_outage_deadline(call->object->runtime) > now_ms &&
        call_set_lookup_timeout(call, on_lookup_timeout))
        return;

    /* While local members are pending, more lookups are likely, and one read serves them all. */
    bool is_burst = barrier->pending_members != nullptr;
    if (is_burst && now_ms - barrier->cache.names_known_ms < MAX_CACHE_AGE_MS &&
        !is_member_cached(barrier, call->entry_name))
        call_complete(call, ENOENT);
    else if (is_burst || !barrier_is_cache_current(barrier))
        call_refresh_then(call, REFRESH_MEMBER_LIST, complete_from_member_list);
    else
        send_probe(call);
}

void barrier_find_member(struct call *call)
{
    const struct member *member = barrier_get_member(barrier_from_call(call), call->entry_name);
    call->handle_id = 0;
    if (member_is_present(member)) {
        call->handle_id = member->membership_id;
        call_complete(call,
                      requires_finished(call) && member->state != MEMBER_FINISHED ? ENOENT : 0);
    } else if ((member && member->has_name_znode) || validate_member_name(call->entry_name).code) {
        call_complete(call, ENOENT);
    } else {
        find_remote_member(call);
    }
}

void barrier_find_finished(struct call *call)
{
    CALL_STATE(call, struct lookup_state)->requires_finished = true;
    barrier_find_member(call);
}
