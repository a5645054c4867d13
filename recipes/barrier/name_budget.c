#include "recipes/barrier/name_budget.h"

#include <string.h>

#include "recipes/base/names.h"

static uint32_t count_creations(const struct store_stat *stat)
{
    return count_deleted_children(stat) + (uint32_t)stat->child_count;
}

static size_t sum_name_lengths(const struct member_list *member_list, size_t entry_count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < entry_count; i++)
        bytes += strlen(member_list->entries[i].name);
    return bytes;
}

void name_budget_set_from_member_list(struct barrier *barrier)
{
    const struct member_list *member_list = &barrier->member_list;
    barrier->name_budget = (struct name_budget){
        .known_bytes = sum_name_lengths(member_list, member_list->ticket_count),
        .known_creation_count = count_creations(&member_list->tickets_stat),
    };
}

void name_budget_add_ticket(struct barrier *barrier, const char *name)
{
    barrier->name_budget.known_bytes += strlen(name);
    barrier->name_budget.known_creation_count++;
}

bool name_budget_may_be_exceeded(const struct barrier *barrier)
{
    const struct name_budget *budget = &barrier->name_budget;
    uint32_t unknown_count =
        count_creations(&barrier->committed.tickets_stat) - budget->known_creation_count;
    return budget->known_bytes + (uint64_t)unknown_count * NAME_MAX_BYTES >
           MAX_MEMBER_NAME_TOTAL_BYTES;
}

bool name_budget_may_reject(const struct barrier *barrier, const char *name)
{
    return barrier->record.state == ROUND_OPEN &&
           barrier->name_budget.known_bytes + strlen(name) > MAX_MEMBER_NAME_TOTAL_BYTES;
}

bool name_budget_rejects(const struct barrier *barrier, const char *name)
{
    const struct member_list *member_list = &barrier->member_list;
    const struct member_entry *entry = member_list_find(member_list, name);
    return name_budget_may_reject(barrier, name) &&
           member_list->admitted_count < barrier->record.size && !(entry && entry->ticket) &&
           sum_name_lengths(member_list, member_list->admitted_count) + strlen(name) >
               MAX_MEMBER_NAME_TOTAL_BYTES;
}
