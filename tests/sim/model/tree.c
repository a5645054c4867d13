/* Implements ZooKeeper's reads and atomic multis on the versioned data tree. */
#include "tests/sim/model/tree.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/names.h"
#include "tests/sim/model/rejections.h"
#include "tests/sim/model/simulation.h"

#define EPOCH_MS INT64_C(1800000000000)

struct tree tree;

struct znode *tree_get_znode(const char *path)
{
    struct znode *znode;
    HASH_FIND_STR(tree.znodes, path, znode);
    if (znode)
        return znode;
    znode = xcalloc(1, sizeof *znode);
    znode->path = xstrdup(path);
    const char *slash = strrchr(znode->path, '/');
    znode->name = slash ? slash + 1 : znode->path;
    if (*path) {
        AUTO_FREE char *parent = xmemdup0(path, slash ? (size_t)(slash - znode->path) : 0);
        znode->parent = tree_get_znode(parent);
        znode->next_sibling = znode->parent->first_child;
        znode->parent->first_child = znode;
    }
    HASH_ADD_KEYPTR(hh, tree.znodes, znode->path, strlen(path), znode);
    return znode;
}

const struct revision *znode_get_revision(const struct znode *znode, int64_t zxid)
{
    const struct revision *revision = znode->newest;
    while (revision && revision->zxid > zxid)
        revision = revision->previous;
    return revision && revision->exists ? revision : nullptr;
}

const struct revision *znode_get_current(const struct znode *znode)
{
    return znode_get_revision(znode, tree.zxid);
}

size_t znode_count_descendants(const struct znode *znode)
{
    size_t count = 0;
    FOR_EACH_CHILD (child, znode)
        count += 1 + znode_count_descendants(child);
    return count;
}

const char *znode_get_text(const struct znode *znode)
{
    const struct revision *revision = znode_get_current(znode);
    return revision ? buffer_get_string(&revision->data->buffer) : "";
}

bool znode_was_written(const struct znode *znode, size_t log_position)
{
    for (size_t i = log_position; i < tree.log_length; i++)
        if (tree.log[i].znode == znode && tree.log[i].kind != ZNODE_CHILDREN_CHANGED)
            return true;
    return false;
}

/* Appends a log entry and the matching revision. A failed multi is undone by removing both. */
static struct revision *add_revision(struct znode *znode, enum change_kind kind)
{
    struct revision *revision = xcalloc(1, sizeof *revision);
    if (kind == ZNODE_SET || kind == ZNODE_CHILDREN_CHANGED) {
        revision->stat = znode->newest->stat;
        if (kind == ZNODE_CHILDREN_CHANGED)
            revision->data = shared_buffer_ref(znode->newest->data);
    }
    revision->zxid = tree.zxid;
    revision->exists = kind != ZNODE_DELETED;
    revision->previous = znode->newest;
    znode->newest = revision;
    tree.log = array_grow(tree.log, tree.log_length, sizeof *tree.log);
    tree.log[tree.log_length++] = (struct change){tree.zxid, znode, kind, simulation.logical_time};
    return revision;
}

static void undo_to(size_t log_length)
{
    while (tree.log_length > log_length) {
        struct znode *znode = tree.log[--tree.log_length].znode;
        struct revision *revision = znode->newest;
        znode->newest = revision->previous;
        shared_buffer_unref(revision->data);
        free(revision);
    }
}

static void write_data(struct revision *revision, const struct byte_buffer *data)
{
    struct byte_buffer copy = {};
    if (data->length)
        buffer_append(&copy, data->bytes, data->length);
    revision->data = shared_buffer_from(&copy);
    revision->stat.modified_zxid = tree.zxid;
    revision->stat.modified_ms = EPOCH_MS + simulation.now_us / MS;
}

static void update_child_count(struct znode *parent, int32_t difference)
{
    struct store_stat *stat = &add_revision(parent, ZNODE_CHILDREN_CHANGED)->stat;
    stat->children_version++;
    stat->child_count += difference;
    stat->children_zxid = tree.zxid;
}

static void add_znode(struct znode *znode, const struct byte_buffer *data, uint64_t owner)
{
    struct revision *revision = add_revision(znode, ZNODE_CREATED);
    write_data(revision, data);
    revision->stat.created_zxid = revision->stat.children_zxid = tree.zxid;
    revision->stat.created_ms = revision->stat.modified_ms;
    revision->stat.ephemeral_owner = owner;
    if (znode->parent)
        update_child_count(znode->parent, 1);
}

static void delete_znode(struct znode *znode)
{
    add_revision(znode, ZNODE_DELETED);
    update_child_count(znode->parent, -1);
}

static bool is_valid_name(const char *name, size_t length)
{
    if (length <= 2 && strncmp(name, "..", length) == 0)
        return false;
    for (size_t offset = 0, step = 1; offset < length; offset += step) {
        uint32_t code = (unsigned char)name[offset];
        step = code < 0x80 ? 1 : utf8_decode(name + offset, length - offset, &code);
        if (!step || code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
            (code >= 0xd800 && code <= 0xf8ff) || code >= 0xfff0)
            return false;
    }
    return true;
}

bool is_valid_path(const char *path)
{
    for (const char *name = path, *end; *path; name = end + 1) {
        end = strchrnul(name, '/');
        if (!is_valid_name(name, (size_t)(end - name)))
            return false;
        if (!*end)
            break;
    }
    return true;
}

static enum store_result create_znode(struct op *op, uint64_t session)
{
    AUTO_FREE char *sequential_path =
        op->flags & OP_SEQUENTIAL ? xasprintf("%s0", op->path) : nullptr;
    if (!is_valid_path(sequential_path ? sequential_path : op->path))
        return STORE_PERMANENT_ERROR;
    struct znode *znode = tree_get_znode(sequential_path ? sequential_path : op->path);
    if (!znode->parent)
        return STORE_NODE_EXISTS;
    const struct revision *parent = znode_get_current(znode->parent);
    if (!parent)
        return STORE_NO_NODE;
    if (znode->parent->is_forbidden)
        return STORE_NO_AUTH;
    if (sequential_path) {
        /* The sequence number counts creations; children_version counts deletions too. */
        int32_t number = (parent->stat.children_version + parent->stat.child_count) / 2;
        AUTO_FREE char *path = xasprintf("%s%010" PRId32, op->path, number);
        znode = tree_get_znode(path);
    }
    if (znode_get_current(znode))
        return STORE_NODE_EXISTS;
    if (parent->stat.ephemeral_owner)
        return STORE_PERMANENT_ERROR;
    if (rejections_is_over_quota(op, 0))
        return STORE_OVER_QUOTA;
    znode->is_forbidden = false;
    add_znode(znode, &op->data, op->flags & OP_EPHEMERAL ? session : 0);
    if (sequential_path)
        op->created = xstrdup(znode->name);
    return STORE_OK;
}

static enum store_result apply_write(struct op *op, uint64_t session)
{
    if (op->kind == OP_CREATE)
        return create_znode(op, session);
    if (!is_valid_path(op->path) || (op->kind == OP_DELETE && !*op->path))
        return STORE_PERMANENT_ERROR;
    struct znode *znode = tree_get_znode(op->path);
    const struct revision *current = znode_get_current(znode);
    if (!current)
        return STORE_NO_NODE;
    if ((op->kind == OP_DELETE ? znode->parent : znode)->is_forbidden)
        return STORE_NO_AUTH;
    if (op->version != ANY_VERSION && op->version != current->stat.version)
        return STORE_BAD_VERSION;
    if (op->kind == OP_DELETE) {
        if (current->stat.child_count)
            return STORE_NOT_EMPTY;
        delete_znode(znode);
    } else if (op->kind == OP_SET) {
        if (rejections_is_over_quota(op, current->data->buffer.length))
            return STORE_OVER_QUOTA;
        struct revision *revision = add_revision(znode, ZNODE_SET);
        write_data(revision, &op->data);
        revision->stat.version++;
        op->stat = revision->stat;
    }
    return STORE_OK;
}

void tree_commit(struct op *first, uint64_t session)
{
    size_t log_length = tree.log_length;
    struct op *end = get_next_request(first), *failed = nullptr;
    tree.zxid++;
    if (multi_is_too_large(first)) {
        failed = first;
        failed->result = STORE_PERMANENT_ERROR;
    }
    for (struct op *op = first; op != end && !failed; op = op->next) {
        op->result = apply_write(op, session);
        if (op->result != STORE_OK)
            failed = op;
    }
    if (!failed)
        return;
    undo_to(log_length);
    for (struct op *op = first; op != end; op = op->next) {
        free(op->created);
        op->created = nullptr;
        op->stat = (struct store_stat){};
        if (op != failed)
            op->result = STORE_ROLLED_BACK;
    }
}

static void list_children(struct op *op, const struct znode *znode, int64_t zxid)
{
    op->children = xcalloc((size_t)op->stat.child_count, sizeof *op->children);
    size_t count = 0;
    for (const struct znode *child = znode->first_child; child; child = child->next_sibling) {
        if (!znode_get_revision(child, zxid))
            continue;
        size_t index = random_below(count + 1);
        op->children[count++] = op->children[index];
        op->children[index] = xstrdup(child->name);
    }
}

void tree_read(struct op *op, int64_t zxid)
{
    if (!is_valid_path(op->path)) {
        op->result = STORE_PERMANENT_ERROR;
        return;
    }
    const struct znode *znode = tree_get_znode(op->path);
    const struct revision *revision = znode_get_revision(znode, zxid);
    if (!revision || (znode->is_forbidden && op->kind != OP_STAT)) {
        op->result = revision ? STORE_NO_AUTH : STORE_NO_NODE;
        return;
    }
    op->result = rejections_check_read(op, znode);
    if (op->result != STORE_OK)
        return;
    op->stat = revision->stat;
    if (op->kind == OP_GET && revision->data->buffer.length)
        buffer_append(&op->data, revision->data->buffer.bytes, revision->data->buffer.length);
    if (op->kind == OP_LIST)
        list_children(op, znode, zxid);
}

void tree_close_session(uint64_t session)
{
    tree.zxid++;
    for (struct znode *znode = tree.znodes; znode; znode = znode->hh.next) {
        const struct revision *revision = znode_get_current(znode);
        if (revision && revision->stat.ephemeral_owner == session)
            delete_znode(znode);
    }
}

void tree_begin(void)
{
    /* A real zxid has the leader's epoch in its upper half. */
    tree = (struct tree){.zxid = INT64_C(1) << 32};
    rejections = (struct rejections){};
    add_znode(tree_get_znode(""), &(struct byte_buffer){}, 0);
}

void tree_end(void)
{
    undo_to(0);
    free(tree.log);
    struct znode *znode = tree.znodes;
    HASH_CLEAR(hh, tree.znodes);
    while (znode) {
        struct znode *next = znode->hh.next;
        free(znode->path);
        free(znode);
        znode = next;
    }
}
