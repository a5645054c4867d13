/* The ops of which a barrier's batches are built. These functions send nothing, and all but
 * transaction_add_record_read() require `barrier->data_path`. */
#pragma once

#include "recipes/barrier/state.h"

/* Each multi gets exactly one of the next two, as its precondition: an op that fails unless the
 * record has the cached version. It is inserted first, so that a conflict is reported there. Add it
 * before any read, and after any loop that tests batch_is_full(), since a long record alone can
 * fill a batch. */
const struct op *transaction_add_version_check(const struct barrier *barrier, struct batch *batch);

struct record_update {
    const struct op *precondition;
    /* Watchers will apply it without a read of the record. */
    bool is_default_transition;
};

/* Writes `record`, in a form that `write_restrictions` allows, and notifies the watchers. */
struct record_update transaction_add_record_update(const struct barrier *barrier,
                                                   struct batch *batch,
                                                   const struct record *record);

/* The record update that closes a running or broken round. It also deletes and creates `tickets`,
 * which fails if a ticket is left, and restarts the sequence numbers before they can reach their
 * 32-bit limit. WRITES_CREATE_NOTHING omits that, so the caller must then know that no ticket is
 * left. None can be added before the close. */
struct record_update transaction_add_close(const struct barrier *barrier, struct batch *batch);

/* Deletes the entry's name znode, and its ticket if it has one. */
void transaction_add_member_delete(const struct barrier *barrier, struct batch *batch,
                                   const struct member_entry *entry);
/* Writes `tickets`, as every multi that adds or removes a member's znode must. `expected_version`
 * may be ANY_VERSION. */
const struct op *transaction_add_tickets_write(const struct barrier *barrier, struct batch *batch,
                                               int32_t expected_version);
/* Writes the data znode. Only mounts with a blocked join watch it, so no other mount is woken. */
void transaction_add_capacity_notification(const struct barrier *barrier, struct batch *batch);

const struct op *transaction_add_notify_watch(const struct barrier *barrier, struct batch *batch);
/* Sets the watch and reads the record. These must be the batch's last ops, so that the result
 * reflects every event that precedes the reply. */
struct record_read transaction_add_record_read(const struct barrier *barrier, struct batch *batch);
