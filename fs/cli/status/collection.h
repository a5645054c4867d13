/* The status of a mount's `barriers`, `gates` or `jobs` directory, which has no status file. */
#pragma once

#include <jansson.h>

/* Returns "barriers", "gates" or "jobs" if `path` is that directory of a mount, else nullptr. */
const char *collection_get_kind(const char *path);
/* Reads the status of every object in `directory_fd`, whose `kind` is from collection_get_kind().
 * Returns an errno, or 0 and sets `*status_json` to {"kind": KIND, "objects": [...]}. Each element
 * has `name`, `error` and, if `error` is null, the keys of the object's own status. */
int collection_read_status(int directory_fd, const char *kind, json_t **status_json);
