/* Restricts the built-in znodes of a new local server. They are open to every client at first, and
 * every user of the host can connect to a loopback port. */
#pragma once

#include <stdint.h>

#include "recipes/base/error.h"

/* Makes those znodes of the server on loopback `port` accessible to `credentials` (`user:password`)
 * alone. Fails if another client has already changed one. Blocks until it is complete. The error's
 * message has only the cause. */
struct error zookeeper_restrict_builtin_acls(uint16_t port, const char *credentials);
