#include "recipes/barrier/state.h"

#include "recipes/runtime/mount_registry.h"

void barrier_invalidate_record(struct barrier *barrier)
{
    barrier->cache.state = CACHE_INVALID;
}

void barrier_mark_unsynced(struct barrier *barrier)
{
    barrier->resync.is_synced = false;
}

void barrier_require_resync(struct barrier *barrier)
{
    barrier->resync.is_required = true;
}

void barrier_reset_resync(struct barrier *barrier)
{
    barrier->resync.is_synced = barrier->resync.is_required = false;
}

void barrier_clear_due_transitions(struct barrier *barrier)
{
    barrier->transition.may_start = barrier->transition.may_close = false;
}

bool barrier_is_cache_current(const struct barrier *barrier)
{
    const struct barrier_cache *cache = &barrier->cache;
    return barrier->resync.is_synced && !barrier->resync.is_in_flight &&
           (cache->state == CACHE_WATCHED ||
            (cache->state == CACHE_UNWATCHED &&
             object_get_time_ms(&barrier->object) < cache->valid_until_ms));
}

bool barrier_is_session_alive(const struct barrier *barrier, uint64_t session)
{
    return mount_registry_is_alive(barrier->object.runtime->registry, session);
}

size_t barrier_count_dead_in_roster(const struct barrier *barrier, const struct record *record)
{
    size_t count = 0;
    for (size_t i = 0; i < record->roster_count; i++)
        count += !barrier_is_session_alive(barrier, record->roster[i].session);
    return count;
}

struct member *barrier_get_member(const struct barrier *barrier, const char *name)
{
    struct member *member;
    HASH_FIND_STR(barrier->members, name, member);
    return member;
}

struct member *barrier_get_present_member(const struct call *call)
{
    struct member *member = barrier_get_member(barrier_from_call(call), call->entry_name);
    return member_is_present(member) ? member : nullptr;
}

bool member_is_present(const struct member *member)
{
    return member && member->state != MEMBER_LEFT && member->state != MEMBER_JOINING;
}

bool member_needs_admission(const struct member *member)
{
    return member->state == MEMBER_JOINING || member->state == MEMBER_REJOINING;
}

bool barrier_is_entry_member(const struct barrier *barrier, const struct member_entry *entry)
{
    if (entry->admission != ADMISSION_FINISHED && entry->admission != ADMISSION_ADMITTED)
        return false;
    return entry->session != barrier->object.runtime->session ||
           member_is_present(barrier_get_member(barrier, entry->name));
}

const struct member_entry *barrier_get_member_entry(const struct barrier *barrier, const char *name)
{
    const struct member_entry *entry = member_list_find(&barrier->member_list, name);
    return entry && barrier_is_entry_member(barrier, entry) ? entry : nullptr;
}

enum barrier_phase barrier_get_phase(const struct barrier *barrier)
{
    const struct member_list *member_list = &barrier->member_list;
    if (barrier->record.state == ROUND_RUNNING)
        return PHASE_RUNNING;
    /* Finished members are last in the list, and one of them is enough for PHASE_DONE. */
    for (size_t i = member_list->count; i--;) {
        if (!barrier_is_entry_member(barrier, &member_list->entries[i]))
            continue;
        if (barrier->record.state == ROUND_BROKEN)
            return PHASE_BROKEN;
        return member_list->entries[i].ticket ? PHASE_GATHERING : PHASE_DONE;
    }
    return PHASE_IDLE;
}
