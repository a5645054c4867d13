#include "fs/cli/process/table.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recipes/base/buffer.h"
#include "recipes/base/fields.h"

constexpr int INITIAL_CAPACITY = 1024;
/* Fits /proc/PID/status with the most supplementary groups, whose line precedes `NSpid`. */
constexpr size_t MAX_STATUS_BYTES = 1024 * 1024;
constexpr size_t DIRECTORY_BUFFER_BYTES = 8192;

/* Returns 0 if `name` is not a process id. */
static pid_t parse_pid(const char *name)
{
    uint64_t pid;
    return parse_decimal(name, &pid) ? (pid_t)pid : 0;
}

static bool append_entry(struct process_table *table, struct process_entry entry)
{
    if (table->count == table->capacity) {
        size_t bytes = table->capacity * sizeof entry;
        size_t capacity = table->capacity ? 2 * table->capacity : INITIAL_CAPACITY;
        void *entries = bytes
                            ? mremap(table->entries, bytes, capacity * sizeof entry, MREMAP_MAYMOVE)
                            : mmap(nullptr, capacity * sizeof entry, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (entries == MAP_FAILED)
            return false;
        table->entries = entries;
        table->capacity = capacity;
    }
    table->entries[table->count++] = entry;
    return true;
}

/* Returns /proc/NAME/status in a static buffer, or nullptr with errno set. A read of `stat` would
 * block while that process is inside execve(). */
static const char *read_status(int proc_fd, const char *name)
{
    static char status[MAX_STATUS_BYTES];
    char path[NAME_MAX + sizeof "/status"];
    memcpy(mempcpy(path, name, strlen(name)), "/status", sizeof "/status");
    int status_fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
    if (status_fd < 0)
        return nullptr;
    ssize_t length = read(status_fd, status, sizeof status - 1);
    close(status_fd);
    status[length < 0 ? 0 : length] = '\0';
    return status;
}

/* Returns the tab-separated id number `index` after `key`, or 0 if there is none. `key` starts with
 * a newline, which the kernel escapes in the process name, so a name cannot imitate a line. */
static pid_t get_status_pid(const char *status, const char *key, size_t index)
{
    const char *cursor = strstr(status, key);
    for (size_t i = 0; cursor && i <= index; i++) {
        cursor = strpbrk(cursor + 1, "\t\n");
        if (cursor && *cursor == '\n')
            return 0;
    }
    return cursor ? (pid_t)strtol(cursor, nullptr, 10) : 0;
}

/* Whether /proc/NAME is in this PID namespace or below it: pidfd_send_signal() fails with EINVAL
 * for all others, whose `NSpid` values mean nothing here. */
static bool is_in_own_namespace(int proc_fd, const char *name)
{
    int process_fd = openat(proc_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process_fd < 0)
        return false;
    /* EPERM is normally another user's process. For "self" it comes from a system call filter. */
    bool is_visible = syscall(SYS_pidfd_send_signal, process_fd, 0, nullptr, 0) == 0 ||
                      (errno == EPERM && strcmp(name, "self") != 0);
    close(process_fd);
    return is_visible;
}

/* Returns a descriptor and sets `*namespace_depth`, or returns -1 if /proc is not available. */
static int open_proc(size_t *namespace_depth)
{
    int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (proc_fd < 0)
        return -1;
    const char *status = read_status(proc_fd, "self");
    *namespace_depth = 0;
    while (status && get_status_pid(status, "\nNSpid:", *namespace_depth + 1))
        ++*namespace_depth;
    if (status && (*namespace_depth ? is_in_own_namespace(proc_fd, "self")
                                    : get_status_pid(status, "\nPid:", 0) == getpid()))
        return proc_fd;
    close(proc_fd);
    return -1;
}

/* Returns false if this process is out of resources; a process that has exited is skipped. */
static bool read_entry(struct process_table *table, int proc_fd, const char *name)
{
    pid_t proc_pid = parse_pid(name);
    if (!proc_pid)
        return true;
    const char *status = read_status(proc_fd, name);
    if (!status)
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
    size_t depth = table->namespace_depth;
    pid_t pid = get_status_pid(status, depth ? "\nNSpid:" : "\nPid:", depth);
    if (!pid || (depth && !is_in_own_namespace(proc_fd, name)))
        return true;
    return append_entry(table, (struct process_entry){
                                   .pid = pid,
                                   .proc_pid = proc_pid,
                                   .parent_proc_pid = get_status_pid(status, "\nPPid:", 0),
                                   .is_zombie = strstr(status, "\nState:\tZ") != nullptr,
                               });
}

/* /proc lists processes in ascending order of their ids. opendir() would call malloc(). */
static bool read_entries(struct process_table *table, int proc_fd)
{
    alignas(struct dirent64) char buffer[DIRECTORY_BUFFER_BYTES];
    ssize_t length;
    while ((length = getdents64(proc_fd, buffer, sizeof buffer)) > 0) {
        for (ssize_t offset = 0; offset < length;) {
            const struct dirent64 *record = (const struct dirent64 *)(buffer + offset);
            if (!read_entry(table, proc_fd, record->d_name))
                return false;
            offset += record->d_reclen;
        }
    }
    return length == 0;
}

static int compare_proc_pid(const void *proc_pid, const void *entry)
{
    return *(const pid_t *)proc_pid - ((const struct process_entry *)entry)->proc_pid;
}

static struct process_entry *find_by_proc_pid(const struct process_table *table, pid_t proc_pid)
{
    if (!table->count)
        return nullptr;
    return bsearch(&proc_pid, table->entries, table->count, sizeof *table->entries,
                   compare_proc_pid);
}

struct process_entry *process_table_find(const struct process_table *table, pid_t pid)
{
    if (!table->namespace_depth)
        return find_by_proc_pid(table, pid);
    for (size_t i = 0; i < table->count; i++)
        if (table->entries[i].pid == pid)
            return &table->entries[i];
    return nullptr;
}

static void link_entries(struct process_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        struct process_entry *entry = &table->entries[i];
        entry->parent = find_by_proc_pid(table, entry->parent_proc_pid);
        if (entry->parent) {
            entry->next_sibling = entry->parent->first_child;
            entry->parent->first_child = entry;
        }
    }
}

bool process_table_is_available(void)
{
    size_t namespace_depth;
    int proc_fd = open_proc(&namespace_depth);
    if (proc_fd >= 0)
        close(proc_fd);
    return proc_fd >= 0;
}

bool process_table_read(struct process_table *table)
{
    *table = (struct process_table){};
    int proc_fd = open_proc(&table->namespace_depth);
    if (proc_fd < 0)
        return false;
    bool is_complete = read_entries(table, proc_fd);
    close(proc_fd);
    if (!is_complete)
        table->count = 0;
    link_entries(table);
    return is_complete;
}

void process_table_free(struct process_table *table)
{
    if (table->entries)
        munmap(table->entries, table->capacity * sizeof *table->entries);
    *table = (struct process_table){};
}

/* Pre-order traversal. The snapshot is not atomic, so a reused id can make `root` its own
 * descendant; the traversal does not enter it again. */
static struct process_entry *get_next_descendant(const struct process_entry *root,
                                                 const struct process_entry *entry)
{
    if (entry->first_child && entry->first_child != root)
        return entry->first_child;
    for (; entry != root; entry = entry->parent)
        if (entry->next_sibling && entry->next_sibling != root)
            return entry->next_sibling;
    return nullptr;
}

/* A signal to a process group also reaches the members that were forked after the snapshot. */
static void signal_process(struct process_table *table, pid_t pid, int signal)
{
    struct process_entry *leader = process_table_find(table, getpgid(pid));
    if (!leader || !leader->is_target) {
        kill(pid, signal);
    } else if (leader->group_signal != signal) {
        leader->group_signal = signal;
        kill(-leader->pid, signal);
    }
}

size_t process_table_signal_descendants(struct process_table *table, pid_t root_pid, int signal)
{
    struct process_entry *root = process_table_find(table, root_pid);
    size_t live_count = 0;
    for (auto entry = root; entry && (entry = get_next_descendant(root, entry));) {
        entry->is_target = true;
        live_count += !entry->is_zombie;
    }
    for (auto entry = root; entry && (entry = get_next_descendant(root, entry));)
        signal_process(table, entry->pid, signal);
    return live_count;
}

/* Compares the links, because stat() could block in a frozen mount. */
static bool shares_file(const struct process_entry *entry, int fd)
{
    char path[64], own_target[PATH_MAX], target[PATH_MAX];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(path, own_target, sizeof own_target);
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", entry->proc_pid, fd);
    return length > 0 && readlink(path, target, sizeof target) == length &&
           memcmp(target, own_target, (size_t)length) == 0;
}

bool process_table_has_output_writer(const struct process_table *table, pid_t root_pid)
{
    struct process_entry *root = process_table_find(table, root_pid);
    for (auto entry = root; entry && (entry = get_next_descendant(root, entry));)
        if (shares_file(entry, STDOUT_FILENO) || shares_file(entry, STDERR_FILENO))
            return true;
    return false;
}
