#include "fs/ops/lookup.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "fs/core/error_log.h"
#include "fs/core/handle.h"
#include "fs/ops/attributes.h"
#include "fs/ops/node_eviction.h"
#include "fs/types/errors.h"
#include "fs/types/list.h"

constexpr double SHORT_TIMEOUT_S = 0.9 * MAX_STALENESS_MS / 1000;

/* Negative entries are never cached. Others can only expire, since an invalidation would deadlock
 * the event loop on the directory's lock. */
static double get_entry_timeout_s(const struct node *node)
{
    const struct file_spec *spec = node->spec;
    if ((node->is_placeholder && node->is_retried_create) || spec->type == &errors_file_type)
        return 0;
    if (node->is_entry_cached || (spec_is_directory(spec) && !spec->name))
        return SHORT_TIMEOUT_S;
    /* A writable file's entry is not cached. A rename moves a list's entry to another name. And
     * after O_TRUNC the kernel assumes size 0, so sendfile would find a value empty until the next
     * lookup. */
    return spec->name && !spec->find && !spec->write ? LONG_TIMEOUT_S : 0;
}

void reply_with_entry(fuse_req_t req, struct node *node, int64_t modified_ms)
{
    set_modification_time(node, modified_ms);
    node_add_lookup(node);
    fuse_reply_entry(
        req, &(struct fuse_entry_param){.ino = node->id,
                                        .attr = report_attributes(node, get_lookup_size(node)),
                                        .attr_timeout = get_attribute_timeout_s(node),
                                        .entry_timeout = get_entry_timeout_s(node)});
    node_eviction_start_if_due();
}

void request_reply_entry(struct request *request, fuse_req_t req)
{
    if (request->call.error_code) {
        fuse_reply_err(req, request->call.error_code);
        return;
    }
    request->node->has_size = request->node->spec->find_outputs_content;
    request->node->size = request_get_output_length(request);
    request->node->is_entry_cached |=
        request->node->spec->caches_local_entries && request->call.handle_id;
    reply_with_entry(req, request->node, request->call.modified_ms);
}

/* An object's directory may be found in a stale cache, but its absence is confirmed by a
 * linearizable read. */
static void on_lookup_result(struct request *request, fuse_req_t req)
{
    struct node *node = request->node;
    int error = request->call.error_code;
    /* After an error the kernel would drop the entry, and getcwd(3) below it would fail. */
    if (error == EHOSTUNREACH && spec_is_directory(node->spec) && node->lookup_count) {
        reply_with_entry(req, node, 0);
        return;
    }
    if (error != ENOENT || !node->spec->recipe) {
        request_reply_entry(request, req);
        return;
    }
    struct request *retry = request_new(req, request->node, request_reply_entry);
    retry->call.flags = CALL_LINEARIZABLE;
    request_find(retry);
}

/* From another filesystem, `mv` unlinks its target and then creates it with O_EXCL. So the next
 * lookup of an unlinked built-in file by the same thread must give ENOENT. */
static bool consume_unlink_record(struct node *parent, const struct file_spec *spec,
                                  pid_t caller_pid)
{
    bool was_removed = parent->unlinked_spec == spec && parent->unlink_pid == caller_pid;
    if (was_removed)
        parent->unlinked_spec = nullptr;
    return was_removed;
}

/* The kernel has one size and one page cache for a node, but each open reads its own version of the
 * content. So a node that is open is superseded, as is a list's that another thread may open. */
static struct node *open_node_for_lookup(struct node *parent, const struct file_spec *spec,
                                         const char *name, pid_t caller_pid)
{
    struct node *node = node_find(parent, name);
    bool is_superseded = node && spec_has_versions(spec) &&
                         (node->handles || (spec->type == &list_file_type &&
                                            node->last_lookup_thread != caller_pid));
    node = is_superseded ? node_new(parent, spec, name) : node_open(parent, spec, name);
    node->last_lookup_thread = caller_pid;
    return node;
}

void fs_lookup(fuse_req_t req, fuse_ino_t parent_id, const char *name)
{
    struct node *parent = node_get_or_reply_stale(req, parent_id);
    if (!parent)
        return;
    const struct file_spec *spec = spec_find_child(parent->spec, name);
    pid_t caller_pid = fuse_req_ctx(req)->pid;
    if (strlen(name) > NAME_MAX_BYTES) {
        reply_error(req, parent, name, validate_name(name));
        return;
    }
    if (!spec || consume_unlink_record(parent, spec, caller_pid) ||
        (spec_is_directory(spec) && !spec->name && validate_name(name).code)) {
        fuse_reply_err(req, ENOENT);
        return;
    }
    AUTO_UNPIN struct node *node = open_node_for_lookup(parent, spec, name, caller_pid);
    /* The retry of a create that gave ESTALE; see fail_if_exclusive() in types/value.c. */
    if (spec->create && node_remove_retry_pid(node, caller_pid)) {
        node->is_placeholder = node->is_retried_create = true;
        node->creator_pid = caller_pid;
        reply_with_entry(req, node, 0);
        return;
    }
    node->is_placeholder &= !(node->is_retried_create && node->creator_pid == caller_pid);
    /* A utimensat by path starts with a lookup, and is not part of an earlier touch. */
    struct handle *handle;
    if (spec->create)
        DL_FOREACH (node->handles, handle)
            handle->did_create &= handle->opener_pid != caller_pid || !caller_pid;
    if (spec_get_find(spec))
        request_find(request_new(req, node, on_lookup_result));
    else if (spec->name || node->scratch)
        reply_with_entry(req, node, 0);
    else
        fuse_reply_err(req, ENOENT);
}

void fs_forget(fuse_req_t req, fuse_ino_t id, uint64_t count)
{
    node_forget(id, count);
    fuse_reply_none(req);
}
