/* Debian's ZooKeeper server, run from the working directory. Failures are fatal. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The limit for the option session_timeout, and so the local server's maxSessionTimeout. */
constexpr int MAX_SESSION_TIMEOUT_MS = 60 * 60 * 1000;

#define LOCAL_LOG "server.log"

/* Dies, naming the package to install, if the server is missing. */
void local_server_require(void);
/* The port in the configuration, or 0. */
uint16_t local_server_get_port(void);
/* Writes the configuration, with a free port that stays reserved while this process lives. */
void local_server_configure(void);
/* Recovers from an interrupted write first. The server inherits `lock_fd`, and is killed when this
 * process ends. */
pid_t local_server_start(int lock_fd);
/* Whether a server of this user's is ready on that port. */
bool local_server_is_ready(uint16_t port);
