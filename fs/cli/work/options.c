#include "fs/cli/work/options.h"

#include <sched.h>
#include <string.h>

#include "fs/cli/common/arguments.h"
#include "fs/cli/common/diagnostics.h"
#include "recipes/base/names.h"

constexpr int64_t DEFAULT_GRACE_MS = 10000;
constexpr int DEFAULT_RETRIES = 2;
constexpr int MAX_COUNT = 1000000;

static const char help[] =
    "Usage: coordfs work JOB_DIR [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "Join a job, and keep one COMMAND running for each shard that this instance owns.\n"
    "\n"
    "  --items A,B,C       replace the job's list of items; joining a batch only adds them\n"
    "  --items-from FILE   the same, from one item a line; - is standard input\n"
    "  --keep-items        use that list only if the job has none\n"
    "  --name ID           this instance's name (HOST-PID)\n"
    "  --grace D           the time from SIGTERM to SIGKILL, such as 500ms or 2m (10s)\n"
    "  -I, --replace TEXT  replace TEXT with the item anywhere in the arguments, and keep {}\n"
    "  -h, --help          print this\n"
    "\n"
    "Batches and schedules, in which each item runs to success once:\n"
    "  --once              exit when the run is done on all instances\n"
    "  --run N             with --once: start or join run N; give it on every host\n"
    "  --run next          with --once: start a new run, in which every item is pending\n"
    "  --retry-failed      with --once: make the failed items pending again\n"
    "  --every D           start a run at each multiple of D\n"
    "  --parallel N        the most items at a time on this instance (the CPU count)\n"
    "  --retries N         the tries after the first, before an item has failed (2)\n"
    "\n"
    "An ARGUMENT that is exactly {} becomes the item. COMMAND also gets COORDFS_ITEM,\n"
    "COORDFS_TOKEN, COORDFS_RUN and COORDFS_CHECKPOINT.\n"
    "\n"
    "Exit status: 0 after SIGTERM or Ctrl-C (with --once, 128 plus the signal); 75 if an item\n"
    "failed; 125 for coordfs's own errors; 126 or 127 if COMMAND cannot be run.\n";

static const struct option long_options[] = {
    {"items", required_argument, nullptr, 'i'},    {"items-from", required_argument, nullptr, 'f'},
    {"keep-items", no_argument, nullptr, 'k'},     {"name", required_argument, nullptr, 'n'},
    {"grace", required_argument, nullptr, 'g'},    {"replace", required_argument, nullptr, 'I'},
    {"once", no_argument, nullptr, 'o'},           {"run", required_argument, nullptr, 'r'},
    {"retry-failed", no_argument, nullptr, 'F'},   {"every", required_argument, nullptr, 'e'},
    {"parallel", required_argument, nullptr, 'p'}, {"retries", required_argument, nullptr, 'R'},
    {"help", no_argument, nullptr, 'h'},           {},
};

static size_t get_cpu_count(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : CPU_SETSIZE;
}

static void apply_option(struct work_options *options, const struct arguments *arguments,
                         int option)
{
    if ((option == 'i' || option == 'f') && (options->items || options->items_from))
        die("the list can be given only once, with --items or with --items-from");
    if ((option == 'o' && options->period_ms) || (option == 'e' && options->mode == MODE_ONCE))
        die("--once and --every exclude each other");
    switch (option) {
    case 'i':
        options->items = optarg;
        break;
    case 'f':
        options->items_from = optarg;
        break;
    case 'k':
        options->keeps_items = true;
        break;
    case 'n':
        options->name = optarg;
        break;
    case 'g':
        options->grace_ms = parse_duration_option(arguments, 0);
        break;
    case 'I':
        if (!*optarg)
            die("-I needs a string that is not empty, as in -I {}");
        options->placeholder = optarg;
        break;
    case 'o':
        options->mode = MODE_ONCE;
        break;
    case 'r':
        options->starts_next_run = strcmp(optarg, "next") == 0;
        options->run = options->starts_next_run ? 0 : parse_number_option(arguments, 1, INT64_MAX);
        break;
    case 'F':
        options->retries_failed = true;
        break;
    case 'e':
        options->mode = MODE_EVERY;
        options->period_ms = parse_duration_option(arguments, 1);
        break;
    case 'p':
        options->parallel = parse_number_option(arguments, 1, MAX_COUNT);
        break;
    case 'R':
        options->retries = (unsigned)parse_number_option(arguments, 0, MAX_COUNT);
        break;
    default:
        break;
    }
}

void work_options_parse(struct work_options *options, int argc, char **argv)
{
    struct arguments arguments = {
        .argc = argc, .argv = argv, .options = long_options, .short_options = ":hI:", .help = help};
    *options = (struct work_options){.command = extract_command(&arguments),
                                     .grace_ms = DEFAULT_GRACE_MS,
                                     .retries = DEFAULT_RETRIES};
    bool has_retries = false;
    for (int option; (option = parse_next_option(&arguments));) {
        apply_option(options, &arguments, option);
        has_retries |= option == 'R';
    }
    if (!options->command)
        die("work needs a command after --, as in 'coordfs work JOB_DIR --items a,b -- load {}'");
    options->path = get_only_operand(&arguments, "a job's directory");

    bool has_run = options->run || options->starts_next_run;
    if (options->mode != MODE_ONCE && (has_run || options->retries_failed))
        die("--%s needs --once", has_run ? "run" : "retry-failed");
    if (options->starts_next_run && options->retries_failed)
        die("--run next and --retry-failed exclude each other, since a new run has no failed item");
    if (options->mode == MODE_CONTINUOUS && has_retries)
        die("--retries needs --once or --every; without them a command is always started again");
    if (options->keeps_items && !options->items && !options->items_from)
        die("--keep-items needs --items or --items-from");
    const char *message = options->name ? validate_name(options->name).message : nullptr;
    if (message)
        die("'%s' cannot name an instance: %s", options->name, message);
    if (!options->parallel)
        options->parallel = options->mode == MODE_CONTINUOUS ? SIZE_MAX : get_cpu_count();
}
