#include "recipes/store/batch.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct batch *batch_new(void)
{
    return xcalloc(1, sizeof(struct batch));
}

void batch_free(struct batch *batch)
{
    struct op *op, *next;
    DL_FOREACH_SAFE (batch->ops, op, next) {
        for (int32_t i = 0; op->children && i < op->stat.child_count; i++)
            free(op->children[i]);
        free(op->children);
        free(op->created);
        free(op->path);
        buffer_free(&op->data);
        free(op);
    }
    free(batch);
}

struct op *batch_get_last_op(const struct batch *batch, enum op_kind kind)
{
    assert(batch->ops && batch->ops->prev->kind == kind);
    return batch->ops->prev;
}

bool batch_is_full(const struct batch *batch)
{
    return batch->multi_bytes >= MULTI_FULL_BYTES;
}

bool op_is_write(const struct op *op)
{
    return op->kind <= OP_CHECK;
}

static size_t get_op_size(const struct op *op)
{
    return OP_OVERHEAD_BYTES + strlen(op->path) + op->data.length;
}

static struct op *append_op(struct batch *batch, struct op fields, const struct byte_buffer *data)
{
    struct op *op = xcalloc(1, sizeof *op);
    *op = fields;
    op->batch = batch;
    op->result = STORE_CONNECTION_LOSS;
    if (data)
        buffer_append(&op->data, data->bytes, data->length);
    batch->multi_bytes = op_is_write(op) ? batch->multi_bytes + get_op_size(op) : 0;
    DL_APPEND(batch->ops, op);
    return op;
}

/* The body of every builder below; only a macro can reach their variable arguments. */
#define APPEND_OP_WITH_PATH(data, ...)                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, path);                                                                     \
    struct op fields = {.path = xvasprintf(path, arguments), __VA_ARGS__};                         \
    va_end(arguments);                                                                             \
    return append_op(batch, fields, data)

struct op *batch_create(struct batch *batch, unsigned flags, const struct byte_buffer *data,
                        const char *path, ...)
{
    APPEND_OP_WITH_PATH(data, .kind = OP_CREATE, .flags = flags);
}

struct op *batch_set(struct batch *batch, int32_t version, const struct byte_buffer *data,
                     const char *path, ...)
{
    APPEND_OP_WITH_PATH(data, .kind = OP_SET, .version = version);
}

struct op *batch_delete(struct batch *batch, int32_t version, const char *path, ...)
{
    APPEND_OP_WITH_PATH(nullptr, .kind = OP_DELETE, .version = version);
}

struct op *batch_check(struct batch *batch, int32_t version, const char *path, ...)
{
    APPEND_OP_WITH_PATH(nullptr, .kind = OP_CHECK, .version = version);
}

struct op *batch_get(struct batch *batch, unsigned flags, const char *path, ...)
{
    APPEND_OP_WITH_PATH(nullptr, .kind = OP_GET, .flags = flags);
}

struct op *batch_stat(struct batch *batch, unsigned flags, const char *path, ...)
{
    APPEND_OP_WITH_PATH(nullptr, .kind = OP_STAT, .flags = flags);
}

struct op *batch_list(struct batch *batch, unsigned flags, const char *path, ...)
{
    APPEND_OP_WITH_PATH(nullptr, .kind = OP_LIST, .flags = flags);
}

void batch_sync(struct batch *batch)
{
    append_op(batch, (struct op){.kind = OP_SYNC, .path = xstrdup("")}, nullptr);
}

void batch_fence(struct batch *batch)
{
    batch_check(batch, ANY_VERSION, "%s", "");
}

void batch_start_multi_at(struct op *first)
{
    assert(op_is_write(first));
    first->flags |= OP_NEW_MULTI;
    first->batch->multi_bytes = get_op_size(first);
}

struct op *get_next_request(const struct op *first)
{
    struct op *end = first->next;
    while (op_is_write(first) && end && op_is_write(end) && !(end->flags & OP_NEW_MULTI))
        end = end->next;
    return end;
}

bool multi_is_too_large(const struct op *first)
{
    size_t bytes = 0;
    for (const struct op *op = first, *end = get_next_request(first); op != end; op = op->next)
        bytes += get_op_size(op);
    return bytes > MULTI_MAX_BYTES;
}

void batch_add_guards(struct batch *batch, const char *path)
{
    for (struct op *first = batch->ops, *end; first; first = end) {
        end = get_next_request(first);
        if (!op_is_write(first))
            continue;
        struct op *guard = batch_check(batch, ANY_VERSION, "%s", path);
        guard->flags = OP_GUARD;
        DL_DELETE(batch->ops, guard);
        DL_PREPEND_ELEM(batch->ops, end, guard);
    }
}

bool batch_remove_guards(struct batch *batch)
{
    bool is_guard_present = true;
    struct op *op, *next;
    DL_FOREACH_SAFE (batch->ops, op, next) {
        if (!(op->flags & OP_GUARD))
            continue;
        is_guard_present &= op->result != STORE_NO_NODE;
        /* The sender never sees the guard, so its failure is reported at the multi's last op. */
        if (op->result != STORE_OK && op->prev->result == STORE_ROLLED_BACK)
            op->prev->result = op->result;
        DL_DELETE(batch->ops, op);
        free(op->path);
        free(op);
    }
    return is_guard_present;
}

uint32_t count_deleted_children(const struct store_stat *stat)
{
    return ((uint32_t)stat->children_version - (uint32_t)stat->child_count) / 2;
}
