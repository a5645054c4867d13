#include "fs/cli/mount/local/server.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/mount/local/recovery.h"

#define JAVA "/usr/bin/java"
#define SERVER_JAR "/usr/share/java/zookeeper.jar"
/* Without a logger the server hides why it failed. */
#define LOGGER_JAR "/usr/share/java/slf4j-simple.jar"
#define CONFIGURATION "zoo.cfg"
#define NEW_CONFIGURATION "zoo.cfg.new"
#define PORT_KEY "clientPort="
#define TRUST_EMPTY_SNAPSHOT "-Dzookeeper.snapshot.trust.empty="

enum {
    TICK_MS = 50,
    PROBE_TIMEOUT_MS = 250
};

void local_server_require(void)
{
    static const char *const required_files[] = {SERVER_JAR, LOGGER_JAR, JAVA};
    for (size_t i = 0; i < COUNT_OF(required_files); i++)
        if (access(required_files[i], R_OK) != 0)
            die("a local mount needs the ZooKeeper server, but %s is missing; install it with "
                "'apt install zookeeper'",
                required_files[i]);
}

uint16_t local_server_get_port(void)
{
    FILE *file = fopen(CONFIGURATION, "re");
    if (!file)
        return 0;
    char line[32];
    bool found = fgets(line, sizeof line, file) && strncmp(line, PORT_KEY, strlen(PORT_KEY)) == 0;
    (void)fclose(file);
    return found ? (uint16_t)strtoul(line + strlen(PORT_KEY), nullptr, 10) : 0;
}

static struct sockaddr_in get_loopback_address(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* The socket stays bound but never listens: the server can share the port, and the kernel gives
 * it to no one else. Returns 0 on failure. */
static uint16_t reserve_port(uint16_t requested)
{
    struct sockaddr_in address = get_loopback_address(requested);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, size) == 0 &&
        getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        return ntohs(address.sin_port);
    close(fd);
    return 0;
}

void local_server_configure(void)
{
    /* The previous port is preferred, since mounts that outlived a killed supervisor still use it.
     */
    uint16_t port = reserve_port(local_server_get_port());
    if (!port)
        port = reserve_port(0);
    if (!port)
        die("the local server cannot have a port on 127.0.0.1: %m; is the loopback interface up?");

    /* Replaced atomically, so that a full disk does not lose the last port. */
    FILE *file = fopen(NEW_CONFIGURATION, "we");
    if (!file ||
        fprintf(file,
                PORT_KEY "%u\n"
                         "clientPortAddress=127.0.0.1\n"
                         "admin.enableServer=false\n"
                         "maxClientCnxns=0\n"
                         "tickTime=%d\n"
                         "maxSessionTimeout=%d\n"
                         "dataDir=./" LOCAL_DATA "\n"
                         "preAllocSize=1024\n"
                         "autopurge.purgeInterval=1\n"
                         "metricsProvider.className="
                         "org.apache.zookeeper.metrics.impl.NullMetricsProvider\n",
                port, TICK_MS, MAX_SESSION_TIMEOUT_MS) < 0 ||
        fclose(file) != 0 || rename(NEW_CONFIGURATION, CONFIGURATION) != 0)
        die("cannot write %s/" CONFIGURATION ": %m", get_current_dir_name());
}

/* Returns only on failure. */
static void exec_server(void)
{
    char *const command[] = {
        "java",
        /* Small, and quick to start. */
        "-Xms8m", "-Xss256k", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
        "-XX:CompileThresholdScaling=5", "-XX:-UsePerfData", "-Dzookeeper.jmx.log4j.disable=true",
        "-XX:+ExitOnOutOfMemoryError", "-Djava.net.preferIPv4Stack=true",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
        /* It would log a harmless exception for a probe that comes early. */
        "-Dorg.slf4j.simpleLogger.log.org.apache.zookeeper.server.ServerCnxn=off",
        local_has_complete_log() ? TRUST_EMPTY_SNAPSHOT "true" : TRUST_EMPTY_SNAPSHOT "false",
        /* QuorumPeerMain also runs a lone server, and unlike ZooKeeperServerMain it purges old
           logs. */
        "-cp", (SERVER_JAR ":" LOGGER_JAR), "org.apache.zookeeper.server.quorum.QuorumPeerMain",
        ("./" CONFIGURATION), nullptr};
    execv(JAVA, command);
}

pid_t local_server_start(int lock_fd)
{
    pid_t supervisor = getpid();
    pid_t server = fork();
    if (server < 0)
        die("cannot start the local server: %m");
    if (server > 0)
        return server;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int log_fd = open(LOCAL_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (getppid() != supervisor || log_fd < 0)
        _exit(EXIT_INTERNAL_ERROR);
    dup2(log_fd, STDOUT_FILENO);
    dup2(log_fd, STDERR_FILENO);
    fcntl(lock_fd, F_SETFD, 0);
    local_remove_torn_log();
    exec_server();
    print_error("cannot run " JAVA ": %m");
    _exit(EXIT_CANNOT_EXECUTE);
}

static bool is_serving(uint16_t port)
{
    static const char request[] = "srvr";
    static const char expected_prefix[] = "Zookeeper version";
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    /* A server that is starting can accept and never respond, or respond and never close. */
    struct timeval timeout = {.tv_usec = PROBE_TIMEOUT_MS * 1000L};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);

    struct sockaddr_in address = get_loopback_address(port);
    char response[sizeof expected_prefix] = {};
    bool has_response = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                        send(fd, request, strlen(request), MSG_NOSIGNAL) > 0 &&
                        recv(fd, response, strlen(expected_prefix), MSG_WAITALL) > 0;
    close(fd);
    return has_response && strcmp(response, expected_prefix) == 0;
}

/* Digest authentication sends the secret as it is, so it must not go to another user's listener. */
static bool is_our_listener(uint16_t port)
{
    FILE *table = fopen("/proc/net/tcp", "re");
    if (!table)
        return false;
    AUTO_FREE char *requested = xasprintf("%08X:%04X", htonl(INADDR_LOOPBACK), port);
    char line[256];
    char address[16];
    char uid[16];
    bool found = false;
    /* State 0A is LISTEN. */
    while (!found && fgets(line, sizeof line, table))
        found = sscanf(line, "%*s %15s %*s 0A %*s %*s %*s %15s", address, uid) == 2 &&
                strcmp(address, requested) == 0;
    (void)fclose(table);
    return found && strtoul(uid, nullptr, 10) == geteuid();
}

bool local_server_is_ready(uint16_t port)
{
    return is_serving(port) && is_our_listener(port);
}
