#include "recipes/store/migration/objects.h"

#include <inttypes.h>
#include <string.h>

#include "recipes/store/migration/records.h"

/* The bits of a task's `child_mask`. */
enum child_flag : unsigned {
    HAS_BELL = 1 << 0,
    HAS_NOTIFY = 1 << 1,
    HAS_DESKS = 1 << 2,
    HAS_ASSIGNMENTS = 1 << 3,
    HAS_LEADER = 1 << 4,
};

static unsigned get_child_mask(const struct op *listing)
{
    static const struct {
        const char *name;
        enum child_flag flag;
    } children[] = {
        {"bell", HAS_BELL},     {"notify", HAS_NOTIFY},
        {"desks", HAS_DESKS},   {"assignments", HAS_ASSIGNMENTS},
        {"leader", HAS_LEADER},
    };
    unsigned mask = 0;
    for (int32_t i = 0; i < listing->stat.child_count; i++)
        for (size_t j = 0; j < COUNT_OF(children); j++)
            if (strcmp(listing->children[i], children[j].name) == 0)
                mask |= children[j].flag;
    return mask;
}

static void list_data_znode(struct migration_task *task, uint64_t id, task_read_fn *on_listing)
{
    task->object.data_path = xasprintf("%s/%016" PRIx64, task->path, id);
    struct batch *batch = batch_new();
    batch_list(batch, 0, "%s", task->object.data_path);
    task_read(task, batch, on_listing);
}

/* A barrier: three keys are renamed, and `bell` becomes `notify`. Its members stay, since they are
 * the evidence from which a mount breaks the round of a lost host. */

static void commit_barrier(struct migration_task *task)
{
    struct batch *batch = task_begin_multi(task);
    batch_set(batch, task->record_version, &task->object.record, "%s", task->path);
    batch_delete(batch, ANY_VERSION, "%s/bell", task->object.data_path);
    if (!(task->object.child_mask & HAS_NOTIFY))
        batch_create(batch, 0, nullptr, "%s/notify", task->object.data_path);
    task_commit(task, batch);
}

static void on_barrier_listing(struct migration_task *task, const struct op *listing)
{
    task->object.child_mask = get_child_mask(listing);
    if (!(task->object.child_mask & HAS_BELL)) {
        task_complete(task);
        return;
    }
    /* Only another client can have left a child there. */
    task_add_parent(task, "%s/bell", task->object.data_path);
    task_delete_descendants(task, commit_barrier);
}

static void convert_barrier(struct migration_task *task, const struct op *read)
{
    uint64_t id;
    if (convert_barrier_record(&read->data, &id, &task->object.record))
        list_data_znode(task, id, on_barrier_listing);
    else
        task_complete(task);
}

/* A gate: its one key is renamed. Holds are the same in both formats. */

static void convert_gate(struct migration_task *task, const struct op *read)
{
    if (!convert_gate_record(&read->data, read->stat.modified_zxid, &task->object.record)) {
        task_complete(task);
        return;
    }
    struct batch *batch = task_begin_multi(task);
    batch_set(batch, task->record_version, &task->object.record, "%s", task->path);
    task_commit(task, batch);
}

/* A job: `desks` becomes `assignments`. No mount is alive, so its desks, reports, instance names
 * and leader are deleted. The list, the marks and the checkpoints are the same in both formats. */

static void commit_job(struct migration_task *task)
{
    const char *data_path = task->object.data_path;
    struct batch *batch = task_begin_multi(task);
    batch_delete(batch, ANY_VERSION, "%s/desks", data_path);
    if (!(task->object.child_mask & HAS_ASSIGNMENTS))
        batch_create(batch, 0, nullptr, "%s/assignments", data_path);
    if (task->object.child_mask & HAS_LEADER)
        batch_set(batch, ANY_VERSION, nullptr, "%s/leader", data_path);
    /* Format 2 takes a job's mtime from this znode, which format 1 never wrote. */
    batch_set(batch, ANY_VERSION, nullptr, "%s", data_path);
    task_commit(task, batch);
}

static void on_job_listing(struct migration_task *task, const struct op *listing)
{
    task->object.child_mask = get_child_mask(listing);
    if (!(task->object.child_mask & HAS_DESKS)) {
        task_complete(task);
        return;
    }
    task_add_parent(task, "%s/desks", task->object.data_path);
    task_add_parent(task, "%s/reports", task->object.data_path);
    task_add_parent(task, "%s/names", task->object.data_path);
    task_delete_descendants(task, commit_job);
}

static void delete_job_record(struct migration_task *task)
{
    struct batch *batch = task_begin_multi(task);
    batch_delete(batch, task->record_version, "%s", task->path);
    task_commit(task, batch);
}

static void convert_job(struct migration_task *task, const struct op *read)
{
    struct job_identity job;
    if (!parse_job_identity(&read->data, &job)) {
        task_complete(task);
    } else if (job.is_removed) {
        task_add_parent(task, "%s", task->path);
        task_delete_descendants(task, delete_job_record);
    } else {
        list_data_znode(task, job.id, on_job_listing);
    }
}

const struct object_type object_types[OBJECT_TYPE_COUNT] = {
    {.directory_name = "barriers", .convert = convert_barrier},
    {.directory_name = "gates", .convert = convert_gate, .can_be_foreign = true},
    {.directory_name = "jobs", .convert = convert_job},
};
