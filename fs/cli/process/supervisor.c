#include "fs/cli/process/supervisor.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/process/helper.h"
#include "fs/cli/process/subreaper.h"

/* Added to a control block, so that it also fits later commands with longer arguments. */
constexpr size_t CONTROL_SPARE_BYTES = 16 * 1024;

struct supervisor {
    /* 0 once the process has been reaped. */
    pid_t pid;
    struct control_block *control;
    size_t control_bytes;
    /* Non-nullptr `prev` means that it is in `pool.idle`. */
    struct supervisor *prev, *next;
    UT_hash_handle hh;
};

static struct {
    enum supervisor_mode mode;
    struct supervisor *by_pid, *idle;
    pid_t *exempt_pids;
    size_t exempt_count;
    /* Descendants of a supervisor that was killed may still be alive. */
    bool has_orphans;
} pool;

static struct supervisor *find_supervisor(pid_t pid)
{
    struct supervisor *supervisor;
    HASH_FIND_INT(pool.by_pid, &pid, supervisor);
    return supervisor;
}

static pid_t *find_exempt_pid(pid_t pid)
{
    for (size_t i = 0; i < pool.exempt_count; i++)
        if (pool.exempt_pids[i] == pid)
            return &pool.exempt_pids[i];
    return nullptr;
}

void supervisors_exempt_child(pid_t pid)
{
    pool.exempt_pids = xreallocarray(pool.exempt_pids, pool.exempt_count + 1, sizeof pid);
    pool.exempt_pids[pool.exempt_count++] = pid;
}

/* A process keeps its children across execve(), such as the `tee` of `2> >(tee log)`. */
static void exempt_inherited_children(void)
{
    siginfo_t info;
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
        return;
    struct process_table table;
    (void)process_table_read(&table);
    const struct process_entry *self = process_table_find(&table, getpid());
    for (auto child = self ? self->first_child : nullptr; child; child = child->next_sibling)
        supervisors_exempt_child(child->pid);
    process_table_free(&table);
}

void supervisors_require_proc(void)
{
    if (!process_table_is_available())
        die("/proc is not mounted or does not show this process, so the descendants of the command "
            "could not be stopped; mount /proc");
}

void supervisors_init(enum supervisor_mode mode)
{
    pool.mode = mode;
    exempt_inherited_children();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* Returns true if an adopted child was found. Its exit raises SIGCHLD, which repeats this. */
static bool kill_orphans(void)
{
    struct process_table table;
    (void)process_table_read(&table);
    const struct process_entry *self = process_table_find(&table, getpid());
    bool has_orphans = false;
    for (auto child = self ? self->first_child : nullptr; child; child = child->next_sibling) {
        if (find_supervisor(child->pid) || find_exempt_pid(child->pid))
            continue;
        kill(child->pid, SIGKILL);
        process_table_signal_descendants(&table, child->pid, SIGKILL);
        has_orphans = true;
    }
    process_table_free(&table);
    return has_orphans;
}

static void remove_from_idle(struct supervisor *supervisor)
{
    if (supervisor->prev)
        DL_DELETE(pool.idle, supervisor);
    supervisor->prev = nullptr;
}

static void destroy_supervisor(struct supervisor *supervisor)
{
    remove_from_idle(supervisor);
    if (supervisor->pid) {
        HASH_DEL(pool.by_pid, supervisor);
        kill(supervisor->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(supervisor->pid, nullptr, 0));
    }
    munmap(supervisor->control, supervisor->control_bytes);
    free(supervisor);
}

static void handle_supervisor_exit(struct supervisor *supervisor)
{
    struct control_block *control = supervisor->control;
    HASH_DEL(pool.by_pid, supervisor);
    supervisor->pid = 0;
    pool.has_orphans |= control->state != COMMAND_TREE_EMPTY;
    if (control->state == COMMAND_REQUESTED || control->state == COMMAND_RUNNING) {
        control->wait_status = W_EXITCODE(0, SIGKILL);
        control->state = COMMAND_EXITED;
    }
    if (supervisor->prev)
        destroy_supervisor(supervisor);
}

void supervisors_reap(void (*on_exempt_exit)(pid_t pid))
{
    for (pid_t pid; (pid = waitpid(-1, nullptr, WNOHANG)) > 0;) {
        struct supervisor *supervisor = find_supervisor(pid);
        pid_t *exempt_pid = find_exempt_pid(pid);
        if (supervisor) {
            handle_supervisor_exit(supervisor);
        } else if (exempt_pid) {
            *exempt_pid = pool.exempt_pids[--pool.exempt_count];
            if (on_exempt_exit)
                on_exempt_exit(pid);
        }
    }
    if (pool.has_orphans)
        pool.has_orphans = kill_orphans();
}

void supervisors_terminate_idle(void)
{
    struct supervisor *supervisor, *next;
    /* All are killed first, so that they exit in parallel. */
    DL_FOREACH (pool.idle, supervisor)
        kill(supervisor->pid, SIGKILL);
    DL_FOREACH_SAFE (pool.idle, supervisor, next)
        destroy_supervisor(supervisor);
}

static struct supervisor *create_supervisor(size_t control_bytes)
{
    struct control_block *control =
        mmap(nullptr, control_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (control == MAP_FAILED)
        return nullptr;
    pid_t parent_pid = getpid();
    pid_t pid = helper_fork("proc-supervisor");
    if (pid == 0)
        subreaper_run(control, pool.mode, parent_pid);
    if (pid < 0) {
        munmap(control, control_bytes);
        return nullptr;
    }
    /* Otherwise each supervisor would map the control blocks of all earlier ones. */
    madvise(control, control_bytes, MADV_DONTFORK);
    struct supervisor *supervisor = xcalloc(1, sizeof *supervisor);
    *supervisor =
        (struct supervisor){.pid = pid, .control = control, .control_bytes = control_bytes};
    HASH_ADD_INT(pool.by_pid, pid, supervisor);
    return supervisor;
}

static struct supervisor *acquire_supervisor(size_t control_bytes)
{
    struct supervisor *supervisor = pool.idle;
    if (supervisor && supervisor->control_bytes >= control_bytes) {
        remove_from_idle(supervisor);
        return supervisor;
    }
    if (supervisor)
        destroy_supervisor(supervisor);
    return create_supervisor(control_bytes + CONTROL_SPARE_BYTES);
}

static size_t align_size(size_t bytes)
{
    return roundup(bytes, alignof(max_align_t));
}

/* The bytes that copy_strings() needs. */
static size_t measure_strings(char *const *strings)
{
    size_t bytes = sizeof *strings;
    for (; *strings; strings++)
        bytes += sizeof *strings + strlen(*strings) + 1;
    return align_size(bytes);
}

static char **copy_strings(void *destination, char *const *strings)
{
    size_t count = count_strings(strings);
    char **copies = (char **)destination;
    char *cursor = (char *)&copies[count + 1];
    for (size_t i = 0; i < count; i++) {
        copies[i] = cursor;
        cursor = mempcpy(cursor, strings[i], strlen(strings[i]) + 1);
    }
    copies[count] = nullptr;
    return copies;
}

struct supervisor *supervisor_start(const struct spawn_options *options)
{
    AUTO_FREE char **environment = merge_environment(options->environment);
    size_t argv_offset = align_size(options->context_bytes);
    size_t environment_offset = argv_offset + measure_strings(options->argv);
    size_t data_bytes = environment_offset + measure_strings(environment);
    struct supervisor *supervisor = acquire_supervisor(sizeof(struct control_block) + data_bytes);
    if (!supervisor)
        return nullptr;

    struct control_block *control = supervisor->control;
    control->options = (struct spawn_options){
        .argv = copy_strings(control->data + argv_offset, options->argv),
        .environment = copy_strings(control->data + environment_offset, environment),
        .prepare = options->prepare,
        .context = options->context
                       ? memcpy(control->data, options->context, options->context_bytes)
                       : nullptr,
    };
    control->start_error = control->wait_status = 0;
    control->command_pid = 0;
    control->is_cancelled = false;
    control->state = COMMAND_REQUESTED;
    kill(supervisor->pid, HELPER_WAKE_SIGNAL);
    return supervisor;
}

struct command_status supervisor_get_status(const struct supervisor *supervisor)
{
    const struct control_block *control = supervisor->control;
    enum command_state state = control->state;
    if (state == COMMAND_REQUESTED || state == COMMAND_RUNNING)
        return (struct command_status){.has_started = state == COMMAND_RUNNING};
    return (struct command_status){
        .has_started = !control->start_error,
        .has_exited = true,
        .is_tree_empty = state == COMMAND_TREE_EMPTY || (!supervisor->pid && !pool.has_orphans),
        .start_error = control->start_error,
        .wait_status = control->wait_status,
    };
}

pid_t supervisor_get_command_pid(const struct supervisor *supervisor)
{
    return supervisor_get_status(supervisor).has_exited ? 0 : supervisor->control->command_pid;
}

void supervisor_cancel_start(struct supervisor *supervisor)
{
    supervisor->control->is_cancelled = true;
}

void supervisor_signal_tree(struct supervisor *supervisor, struct process_table *table, int signal)
{
    if (!supervisor->pid)
        return;
    subreaper_signal_descendants(supervisor->control, supervisor->pid, table, signal);
    kill(supervisor->pid, HELPER_WAKE_SIGNAL);
}

bool supervisor_has_output_writer(const struct supervisor *supervisor,
                                  const struct process_table *table)
{
    return process_table_has_output_writer(table, supervisor->pid);
}

void supervisor_release(struct supervisor *supervisor)
{
    assert(supervisor_get_status(supervisor).has_exited);
    if (pool.mode == SUPERVISOR_FOREGROUND) {
        /* The remaining descendants go to init, and not to this process. */
        prctl(PR_SET_CHILD_SUBREAPER, 0);
        destroy_supervisor(supervisor);
    } else if (supervisor->pid && supervisor->control->state == COMMAND_TREE_EMPTY) {
        DL_PREPEND(pool.idle, supervisor);
    } else {
        destroy_supervisor(supervisor);
    }
}
