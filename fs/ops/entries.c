#include "fs/ops/entries.h"

#include <errno.h>

#include "fs/core/deferred_create.h"
#include "fs/core/error_log.h"
#include "fs/core/traversal.h"
#include "fs/ops/lookup.h"
#include "fs/types/scratch.h"

/* CREATE is not implemented, so the kernel sends MKNOD and then OPEN. The spec's `create` runs in
 * the OPEN, which holds no lock on the directory: joins overlap, and one that waits does not block
 * `rm`. */
void fs_mknod(fuse_req_t req, fuse_ino_t parent_id, const char *name, mode_t mode, dev_t)
{
    struct node *parent = node_get_or_reply_stale(req, parent_id);
    if (!parent)
        return;
    const struct file_spec *spec = spec_find_child(parent->spec, name);
    if (spec && spec_is_directory(spec)) {
        reply_error(req, parent, name,
                    (struct error){EPERM, "only directories go here; use mkdir"});
        return;
    }
    if (!spec || !S_ISREG(mode) || spec->type->mode != S_IFREG ||
        !(spec->create || spec->type == &scratch_file_type || (spec->name && spec->write))) {
        reply_error(req, parent, name,
                    (struct error){EPERM, "no such file can be made here; see coordfs-files(7)"});
        return;
    }
    AUTO_UNPIN struct node *node = node_new(parent, spec, name);
    struct error error = spec->type == &scratch_file_type ? scratch_create(node) : NO_ERROR;
    if (error.code) {
        reply_error(req, node, nullptr, error);
        return;
    }
    node->is_placeholder = true;
    node->creator_pid = fuse_req_ctx(req)->pid;
    node->creation_mode = mode & ACCESSPERMS;
    node->is_entry_cached = spec->caches_local_entries;
    reply_with_entry(req, node, 0);
}

void fs_mkdir(fuse_req_t req, fuse_ino_t parent_id, const char *name, mode_t)
{
    struct node *parent = node_get_or_reply_stale(req, parent_id);
    if (!parent)
        return;
    const struct file_spec *spec = spec_find_child(parent->spec, name);
    if (!spec || !spec_is_directory(spec) || !spec_get_create(spec)) {
        reply_error(req, parent, name,
                    (struct error){EPERM, "no directory can be made here; make one in barriers, "
                                          "gates, jobs or a job's instances"});
    } else if (validate_name(name).code) {
        reply_error(req, parent, name, validate_name(name));
    } else {
        AUTO_UNPIN struct node *node = node_open(parent, spec, name);
        request_begin(request_new(req, node, request_reply_entry), spec_get_create(spec));
    }
}

static void reply_removed(fuse_req_t req, struct node *node)
{
    scratch_remove(node);
    node_unhash(node);
    fuse_reply_err(req, 0);
}

static void on_removal_result(struct request *request, fuse_req_t req)
{
    traversal_record_error(request->node, fuse_req_ctx(req)->pid, request->call.error_code);
    if (request->call.error_code)
        fuse_reply_err(req, request->call.error_code);
    else
        reply_removed(req, request->node);
}

/* The kernel has already checked that the entry is a file for UNLINK, or a directory for RMDIR. */
void fs_remove(fuse_req_t req, fuse_ino_t parent_id, const char *name)
{
    struct node *parent = node_get_or_reply_stale(req, parent_id);
    if (!parent)
        return;
    const struct file_spec *spec = spec_find_child(parent->spec, name);
    AUTO_UNPIN struct node *node = node_open(parent, spec, name);
    call_fn *remove =
        traversal_select_removal(node, fuse_req_ctx(req)->pid, spec->remove_recursively);
    if (spec->undo)
        deferred_creates_commit_by_name(node);
    if (remove) {
        struct request *request = request_new(req, node, on_removal_result);
        request->call.flags = spec->is_unordered ? CALL_UNORDERED : 0;
        request_begin(request, remove);
    } else if (spec->name || node->scratch) {
        parent->unlinked_spec = spec->write ? spec : nullptr;
        parent->unlink_pid = fuse_req_ctx(req)->pid;
        reply_removed(req, node);
    } else {
        reply_error(req, node, nullptr,
                    (struct error){EPERM, "the file cannot be removed; see coordfs-files(7)"});
    }
}

void fs_link(fuse_req_t req, fuse_ino_t, fuse_ino_t parent_id, const char *name)
{
    const struct node *parent = node_get_or_reply_stale(req, parent_id);
    if (parent)
        reply_error(req, parent, name,
                    (struct error){EPERM, "a link cannot be made here; make it outside the mount"});
}

void fs_symlink(fuse_req_t req, const char *, fuse_ino_t parent_id, const char *name)
{
    fs_link(req, 0, parent_id, name);
}
