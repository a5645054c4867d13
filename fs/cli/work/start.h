/* The start request of `coordfs work`, which joins the job and applies its run and list in one
 * atomic step. It blocks in the mount, so call it in a blocking_call. */
#pragma once

#include "fs/cli/work/instance.h"

/* Requests `run` unless that is 0, and sets `first_run`. Returns a descriptor; closing it removes
 * the instance unless its `.lock` is locked by then. Exits with the reason if it is refused. */
int submit_start_request(struct instance *instance, uint64_t run);
