/* Detects a recursive removal of an object's directory, which the kernel sends as single UNLINK and
 * RMDIR requests. A process is in one while either of these holds:
 *
 * - It has read the object's directory and keeps it open, as rm, find and shutil.rmtree do.
 * - It has just tried to remove a file of the object that can never be removed. This covers
 *   programs that collect all paths first, such as `find | xargs rm` and Java's Files.walk(). */
#pragma once

#include "fs/core/handle.h"

/* Call these for every READDIR, and when a directory's handle is closed. */
void traversal_record_listing(const struct handle *handle);
void traversal_record_close(const struct handle *handle);

/* Call it for every UNLINK and RMDIR. Returns spec_get_remove() of the node's spec, unless the
 * thread `caller_pid` is in a recursive removal and `remove_recursively` is not nullptr. Then it
 * returns that function, or one that gives EBUSY if an earlier part of the same removal was
 * rejected. */
call_fn *traversal_select_removal(const struct node *node, pid_t caller_pid,
                                  call_fn *remove_recursively);
/* Call it with the errno, or 0, of every removal's call. */
void traversal_record_error(const struct node *node, pid_t caller_pid, int error);
