/* `coordfs mount local`, from the mount's side: one ZooKeeper server for each user, for as long as
 * a mount needs it. Finds the state directory, and obtains the port from a supervisor. */
#pragma once

#include <stdint.h>

struct local_server {
    uint16_t port;
    /* The caller's to free. */
    char *auth_file;
};

/* Returns once the server answers, or dies. The server stays until this process, and the children
 * that it forks from now on, have ended. Changes the working directory. */
struct local_server local_server_join(void);
/* From now on, replaces a supervisor that was killed. Requires local_server_join(). Starts a
 * thread, so call it in the process that serves the mount. */
void local_server_monitor(void);
/* For a mount that failed after local_server_join(). Returns a local cause, for the caller to free,
 * or nullptr if none is evident. */
char *local_server_diagnose(void);
