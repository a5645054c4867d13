/* The supervisor: the process that starts, restarts and stops the local server. Three lock files in
 * the state directory order everything, and the kernel releases each however its holder ends:
 *
 *   mounts.lock  shared by the mounts. The supervisor stops the server once it holds it
 * exclusively. start.lock   held by a supervisor until the server responds, so only one at a time
 * starts it. server.lock  held by the supervisor and its server. A supervisor that finds it held
 * only reports the port. Each mount waits for it, and starts another supervisor when it is free.
 */
#pragma once

/* The option of `coordfs mount` that makes the process a supervisor. */
#define LOCAL_SUPERVISOR_OPTION "--keep-local-server"
#define LOCAL_MOUNTS_LOCK "mounts.lock"
#define LOCAL_SERVER_LOCK "server.lock"
/* In the format of an auth_file. */
#define LOCAL_SECRET "secret"

/* The working directory must be the state directory. Writes the port, or one error message, to
 * standard error, and then closes that. */
int local_supervisor_main(void);

/* Opens a lock file in the working directory, without locking it. Dies on failure. */
int local_lock_open(const char *name);
