/* A barrier's `ready` and `done`. A wait is first bound to a round, in `round_or_run`. From then on
 * the record alone determines its outcome, unless a local member becomes stale. */
#pragma once

#include "recipes/runtime/call.h"

struct barrier;
struct member;

/* Begin these two with CALL_NO_TIMEOUT. Returns the roster, once the round has started. */
call_fn barrier_wait_ready;
/* Returns the round's number, once all its members have finished. */
call_fn barrier_wait_done;

/* Completes each waiter whose outcome the cached record or a stale member determines. */
void barrier_update_waiters(struct barrier *barrier);
void barrier_fail_waiters(struct barrier *barrier, struct error error);
/* These two fail `call` as a wait would. `error_code` is from record_get_round_error(). */
void barrier_fail_for_round(struct call *call, uint64_t round, int error_code);
void barrier_fail_for_stale_member(struct call *call, const struct member *member);
