/* The kernel's limit on how long a FUSE request may stay unanswered (Linux 6.14 and later). A wait
 * is such a request, and exceeding the limit aborts the whole connection. */
#pragma once

/* Returns a message with the limit that a new mount gets, its effect and the remedy, for the caller
 * to free. Returns nullptr if there is no limit. */
char *describe_request_timeout(void);
