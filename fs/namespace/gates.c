#include "fs/namespace/gates.h"

#include "fs/types/directory.h"
#include "fs/types/value.h"
#include "fs/types/wait.h"
#include "recipes/gate/gate.h"

static const struct file_spec gate_specs[] = {
    {"ready", &wait_file_type, .read = gate_wait_ready},
    {"status", &value_file_type, .read = gate_read_status},
    {nullptr, &value_file_type, .find = gate_find_hold, .create = gate_add_hold,
     .undo = gate_undo_hold, .remove = gate_remove_hold, .read = gate_read_hold,
     .lock = gate_lock_hold, .unlock = gate_unlock_hold},
    {},
};

const struct file_spec gates_specs[] = {
    {nullptr, &directory_file_type, gate_specs, &gate_recipe, .list = gate_list_holds},
    {},
};
