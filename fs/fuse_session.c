#include "fs/fuse_session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "fs/core/daemon.h"
#include "fs/core/error_log.h"
#include "fs/core/handle.h"
#include "fs/core/object_cache.h"
#include "fs/namespace/root.h"
#include "fs/ops/attributes.h"
#include "fs/ops/entries.h"
#include "fs/ops/flock.h"
#include "fs/ops/io.h"
#include "fs/ops/lookup.h"
#include "fs/ops/node_eviction.h"
#include "fs/ops/rename.h"
#include "fs/types/directory.h"
#include "fs/types/scratch.h"
#include "fs/types/symlink.h"

/* Requests that are read in one iteration share a multi. The limit keeps them from starving
 * ZooKeeper's responses. */
constexpr int MAX_REQUESTS_PER_ITERATION = 512;
constexpr unsigned MAX_WRITE_BYTES = 128 * 1024;

static struct fuse_session *session;
static struct fuse_buf buffer;
static struct ev_io watcher;
static void (*on_unmount)(int error);
static dev_t own_device;
static int fuse_fd_copy;

static void negotiate_connection(void *, struct fuse_conn_info *connection)
{
    /* Asynchronous reads count as background requests, which would delay every RELEASE. */
    connection->want &= ~(unsigned)(FUSE_CAP_ASYNC_DIO | FUSE_CAP_AUTO_INVAL_DATA);
    /* MKNOD gets the requested mode without the umask, which identifies mkstemp(3). */
    connection->want |= FUSE_CAP_DONT_MASK;
    /* A RELEASE must not queue behind others, or a later call could overtake it. */
    connection->max_background = UINT16_MAX;
    connection->max_write = MAX_WRITE_BYTES;
}

/* FSYNC and extended attributes get ENOSYS, after which the kernel stops sending them. */
static const struct fuse_lowlevel_ops operations = {
    .init = negotiate_connection,
    .lookup = fs_lookup,
    .forget = fs_forget,
    .getattr = fs_getattr,
    .setattr = fs_setattr,
    .access = fs_access,
    .readlink = fs_readlink,
    .mknod = fs_mknod,
    .mkdir = fs_mkdir,
    .unlink = fs_remove,
    .rmdir = fs_remove,
    .symlink = fs_symlink,
    .link = fs_link,
    .rename = fs_rename,
    .open = fs_open,
    .read = fs_read,
    .write = fs_write,
    .poll = fs_poll,
    .flush = fs_flush,
    .release = fs_release,
    .opendir = fs_open,
    .readdir = fs_readdir,
    .releasedir = fs_release,
    .flock = fs_flock,
    .getlk = fs_getlk,
    .setlk = fs_setlk,
};

static void on_device_readable(struct ev_loop *loop, struct ev_io *io, int)
{
    for (int count = 0; count < MAX_REQUESTS_PER_ITERATION; count++) {
        int result = fuse_session_receive_buf(session, &buffer);
        if (result == -EAGAIN || result == -EINTR)
            return;
        if (result <= 0) {
            ev_io_stop(loop, io);
            /* ECONNABORTED means that the connection ended during the read. */
            on_unmount(result == -ECONNABORTED ? 0 : -result);
            return;
        }
        daemon_state.fuse_request_count++;
        fuse_session_process_buf(session, &buffer);
    }
}

/* Returns the device of the filesystem that is now at the mount point, or 0. AT_STATX_DONT_SYNC
 * avoids a FUSE request, which would deadlock this thread. */
static dev_t get_mount_point_device(void)
{
    struct statx file_stat;
    if (statx(AT_FDCWD, daemon_state.config->mountpoint, AT_STATX_DONT_SYNC, 0, &file_stat) != 0)
        return 0;
    return makedev(file_stat.stx_dev_major, file_stat.stx_dev_minor);
}

/* libfuse unmounts by path, and after a lazy unmount the path may belong to another mount. It skips
 * the unmount if its descriptor polls as POLLERR, as a pipe with no reader does. */
static void unmount_session(void)
{
    close(fuse_fd_copy);
    int pipe_fds[2];
    if (own_device && get_mount_point_device() != own_device && pipe(pipe_fds) == 0) {
        dup2(pipe_fds[1], fuse_session_fd(session));
        close(pipe_fds[0]);
        close(pipe_fds[1]);
    }
    fuse_session_unmount(session);
}

bool mount_fuse_session(struct ev_loop *loop, void (*callback)(int error))
{
    char *argv[] = {"coordfs", "-o", (char *)daemon_state.config->fuse_options};
    struct fuse_args arguments = FUSE_ARGS_INIT(COUNT_OF(argv), argv);
    session = fuse_session_new(&arguments, &operations, sizeof operations, nullptr);
    fuse_opt_free_args(&arguments);
    if (session && fuse_session_mount(session, daemon_state.config->mountpoint) != 0) {
        fuse_session_destroy(session);
        session = nullptr;
    }
    if (!session)
        return false;
    nodes_init(&root_spec);
    own_device = get_mount_point_device();
    /* For auto_unmount, fusermount3 waits for a socket to close, and does not unmount unless
     * /dev/fuse has been closed by then. A killed process releases its highest descriptors
     * first. */
    fuse_fd_copy = fcntl(fuse_session_fd(session), F_DUPFD_CLOEXEC, fuse_session_fd(session));
    on_unmount = callback;
    fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK);
    ev_io_init(&watcher, on_device_readable, fuse_session_fd(session), EV_READ);
    ev_io_start(loop, &watcher);
    return true;
}

void close_fuse_session(struct ev_loop *loop)
{
    if (!session)
        return;
    ev_io_stop(loop, &watcher);
    pending_fail_all(ECONNABORTED);
    handles_free();
    requests_close();
    object_cache_free();
    node_eviction_stop();
    scratch_remove(nullptr);
    nodes_free();
    error_log_free();
    unmount_session();
    fuse_session_destroy(session);
    free(buffer.mem);
}
