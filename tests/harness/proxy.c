/* A TCP proxy that injects faults: proxy CONTROL LISTEN=TARGET... (each an ADDRESS:PORT).
 *
 * A client of CONTROL sends one command line, and receives "ok DROPS" once it has taken effect.
 * DROPS counts the messages affected by drop-request, drop-reply and throttle.
 *
 *   pass                 end `cut` and `blackhole`; queued bytes are delivered, as by TCP
 *   cut                  close every connection, and each new one
 *   accept               end `cut`, but not `blackhole`
 *   blackhole [up|down]  queue all bytes, and the end of the stream; up is towards TARGET
 *   delay MS             add this latency in each direction
 *   connect-timeout MS   retry for this long if TARGET refuses a connection, blocking the proxy
 *   drop-request [N]     forward N ZooKeeper writes, drop the next, and close its connection
 *   drop-reply [N]       the same, but forward that write and drop its reply
 *   disarm               cancel a pending drop-request or drop-reply
 *   throttle N           fail every Nth request with ZTHROTTLEDOP, unexecuted; 0 disables this
 *   drops                only report DROPS */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

constexpr int MAX_ROUTES = 8;
constexpr int MAX_LINKS = 512;
constexpr size_t READ_BYTES = 65536;
constexpr size_t HEADER_BYTES = 12;
/* The offset of a reply's error code, which follows its length, xid and zxid. */
constexpr size_t ERROR_OFFSET = 16;
/* Exceeds the number of requests that a client has in flight. */
constexpr int XID_SLOTS = 4096;
constexpr int64_t NS_PER_SECOND = 1'000'000'000;

enum direction {
    UP,
    DOWN
};

enum drop_mode {
    DROP_NOTHING,
    DROP_REQUEST,
    DROP_REPLY
};

/* The 32-bit words of a frame's header. Only a request has an operation. */
enum header_word {
    HEADER_LENGTH,
    HEADER_XID,
    HEADER_OPERATION
};

/* Received bytes, to be sent at `due_ns`. An empty chunk marks the end of the stream. */
struct chunk {
    struct chunk *prev, *next;
    int64_t due_ns;
    size_t size, sent_bytes;
    unsigned char bytes[];
};

/* One direction of a link. `offset` is the position in the current ZooKeeper frame. */
struct stream {
    int source_fd;
    bool has_ended;
    struct chunk *queue;
    bool is_past_handshake;
    size_t offset;
    unsigned char header[HEADER_BYTES];
};

/* A client's connection, and the corresponding one to TARGET. */
struct link {
    bool is_open;
    struct stream streams[2];
    bool is_reply_drop_pending;
    uint32_t dropped_xid;
    bool is_throttled[XID_SLOTS];
};

static struct link links[MAX_LINKS];
static struct {
    bool is_cut, is_blackholed[2];
    int64_t delay_ns, connect_timeout_ns;
    enum drop_mode drop_mode;
    long writes_before_drop, drop_count;
    long throttle_period, request_count;
} faults;

static int64_t get_time_ns()
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static struct sockaddr_in parse_address(char *text)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    const char *host = strsep(&text, ":");
    if (!text || inet_pton(AF_INET, host, &address.sin_addr) != 1)
        errx(EXIT_FAILURE, "%s is not ADDRESS:PORT", host);
    address.sin_port = htons((uint16_t)strtoul(text, nullptr, 10));
    return address;
}

static int create_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0)
        err(EXIT_FAILURE, "socket");
    return fd;
}

static int listen_on(char *text)
{
    struct sockaddr_in address = parse_address(text);
    int fd = create_socket();
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, SOMAXCONN))
        err(EXIT_FAILURE, "cannot listen on %s", text);
    return fd;
}

static void close_link(struct link *link)
{
    for (int direction = UP; direction <= DOWN; direction++) {
        close(link->streams[direction].source_fd);
        for (struct chunk *chunk = link->streams[direction].queue, *next; chunk; chunk = next) {
            next = chunk->next;
            free(chunk);
        }
    }
    *link = (struct link){};
}

static bool connect_with_retry(int fd, const struct sockaddr_in *target)
{
    int64_t deadline_ns = get_time_ns() + faults.connect_timeout_ns;
    while (connect(fd, (const struct sockaddr *)target, sizeof *target)) {
        if (get_time_ns() >= deadline_ns)
            return false;
        usleep(10000);
    }
    return true;
}

static void accept_link(int listen_fd, const struct sockaddr_in *target)
{
    struct link *link = links;
    while (link < links + MAX_LINKS - 1 && link->is_open)
        link++;
    if (link->is_open)
        errx(EXIT_FAILURE, "more than %d connections", MAX_LINKS);
    link->is_open = true;
    link->streams[UP].source_fd = accept(listen_fd, nullptr, nullptr);
    link->streams[DOWN].source_fd = create_socket();
    for (int direction = UP; direction <= DOWN; direction++)
        setsockopt(link->streams[direction].source_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1},
                   sizeof(int));
    if (faults.is_cut || !connect_with_retry(link->streams[DOWN].source_fd, target))
        close_link(link);
}

static uint32_t get_header_word(const struct stream *stream, enum header_word index)
{
    uint32_t word;
    memcpy(&word, stream->header + index * sizeof word, sizeof word);
    return ntohl(word);
}

static bool is_write(uint32_t operation)
{
    enum {
        CREATE = 1,
        DELETE = 2,
        SET_DATA = 5,
        MULTI = 14,
        CREATE2 = 15
    };
    return operation == CREATE || operation == DELETE || operation == SET_DATA ||
           operation == MULTI || operation == CREATE2;
}

/* Applies `faults.drop_mode` to the frame whose header is complete. Returns true to drop it. */
static bool process_header(struct link *link, enum direction direction)
{
    const struct stream *stream = &link->streams[direction];
    if (direction == DOWN)
        return link->is_reply_drop_pending &&
               get_header_word(stream, HEADER_XID) == link->dropped_xid;
    if (faults.drop_mode == DROP_NOTHING || !is_write(get_header_word(stream, HEADER_OPERATION)) ||
        faults.writes_before_drop-- > 0)
        return false;
    link->is_reply_drop_pending = faults.drop_mode == DROP_REPLY;
    link->dropped_xid = get_header_word(stream, HEADER_XID);
    faults.drop_mode = DROP_NOTHING;
    return !link->is_reply_drop_pending;
}

/* Turns every `faults.throttle_period`th request into whoAmI, which ignores its body.
 * `operation_byte` is the last byte of the request's header. */
static void throttle_request(struct link *link, unsigned char *operation_byte)
{
    enum {
        WHO_AM_I = 107
    };
    int32_t xid = (int32_t)get_header_word(&link->streams[UP], HEADER_XID);
    int32_t operation = (int32_t)get_header_word(&link->streams[UP], HEADER_OPERATION);
    /* A server throttles neither pings, nor authentication, nor the end of a session. */
    if (xid < 0 || operation < 0)
        return;
    bool is_due = faults.throttle_period && ++faults.request_count % faults.throttle_period == 0;
    link->is_throttled[xid % XID_SLOTS] = is_due;
    faults.drop_count += is_due;
    if (is_due)
        *operation_byte = WHO_AM_I;
}

/* Overwrites `byte` with its part of ZTHROTTLEDOP (-127) if it belongs to the error code of the
 * reply to a throttled request. */
static void throttle_reply(const struct link *link, unsigned char *byte)
{
    static const unsigned char code[] = {0xff, 0xff, 0xff, 0x81};
    const struct stream *stream = &link->streams[DOWN];
    int32_t xid = (int32_t)get_header_word(stream, HEADER_XID);
    size_t index = stream->offset - 1 - ERROR_OFFSET;
    if (index < sizeof code && xid >= 0 && link->is_throttled[xid % XID_SLOTS])
        *byte = code[index];
}

/* Tracks the frames in `bytes`, and applies throttling in place. Returns true if a frame must be
 * dropped, in which case the caller closes the link. */
static bool process_bytes(struct link *link, enum direction direction, unsigned char *bytes,
                          size_t size)
{
    struct stream *stream = &link->streams[direction];
    for (size_t i = 0; i < size; i++) {
        if (stream->offset < HEADER_BYTES)
            stream->header[stream->offset] = bytes[i];
        if (++stream->offset < HEADER_BYTES)
            continue;
        if (stream->offset == HEADER_BYTES && stream->is_past_handshake &&
            process_header(link, direction))
            return true;
        if (stream->is_past_handshake && direction == DOWN)
            throttle_reply(link, &bytes[i]);
        else if (stream->is_past_handshake && stream->offset == HEADER_BYTES)
            throttle_request(link, &bytes[i]);
        if (stream->offset == sizeof(uint32_t) + get_header_word(stream, HEADER_LENGTH)) {
            stream->offset = 0;
            stream->is_past_handshake = true;
        }
    }
    return false;
}

static void receive_chunk(struct link *link, enum direction direction)
{
    static unsigned char bytes[READ_BYTES];
    struct stream *stream = &link->streams[direction];
    ssize_t received = recv(stream->source_fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (received < 0 && errno == EAGAIN)
        return;
    size_t size = received > 0 ? (size_t)received : 0;
    if (process_bytes(link, direction, bytes, size)) {
        faults.drop_count++;
        close_link(link);
        return;
    }
    struct chunk *chunk = malloc(sizeof *chunk + size);
    if (!chunk)
        err(EXIT_FAILURE, "malloc");
    *chunk = (struct chunk){.due_ns = get_time_ns() + faults.delay_ns, .size = size};
    memcpy(chunk->bytes, bytes, size);
    DL_APPEND(stream->queue, chunk);
    stream->has_ended = size == 0;
}

/* Returns the time at which to call this again, or INT64_MAX if nothing is scheduled. */
static int64_t send_due_chunks(struct link *link, enum direction direction)
{
    struct stream *stream = &link->streams[direction];
    while (stream->queue && !faults.is_blackholed[direction]) {
        struct chunk *chunk = stream->queue;
        if (chunk->due_ns > get_time_ns())
            return chunk->due_ns;
        ssize_t sent = send(link->streams[!direction].source_fd, chunk->bytes + chunk->sent_bytes,
                            chunk->size - chunk->sent_bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN)
            return get_time_ns() + NS_PER_SECOND / 1000;
        if (chunk->size == 0) {
            close_link(link);
            break;
        }
        /* Discard the chunk after an error; the other stream is about to report the peer's close.
         */
        chunk->sent_bytes = sent < 0 ? chunk->size : chunk->sent_bytes + (size_t)sent;
        if (chunk->sent_bytes == chunk->size) {
            DL_DELETE(stream->queue, chunk);
            free(chunk);
        }
    }
    return INT64_MAX;
}

static int64_t parse_duration_ns(const char *milliseconds)
{
    return (int64_t)(strtod(milliseconds, nullptr) * (double)NS_PER_SECOND / 1000);
}

/* Returns false if `command` is unknown. */
static bool apply_command(const char *command, const char *argument)
{
    if (!strcmp(command, "pass")) {
        faults.is_cut = faults.is_blackholed[UP] = faults.is_blackholed[DOWN] = false;
    } else if (!strcmp(command, "cut")) {
        faults.is_cut = true;
        for (struct link *link = links; link < links + MAX_LINKS; link++)
            if (link->is_open)
                close_link(link);
    } else if (!strcmp(command, "accept")) {
        faults.is_cut = false;
    } else if (!strcmp(command, "blackhole")) {
        faults.is_blackholed[UP] = strcmp(argument, "down") != 0;
        faults.is_blackholed[DOWN] = strcmp(argument, "up") != 0;
    } else if (!strcmp(command, "delay")) {
        faults.delay_ns = parse_duration_ns(argument);
    } else if (!strcmp(command, "connect-timeout")) {
        faults.connect_timeout_ns = parse_duration_ns(argument);
    } else if (!strcmp(command, "drop-request") || !strcmp(command, "drop-reply")) {
        faults.drop_mode = strcmp(command, "drop-reply") ? DROP_REQUEST : DROP_REPLY;
        faults.writes_before_drop = strtol(argument, nullptr, 10);
    } else if (!strcmp(command, "throttle")) {
        faults.throttle_period = strtol(argument, nullptr, 10);
        faults.request_count = 0;
    } else if (!strcmp(command, "disarm")) {
        faults.drop_mode = DROP_NOTHING;
    } else {
        return !strcmp(command, "drops");
    }
    return true;
}

static void serve_control(int listen_fd)
{
    int fd = accept(listen_fd, nullptr, nullptr);
    FILE *control = fd < 0 ? nullptr : fdopen(fd, "r");
    if (!control)
        err(EXIT_FAILURE, "accept");
    char line[64], command[32] = "", argument[32] = "";
    if (fgets(line, sizeof line, control) && sscanf(line, "%31s %31s", command, argument) > 0) {
        const char *response = apply_command(command, argument) ? "ok" : "unknown";
        dprintf(fileno(control), "%s %ld\n", response, faults.drop_count);
    }
    fclose(control);
}

/* Sends the due chunks, then polls until there is input or another chunk is due. `fds` has
 * `listener_count` listening sockets, and then two entries for each link. */
static void send_and_poll(struct pollfd *fds, nfds_t listener_count)
{
    int64_t wakeup_ns = get_time_ns() + NS_PER_SECOND;
    nfds_t count = listener_count;
    for (size_t i = 0; i < MAX_LINKS; i++) {
        for (int direction = UP; direction <= DOWN && links[i].is_open; direction++) {
            int64_t due_ns = send_due_chunks(&links[i], (enum direction)direction);
            wakeup_ns = due_ns < wakeup_ns ? due_ns : wakeup_ns;
        }
        for (size_t direction = UP; direction <= DOWN; direction++) {
            const struct stream *stream = &links[i].streams[direction];
            int fd = links[i].is_open && !stream->has_ended ? stream->source_fd : -1;
            fds[listener_count + 2 * i + direction] = (struct pollfd){.fd = fd, .events = POLLIN};
        }
        if (links[i].is_open)
            count = listener_count + 2 * i + 2;
    }
    int64_t timeout_ns = wakeup_ns - get_time_ns();
    timeout_ns = timeout_ns < 0 ? 0 : timeout_ns;
    ppoll(fds, count, &(struct timespec){timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND},
          nullptr);
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 2 + MAX_ROUTES)
        errx(EXIT_FAILURE, "usage: proxy CONTROL LISTEN=TARGET...");
    static struct pollfd fds[MAX_ROUTES + 1 + 2 * MAX_LINKS];
    struct sockaddr_in targets[MAX_ROUTES];
    size_t route_count = (size_t)argc - 2;
    for (size_t i = 0; i < route_count; i++) {
        char *target = argv[2 + i];
        fds[i] = (struct pollfd){.fd = listen_on(strsep(&target, "=")), .events = POLLIN};
        if (!target)
            errx(EXIT_FAILURE, "a route is LISTEN=TARGET");
        targets[i] = parse_address(target);
    }
    fds[route_count] = (struct pollfd){.fd = listen_on(argv[1]), .events = POLLIN};
    for (;;) {
        send_and_poll(fds, route_count + 1);
        for (size_t i = 0; i < 2 * (size_t)MAX_LINKS; i++)
            if (fds[route_count + 1 + i].revents && links[i / 2].is_open)
                receive_chunk(&links[i / 2], (enum direction)(i % 2));
        for (size_t i = 0; i < route_count; i++)
            if (fds[i].revents)
                accept_link(fds[i].fd, &targets[i]);
        if (fds[route_count].revents)
            serve_control(fds[route_count].fd);
    }
}
