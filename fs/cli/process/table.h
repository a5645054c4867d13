/* A snapshot of the process tree, from /proc.
 *
 * Reading it costs time in proportion to all processes of the host, so one snapshot should serve
 * every tree that is due a signal. No function calls malloc(), so helper processes can use them.
 * They are not thread-safe. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct process_entry {
    /* The id in this process's PID namespace, which all functions take. */
    pid_t pid;
    /* The ids in the PID namespace of /proc, which can be an ancestor of this process's. */
    pid_t proc_pid, parent_proc_pid;
    bool is_zombie;
    /* It belongs to a tree that has been signalled. */
    bool is_target;
    /* The signal that was sent to the process group of which this process is the leader, or 0. */
    int group_signal;
    struct process_entry *parent, *first_child, *next_sibling;
};

struct process_table {
    /* Sorted by `proc_pid`. */
    struct process_entry *entries;
    size_t count, capacity;
    /* How many levels this process's PID namespace is below that of /proc. */
    size_t namespace_depth;
};

/* Whether /proc is mounted and shows this process. */
bool process_table_is_available(void);
/* Reads the processes of this PID namespace and of those below it. Returns false, with `table`
 * empty, if /proc is not available or cannot be read. The caller must always call
 * process_table_free(). */
[[nodiscard]] bool process_table_read(struct process_table *table);
void process_table_free(struct process_table *table);

/* Returns nullptr if `pid` is not in the snapshot. */
struct process_entry *process_table_find(const struct process_table *table, pid_t pid);

/* Sends `signal` once to each descendant of `root_pid`, parents first, and not to `root_pid`.
 * Returns the number of descendants that are not zombies. */
size_t process_table_signal_descendants(struct process_table *table, pid_t root_pid, int signal);
/* Whether a descendant of `root_pid` has the same file as its standard output or error as this
 * process has. */
bool process_table_has_output_writer(const struct process_table *table, pid_t root_pid);
