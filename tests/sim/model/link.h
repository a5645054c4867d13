/* The internal interface between ensemble.c and link.c. */
#pragma once

#include "tests/sim/model/ensemble.h"

void link_fire_watches(struct link *link, const struct change *change);
/* Called when the server has applied more commits, which may unblock or close `link`. */
void link_resume(struct link *link);
/* Closes `link` once its server has applied `zxid`. It serves reads until then. */
void link_end_at(struct link *link, int64_t zxid);
void link_free(struct link *link);
void trace_request(const char *label, const struct op *first);

void server_apply_to(struct server *server, int64_t zxid);
/* Replicates the latest commit, which begins at `log_position`, and runs `ensemble.on_commit`. */
void ensemble_publish_commit(size_t log_position);
struct session *session_new(const struct server *server, int64_t timeout_us);
/* session_refresh() restarts the expiry timeout at the leader. session_touch() records activity at
 * `server`, which a follower reports to the leader later. */
void session_refresh(struct session *session);
void session_touch(struct session *session, struct server *server);
