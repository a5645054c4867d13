/* The listing of `jobs`, which hides the removed jobs that are in the trash; see trash_entry.h. */
#pragma once

#include "recipes/runtime/call.h"

/* A call on the directory's object (see runtime/listing.h). Outputs one name a line. */
call_fn trash_list_live_jobs;
