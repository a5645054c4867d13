/* A join or a hold takes effect in the open, which is the only call whose error every program
 * reports. If a write follows, the file was not meant as a member or a hold, and the create is
 * undone. */
#pragma once

#include "fs/core/handle.h"

/* Starts zeroed, which is the state "nothing to confirm or undo". */
struct provisional_create {
    struct node *node;
    /* From the spec's `create`; 0 if there is nothing to undo. */
    uint64_t handle_id;
    bool needs_confirmation;
    struct timer confirmation_timer;
};

/* CALL_PROVISIONAL if the open of `handle` is likely to be followed by a write, or else 0. */
unsigned provisional_create_get_flags(const struct handle *handle);
/* Call it after `request`, the spec's `create`, has succeeded. The request's node must outlive
 * `create`. */
void provisional_create_start(struct provisional_create *create, const struct request *request);
/* Lets the join start a round. It can still be undone. Must precede freeing `create`. */
void provisional_create_confirm(struct provisional_create *create);
/* Undoes the create and then replies to `req` with EPERM. Returns false, and does neither, if the
 * open created nothing. */
[[nodiscard]] bool provisional_create_undo(struct provisional_create *create, fuse_req_t req);
