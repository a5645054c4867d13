#include "fs/core/traversal.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "fs/core/daemon.h"

/* A traversal with no open directory ends this long after its latest removal. */
constexpr int64_t IDLE_TIMEOUT_MS = 1000;

struct traversal {
    fuse_ino_t directory_id;
    pid_t caller_pid;
    /* The traversal ends with this handle or, if it is nullptr, at `expires_at_ms`. */
    const struct handle *listing;
    int64_t expires_at_ms;
    bool was_rejected;
    struct traversal *next;
};

static struct traversal *traversals;

static bool is_object_directory(const struct node *node)
{
    return node->spec->recipe && !node->spec->name;
}

/* Returns nullptr if `node` is not inside an object. */
static const struct node *find_object_directory(const struct node *node)
{
    const struct node *ancestor = node->parent;
    while (ancestor && !is_object_directory(ancestor))
        ancestor = ancestor->parent;
    return ancestor;
}

/* Frees the traversals that end with `listing`, which may be nullptr, and those that have expired.
 */
static void remove_traversals(const struct handle *listing)
{
    int64_t now_ms = store_get_time_ms(daemon_state.store);
    for (struct traversal **link = &traversals, *traversal; (traversal = *link);) {
        if (traversal->listing ? traversal->listing == listing
                               : traversal->expires_at_ms <= now_ms) {
            *link = traversal->next;
            free(traversal);
        } else {
            link = &traversal->next;
        }
    }
}

/* A request names its thread, and Go and Node.js spread one removal over several threads. */
static bool are_in_same_process(pid_t thread, pid_t other_thread)
{
    if (thread == other_thread)
        return true;
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d", thread, other_thread);
    return access(path, F_OK) == 0;
}

static struct traversal *find_traversal(const struct node *directory, pid_t caller_pid)
{
    remove_traversals(nullptr);
    struct traversal *traversal = directory ? traversals : nullptr;
    while (traversal && (traversal->directory_id != directory->id ||
                         !are_in_same_process(traversal->caller_pid, caller_pid)))
        traversal = traversal->next;
    return traversal;
}

static struct traversal *add_traversal(const struct node *directory, pid_t caller_pid)
{
    struct traversal *traversal = xcalloc(1, sizeof *traversal);
    *traversal = (struct traversal){.directory_id = directory->id, .caller_pid = caller_pid};
    LL_PREPEND(traversals, traversal);
    return traversal;
}

void traversal_record_listing(const struct handle *handle)
{
    if (!is_object_directory(handle->node))
        return;
    struct traversal *traversal = find_traversal(handle->node, handle->opener_pid);
    if (!traversal)
        traversal = add_traversal(handle->node, handle->opener_pid);
    if (!traversal->listing) {
        traversal->listing = handle;
        traversal->was_rejected = false;
    }
}

void traversal_record_close(const struct handle *handle)
{
    remove_traversals(handle);
}

static void reject_remaining_removal(struct call *call)
{
    call_fail(call, EBUSY,
              "an earlier part of this recursive removal was refused, so the rest is kept; stop "
              "the instances and remove the directory again");
}

/* `mv` and editors unlink writable files, and `rm -r failed` removes a built-in directory. */
static bool is_irremovable_file(const struct file_spec *spec)
{
    return !spec_is_directory(spec) && !spec->type->is_writable && !spec_get_remove(spec) &&
           !(spec->name && spec->write);
}

call_fn *traversal_select_removal(const struct node *node, pid_t caller_pid,
                                  call_fn *remove_recursively)
{
    const struct node *directory = find_object_directory(node);
    struct traversal *traversal = find_traversal(directory, caller_pid);
    if (directory && is_irremovable_file(node->spec)) {
        if (!traversal)
            traversal = add_traversal(directory, caller_pid);
        /* Removing a built-in name succeeds. */
        traversal->was_rejected |= !node->spec->name;
    }
    if (traversal)
        traversal->expires_at_ms = store_get_time_ms(daemon_state.store) + IDLE_TIMEOUT_MS;
    if (!traversal || !remove_recursively)
        return spec_get_remove(node->spec);
    return traversal->was_rejected ? reject_remaining_removal : remove_recursively;
}

void traversal_record_error(const struct node *node, pid_t caller_pid, int error)
{
    struct traversal *traversal = find_traversal(find_object_directory(node), caller_pid);
    if (traversal && error == EBUSY)
        traversal->was_rejected = true;
}
