/* Scratch files: ordinary files in the daemon's memory, beside a list, so that `mv`, `sed -i` and
 * editors can replace it. */
#pragma once

#include "fs/core/node.h"

extern const struct file_type scratch_file_type;

/* Gives a new node an empty content. The next two functions require a node that has a content. */
struct error scratch_create(struct node *node);
const struct byte_buffer *scratch_get_content(const struct node *node);
struct error scratch_write(struct node *node, const char *bytes, size_t size, size_t offset);
/* Appends the names of the scratch files in `directory` to `names`, one per line. */
void scratch_list(const struct node *directory, struct byte_buffer *names);
/* Removes the scratch file `node`, or those in the directory `node`, or all if `node` is nullptr.
 */
void scratch_remove(const struct node *node);
