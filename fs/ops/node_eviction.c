#include "fs/ops/node_eviction.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "fs/core/daemon.h"
#include "fs/core/request.h"
#include "fs/types/scratch.h"

constexpr size_t BASE_FILE_THRESHOLD = 1024;
/* Much longer than the time from a LOOKUP to the request that needed it. */
constexpr int64_t MIN_IDLE_MS = 250;
constexpr size_t BASE_DIRECTORY_THRESHOLD = 256;

static void check_next_directory(struct timer *timer);

static struct timer check_timer = {.on_expire = check_next_directory};
static size_t file_threshold = BASE_FILE_THRESHOLD, directory_threshold = BASE_DIRECTORY_THRESHOLD;
/* Nonzero during a pass, which checks one directory at a time. */
static size_t remaining_directory_count;
/* The `lookup_count` of that directory when its check began. */
static uint64_t lookup_count_at_check;

static void schedule_next_check(void)
{
    assert(remaining_directory_count > 0);
    if (--remaining_directory_count) {
        timer_set(daemon_state.store, &check_timer, 0);
    } else {
        file_threshold = 2 * file_lru.count + BASE_FILE_THRESHOLD;
        directory_threshold = 2 * directory_lru.count + BASE_DIRECTORY_THRESHOLD;
    }
}

/* The file's only reference is the kernel's, and it was last used no later than `used_by_ms`. */
static bool is_idle_file(const struct node *node, int64_t used_by_ms)
{
    return !spec_is_directory(node->spec) && node->lookup_count && node->pin_count == 1 &&
           node->used_at_ms <= used_by_ms;
}

static bool has_idle_listed_file(const struct node *directory)
{
    const struct node *child;
    DL_FOREACH2 (directory->children, child, next_sibling)
        if (!child->spec->name &&
            is_idle_file(child, store_get_time_ms(daemon_state.store) - MIN_IDLE_MS))
            return true;
    return false;
}

static void drop_idle_files(struct node *directory, int64_t used_by_ms, bool drops_fixed_names)
{
    struct node *child, *next;
    DL_FOREACH_SAFE2 (directory->children, child, next, next_sibling)
        if ((drops_fixed_names || !child->spec->name) && is_idle_file(child, used_by_ms))
            node_drop(child);
}

static void on_directory_listed(struct request *request, fuse_req_t)
{
    const struct shared_buffer *listing = request->call.output;
    for (const char *line = listing ? buffer_get_string(&listing->buffer) : ""; *line;) {
        size_t length = strcspn(line, "\n");
        AUTO_FREE char *name = xmemdup0(line, length);
        struct node *child = node_find(request->node, name);
        if (child)
            node_mark_used(child);
        line += length + 1;
    }
    if (!request->call.error_code)
        drop_idle_files(request->node, request->call.started_ms - MIN_IDLE_MS, false);
    schedule_next_check();
}

static void on_directory_checked(struct request *request, fuse_req_t)
{
    struct node *node = request->secondary_node;
    /* A lookup since then may have been for a new directory of that name. */
    if (request->call.error_code == ENOENT && node->lookup_count == lookup_count_at_check) {
        scratch_remove(node);
        drop_idle_files(node, INT64_MAX, true);
        node_drop(node);
    } else if (!request->call.error_code && node->spec->list && has_idle_listed_file(node)) {
        request_list(request_new(nullptr, node, on_directory_listed));
        return;
    }
    schedule_next_check();
}

static void check_next_directory(struct timer *)
{
    struct node *node = node_list_rotate(&directory_lru), *findable = node;
    while (findable && !spec_get_find(findable->spec))
        findable = findable->parent;
    if (!findable || !daemon_state.runtime->is_connected) {
        schedule_next_check();
        return;
    }
    struct request *request = request_new(nullptr, findable, on_directory_checked);
    request->secondary_node = node_pin(node);
    lookup_count_at_check = node->lookup_count;
    request_find(request);
}

void node_eviction_start_if_due(void)
{
    bool is_due = file_lru.count > file_threshold || directory_lru.count > directory_threshold;
    if (is_due && !remaining_directory_count && directory_lru.count) {
        remaining_directory_count = directory_lru.count;
        timer_set(daemon_state.store, &check_timer, 0);
    }
}

void node_eviction_stop(void)
{
    timer_stop(daemon_state.store, &check_timer);
}
