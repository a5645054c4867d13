/* The kernel keeps an inode for every name that it has looked up until it runs short of memory,
 * while other hosts create and remove names. So the daemon drops the nodes of names that no longer
 * exist. It keeps all others, since the kernel cannot look a working directory or a bind mount up
 * again. */
#pragma once

/* Starts an asynchronous pass over all directories if the number of nodes has about doubled since
 * the previous pass. */
void node_eviction_start_if_due(void);
void node_eviction_stop(void);
