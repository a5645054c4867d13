#include "recipes/barrier/member_list.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/base/names.h"

/* `ticket` is SESSION.NAME.SEQUENCE, and NAME may contain dots. */
static bool parse_ticket(struct member_entry *entry, const char *ticket)
{
    AUTO_FREE char *copy = xstrdup(ticket);
    char *first_dot = strchr(copy, '.'), *last_dot = strrchr(copy, '.');
    if (first_dot == last_dot)
        return false;
    *first_dot = *last_dot = '\0';
    entry->ticket = xstrdup(ticket);
    entry->name = decode_canonical_znode_name(first_dot + 1, validate_member_name);
    return entry->name && parse_hex(copy, &entry->session) &&
           parse_decimal(last_dot + 1, &entry->sequence);
}

static int compare_by_sequence(const void *left, const void *right)
{
    uint64_t left_sequence = ((const struct member_entry *)left)->sequence;
    uint64_t right_sequence = ((const struct member_entry *)right)->sequence;
    return (left_sequence > right_sequence) - (left_sequence < right_sequence);
}

struct member_entry *member_list_find(const struct member_list *member_list, const char *name)
{
    struct member_entry *entry;
    HASH_FIND_STR(member_list->by_name, name, entry);
    return entry;
}

static void index_entry(struct member_list *member_list, struct member_entry *entry)
{
    HASH_ADD_KEYPTR(hh, member_list->by_name, entry->name, strlen(entry->name), entry);
}

/* The admitted tickets are a prefix, so no withdrawal of another can revoke an admission. Returns
 * false if two tickets have the same name. */
static bool admit_tickets(struct member_list *member_list, uint64_t size)
{
    size_t name_bytes = 0;
    for (size_t i = 0; i < member_list->ticket_count; i++) {
        struct member_entry *entry = &member_list->entries[i];
        name_bytes += strlen(entry->name);
        if (i >= size || i > member_list->admitted_count)
            entry->admission = ADMISSION_EXCESS;
        else
            entry->admission = name_bytes > MAX_MEMBER_NAME_TOTAL_BYTES ? ADMISSION_OVER_BYTE_LIMIT
                                                                        : ADMISSION_ADMITTED;
        member_list->admitted_count += entry->admission == ADMISSION_ADMITTED;
        if (member_list_find(member_list, entry->name))
            return false;
        index_entry(member_list, entry);
    }
    return true;
}

static bool add_finished_members(struct member_list *member_list, const struct record *record,
                                 const struct op *names)
{
    for (int32_t i = 0; i < names->stat.child_count; i++) {
        char *name = decode_canonical_znode_name(names->children[i], validate_member_name);
        if (!name)
            return false;
        if (member_list_find(member_list, name)) {
            free(name);
            continue;
        }
        struct member_entry *entry = &member_list->entries[member_list->count++];
        entry->name = name;
        index_entry(member_list, entry);
    }
    /* A round starts only when the previous one's finished members have left, so every finished
     * member is in the current roster. */
    for (size_t i = 0; member_list->count > member_list->ticket_count && i < record->roster_count;
         i++) {
        struct member_entry *entry = member_list_find(member_list, record->roster[i].name);
        if (entry && !entry->ticket)
            entry->session = record->roster[i].session;
    }
    return true;
}

bool member_list_parse(struct member_list *member_list, const struct record *record,
                       const struct op *tickets, const struct op *names)
{
    assert(tickets->result == STORE_OK && (!names || names->result == STORE_OK));
    member_list_free(member_list);
    member_list->tickets_stat = tickets->stat;
    member_list->ticket_count = (size_t)tickets->stat.child_count;
    member_list->entries =
        xcalloc(member_list->ticket_count + (names ? (size_t)names->stat.child_count : 0),
                sizeof *member_list->entries);
    for (size_t i = 0; i < member_list->ticket_count; i++)
        if (!parse_ticket(&member_list->entries[member_list->count++], tickets->children[i]))
            return false;
    qsort(member_list->entries, member_list->ticket_count, sizeof *member_list->entries,
          compare_by_sequence);
    return admit_tickets(member_list, record->size) &&
           (!names || add_finished_members(member_list, record, names));
}

bool member_list_evict(struct member_list *member_list, const char *name)
{
    assert(member_list->admitted_count == member_list->ticket_count);
    struct member_entry *entry = member_list_find(member_list, name);
    if (!entry)
        return false;
    HASH_CLEAR(hh, member_list->by_name);
    if (entry->ticket)
        member_list->admitted_count = --member_list->ticket_count;
    member_list->tickets_stat.version = (int32_t)((uint32_t)member_list->tickets_stat.version + 1);
    free(entry->name);
    free(entry->ticket);
    memmove(entry, entry + 1,
            (size_t)(member_list->entries + --member_list->count - entry) * sizeof *entry);
    for (size_t i = 0; i < member_list->count; i++)
        index_entry(member_list, &member_list->entries[i]);
    return true;
}

void member_list_free(struct member_list *member_list)
{
    HASH_CLEAR(hh, member_list->by_name);
    for (size_t i = 0; i < member_list->count; i++) {
        free(member_list->entries[i].name);
        free(member_list->entries[i].ticket);
    }
    free(member_list->entries);
    *member_list = (struct member_list){};
}
