#include "fs/ops/attributes.h"

#include <errno.h>
#include <utlist.h>

#include "fs/core/daemon.h"
#include "fs/core/error_log.h"
#include "fs/core/handle.h"
#include "fs/types/scratch.h"
#include "fs/types/value.h"
#include "recipes/runtime/modification_time.h"

/* The st_size of a file whose content is not known yet. With 0, sendfile and splice would return
 * end of file without a READ, and so pass a barrier. */
constexpr size_t UNKNOWN_SIZE = 4096;

/* The operation that reads the node's mtime on GETATTR, or nullptr if its lookup sets that. */
static call_fn *get_modification_time_reader(const struct node *node)
{
    const struct file_spec *spec = node->spec;
    bool is_in_object = node->parent && node->parent->parent;
    if (is_in_object && spec->type->mode == S_IFDIR && !spec->caches_local_entries)
        return object_read_modification_time;
    return spec_is_setting(spec) ? object_read_settings_modification_time : nullptr;
}

void set_modification_time(struct node *node, int64_t modified_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    node->modified_ms = modified_ms ? modified_ms : now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool is_always_empty(const struct file_spec *spec)
{
    return spec->type == &value_file_type && !spec->read && !spec->render;
}

static bool has_size(const struct handle *handle)
{
    return handle->node->spec->type->get_size || handle->content;
}

/* `handle` may be nullptr, since the GETATTR of an fstat does not identify one. A handle of
 * `caller_pid` is then preferred. */
static size_t get_size(const struct node *node, const struct handle *handle, pid_t caller_pid)
{
    const struct file_type *type = node->spec->type;
    if (node->scratch)
        return scratch_get_content(node)->length;
    if (is_always_empty(node->spec))
        return 0;
    if (type->mode != S_IFREG)
        return UNKNOWN_SIZE;
    if (!handle) {
        for (const struct handle *other = node->handles; other; other = other->next)
            if (!handle || other->opener_pid == caller_pid || handle->opener_pid != caller_pid)
                handle = other;
    }
    if (!handle || !has_size(handle))
        return node->has_size ? node->size : UNKNOWN_SIZE;
    size_t size = type->get_size ? type->get_size(handle) : handle->content->buffer.length;
    return size || !type->is_readable ? size : UNKNOWN_SIZE;
}

/* The file may have content by the time it is opened, and sendfile does not refresh its size. */
size_t get_lookup_size(const struct node *node)
{
    size_t size = get_size(node, nullptr, 0);
    return size || node->scratch || is_always_empty(node->spec) ? size : UNKNOWN_SIZE;
}

/* cp fails if st_ino changes between its stat and its fstat, as it would for a superseded node. */
static ino_t get_inode_number(const struct node *node)
{
    return spec_has_versions(node->spec) ? node->parent->id << 32 | node->by_key.hashv : node->id;
}

struct stat report_attributes(struct node *node, size_t size)
{
    const struct file_spec *spec = node->spec;
    const struct serve_config *config = daemon_state.config;
    mode_t type = spec->type->mode, access = spec_is_writable(spec) ? 0666 : 0444;
    node->reported_size = size;
    struct timespec modified = {node->modified_ms / 1000, node->modified_ms % 1000 * 1000000};
    return (struct stat){
        .st_ino = get_inode_number(node),
        .st_mode = type | ((type == S_IFREG ? access : 0777) & ~config->umask),
        /* For a directory, 1 tells `find` that st_nlink does not count the subdirectories. */
        .st_nlink = 1,
        .st_uid = config->uid,
        .st_gid = config->gid,
        .st_size = (off_t)size,
        /* Programs treat a file as sparse if it has fewer blocks than its size needs. */
        .st_blocks = (blkcnt_t)(size + 511) / 512,
        .st_atim = modified,
        .st_mtim = modified,
        .st_ctim = modified,
    };
}

/* The size of a file with content is never cached, since `tail` seeks to its end. */
double get_attribute_timeout_s(const struct node *node)
{
    const struct file_spec *spec = node->spec;
    bool may_change = node->is_entry_cached || node->scratch ||
                      (spec->type->mode == S_IFREG && (spec->name || spec->read));
    return may_change || get_modification_time_reader(node) ? 0 : LONG_TIMEOUT_S;
}

static void reply_with_attributes(fuse_req_t req, struct node *node, const struct handle *handle)
{
    struct stat attributes =
        report_attributes(node, get_size(node, handle, fuse_req_ctx(req)->pid));
    fuse_reply_attr(req, &attributes, get_attribute_timeout_s(node));
}

/* Whether GETATTR must check that the file still exists. It must not if the file is open: an fstat
 * cannot be told from a stat, and must succeed on a removed file. */
static bool may_be_gone(fuse_req_t req, const struct node *node)
{
    /* The kernel retries an open only once after ESTALE, so a racing create must not use up that
     * retry on a permission check of the placeholder. */
    bool is_being_created = node->is_placeholder && (!node->is_retried_create ||
                                                     node->creator_pid == fuse_req_ctx(req)->pid);
    return node->is_entry_cached && !node->handles && !is_being_created;
}

static void on_found_for_getattr(struct request *request, fuse_req_t req)
{
    if (request->call.error_code)
        fuse_reply_err(req, request_get_lookup_errno(request));
    else
        reply_with_attributes(req, request->node, nullptr);
}

static void on_modification_time_read(struct request *request, fuse_req_t req)
{
    struct node *node = request->node;
    set_modification_time(node, request->call.modified_ms);
    struct stat attributes = report_attributes(node, request->size);
    /* With default_permissions, every path walk checks the attributes of each directory. */
    fuse_reply_attr(req, &attributes,
                    S_ISDIR(attributes.st_mode) ? (double)MAX_STALENESS_MS / 2e3 : 0);
}

static void read_modification_time_and_reply(fuse_req_t req, struct node *node, size_t size)
{
    if (!get_modification_time_reader(node)) {
        struct stat attributes = report_attributes(node, size);
        fuse_reply_attr(req, &attributes, get_attribute_timeout_s(node));
        return;
    }
    struct request *request = request_new(req, node, on_modification_time_read);
    request->size = size;
    request->call.flags = CALL_UNORDERED;
    request_begin(request, get_modification_time_reader(node));
}

/* A lockable file has no `content` before its first read. Returns such a handle of `caller_pid`,
 * unless it is writable or locked, and so probably not open for reading. */
static struct handle *find_unread_handle(const struct node *node, pid_t caller_pid)
{
    if (!node->spec->read || !node->spec->lock)
        return nullptr;
    for (struct handle *handle = node->handles; handle; handle = handle->next)
        if (handle->opener_pid == caller_pid && !handle_is_open_for_writing(handle) &&
            !handle->is_locked && !handle->content)
            return handle;
    return nullptr;
}

static bool must_read_size(const struct node *node, pid_t caller_pid)
{
    const struct file_spec *spec = node->spec;
    bool is_closed_setting = spec_is_setting(spec) && !node->handles;
    return is_closed_setting || find_unread_handle(node, caller_pid);
}

static void on_size_timeout(struct call *call)
{
    call_complete(call, ETIMEDOUT);
}

static void read_content_for_size(struct call *call)
{
    if (!call_set_lookup_timeout(call, on_size_timeout))
        CONTAINER_OF(call, struct request, call)->node->spec->read(call);
}

static void on_size_read(struct request *request, fuse_req_t req)
{
    struct handle *handle = find_unread_handle(request->node, fuse_req_ctx(req)->pid);
    if (handle && !request->call.error_code)
        handle_set_content(handle, request->call.output);
    read_modification_time_and_reply(req, request->node,
                                     request->call.error_code ? UNKNOWN_SIZE
                                                              : request_get_output_length(request));
}

void fs_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
    struct node *node = node_get_or_reply_stale(req, id);
    if (!node)
        return;
    if (may_be_gone(req, node)) {
        request_find(request_new(req, node, on_found_for_getattr));
    } else if (file) {
        reply_with_attributes(req, node, handle_from_file_info(file));
    } else if (must_read_size(node, fuse_req_ctx(req)->pid)) {
        struct request *request = request_new(req, node, on_size_read);
        /* The read waits behind a list that is being stored, except during an outage. */
        request->call.flags = daemon_state.runtime->is_connected ? 0 : CALL_UNORDERED;
        request_begin(request, read_content_for_size);
    } else {
        read_modification_time_and_reply(req, node,
                                         get_size(node, nullptr, fuse_req_ctx(req)->pid));
    }
}

static void on_found_for_access(struct request *request, fuse_req_t req)
{
    fuse_reply_err(req, request_get_lookup_errno(request));
}

/* The kernel sends ACCESS only without default_permissions, when only the owner can use the
 * mount. */
void fs_access(fuse_req_t req, fuse_ino_t id, int)
{
    struct node *node = node_get_or_reply_stale(req, id);
    if (node && node->is_entry_cached)
        request_find(request_new(req, node, on_found_for_access));
    else if (node)
        fuse_reply_err(req, 0);
}

/* Returns whether an open by `caller_pid` has just run the spec's `create`, and clears that record.
 */
static bool consume_create_flag(const struct node *node, pid_t caller_pid)
{
    struct handle *handle;
    DL_FOREACH (node->handles, handle) {
        if (handle->did_create && handle->opener_pid == caller_pid) {
            handle->did_create = false;
            return true;
        }
    }
    return false;
}

/* Modes, owners and times cannot be changed. On a file with content the attempt succeeds with no
 * effect, for tools that copy them along with the content. */
void fs_setattr(fuse_req_t req, fuse_ino_t id, struct stat *requested, int changes,
                struct fuse_file_info *file)
{
    struct node *node = node_get_or_reply_stale(req, id);
    if (!node)
        return;
    const struct file_spec *spec = node->spec;
    struct handle *handle = file ? handle_from_file_info(file) : nullptr;
    bool is_access_change = changes & (FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID);
    bool is_resize = changes & FUSE_SET_ATTR_SIZE, has_content = spec->write || node->scratch;
    struct error error = {};
    if (is_access_change && !has_content)
        error = (struct error){EPERM, "modes and owners are the mount's; set them with its "
                                      "options uid, gid and umask"};
    else if (spec->type->mode == S_IFREG && !spec_is_writable(spec))
        error = (struct error){EACCES, "the file is read-only; only read it"};
    else if (is_resize && spec->type->truncate)
        error = spec->type->truncate(node, handle, (size_t)requested->st_size);

    if (error.code)
        reply_error(req, node, nullptr, error);
    /* A touch(1) that sets the times first, or after its open has failed, would take success to
     * mean that the file was created. After ENOENT it opens the file, or reports the open's
     * error. */
    else if (spec->type->mode == S_IFREG && spec->create && !has_content && !is_resize &&
             !consume_create_flag(node, fuse_req_ctx(req)->pid))
        fuse_reply_err(req, ENOENT);
    else
        reply_with_attributes(req, node, handle);
}
