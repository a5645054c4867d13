/* Dispatches to a subcommand, or to the mount helper if the program is named mount.*. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/mount/mount.h"
#include "fs/cli/process/helper.h"
#include "fs/cli/run/run.h"
#include "fs/cli/status/status.h"
#include "fs/cli/work/work.h"

static const struct command {
    const char *name, *summary;
    int (*main)(int argc, char **argv);
} commands[] = {
    {"mount", "show a ZooKeeper ensemble as a directory", mount_command},
    {"run", "run a command as one member of a barrier's round", run_command},
    {"work", "run a command for each shard of a job that this instance owns", work_command},
    {"status", "show a mount, barrier, gate or job", status_command},
};

static void print_help(void)
{
    printf("Usage: coordfs COMMAND [ARGUMENT]...\n"
           "ZooKeeper barriers, gates and sharded jobs as files.\n\n"
           "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-8s%s\n", commands[i].name, commands[i].summary);
    printf("\n'coordfs COMMAND --help' describes a command; 'coordfs --version' prints the "
           "version.\nTo unmount, run 'fusermount3 -u DIRECTORY'.\n");
}

/* Opens any of descriptors 0 to 2 that is closed, since an error message would go to whichever file
 * took that number. Restores SIGCHLD, since no child can be waited for while it is ignored. */
static void reset_process_state(void)
{
    int null_fd;
    do
        null_fd = open("/dev/null", O_RDWR);
    while (null_fd >= 0 && null_fd <= STDERR_FILENO);
    close(null_fd);
    (void)signal(SIGCHLD, SIG_DFL);
}

int main(int argc, char **argv)
{
    helper_record_arguments(argc, argv);
    reset_process_state();
    if (strncmp(program_invocation_short_name, "mount.", strlen("mount.")) == 0)
        return mount_command(argc, argv);
    if (argc < 2)
        die("no command was given; 'coordfs --help' lists them");

    if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
        strcmp(argv[1], "-h") == 0) {
        print_help();
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
        printf("coordfs %s\n", COORDFS_VERSION);
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].main(argc - 1, argv + 1);
    if (strcmp(argv[1], "umount") == 0 || strcmp(argv[1], "unmount") == 0)
        die("'%s' is not a command; to unmount, run 'fusermount3 -u DIRECTORY'", argv[1]);
    die("'%s' is not a command; 'coordfs --help' lists them", argv[1]);
}
