/* The contents of a barrier's readable files, and its directory listings. */
#pragma once

#include "recipes/runtime/call.h"

call_fn barrier_read_size, barrier_read_expect, barrier_read_status;
/* The latest round that started: its number, size, leader and leader's host. */
call_fn barrier_read_round;
/* The member's host. */
call_fn barrier_read_member;
/* A corrupt barrier lists as empty, so that `rm -r` can remove it. */
call_fn barrier_list_members, barrier_list_finished;
