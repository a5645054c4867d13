/* The simulator's entry point; see `usage`. It runs the real recipes on a model of ZooKeeper, in
 * virtual time. Each seed gives one schedule (schedule.c): processes (process.c) on hosts (host.c)
 * make random calls (workloads/) while faults are injected (faults.c), and each result is
 * checked. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recipes/base/fields.h"
#include "tests/sim/heap.h"
#include "tests/sim/model/simulation.h"
#include "tests/sim/schedule.h"

static const char usage[] =
    "usage: sim SEED                               replays one schedule, with a trace\n"
    "       sim [-c] [-k KIND] [-f N] FIRST COUNT  runs the schedules of COUNT seeds\n"
    "  -c  prints the coverage goals, and fails if no schedule reached one of them\n"
    "  -k  runs only the schedules of one KIND: barrier, gate or job\n"
    "  -f  stops after N failures (default 1)\n";

enum {
    /* In real time. Only an infinite loop inside one event takes this long. */
    SCHEDULE_MAX_SECONDS = 60
};

/* In memory shared with the child that runs the schedules, so that a crash is reported with its
 * seed too. */
struct progress {
    uint64_t seed;
    struct totals totals;
};

static void run_schedule(uint64_t seed, struct totals *totals)
{
    alarm(SCHEDULE_MAX_SECONDS);
    size_t before = get_heap_usage();
    schedule_run(seed, totals);
    REQUIRE(simulation.is_tracing || get_heap_usage() <= before,
            "nothing leaked: memory stays allocated; a replay with SANITIZE=1 shows where");
}

static bool run_until_failure(struct progress *progress, uint64_t end, unsigned kind)
{
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        for (; progress->seed < end; progress->seed++)
            if (!kind || schedule_get_kinds(progress->seed) == kind)
                run_schedule(progress->seed, &progress->totals);
        exit(EXIT_SUCCESS);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static int run_seed_range(const char *program, uint64_t first, uint64_t count, unsigned kind,
                          uint64_t max_failures, bool checks_coverage)
{
    struct progress *progress =
        mmap(nullptr, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t failures = 0;
    progress->seed = first;
    while (failures < max_failures && !run_until_failure(progress, first + count, kind)) {
        printf("  to replay it: %s %" PRIu64 "\n", program, progress->seed++);
        failures++;
    }
    const struct totals *totals = &progress->totals;
    printf("%" PRIu64 " schedules passed and %" PRIu64 " failed: %" PRIu64 " calls, %" PRIu64
           " faults, %" PRIu64 " commits, %" PRIu64 " events\n",
           totals->schedules, failures, totals->calls, totals->faults, totals->commits,
           totals->events);
    bool lacks_coverage = checks_coverage && !coverage_report(&totals->coverage);
    return failures || !totals->schedules || lacks_coverage ? EXIT_FAILURE : EXIT_SUCCESS;
}

[[noreturn]] static void exit_with_usage(void)
{
    (void)fputs(usage, stderr);
    exit(2);
}

static uint64_t parse_number_argument(const char *argument)
{
    uint64_t number;
    if (!parse_decimal(argument, &number))
        exit_with_usage();
    return number;
}

static unsigned parse_kind_argument(const char *argument)
{
    static const char *const names[] = {"barrier", "gate", "job"};
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        if (strcmp(argument, names[i]) == 0)
            return 1U << i;
    exit_with_usage();
}

int main(int count, char **arguments)
{
    unsigned kind = 0;
    uint64_t max_failures = 1;
    bool checks_coverage = false;
    for (int option; (option = getopt(count, arguments, "ck:f:")) != -1;) {
        if (option == 'c')
            checks_coverage = true;
        else if (option == 'k')
            kind = parse_kind_argument(optarg);
        else if (option == 'f')
            max_failures = parse_number_argument(optarg);
        else
            exit_with_usage();
    }
    if (count - optind == 2)
        return run_seed_range(arguments[0], parse_number_argument(arguments[optind]),
                              parse_number_argument(arguments[optind + 1]), kind, max_failures,
                              checks_coverage);
    if (count - optind != 1)
        exit_with_usage();
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    simulation.is_tracing = true;
    run_schedule(parse_number_argument(arguments[optind]), &(struct totals){});
    return EXIT_SUCCESS;
}
