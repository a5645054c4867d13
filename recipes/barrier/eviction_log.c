#include "recipes/barrier/eviction_log.h"

#include <string.h>

#include "recipes/barrier/members.h"

/* A shorter roster costs too little to be worth shortening. */
constexpr size_t MIN_ROSTER_TO_SHORTEN = 64;

void eviction_log_append(struct record *record, const struct member_entry *entry)
{
    if (record->evicted_count == MAX_LOGGED_EVICTIONS)
        memmove(record->evicted, record->evicted + 1,
                --record->evicted_count * sizeof *record->evicted);
    record->evicted[record->evicted_count++] = (struct roster_entry){entry->session, entry->name};
    record->evictions++;
}

struct roster_entry *eviction_log_shorten_roster(struct record *record,
                                                 const struct member_list *member_list)
{
    if (record->state == ROUND_RUNNING || record->roster_count < MIN_ROSTER_TO_SHORTEN)
        return nullptr;
    struct roster_entry *roster = xcalloc(record->roster_count, sizeof *roster);
    size_t count = 0;
    for (size_t i = 0; i < record->roster_count; i++) {
        const struct member_entry *entry = member_list_find(member_list, record->roster[i].name);
        if (i == 0 || (entry && !entry->ticket))
            roster[count++] = record->roster[i];
    }
    record_shorten_roster(record, count);
    record->roster = roster;
    return roster;
}

size_t eviction_log_count_replayable(const struct barrier *barrier, const struct record *next)
{
    const struct record *record = &barrier->record;
    uint64_t count = next->evictions - record->evictions;
    bool is_complete = barrier->resync.is_synced && next->round == record->round &&
                       next->state == record->state && count <= next->evicted_count;
    return is_complete ? count : 0;
}

static void apply_to_member(struct barrier *barrier, const struct roster_entry *evicted)
{
    struct member *member = barrier_get_member(barrier, evicted->name);
    if (!member || evicted->session != barrier->object.runtime->session)
        return;
    /* The log names no membership, so only a resync can tell whether this is the evicted one. */
    if ((member->state != MEMBER_JOINED && member->state != MEMBER_FINISHED) ||
        !member->has_name_znode || member->session != evicted->session) {
        barrier_mark_unsynced(barrier);
        return;
    }
    member_mark_stale(barrier, member);
    member_clear_znodes(member);
}

void eviction_log_replay(struct barrier *barrier, size_t count)
{
    const struct record *record = &barrier->record;
    assert(count <= record->evicted_count);
    for (size_t i = record->evicted_count - count; i < record->evicted_count; i++) {
        apply_to_member(barrier, &record->evicted[i]);
        if (barrier->cache.is_member_list_reusable)
            barrier->cache.is_member_list_reusable =
                member_list_evict(&barrier->member_list, record->evicted[i].name);
    }
}
