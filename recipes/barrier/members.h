/* The state changes of a local member, with the completion of the calls that each decides. They
 * send nothing: commit.h does, for the members that are pending. state.h has the table of states.
 */
#pragma once

#include "recipes/barrier/state.h"

/* A new member is in MEMBER_LEFT, and the caller must make it pending, or it is never freed. */
struct member *member_get_or_create(struct barrier *barrier, const char *name);

/* These three maintain `barrier->counts`. */
void member_set_state(struct barrier *barrier, struct member *member, enum member_state state);
void member_set_excess(struct barrier *barrier, struct member *member, bool is_excess);
void member_set_provisional(struct barrier *barrier, struct member *member, bool is_provisional);
/* Recomputes `barrier->counts`, as is required after every change of `record.round`. */
void members_recount(struct barrier *barrier);

/* Record that its ticket, or both of its znodes, no longer exist. `barrier->counts` depends on the
 * name znode of a member in MEMBER_FINISHED, so change that state first. */
void member_clear_ticket(struct member *member);
void member_clear_znodes(struct member *member);

/* Appends it to `pending_members`, and requests a scheduler pass. */
void member_mark_pending(struct barrier *barrier, struct member *member);
/* Removes it from there and completes its leaves. Frees it if it has left and has no znode. */
void member_clear_pending(struct barrier *barrier, struct member *member);

/* These two require member_needs_admission(). Rejecting a rejoin makes the member stale. */
void member_admit(struct barrier *barrier, struct member *member, uint64_t round);
void member_reject_join(struct barrier *barrier, struct member *member, struct error error);
/* Requires MEMBER_JOINED. */
void member_finish(struct barrier *barrier, struct member *member);
/* `leave_reason` is a literal; see struct member. */
void member_leave(struct barrier *barrier, struct member *member, const char *leave_reason);
/* Requires member_is_present(). The caller must then have the waiters updated. */
void member_mark_stale(struct barrier *barrier, struct member *member);
/* For a barrier that is gone or unusable: fails the member's calls with `error`, and frees it. */
void member_drop(struct barrier *barrier, struct member *member, struct error error);
