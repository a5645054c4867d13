/* Creates and stops a runtime. In between, it registers the mount after each new session, and
 * dispatches the store's events and the expiry of other mounts to the objects. */
#pragma once

#include "recipes/runtime/runtime.h"

/* The runtime becomes the listener of `store`, which must not be connected yet. `recipes` ends
 * with nullptr and must outlive the runtime. */
struct runtime *runtime_new(struct store *store, const char *host,
                            const struct recipe *const *recipes);
/* The store must be disconnected, and every call completed or cancelled. Objects that still have
 * references are freed too. */
void runtime_free(struct runtime *runtime);

/* Calls each object's `shutdown`, which releases its memberships, locks and instances. */
void runtime_stop(struct runtime *runtime);
/* No object has anything left to send or to wait for. */
bool runtime_is_idle(const struct runtime *runtime);
/* Some object's `requires_session` is true, so the session must expire rather than be closed. */
bool runtime_requires_session(const struct runtime *runtime);
