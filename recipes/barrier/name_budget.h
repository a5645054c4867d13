/* The limit on the total length of a round's names, MAX_MEMBER_NAME_TOTAL_BYTES. Only the member
 * list gives the total, and it costs a read of every name. Between two reads this module keeps an
 * upper bound, in which each unknown name has NAME_MAX_BYTES. Each read removes the bound's error,
 * so the number of reads in a round is logarithmic in its size. */
#pragma once

#include "recipes/barrier/state.h"

void name_budget_set_from_member_list(struct barrier *barrier);
/* For each ticket that this mount has created. */
void name_budget_add_ticket(struct barrier *barrier, const char *name);
/* Whether the tickets that `committed.tickets_stat` counts could exceed the limit. */
bool name_budget_may_be_exceeded(const struct barrier *barrier);
/* Whether a join with `name` is likely to exceed the limit. */
bool name_budget_may_reject(const struct barrier *barrier, const char *name);
/* Whether it does. Requires a cache that satisfies REFRESH_MEMBER_LIST. */
bool name_budget_rejects(const struct barrier *barrier, const char *name);
