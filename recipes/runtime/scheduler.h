/* Creates and frees objects, and runs their scheduler passes. One pass:
 * 1. begins the calls that were blocked behind an ordered call;
 * 2. runs the continuations of refreshed calls, and sends the multi that they build;
 * 3. otherwise lets the recipe send its pending work, or begins a refresh for all queued calls;
 * 4. frees the object if it is neither active nor referenced. */
#pragma once

#include "recipes/runtime/call.h"

/* Finds or creates the object, and returns a reference to it. `name` is as users spell it. */
struct object *object_open(struct runtime *runtime, const struct recipe *recipe, const char *name);
/* For a recipe, once its cache satisfies `object->refresh_flags`. A refresh must be under way. */
void object_complete_refresh(struct object *object);

/* For lifecycle.c. */
void object_on_disconnected(struct object *object);
void object_free(struct object *object);
