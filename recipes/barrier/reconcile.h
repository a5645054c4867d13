/* The part of a resync that derives the state of each local member from the member list. */
#pragma once

#include "recipes/barrier/state.h"

/* `member_list` must be newly read, and have no entry of an expired session. Every local member is
 * pending afterwards. */
void reconcile_members(struct barrier *barrier);
