/* The files in `finished` and `failed`: the marks of the current run. */
#pragma once

#include "recipes/runtime/call.h"

call_fn job_list_finished, job_list_failed, job_find_finished, job_find_failed;
/* Requires a claim on this mount that was not lost (ENOLCK). Completes when the mark is stored, and
 * revokes the grant. If the call is cancelled or fails in an outage, the mark may still be stored.
 */
call_fn job_mark_finished, job_mark_failed;
/* Makes the item pending again. A finished mark gives EBUSY while the job has instances. */
call_fn job_unmark_finished, job_unmark_failed;
