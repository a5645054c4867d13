/* Lookup, mkdir and rmdir of a job: the recipe's hooks of the same names.
 *
 * Deleting a job takes many requests. So rmdir first replaces the metadata with a removal marker,
 * and from then on the job counts as missing. Whichever call finds a marker starts the deletion of
 * the rest; see cleanup.h. */
#pragma once

#include "recipes/runtime/call.h"

call_fn job_find, job_complete_lookup;
bool job_is_live(const struct byte_buffer *data);
call_fn job_create;
/* Gives EBUSY while the job has instances. It also removes a corrupt job, but no unsupported one.
 */
call_fn job_remove;
