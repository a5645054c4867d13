/* The bounded log behind the `errors` file. An errno says little, so each rejected request also
 * appends a line with the cause and the remedy. */
#pragma once

#include <fuse_lowlevel.h>

#include "recipes/base/names.h"

struct node;

/* Appends a line about `node` or, if `name` is not nullptr, about that entry of the directory
 * `node`. `message` is "cause; remedy". */
void error_log_append(const struct node *node, const char *name, const char *message);
/* Logs `error.message` as error_log_append() does, and replies with `error.code`. */
void reply_error(fuse_req_t req, const struct node *node, const char *name, struct error error);

/* Appends the retained lines to `content`, oldest first. */
void error_log_render(struct byte_buffer *content);
/* A position is a byte offset among all lines logged since the mount. These two return the range
 * that error_log_render() outputs. */
uint64_t error_log_get_start_position(void);
uint64_t error_log_get_end_position(void);
void error_log_free(void);
