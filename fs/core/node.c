#include "fs/core/node.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "fs/core/daemon.h"

struct node_list file_lru, directory_lru;

static struct node root;
static struct node *nodes_by_id, *nodes_by_key;
static fuse_ino_t last_id = FUSE_ROOT_ID;

struct node_key {
    fuse_ino_t parent;
    char name[NAME_MAX_BYTES + 1];
};

static unsigned init_key(struct node_key *key, const struct node *parent, const char *name)
{
    size_t length = strnlen(name, NAME_MAX_BYTES);
    *key = (struct node_key){.parent = parent->id};
    memcpy(key->name, name, length);
    return (unsigned)(sizeof key->parent + length);
}

static struct node_list *get_lru(const struct node *node)
{
    return spec_is_directory(node->spec) ? &directory_lru : &file_lru;
}

void nodes_init(const struct file_spec *root_spec)
{
    root = (struct node){.id = FUSE_ROOT_ID,
                         .spec = root_spec,
                         .name = "",
                         .modified_ms = daemon_state.mounted_at * 1000};
}

void nodes_free(void)
{
    while (nodes_by_id)
        node_drop(nodes_by_id);
}

void node_mark_used(struct node *node)
{
    node->used_at_ms = store_get_time_ms(daemon_state.store);
}

struct node *node_list_rotate(struct node_list *list)
{
    struct node *node = list->nodes;
    if (node) {
        DL_DELETE(list->nodes, node);
        DL_APPEND(list->nodes, node);
    }
    return node;
}

static struct node *find_node_by_id(fuse_ino_t id)
{
    struct node *node = &root;
    if (id != FUSE_ROOT_ID)
        HASH_FIND(by_id, nodes_by_id, &id, sizeof id, node);
    return node;
}

struct node *node_get_or_reply_stale(fuse_req_t req, fuse_ino_t id)
{
    struct node *node = find_node_by_id(id);
    if (node)
        node_mark_used(node);
    else
        fuse_reply_err(req, ESTALE);
    return node;
}

struct node *node_find(const struct node *parent, const char *name)
{
    struct node_key key;
    unsigned length = init_key(&key, parent, name);
    struct node *node;
    HASH_FIND(by_key, nodes_by_key, &key, length, node);
    return node;
}

void node_unhash(struct node *node)
{
    if (node->is_hashed)
        HASH_DELETE(by_key, nodes_by_key, node); // NOLINT(clang-analyzer-core.NullDereference)
    node->is_hashed = false;
}

void node_rename(struct node *node, struct node *parent, const char *name)
{
    struct node_key key;
    unsigned length = init_key(&key, parent, name);
    node_unhash(node);
    struct node *other = node_find(parent, name), *old_parent = node->parent;
    if (other)
        node_unhash(other);
    free(node->key);
    node->key = memcpy(xcalloc(length + 1, 1), &key, length);
    node->name = node->key + sizeof key.parent;
    if (old_parent)
        DL_DELETE2(old_parent->children, node, prev_sibling, next_sibling);
    DL_APPEND2(parent->children, node, prev_sibling, next_sibling);
    node->parent = node_pin(parent);
    node->is_hashed = true;
    HASH_ADD_KEYPTR(by_key, nodes_by_key, node->key, length, node);
    node_unpin(old_parent);
}

struct node *node_new(struct node *parent, const struct file_spec *spec, const char *name)
{
    struct node *node = xcalloc(1, sizeof *node);
    *node = (struct node){.id = ++last_id, .spec = spec, .pin_count = 1};
    node_rename(node, parent, name);
    return node;
}

struct node *node_open(struct node *parent, const struct file_spec *spec, const char *name)
{
    struct node *node = node_find(parent, name);
    return node ? node_pin(node) : node_new(parent, spec, name);
}

struct node *node_pin(struct node *node)
{
    node->pin_count++;
    return node;
}

void node_unpin(struct node *node)
{
    while (node && --node->pin_count == 0 && node != &root) {
        assert(!node->lookup_count && !node->handles && !node->children);
        struct node *parent = node->parent;
        node_unhash(node);
        DL_DELETE2(parent->children, node, prev_sibling, next_sibling);
        free(node->retry_pids);
        free(node->key);
        free(node);
        node = parent;
    }
}

void node_unpin_indirect(struct node **node)
{
    node_unpin(*node);
}

void node_add_lookup(struct node *node)
{
    if (node->lookup_count++ == 0) {
        node_pin(node);
        HASH_ADD(by_id, nodes_by_id, id, sizeof node->id, node);
        struct node_list *list = get_lru(node);
        DL_APPEND(list->nodes, node);
        list->count++;
    }
    node_mark_used(node);
}

static void clear_lookups(struct node *node)
{
    node->lookup_count = 0;
    HASH_DELETE(by_id, nodes_by_id, node);
    struct node_list *list = get_lru(node);
    DL_DELETE(list->nodes, node);
    list->count--;
    node_unpin(node);
}

void node_drop(struct node *node)
{
    node_unhash(node);
    if (node->lookup_count)
        clear_lookups(node);
}

void node_forget(fuse_ino_t id, uint64_t count)
{
    struct node *node = find_node_by_id(id);
    if (node && node->lookup_count > count)
        node->lookup_count -= count;
    else if (node && node->lookup_count)
        clear_lookups(node);
}

const struct node *node_get_object_directory(const struct node *node)
{
    while (!node->spec->recipe) {
        node = node->parent;
        assert(node);
    }
    return node;
}

void node_add_retry_pid(struct node *node, pid_t thread)
{
    node->retry_pids =
        xreallocarray(node->retry_pids, node->retry_pid_count + 1, sizeof *node->retry_pids);
    node->retry_pids[node->retry_pid_count++] = thread;
}

bool node_remove_retry_pid(struct node *node, pid_t thread)
{
    for (size_t i = 0; i < node->retry_pid_count; i++) {
        if (node->retry_pids[i] == thread) {
            node->retry_pids[i] = node->retry_pids[--node->retry_pid_count];
            return true;
        }
    }
    return false;
}

char *node_format_path(const struct node *node)
{
    char *path = xstrdup("");
    for (; node->parent; node = node->parent) {
        AUTO_FREE char *suffix = path;
        path = xasprintf("/%s%s", node->name, suffix);
    }
    return path;
}
