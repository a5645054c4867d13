#include "fs/ops/flock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>

#include "fs/core/daemon.h"
#include "fs/core/error_log.h"
#include "fs/core/lock.h"

static bool is_in_group(fuse_req_t req, gid_t group)
{
    AUTO_FREE gid_t *groups = xcalloc(NGROUPS_MAX, sizeof *groups);
    int count = fuse_req_getgroups(req, NGROUPS_MAX, groups);
    while (count > 0 && groups[count - 1] != group)
        count--;
    return count > 0 || fuse_req_ctx(req)->gid == group;
}

/* The kernel lets any reader lock a file, but here releasing a lock changes shared state, so
 * locking requires write permission. */
static struct error validate_lock_permission(fuse_req_t req, const struct handle *handle)
{
    const struct serve_config *config = daemon_state.config;
    uid_t caller_pid = fuse_req_ctx(req)->uid;
    if (config->is_read_only)
        return (struct error){EROFS, "the mount is read-only; lock the file through another"};
    if (!config->is_shared || handle_is_open_for_writing(handle) || caller_pid == 0)
        return NO_ERROR;
    mode_t required = caller_pid == config->uid       ? S_IWUSR
                      : is_in_group(req, config->gid) ? S_IWGRP
                                                      : S_IWOTH;
    if (config->umask & required)
        return (struct error){EACCES, "locking a file needs permission to write it; see the "
                                      "mount's options uid, gid and umask"};
    return NO_ERROR;
}

static void on_locked(struct request *request, fuse_req_t req)
{
    lock_apply_result(request);
    fuse_reply_err(req, request->call.error_code);
}

void fs_flock(fuse_req_t req, fuse_ino_t, struct fuse_file_info *file, int operation)
{
    struct handle *handle = handle_from_file_info(file);
    handle->did_create = false;
    if (operation & LOCK_UN) {
        lock_release(handle, req);
        return;
    }
    struct error error = validate_lock_permission(req, handle);
    if (!handle->node->spec->lock)
        error = (struct error){ENOLCK, "a lock on this file would mean nothing to other hosts; "
                                       "lock a member, a hold, a shard or an instance's .lock"};
    if (error.code)
        reply_error(req, handle->node, nullptr, error);
    else
        lock_acquire(handle, req, operation & LOCK_NB, on_locked);
}

/* Without these two operations, the kernel would grant a POSIX lock locally, with no effect on
 * other hosts. */
void fs_getlk(fuse_req_t req, fuse_ino_t, struct fuse_file_info *file, struct flock *range)
{
    if (range->l_type == F_UNLCK)
        fuse_reply_err(req, 0);
    else
        reply_error(req, handle_from_file_info(file)->node, nullptr,
                    (struct error){ENOLCK, "fcntl and lockf locks are not supported; use flock"});
}

void fs_setlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file, struct flock *range, int)
{
    fs_getlk(req, id, file, range);
}
