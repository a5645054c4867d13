#include "recipes/job/ops/marks.h"

#include <errno.h>

#include "recipes/job/ops/cached_lookup.h"
#include "recipes/job/ops/retry.h"
#include "recipes/job/state/summary.h"
#include "recipes/job/sync/dispatch.h"
#include "recipes/job/sync/mark_writer.h"
#include "recipes/job/sync/writes.h"

constexpr unsigned MARK_REFRESH_FLAGS = REFRESH_REQUIRE_EXISTS | REFRESH_LIST | REFRESH_MARKS;

/* Every call here has a `struct mark` as its state. Only a call that stores one sets its `run`. */
static struct mark *get_requested_mark(const struct call *call)
{
    return CALL_STATE(call, struct mark);
}

static uint32_t find_slot(const struct call *call)
{
    return item_list_find_file(job_from_call(call)->cache.list, call->entry_name);
}

/* Whether `slot`, which may be NO_SLOT, has a mark of the call's kind for the current run. */
static bool has_mark(const struct call *call, uint32_t slot)
{
    const struct job *job = job_from_call(call);
    return slot != NO_SLOT && !bitmap_contains(job->cache.pending, slot) &&
           job_get_mark(job, slot).is_failure == get_requested_mark(call)->is_failure;
}

static void return_marked_items(struct call *call)
{
    const struct item_list *list = job_from_call(call)->cache.list;
    struct byte_buffer names = {};
    for (uint32_t i = 0; i < list->count; i++)
        if (has_mark(call, list->order[i]))
            buffer_append_line(&names, item_file_name(item_list_get(list, list->order[i])).string);
    call_return_item_listing(call, &names);
}

static void list_marks(struct call *call, bool is_failure)
{
    get_requested_mark(call)->is_failure = is_failure;
    call_refresh_then(call, MARK_REFRESH_FLAGS, return_marked_items);
}

static void complete_mark_lookup(struct call *call)
{
    call_complete(call, has_mark(call, find_slot(call)) ? 0 : ENOENT);
}

static void find_mark(struct call *call, bool is_failure)
{
    struct job *job = job_from_call(call);
    get_requested_mark(call)->is_failure = is_failure;
    /* The lookup that precedes each new mark must not cost a request. It needs none, since only
     * this mount can mark an item that is claimed here. */
    const struct claim *claim = claim_find(job, call->entry_name);
    if (claim && (claim->slot == NO_SLOT ? claim->is_tombstone : !has_mark(call, claim->slot))) {
        call_complete(call, ENOENT);
        return;
    }
    cached_lookup_extend_window(job);
    if (cached_lookup_is_allowed(job, REFRESH_LIST | REFRESH_MARKS) &&
        has_mark(call, find_slot(call)))
        call_succeed(call);
    else
        call_refresh_then(call, MARK_REFRESH_FLAGS, complete_mark_lookup);
}

static bool has_pending_mark(const struct job *job, const struct claim *claim, bool is_failure)
{
    for (const struct call *call = job->pending_marks; call; call = call->next)
        if (call->handle_id == claim->id && get_requested_mark(call)->is_failure == is_failure)
            return true;
    return false;
}

static void create_mark(struct call *call, bool is_failure)
{
    struct job *job = job_from_call(call);
    const struct claim *claim = claim_find(job, call->entry_name);
    get_requested_mark(call)->is_failure = is_failure;
    if (!claim || claim->is_lost || !job_is_lease_valid(job)) {
        call_complete_with(call, no_claim_error);
    } else if (call->flags & CALL_EXCLUSIVE &&
               (has_pending_mark(job, claim, is_failure) || has_mark(call, claim->slot))) {
        call_complete(call, EEXIST);
    } else if (call->flags & CALL_DRY_RUN) {
        call_succeed(call);
    } else {
        call->handle_id = claim->id;
        get_requested_mark(call)->run = claim->run;
        call_enqueue(call, &job->pending_marks);
        object_schedule(&job->object);
    }
}

static void write_mark_removal(struct call *call)
{
    struct job *job = job_from_call(call);
    uint32_t slot = find_slot(call);
    if (!has_mark(call, slot)) {
        call_complete(call, call->is_outcome_unknown ? 0 : ENOENT);
    } else if (!get_requested_mark(call)->is_failure && job_count_instances(job)) {
        call_reject_as_busy(call, "a finished mark cannot be removed while the job has instances; "
                                  "stop them first, or start a new run");
    } else {
        uint32_t index = slot / PAGE_SLOTS;
        AUTO_FREE struct mark_page *page = marks_copy_page(job, index);
        page->marks[slot % PAGE_SLOTS] = (struct mark){};
        struct batch *batch = call_begin_write(call, apply_writes_and_succeed);
        add_metadata_check(job, batch);
        struct op *update = add_page_update(job, batch, index, page);
        /* The same length passes a byte quota; see sync/write_retry.h. */
        pad_record(&update->data, job->cache.pages[index].state.data_length);
        add_modification_time_update(job, batch);
    }
}

static void remove_mark(struct call *call, bool is_failure)
{
    get_requested_mark(call)->is_failure = is_failure;
    call_refresh_then(call, MARK_REFRESH_FLAGS | (is_failure ? 0 : REFRESH_ASSIGNMENTS),
                      write_mark_removal);
}

void job_list_finished(struct call *call)
{
    list_marks(call, false);
}

void job_list_failed(struct call *call)
{
    list_marks(call, true);
}

void job_find_finished(struct call *call)
{
    find_mark(call, false);
}

void job_find_failed(struct call *call)
{
    find_mark(call, true);
}

void job_mark_finished(struct call *call)
{
    create_mark(call, false);
}

void job_mark_failed(struct call *call)
{
    create_mark(call, true);
}

void job_unmark_finished(struct call *call)
{
    remove_mark(call, false);
}

void job_unmark_failed(struct call *call)
{
    remove_mark(call, true);
}
