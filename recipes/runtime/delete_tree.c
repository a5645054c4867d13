#include "recipes/runtime/delete_tree.h"

#include <stdlib.h>
#include <utlist.h>

/* Bounds the memory for paths that await deletion. */
constexpr int MAX_LISTINGS_PER_BATCH = 8;

/* A znode is assumed to be a leaf until a multi fails at it or at a znode just before it. */
struct deletion_entry {
    char *path;
    bool needs_listing, was_listed;
    struct deletion_entry *prev, *next;
};

/* A nullptr `successor` appends. */
static struct deletion_entry *insert_entry(struct tree_deletion *deletion,
                                           struct deletion_entry *successor, const char *parent,
                                           const char *name)
{
    struct deletion_entry *entry = xcalloc(1, sizeof *entry);
    entry->path = xasprintf("%s/%s", parent, name);
    DL_PREPEND_ELEM(deletion->entries, successor, entry);
    return entry;
}

static void remove_first_entry(struct tree_deletion *deletion)
{
    struct deletion_entry *entry = deletion->entries;
    DL_DELETE(deletion->entries, entry);
    free(entry->path);
    free(entry);
}

void tree_deletion_add(struct tree_deletion *deletion, const char *parent, const char *name)
{
    bool is_first = !deletion->entries;
    insert_entry(deletion, nullptr, parent, name)->needs_listing = is_first;
}

void tree_deletion_clear(struct tree_deletion *deletion)
{
    while (deletion->entries)
        remove_first_entry(deletion);
}

struct batch *tree_deletion_build_batch(const struct tree_deletion *deletion)
{
    struct batch *batch = batch_new();
    struct deletion_entry *entry = deletion->entries;
    bool is_listing = entry->needs_listing;
    for (; entry && entry->needs_listing == is_listing && !batch_is_full(batch);
         entry = entry->next) {
        struct op *op = is_listing ? batch_list(batch, 0, "%s", entry->path)
                                   : batch_delete(batch, ANY_VERSION, "%s", entry->path);
        op->tag = entry;
    }
    return batch;
}

static void insert_children(struct tree_deletion *deletion, const struct op *listing)
{
    struct deletion_entry *entry = listing->tag;
    entry->needs_listing = false;
    entry->was_listed = true;
    for (int32_t i = 0; i < listing->stat.child_count; i++)
        insert_entry(deletion, entry, entry->path, listing->children[i]);
}

/* `entry` has children, and so probably have the siblings that follow it. */
static void request_listings(struct deletion_entry *entry)
{
    entry->was_listed = false;
    for (int i = 0; entry && !entry->was_listed && i < MAX_LISTINGS_PER_BATCH; i++) {
        entry->needs_listing = true;
        entry = entry->next;
    }
}

struct error tree_deletion_apply_results(struct tree_deletion *deletion, const struct batch *batch)
{
    if (batch->is_connection_lost) {
        tree_deletion_clear(deletion);
        return NO_ERROR;
    }
    for (const struct op *op = batch->ops; op; op = op->next) {
        if (op->result == STORE_OK && op->kind == OP_LIST) {
            insert_children(deletion, op);
        } else if (op->result == STORE_OK) {
            remove_first_entry(deletion);
            deletion->deleted_count++;
        } else if (op->result == STORE_NOT_EMPTY) {
            request_listings(op->tag);
        } else if (op->result != STORE_ROLLED_BACK) {
            tree_deletion_clear(deletion);
            return store_result_to_error(op->result);
        }
    }
    return NO_ERROR;
}

/* The state of delete_object_tree(). */
struct object_deletion {
    struct tree_deletion children;
    /* Of the object's znode at the first listing, or 0 before that. */
    int64_t created_zxid;
};

static void free_object_deletion(struct call *call)
{
    tree_deletion_clear(&call->object_deletion->children);
    free(call->object_deletion);
    call->object_deletion = nullptr;
    call->on_cancel = nullptr;
}

/* Returns true if the call has failed with `error`, or is being retried. */
static bool handle_failure(struct call *call, const struct batch *batch, struct error error)
{
    if (!batch->is_connection_lost && !error.code)
        return false;
    free_object_deletion(call);
    if (batch->is_connection_lost)
        call_retry(call);
    else
        call_complete_with(call, error);
    return true;
}

static void send_next_batch(struct call *call);

static void on_children_reply(struct call *call, struct batch *batch)
{
    if (!handle_failure(call, batch,
                        tree_deletion_apply_results(&call->object_deletion->children, batch)))
        send_next_batch(call);
}

static void on_root_deleted(struct call *call, struct batch *batch)
{
    if (!handle_failure(call, batch,
                        store_result_to_error(batch_get_last_op(batch, OP_DELETE)->result)))
        send_next_batch(call);
}

static void on_root_listed(struct call *call, struct batch *batch)
{
    const struct op *listing = batch_get_last_op(batch, OP_LIST);
    if (handle_failure(call, batch, store_result_to_error(listing->result)))
        return;
    if (!call->object_deletion->created_zxid)
        call->object_deletion->created_zxid = listing->stat.created_zxid;
    /* A different czxid is that of a new object with the same name. */
    if (listing->result == STORE_NO_NODE ||
        listing->stat.created_zxid != call->object_deletion->created_zxid) {
        free_object_deletion(call);
        call->object->exists = false;
        call_succeed(call);
        return;
    }
    call->is_outcome_unknown = true;
    for (int32_t i = 0; i < listing->stat.child_count; i++)
        tree_deletion_add(&call->object_deletion->children, listing->path, listing->children[i]);
    if (listing->stat.child_count) {
        send_next_batch(call);
        return;
    }
    struct batch *deletion = batch_new();
    batch_delete(deletion, listing->stat.version, "%s", listing->path);
    call_send_batch(call, deletion, on_root_deleted);
}

static void send_next_batch(struct call *call)
{
    const struct tree_deletion *deletion = &call->object_deletion->children;
    if (deletion->entries) {
        call_send_batch(call, tree_deletion_build_batch(deletion), on_children_reply);
        return;
    }
    struct batch *batch = batch_new();
    batch_list(batch, 0, "%s", call->object->path);
    call_send_batch(call, batch, on_root_listed);
}

void delete_object_tree(struct call *call)
{
    assert(!call->object_deletion);
    call->object_deletion = xcalloc(1, sizeof *call->object_deletion);
    call->on_cancel = free_object_deletion;
    send_next_batch(call);
}
