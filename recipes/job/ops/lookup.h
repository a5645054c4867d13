/* Finding and listing a job's instances, their shards, and the owners of its items. A local
 * instance is looked up directly, since the local assignment can lag behind it. */
#pragma once

#include "recipes/runtime/call.h"

call_fn job_list_instances;
/* Sets `handle_id` to the membership of a local instance, or to 0 for another mount's. */
call_fn job_find_instance;

/* The pending items that `instance_name` owns. */
call_fn job_list_shards;
/* Sets `handle_id` to the grant's token, without waiting for ZooKeeper, or to 0 for a shard of
 * another mount's instance. */
call_fn job_find_shard;
/* The same for a writer. A missing shard gives ESTALE if its item is listed, and else EPERM. */
call_fn job_open_shard;

/* The pending items that have an owner. */
call_fn job_list_owners;
/* Outputs the name of the instance that owns `entry_name`, with no newline. */
call_fn job_read_owner;
