#include "recipes/barrier/refusals.h"

#include "recipes/barrier/members.h"
#include "recipes/barrier/wait.h"
#include "recipes/runtime/scheduler.h"

bool refusals_restrict_writes(struct object *object, const struct op *failed_op)
{
    struct barrier *barrier = barrier_from_object(object);
    unsigned restriction =
        failed_op->kind == OP_CREATE ? WRITES_CREATE_NOTHING : WRITES_KEEP_LENGTH;
    if (failed_op->result != STORE_OVER_QUOTA || barrier->write_restrictions & restriction)
        return false;
    barrier->write_restrictions |= restriction;
    return true;
}

static void fail_joins_and_finishes(struct barrier *barrier, struct error error)
{
    for (struct member *member = barrier->pending_members; member; member = member->next) {
        calls_fail(&member->finishes, error);
        if (member->state == MEMBER_JOINING)
            member_reject_join(barrier, member, error);
    }
}

/* Only the calls fail. The members have left locally, and their znodes are deleted after the
 * backoff. */
static void fail_leaves(const struct barrier *barrier, struct error error)
{
    for (struct member *member = barrier->pending_members; member; member = member->next)
        calls_fail(&member->leaves, error);
}

/* Fails the joins and finishes that `batch` contains, and returns whether there were any. */
[[nodiscard]] static bool fail_batched_calls(struct barrier *barrier, const struct batch *batch,
                                             struct error error)
{
    bool has_failed_call = false;
    for (const struct op *op = batch->ops; op && op_is_write(op); op = op->next) {
        struct member *member = op->tag;
        if (member && op->kind == OP_CREATE && member->state == MEMBER_JOINING) {
            member_reject_join(barrier, member, error);
            has_failed_call = true;
        } else if (member && member->finishes) {
            calls_fail(&member->finishes, error);
            has_failed_call = true;
        }
    }
    return has_failed_call;
}

void refusals_handle_write(struct barrier *barrier, const struct batch *batch)
{
    struct error error = store_result_to_error(batch->failed_op->result);
    if (refusals_restrict_writes(&barrier->object, batch->failed_op) ||
        fail_batched_calls(barrier, batch, error))
        return;
    barrier->write_restrictions |= WRITES_SUSPENDED;
    barrier->write_error = error;
    fail_leaves(barrier, error);
}

void refusals_fail_cache(struct barrier *barrier, struct error error)
{
    struct object *object = &barrier->object;
    object->exists = true;
    object->error = error;
    barrier_invalidate_record(barrier);
    barrier_mark_unsynced(barrier);
    member_list_free(&barrier->member_list);
    barrier_fail_waiters(barrier, error);
    fail_joins_and_finishes(barrier, error);
    fail_leaves(barrier, error);
    if (object->is_refreshing)
        object_complete_refresh(object);
}

void refusals_lift_restrictions(struct object *object)
{
    struct barrier *barrier = barrier_from_object(object);
    if (!barrier->write_restrictions)
        return;
    /* The resync finds any start or close that was deferred. */
    barrier->write_restrictions = 0;
    barrier_mark_unsynced(barrier);
    barrier_require_resync(barrier);
}
