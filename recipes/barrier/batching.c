#include "recipes/barrier/batching.h"

/* How long a leave waits for the same member's next join. */
constexpr int64_t LEAVE_DELAY_MS = 5;
/* How long an arrival waits for the next. The clock counts whole milliseconds, so this is at least
 * one. */
constexpr int64_t ARRIVAL_DELAY_MS = 2;
/* About as many arrivals as one multi holds. */
constexpr ptrdiff_t MAX_DELAYED_OPS = 128;

void batching_record_arrival(struct barrier *barrier)
{
    struct batching *batching = &barrier->batching;
    batching->expects_burst |= batching->queued_op_count || barrier->object.has_batch_in_flight;
    batching->queued_op_count++;
    batching->arrivals_due_ms = object_get_time_ms(&barrier->object) + ARRIVAL_DELAY_MS;
}

void batching_record_leave(struct barrier *barrier)
{
    if (!barrier->batching.leaves_due_ms)
        barrier->batching.leaves_due_ms = object_get_time_ms(&barrier->object) + LEAVE_DELAY_MS;
}

/* Whether all that is pending is the deletion of name znodes, for which no call waits. */
static bool has_only_background_leaves(const struct barrier *barrier)
{
    for (const struct member *member = barrier->pending_members; member; member = member->next)
        if (member->state != MEMBER_LEFT || member->leaves || member->ticket)
            return false;
    return barrier->record.state != ROUND_RUNNING;
}

static bool expects_more_arrivals(const struct barrier *barrier)
{
    const struct batching *batching = &barrier->batching;
    ptrdiff_t expected_count =
        barrier->record.state == ROUND_RUNNING
            ? barrier->counts.unfinished
            : batching->previous_member_count - barrier->counts.in_next_round;
    return batching->expects_burst && batching->queued_op_count < expected_count &&
           batching->queued_op_count < MAX_DELAYED_OPS;
}

bool batching_delay_if_incomplete(struct barrier *barrier)
{
    struct batching *batching = &barrier->batching;
    struct object *object = &barrier->object;
    if (barrier->record.state == ROUND_RUNNING)
        batching->previous_member_count = barrier->counts.in_current_round;

    bool may_delay =
        barrier->pending_members && !object->refresh_queue && !object->runtime->is_stopping;
    int64_t now_ms = object_get_time_ms(object), due_ms = 0;
    if (may_delay && !batching->queued_op_count && has_only_background_leaves(barrier)) {
        due_ms = batching->leaves_due_ms;
    } else if (may_delay && batching->queued_op_count && expects_more_arrivals(barrier)) {
        due_ms = batching->arrivals_due_ms;
        /* One process that joins name after name would otherwise be delayed for each. */
        if (due_ms <= now_ms)
            batching->expects_burst = false;
    }
    if (due_ms > now_ms) {
        object_schedule_at(object, due_ms);
        return true;
    }
    batching->leaves_due_ms = batching->queued_op_count = 0;
    return false;
}
