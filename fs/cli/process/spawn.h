/* Spawns a child process, and interprets the way in which it ended. */
#pragma once

#include <signal.h>

#include "recipes/base/buffer.h"

struct spawn_options {
    char *const *argv;
    /* nullptr-terminated "NAME=value" strings. */
    char *const *environment;
    /* Optional. Runs in the child between vfork() and exec, so it may only make system calls.
     * Returns 0, or an errno that cancels the start. */
    int (*prepare)(const void *context);
    const void *context;
    size_t context_bytes;
};

/* Counts the strings before the nullptr that ends `strings`. */
size_t count_strings(char *const *strings);
/* Returns this process's environment with `extra_environment` added or replaced. The caller frees
 * only the array. */
char **merge_environment(char *const *extra_environment);

/* Returns 0 and sets `*pid`, or returns the errno of why the command was not executed. The child
 * gets SIGKILL if the calling thread exits first. Does not call malloc(). */
[[nodiscard]] int spawn_child(const struct spawn_options *options, pid_t *pid);
/* Prints the message for an errno from spawn_child(). */
void print_start_error(const char *command, int error);
/* Returns EXIT_NOT_FOUND or EXIT_CANNOT_EXECUTE, for an errno from spawn_child(). */
int exit_status_from_errno(int error);

/* These take a status from wait(). */
int exit_status_from_wait_status(int wait_status);
/* Returns "exited with status 3" or "was killed by SIGSEGV", for the caller to free. */
char *format_wait_status(int wait_status);
