/* Recovery of the local server's data after a full disk, a kill or a power failure interrupted a
 * write. Nothing here discards a transaction that the server acknowledged. Except where a path is
 * a parameter, the working directory must be the state directory, with no server running on it. */
#pragma once

/* The server's data directory, inside the state directory. */
#define LOCAL_DATA "data"

/* Removes the newest transaction log if its header was never completely written, which prevents
 * ZooKeeper 3.8.0 from starting. An older log in that state has lost transactions, and is left for
 * the server to report. The server itself skips a partial snapshot or last transaction. */
void local_remove_torn_log(void);
/* Whether the logs still begin at the empty tree. If so, they suffice when no snapshot is valid:
 * the server syncs its logs, but not its snapshots. */
bool local_has_complete_log(void);
/* If the filesystem of `path` has too little space for the server, returns an error message that
 * says so, for the caller to free. Otherwise returns nullptr. */
char *local_describe_full_disk(const char *path);
