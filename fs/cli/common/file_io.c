#include "fs/cli/common/file_io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int append_until_eof(int fd, size_t max_bytes, struct byte_buffer *content)
{
    char bytes[16 * 1024];
    ssize_t count;
    while ((count = read(fd, bytes, sizeof bytes)) > 0) {
        buffer_append(content, bytes, (size_t)count);
        if (content->length > max_bytes)
            return EFBIG;
    }
    return count < 0 ? errno : 0;
}

int read_all(int fd, struct byte_buffer *content)
{
    buffer_resize(content, 0);
    return append_until_eof(fd, SIZE_MAX, content);
}

int read_file(int directory_fd, const char *name, struct byte_buffer *content)
{
    int fd = openat(directory_fd, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = read_all(fd, content);
    close(fd);
    return error;
}

int read_directory(int directory_fd, const char *name, struct byte_buffer *content)
{
    buffer_resize(content, 0);
    struct dirent **entries;
    int count = scandirat(directory_fd, name, &entries, nullptr, versionsort);
    if (count < 0)
        return errno;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            buffer_append_line(content, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

int wait_until_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1) < 0 ? errno : 0;
}

int wait_for_file(int directory_fd, const char *name, int *fd, struct byte_buffer *content)
{
    if (*fd < 0)
        *fd = openat(directory_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (*fd < 0)
        return errno;
    int error;
    do
        error = read_all(*fd, content);
    while (error == EAGAIN && !(error = wait_until_readable(*fd)));
    if (error != EINTR)
        close(*fd);
    return error;
}

int write_all(int fd, const char *bytes, size_t length)
{
    for (size_t written = 0; written < length;) {
        ssize_t count = write(fd, bytes + written, length - written);
        if (count < 0)
            return errno;
        written += (size_t)count;
    }
    return 0;
}

int write_file(int directory_fd, const char *name, const char *value)
{
    int fd = openat(directory_fd, name, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = write_all(fd, value, strlen(value));
    close(fd);
    return error;
}

int touch_file(int directory_fd, const char *name, int extra_flags)
{
    int fd =
        openat(directory_fd, name, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC | extra_flags, 0666);
    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}

const char *describe_error(int error)
{
    if (error == ENOTCONN || error == ECONNABORTED)
        return "the mount's process has ended; mount it again";
    if (error == EHOSTUNREACH)
        return "the mount cannot reach ZooKeeper; check its servers and the network";
    return strerror(error);
}
