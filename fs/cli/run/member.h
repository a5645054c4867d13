/* The steps of one member in one round. Each step returns only on success; otherwise it prints the
 * reason, leaves the barrier and exits. */
#pragma once

#include "fs/cli/common/object_directory.h"

struct member {
    /* From the command line; nullptr or 0 for an option that is absent. */
    const char *path, *requested_name;
    uint64_t size;
    int64_t timeout_ms, done_timeout_ms;
    bool removes_barrier;

    struct object_directory barrier;
    char *name;
    /* The join was interrupted while another member had `name`. */
    bool is_waiting_for_name;
    /* The member's file, once it has joined and until it leaves; else -1. */
    int member_fd;
    uint64_t round;
    /* The contents of `ready` (one name a line, in rank order) and of `.round`. */
    struct byte_buffer roster, round_info;
};

/* Joins, and waits for the round to start. */
void member_join_round(struct member *member);
/* Marks the member finished, and waits until all members are. */
void member_finish_round(struct member *member);
/* Aborts the round with the reason "NAME DESCRIPTION", and exits. */
[[noreturn]] void member_fail(struct member *member, int exit_status, const char *description);
/* Reports the `error` of a call on `file` (`ready`, `done` or the finished mark), and exits. */
[[noreturn]] void member_exit_on_round_error(struct member *member, const char *file, int error);
/* Leaves the barrier, removes it if `removes_barrier`, and exits. */
[[noreturn]] void member_exit(struct member *member, int exit_status);
