#include "fs/namespace/barriers.h"

#include "fs/types/directory.h"
#include "fs/types/list.h"
#include "fs/types/value.h"
#include "fs/types/wait.h"
#include "recipes/barrier/barrier.h"

static const struct file_spec finished_specs[] = {
    /* A finish is removed with its member. Removing it alone is a no-op, so that `rm -r`
     * continues. */
    {nullptr, &value_file_type, .find = barrier_find_finished, .create = barrier_finish,
     .remove = call_succeed, .creates_on_close = true, .is_unordered = true,
     .caches_local_entries = true},
    {},
};

#define MEMBER_SPEC                                                                                \
    {nullptr,                                                                                      \
     &value_file_type,                                                                             \
     .find = barrier_find_member,                                                                  \
     .create = barrier_join,                                                                       \
     .confirm = barrier_confirm_join,                                                              \
     .undo = barrier_undo_join,                                                                    \
     .remove = barrier_remove_member,                                                              \
     .read = barrier_read_member,                                                                  \
     .lock = barrier_lock_member,                                                                  \
     .unlock = barrier_unlock_member,                                                              \
     .is_unordered = true,                                                                         \
     .caches_local_entries = true}

static const struct file_spec sized_member_specs[] = {MEMBER_SPEC, {}};

/* Joining as .with_size/N/MEMBER takes part only in a round of size N. */
static const struct file_spec size_specs[] = {
    {nullptr, &directory_file_type, sized_member_specs, .list = barrier_list_members,
     .find = barrier_find_size_directory},
    {},
};

static const struct file_spec barrier_specs[] = {
    {"ready", &wait_file_type, .read = barrier_wait_ready},
    {"done", &wait_file_type, .read = barrier_wait_done},
    {"finished", &directory_file_type, finished_specs, .list = barrier_list_finished},
    {"size", &value_file_type, .read = barrier_read_size, .write = barrier_write_size},
    {"expect", &list_file_type, .read = barrier_read_expect, .write = barrier_write_expect,
     .limits = &barrier_expect_limits, .append = barrier_append_expect,
     .check = barrier_check_expect_may_change},
    {"abort", &value_file_type, .write = barrier_abort},
    {"status", &value_file_type, .read = barrier_read_status},
    {".round", &value_file_type, .read = barrier_read_round},
    {".with_size", &directory_file_type, .children = size_specs},
    MEMBER_SPEC,
    {},
};

const struct file_spec barriers_specs[] = {
    {nullptr, &directory_file_type, barrier_specs, &barrier_recipe, .list = barrier_list_members},
    {},
};
