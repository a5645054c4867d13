#include "recipes/job/ops/cleanup.h"

#include <stdlib.h>

#include "recipes/base/fields.h"
#include "recipes/job/ops/trash_entry.h"
#include "recipes/job/state/state.h"
#include "recipes/runtime/delete_tree.h"

/* Calls wait for at most this many deletions, since the kernel locks `jobs` meanwhile. */
constexpr size_t MAX_FOREGROUND_DELETIONS = 1024;
/* After ZooKeeper has refused a request. */
constexpr int64_t RETRY_DELAY_MS = 2000;

/* Holds a reference to its job. */
struct job_cleanup {
    struct job *job;
    struct tree_deletion deletion;
    struct call *waiters;
    /* See cleanup_start(). */
    uint64_t previous_owner;
    /* The job's znode may have changed since the latest inspection was sent. */
    bool needs_inspection;
    bool owns_entry, has_batch_in_flight;
    int64_t retry_at_ms;
    /* Ops of the batch in flight; each is set only by the batches that have it. */
    const struct op *entry_op, *listing, *metadata_read, *first_delete;
};

static void send_next_batch(struct job_cleanup *cleanup);

static void send_batch(struct job_cleanup *cleanup, struct batch *batch,
                       void (*on_reply)(struct batch *batch))
{
    assert(!cleanup->has_batch_in_flight);
    cleanup->has_batch_in_flight = true;
    batch_send(cleanup->job->object.runtime->store, batch, on_reply, cleanup);
}

/* A resumed call may wait again, so the waiters are first moved to a queue of their own. */
static void move_waiters(struct job_cleanup *cleanup, struct call **queue)
{
    while (cleanup->waiters)
        call_enqueue(cleanup->waiters, queue);
}

static void resume_calls(struct call **queue)
{
    for (struct call *call; (call = *queue);) {
        call_dequeue(call);
        CALL_STATE(call, struct lifecycle_state)->on_resume(call);
    }
}

void cleanup_free(struct job *job)
{
    if (job->cleanup)
        tree_deletion_clear(&job->cleanup->deletion);
    free(job->cleanup);
    job->cleanup = nullptr;
}

static void finish_cleanup(struct job_cleanup *cleanup)
{
    if (cleanup->needs_inspection) {
        send_next_batch(cleanup);
        return;
    }
    struct job *job = cleanup->job;
    struct call *waiters = nullptr;
    move_waiters(cleanup, &waiters);
    cleanup_free(job);
    resume_calls(&waiters);
    object_unref(&job->object);
}

/* Every reply handler begins with this. After a lost connection or an `error`, it suspends the
 * cleanup until cleanup_resume() and returns true. */
[[nodiscard]] static bool suspend_on_failure(const struct batch *batch, struct error error)
{
    struct job_cleanup *cleanup = batch->context;
    cleanup->has_batch_in_flight = false;
    if (!batch->is_connection_lost && !error.code)
        return false;
    cleanup->owns_entry = false;
    cleanup->needs_inspection = true;
    object_schedule(&cleanup->job->object);
    if (!batch->is_connection_lost) {
        cleanup->retry_at_ms = job_get_time_ms(cleanup->job) + RETRY_DELAY_MS;
        calls_fail(&cleanup->waiters, error);
    }
    return true;
}

/* NO_ERROR also for a write that failed because of a conflict. */
static struct error get_write_error(const struct batch *batch)
{
    return batch->failed_op ? store_result_to_error(batch->failed_op->result) : NO_ERROR;
}

static void on_deletion_reply(struct batch *batch)
{
    struct job_cleanup *cleanup = batch->context;
    if (!suspend_on_failure(batch, tree_deletion_apply_results(&cleanup->deletion, batch)))
        send_next_batch(cleanup);
}

static void create_entry(struct job_cleanup *cleanup, bool creates_trash_znode);

/* For the creation or the takeover of the entry. If a quota refuses the creation, the calls go on
 * waiting, and the next deletions free space for another attempt. */
static void on_entry_write_reply(struct batch *batch)
{
    struct job_cleanup *cleanup = batch->context;
    const struct op *failed_op = batch->failed_op;
    bool is_takeover = cleanup->entry_op->kind == OP_SET;
    if (suspend_on_failure(batch, is_takeover ? get_write_error(batch) : NO_ERROR))
        return;
    if (failed_op && failed_op != cleanup->entry_op && failed_op->result == STORE_NODE_EXISTS) {
        create_entry(cleanup, false);
        return;
    }
    cleanup->owns_entry = !failed_op;
    cleanup->needs_inspection |= failed_op && !get_write_error(batch).code;
    bool can_resume_calls = !failed_op && !cleanup->needs_inspection;
    if (can_resume_calls)
        cleanup->previous_owner = 0;
    send_next_batch(cleanup);
    if (can_resume_calls) {
        struct call *waiters = nullptr;
        move_waiters(cleanup, &waiters);
        resume_calls(&waiters);
    }
}

static void create_entry(struct job_cleanup *cleanup, bool creates_trash_znode)
{
    struct batch *batch = batch_new();
    if (creates_trash_znode)
        batch_create(batch, 0, nullptr, TRASH_PATH);
    cleanup->entry_op = trash_entry_add_create(batch, &cleanup->job->object);
    cleanup->deletion.deleted_count = 0;
    send_batch(cleanup, batch, on_entry_write_reply);
}

static void on_final_deletion_reply(struct batch *batch)
{
    struct job_cleanup *cleanup = batch->context;
    /* Only the first multi counts: the deletion of TRASH_PATH fails while it has other entries. */
    bool has_failed = cleanup->first_delete->result != STORE_OK;
    if (suspend_on_failure(batch, has_failed ? get_write_error(batch) : NO_ERROR))
        return;
    cleanup->owns_entry = false;
    cleanup->needs_inspection |= has_failed;
    finish_cleanup(cleanup);
}

/* `marker` and `entry` are reads of the znodes to delete, or nullptr. A live job's znode always has
 * a child, so a late request cannot delete one. */
static void delete_marker_and_entry(struct job_cleanup *cleanup, const struct op *marker,
                                    const struct op *entry)
{
    if (!marker && !entry) {
        finish_cleanup(cleanup);
        return;
    }
    struct batch *batch = batch_new();
    if (marker)
        batch_delete(batch, marker->stat.version, "%s", marker->path);
    if (entry) {
        batch_delete(batch, entry->stat.version, "%s", entry->path);
        batch_start_multi_at(batch_delete(batch, ANY_VERSION, TRASH_PATH));
    }
    cleanup->first_delete = batch->ops;
    send_batch(cleanup, batch, on_final_deletion_reply);
}

/* `metadata` was read after `listing`, and no id is reused, so every other child is garbage. */
static void add_garbage(struct tree_deletion *deletion, const struct op *listing,
                        const struct job_metadata *metadata)
{
    for (int32_t i = 0; listing->children && i < listing->stat.child_count; i++) {
        uint64_t id;
        if (metadata->is_removed || !parse_hex(listing->children[i], &id) || id != metadata->id)
            tree_deletion_add(deletion, listing->path, listing->children[i]);
    }
}

static struct error get_inspection_error(const struct job_cleanup *cleanup)
{
    const struct op *reads[] = {cleanup->metadata_read, cleanup->entry_op, cleanup->listing};
    struct error error = NO_ERROR;
    for (size_t i = 0; i < COUNT_OF(reads) && !error.code; i++)
        error = store_result_to_error(reads[i]->result);
    return error;
}

static void on_inspection_reply(struct batch *batch)
{
    struct job_cleanup *cleanup = batch->context;
    if (suspend_on_failure(batch, get_inspection_error(cleanup)))
        return;
    const struct op *entry = cleanup->entry_op, *read = cleanup->metadata_read;
    bool has_entry = entry->result == STORE_OK;
    uint64_t owner = trash_entry_parse_owner(entry);
    bool is_owner = has_entry && owner == cleanup->job->object.runtime->session;
    bool can_take_over =
        cleanup->previous_owner == CLEANUP_ANY_OWNER || cleanup->previous_owner == owner;
    cleanup->owns_entry &= is_owner;
    if (has_entry && !is_owner && !can_take_over) {
        finish_cleanup(cleanup);
        return;
    }
    /* Nothing is deleted under metadata that is corrupt or unsupported. */
    AUTO_METADATA struct job_metadata metadata = {};
    bool has_metadata = read->result == STORE_OK && !metadata_parse(&metadata, &read->data).code;
    if (has_metadata)
        add_garbage(&cleanup->deletion, cleanup->listing, &metadata);

    if (has_entry && !cleanup->owns_entry) {
        struct batch *takeover = batch_new();
        cleanup->entry_op =
            trash_entry_add_takeover(takeover, &cleanup->job->object, entry->stat.version);
        send_batch(cleanup, takeover, on_entry_write_reply);
    } else if (cleanup->deletion.entries) {
        send_next_batch(cleanup);
    } else {
        delete_marker_and_entry(cleanup, has_metadata && metadata.is_removed ? read : nullptr,
                                has_entry ? entry : nullptr);
    }
}

static void send_inspection(struct job_cleanup *cleanup)
{
    const struct object *object = &cleanup->job->object;
    tree_deletion_clear(&cleanup->deletion);
    cleanup->needs_inspection = false;
    struct batch *batch = batch_new();
    cleanup->entry_op = trash_entry_add_read(batch, object);
    cleanup->listing = batch_list(batch, 0, "%s", object->path);
    cleanup->metadata_read = batch_get(batch, 0, "%s", object->path);
    send_batch(cleanup, batch, on_inspection_reply);
}

static void send_next_batch(struct job_cleanup *cleanup)
{
    if (cleanup->needs_inspection || !cleanup->deletion.entries)
        send_inspection(cleanup);
    else if (!cleanup->owns_entry && cleanup->deletion.deleted_count >= MAX_FOREGROUND_DELETIONS)
        create_entry(cleanup, true);
    else
        send_batch(cleanup, tree_deletion_build_batch(&cleanup->deletion), on_deletion_reply);
}

void cleanup_resume(struct job *job)
{
    struct job_cleanup *cleanup = job->cleanup;
    if (!cleanup || cleanup->has_batch_in_flight)
        return;
    if (cleanup->retry_at_ms > job_get_time_ms(job))
        object_schedule_at(&job->object, cleanup->retry_at_ms);
    else
        send_next_batch(cleanup);
}

void cleanup_start(struct job *job, uint64_t previous_owner)
{
    if (!job->cleanup) {
        job->cleanup = xcalloc(1, sizeof *job->cleanup);
        job->cleanup->job = job;
        object_ref(&job->object);
    }
    struct job_cleanup *cleanup = job->cleanup;
    if (previous_owner && cleanup->previous_owner != CLEANUP_ANY_OWNER)
        cleanup->previous_owner = previous_owner;
    cleanup->needs_inspection = true;
    cleanup->owns_entry = false;
    cleanup->retry_at_ms = 0;
    object_schedule(&job->object);
}

void cleanup_wait(struct call *call, call_fn *on_resume)
{
    struct job *job = job_from_call(call);
    bool is_rmdir = call->flags & CALL_REMOVES_OBJECT;
    if (job->cleanup && job->cleanup->owns_entry && !is_rmdir) {
        on_resume(call);
        return;
    }
    /* rmdir takes the entry over. That changes the entry's version, so its owner cannot delete it
     * because of an inspection that preceded this removal marker. */
    if (is_rmdir || !job->cleanup || !job->cleanup->has_batch_in_flight)
        cleanup_start(job, is_rmdir ? CLEANUP_ANY_OWNER : 0);
    CALL_STATE(call, struct lifecycle_state)->on_resume = on_resume;
    call_enqueue(call, &job->cleanup->waiters);
}
