/* An LRU cache of references to objects, so that an object keeps its cached znodes from one call to
 * the next. */
#pragma once

#include "fs/core/node.h"

/* Returns a new reference to the object that is, or contains, `node`. */
struct object *object_cache_open(const struct node *node);
void object_cache_free(void);
