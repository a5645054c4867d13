/* A trash entry, TRASH_PATH/NAME, exists for each removed job whose znodes are being deleted in the
 * background. Its data is the session of its owner, the mount that deletes them. TRASH_PATH exists
 * only while it has entries. */
#pragma once

#include "recipes/job/format/znodes.h"
#include "recipes/runtime/object.h"

/* No job's name begins with a dot. */
#define TRASH_ZNODE ".trash"
#define TRASH_PATH JOBS_ZNODE "/" TRASH_ZNODE

/* Each adds and returns one op on the entry of `job`. The writes make this mount its owner. */
struct op *trash_entry_add_read(struct batch *batch, const struct object *job);
struct op *trash_entry_add_create(struct batch *batch, const struct object *job);
struct op *trash_entry_add_takeover(struct batch *batch, const struct object *job, int32_t version);
/* The session in a completed read of an entry, or 0 if there is none. */
uint64_t trash_entry_parse_owner(const struct op *read);
