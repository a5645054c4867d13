/* The member list: a barrier's members on all mounts, parsed from the listings of its `tickets` and
 * `names` znodes. */
#pragma once

#include <uthash.h>

#include "recipes/barrier/record.h"
#include "recipes/store/batch.h"

enum admission_state : uint8_t {
    /* Has a name znode and no ticket. */
    ADMISSION_FINISHED,
    /* Has one of the first `size` tickets. */
    ADMISSION_ADMITTED,
    /* Has a later ticket, or one after a ticket that is over the byte limit. */
    ADMISSION_EXCESS,
    /* Would be admitted, but its name takes the round past MAX_MEMBER_NAME_TOTAL_BYTES. */
    ADMISSION_OVER_BYTE_LIMIT,
};

struct member_entry {
    char *name;
    /* From the ticket, or else from the roster. 0 if it is in neither. */
    uint64_t session;
    /* The ticket's znode name and sequence number, or nullptr and 0. */
    char *ticket;
    uint64_t sequence;
    enum admission_state admission;
    UT_hash_handle hh;
};

/* Zero-initialized is empty. */
struct member_list {
    /* The first `ticket_count` have tickets, in order of arrival, and the first `admitted_count` of
     * those are admitted. The rest have finished. */
    struct member_entry *entries;
    size_t count, ticket_count, admitted_count;
    /* A hash table of the same entries. */
    struct member_entry *by_name;
    struct store_stat tickets_stat;
};

/* Replaces the contents of `member_list`. Both listings must have succeeded; `names` may be
 * nullptr, which omits the finished members. Fails on a znode that no mount could have created, and
 * the list must then only be freed. */
[[nodiscard]] bool member_list_parse(struct member_list *member_list, const struct record *record,
                                     const struct op *tickets, const struct op *names);
struct member_entry *member_list_find(const struct member_list *member_list, const char *name);
/* Applies the multi that evicted `name` to a list whose tickets are all admitted. Returns false if
 * there is no such entry. */
[[nodiscard]] bool member_list_evict(struct member_list *member_list, const char *name);
/* Leaves the list empty. */
void member_list_free(struct member_list *member_list);
