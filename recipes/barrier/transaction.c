#include "recipes/barrier/transaction.h"

#include <utlist.h>

#include "recipes/barrier/paths.h"
#include "recipes/base/names.h"

static const struct op *move_to_front(struct batch *batch, struct op *op)
{
    assert(op == batch->ops || op_is_write(op->prev));
    DL_DELETE(batch->ops, op);
    DL_PREPEND(batch->ops, op);
    return op;
}

const struct op *transaction_add_version_check(const struct barrier *barrier, struct batch *batch)
{
    assert(barrier->data_path);
    return move_to_front(
        batch, batch_check(batch, barrier->record_stat.version, "%s", barrier->object.path));
}

/* Whether `data` is exactly what a mount derives from the cached record with record_advance(). */
static bool equals_advanced_record(const struct barrier *barrier, const struct byte_buffer *data)
{
    struct record advanced = barrier->record;
    if (!record_advance(&advanced))
        return false;
    AUTO_BUFFER struct byte_buffer expected = {};
    record_format(&advanced, &expected);
    return buffer_equals(&expected, data);
}

struct record_update transaction_add_record_update(const struct barrier *barrier,
                                                   struct batch *batch, const struct record *record)
{
    assert(barrier->data_path && record->id == barrier->record.id);
    struct record stored = *record;
    stored.no_notify = (barrier->write_restrictions & WRITES_CREATE_NOTHING) != 0;
    stored.padding_bytes = RECORD_PADDING_BYTES;
    AUTO_BUFFER struct byte_buffer data = {};
    if (barrier->write_restrictions & WRITES_KEEP_LENGTH)
        record_format_to_length(&stored, record_get_length(&barrier->record), &data);
    else
        record_format(&stored, &data);
    struct op *write =
        batch_set(batch, barrier->record_stat.version, &data, "%s", barrier->object.path);
    struct record_update update = {
        .precondition = move_to_front(batch, write),
        .is_default_transition = !stored.no_notify && stored.state != barrier->record.state &&
                                 equals_advanced_record(barrier, &data),
    };
    if (update.is_default_transition) {
        batch_create(batch, 0, nullptr, NOTIFY_CHILD_PATH, barrier->data_path);
        batch_delete(batch, ANY_VERSION, NOTIFY_CHILD_PATH, barrier->data_path);
    } else {
        if (!barrier->record.no_notify)
            batch_delete(batch, ANY_VERSION, NOTIFY_PATH, barrier->data_path);
        if (!stored.no_notify)
            batch_create(batch, 0, nullptr, NOTIFY_PATH, barrier->data_path);
    }
    return update;
}

struct record_update transaction_add_close(const struct barrier *barrier, struct batch *batch)
{
    assert(barrier->record.state != ROUND_OPEN);
    if (!(barrier->write_restrictions & WRITES_CREATE_NOTHING)) {
        batch_delete(batch, ANY_VERSION, TICKETS_PATH, barrier->data_path);
        batch_create(batch, 0, nullptr, TICKETS_PATH, barrier->data_path);
    }
    struct record record = barrier->record;
    record.state = ROUND_OPEN;
    return transaction_add_record_update(barrier, batch, &record);
}

void transaction_add_member_delete(const struct barrier *barrier, struct batch *batch,
                                   const struct member_entry *entry)
{
    AUTO_FREE char *encoded_name = encode_znode_name(entry->name);
    if (entry->ticket)
        batch_delete(batch, ANY_VERSION, TICKET_PATH, barrier->data_path, entry->ticket);
    batch_delete(batch, ANY_VERSION, NAME_PATH, barrier->data_path, encoded_name);
}

const struct op *transaction_add_tickets_write(const struct barrier *barrier, struct batch *batch,
                                               int32_t expected_version)
{
    return batch_set(batch, expected_version, nullptr, TICKETS_PATH, barrier->data_path);
}

void transaction_add_capacity_notification(const struct barrier *barrier, struct batch *batch)
{
    batch_set(batch, ANY_VERSION, nullptr, "%s", barrier->data_path);
}

const struct op *transaction_add_notify_watch(const struct barrier *barrier, struct batch *batch)
{
    return batch_list(batch, OP_WATCH, NOTIFY_PATH, barrier->data_path);
}

struct record_read transaction_add_record_read(const struct barrier *barrier, struct batch *batch)
{
    struct record_read read = {};
    if (barrier->data_path && !barrier->record.no_notify)
        read.notify_watch = transaction_add_notify_watch(barrier, batch);
    read.record =
        batch_get(batch, barrier->record.no_notify ? OP_WATCH : 0, "%s", barrier->object.path);
    return read;
}
