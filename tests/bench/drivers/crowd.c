/* Measures a barrier or a gate, with a thread for each member that uses plain file operations.
 *
 *     crowd again|new|gate MEMBERS FIRST_ROUND ROUNDS PAUSE_US DIRECTORY...
 *
 * Member i uses directory i modulo their number. If PAUSE_US is 0, no member is delayed. Otherwise
 * one straggler arrives at each phase PAUSE_US after the others. Each round prints a line with
 * the time of the last arrival and of the last release, in ns, for each phase.
 * CuratorCrowd.java does the same with Curator. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recipes/base/buffer.h"
#include "recipes/base/fields.h"
#include "tests/bench/drivers/clock.h"

/* READ_BYTES is the size of GNU cat's reads. */
enum {
    READ_BYTES = 128 * 1024,
    STACK_BYTES = 2 * READ_BYTES
};

struct phase {
    struct byte_buffer expected_output;
    atomic_size_t arrival_count, release_count;
    int64_t last_arrival_ns, last_release_ns;
};

struct round {
    size_t number;
    struct phase phases[2];
};

struct member {
    pthread_t thread;
    size_t index;
    const char *directory;
};

static struct {
    bool is_gate, uses_new_names;
    size_t size, round_count, straggler_delay_us;
    struct round *rounds;
    pthread_barrier_t thread_barrier;
    sem_t others_arrived;
} benchmark;

static void format_path(char *path, const struct member *member, const char *subdirectory,
                        const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s%s", member->directory, subdirectory, name) >= PATH_MAX)
        errx(1, "%s: the path is too long", member->directory);
}

static void touch_file(const struct member *member, const char *subdirectory, const char *name)
{
    char path[PATH_MAX];
    format_path(path, member, subdirectory, name);
    int fd = open(path, O_WRONLY | O_CREAT, 0666);
    if (fd < 0 || close(fd) != 0)
        err(1, "touch %s", path);
}

static void remove_file(const struct member *member, const char *name)
{
    char path[PATH_MAX];
    format_path(path, member, "", name);
    if (unlink(path) != 0)
        err(1, "rm %s", path);
}

static void read_and_compare(const struct member *member, const char *name,
                             const struct byte_buffer *expected)
{
    char path[PATH_MAX], bytes[READ_BYTES];
    format_path(path, member, "", name);
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        err(1, "open %s", path);
    size_t offset = 0;
    for (;;) {
        /* The kernel pins every page of the buffer, so request no more than is needed. */
        size_t remaining_count = expected->length - offset;
        ssize_t read_count =
            read(fd, bytes, remaining_count < sizeof bytes ? remaining_count + 1 : sizeof bytes);
        if (read_count < 0)
            err(1, "read %s", path);
        if (read_count == 0 && remaining_count == 0)
            break;
        if (read_count == 0 || (size_t)read_count > remaining_count ||
            memcmp(bytes, expected->bytes + offset, (size_t)read_count) != 0)
            errx(1, "%s has unexpected content", path);
        offset += (size_t)read_count;
    }
    close(fd);
}

static bool is_straggler(const struct member *member, const struct round *round)
{
    return member->index == round->number % benchmark.size;
}

static void record_arrival(const struct member *member, const struct round *round,
                           struct phase *phase)
{
    if (benchmark.straggler_delay_us) {
        pthread_barrier_wait(&benchmark.thread_barrier);
        if (is_straggler(member, round)) {
            sem_wait(&benchmark.others_arrived);
            usleep((useconds_t)benchmark.straggler_delay_us);
        }
    }
    size_t arrival_count = ++phase->arrival_count;
    if (arrival_count == benchmark.size)
        phase->last_arrival_ns = get_time_ns();
    else if (benchmark.straggler_delay_us && arrival_count == benchmark.size - 1)
        sem_post(&benchmark.others_arrived);
}

static void record_release(const struct member *member, struct phase *phase)
{
    if (phase->arrival_count != benchmark.size)
        errx(1, "%s released a member early", member->directory);
    if (++phase->release_count == benchmark.size)
        phase->last_release_ns = get_time_ns();
}

static void format_member_name(char *name, size_t index, const struct round *round)
{
    if (benchmark.uses_new_names)
        (void)snprintf(name, NAME_MAX, "r%zu-m%zu", round->number, index);
    else
        (void)snprintf(name, NAME_MAX, "m%zu", index);
}

static void run_barrier_round(const struct member *member, struct round *round)
{
    struct phase *enter = &round->phases[0], *finish = &round->phases[1];
    char name[NAME_MAX];
    format_member_name(name, member->index, round);

    record_arrival(member, round, enter);
    touch_file(member, "", name);
    read_and_compare(member, "ready", &enter->expected_output);
    record_release(member, enter);

    record_arrival(member, round, finish);
    touch_file(member, "finished/", name);
    read_and_compare(member, "done", &finish->expected_output);
    record_release(member, finish);

    if (benchmark.uses_new_names) {
        /* Leaving counts towards the duration of a round, but not towards the release latency. */
        if (benchmark.straggler_delay_us)
            pthread_barrier_wait(&benchmark.thread_barrier);
        remove_file(member, name);
    }
}

/* The straggler holds the gate, and its arrival opens it. */
static void run_gate_round(const struct member *member, struct round *round)
{
    struct phase *opening = &round->phases[0];
    pthread_barrier_wait(&benchmark.thread_barrier);
    if (is_straggler(member, round))
        touch_file(member, "", "hold");
    record_arrival(member, round, opening);
    if (is_straggler(member, round))
        remove_file(member, "hold");
    else
        read_and_compare(member, "ready", &opening->expected_output);
    record_release(member, opening);
}

static void *run_member(void *member)
{
    pthread_barrier_wait(&benchmark.thread_barrier);
    for (size_t i = 0; i < benchmark.round_count; i++)
        (benchmark.is_gate ? run_gate_round : run_barrier_round)(member, &benchmark.rounds[i]);
    /* A thread that exits would slow the last round of the others. */
    pthread_barrier_wait(&benchmark.thread_barrier);
    return nullptr;
}

static void prepare_expected_output(struct round *round)
{
    if (benchmark.is_gate) {
        buffer_append_line(&round->phases[0].expected_output, "open");
        return;
    }
    for (size_t i = 0; i < benchmark.size; i++) {
        char name[NAME_MAX];
        format_member_name(name, i, round);
        buffer_append_line(&round->phases[0].expected_output, name);
    }
    buffer_printf(&round->phases[1].expected_output, "%zu\n", round->number);
}

static void run_members(char **directories, size_t directory_count)
{
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    pthread_barrier_init(&benchmark.thread_barrier, nullptr, (unsigned)benchmark.size);
    sem_init(&benchmark.others_arrived, 0, 0);

    AUTO_FREE struct member *members = xcalloc(benchmark.size, sizeof *members);
    for (size_t i = 0; i < benchmark.size; i++) {
        members[i] = (struct member){.index = i, .directory = directories[i % directory_count]};
        int error = pthread_create(&members[i].thread, &small_stack, run_member, &members[i]);
        if (error)
            errx(1, "cannot start member %zu: %s", i, strerror(error));
    }
    for (size_t i = 0; i < benchmark.size; i++)
        pthread_join(members[i].thread, nullptr);
}

static size_t parse_number_argument(const char *argument)
{
    uint64_t value;
    if (!parse_decimal(argument, &value))
        errx(2, "%s is not a number", argument);
    return value;
}

int main(int argc, char **argv)
{
    if (argc < 7)
        errx(2, "usage: crowd again|new|gate MEMBERS FIRST_ROUND ROUNDS PAUSE_US DIRECTORY...");
    benchmark.is_gate = strcmp(argv[1], "gate") == 0;
    benchmark.uses_new_names = strcmp(argv[1], "new") == 0;
    benchmark.size = parse_number_argument(argv[2]);
    benchmark.round_count = parse_number_argument(argv[4]);
    benchmark.straggler_delay_us = parse_number_argument(argv[5]);
    benchmark.rounds = xcalloc(benchmark.round_count, sizeof *benchmark.rounds);
    for (size_t i = 0; i < benchmark.round_count; i++) {
        benchmark.rounds[i].number = parse_number_argument(argv[3]) + i;
        prepare_expected_output(&benchmark.rounds[i]);
    }

    run_members(argv + 6, (size_t)argc - 6);

    for (size_t i = 0; i < benchmark.round_count; i++) {
        const struct phase *phases = benchmark.rounds[i].phases;
        for (size_t j = 0; j < (benchmark.is_gate ? 1 : 2); j++)
            printf("%jd %jd ", (intmax_t)phases[j].last_arrival_ns,
                   (intmax_t)phases[j].last_release_ns);
        putchar('\n');
    }
    return 0;
}
