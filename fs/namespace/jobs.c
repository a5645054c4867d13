#include "fs/namespace/jobs.h"

#include "fs/types/directory.h"
#include "fs/types/events.h"
#include "fs/types/list.h"
#include "fs/types/scratch.h"
#include "fs/types/start.h"
#include "fs/types/symlink.h"
#include "fs/types/value.h"
#include "fs/types/wait.h"
#include "recipes/job/job.h"
#include "recipes/job/ops/recursive_removal.h"

static const struct file_spec instance_specs[] = {
    {".events", &events_file_type, .find = job_find_instance, .is_unordered = true},
    {".lock", &value_file_type, .find = job_find_instance, .lock = job_lock_instance,
     .unlock = job_unlock_instance, .is_unordered = true},
    {".drain", &value_file_type, .find = job_find_drain, .create = job_drain,
     .remove = job_undrain},
    {nullptr, &value_file_type, .find = job_find_shard, .create = job_open_shard,
     .read = job_read_checkpoint, .write = job_write_checkpoint, .lock = job_claim,
     .unlock = job_release},
    {},
};

static const struct file_spec instances_specs[] = {
    {nullptr, &directory_file_type, instance_specs, .list = job_list_shards,
     .find = job_find_instance, .create = job_join, .remove = job_leave,
     .remove_recursively = job_leave_recursively, .is_unordered = true,
     .caches_local_entries = true},
    {},
};

static const struct file_spec owners_specs[] = {
    {nullptr, &symlink_file_type, .find = job_read_owner, .read = job_read_owner,
     .target_prefix = "../instances/"},
    {},
};

static const struct file_spec checkpoints_specs[] = {
    {nullptr, &value_file_type, .find = job_read_checkpoint, .read = job_read_checkpoint,
     .remove = job_remove_checkpoint, .remove_recursively = job_remove_checkpoint_recursively,
     .find_outputs_content = true},
    {},
};

static const struct file_spec finished_specs[] = {
    {nullptr, &value_file_type, .find = job_find_finished, .create = job_mark_finished,
     .remove = job_unmark_finished, .remove_recursively = job_unmark_finished,
     .creates_on_close = true},
    {},
};

static const struct file_spec failed_specs[] = {
    {nullptr, &value_file_type, .find = job_find_failed, .create = job_mark_failed,
     .remove = job_unmark_failed, .remove_recursively = job_unmark_failed_recursively,
     .creates_on_close = true},
    {},
};

static const struct file_spec job_specs[] = {
    {"items", &list_file_type, .read = job_read_items, .write = job_write_items,
     .limits = &job_item_limits, .append = job_append_items},
    {"run", &value_file_type, .read = job_read_run, .write = job_write_run},
    {"ready", &wait_file_type, .read = job_wait_ready},
    {"done", &wait_file_type, .read = job_wait_done},
    {"status", &value_file_type, .read = job_read_status},
    {".progress", &value_file_type, .read = job_read_progress},
    {".clock", &value_file_type, .read = job_read_clock},
    {".start", &start_file_type, .write = job_start},
    {"instances", &directory_file_type, instances_specs, .list = job_list_instances},
    {"owners", &directory_file_type, owners_specs, .list = job_list_owners},
    {"checkpoints", &directory_file_type, checkpoints_specs, .list = job_list_checkpoints},
    {"finished", &directory_file_type, finished_specs, .list = job_list_finished},
    {"failed", &directory_file_type, failed_specs, .list = job_list_failed},
    {.type = &scratch_file_type},
    {},
};

const struct file_spec jobs_specs[] = {
    {nullptr, &directory_file_type, job_specs, .recipe = &job_recipe},
    {},
};
