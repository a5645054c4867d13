/* The notify znode, which mounts watch in place of the record because one child watch on it
 * distinguishes two cases:
 * - A child event means the default transition, record_advance(), which needs no read.
 * - Its deletion means any other change, and the record must be read.
 * At a count quota it cannot be created again. The record then has `no_notify`, and mounts watch
 * the record itself until a later write restores the znode. state.h has the table of states. */
#pragma once

#include "recipes/barrier/state.h"

void watch_on_event(struct barrier *barrier, bool is_child_event);
/* For the start of a scheduler pass: applies the default transition if one was notified. */
void watch_apply_transition(struct barrier *barrier);
/* For a `notify_watch` that ended its batch, after a multi that committed at `commit_zxid`, or 0 if
 * it failed. The multi's precondition proves that the record was current at that zxid. */
void watch_on_set(struct barrier *barrier, const struct op *notify_watch, int64_t commit_zxid);

/* For a scheduler pass that has nothing else to send: whether to read the record now, only to set
 * the watch; and, if not, a request for the pass that will. */
bool watch_is_due(const struct barrier *barrier);
void watch_schedule_renewal(struct barrier *barrier);
