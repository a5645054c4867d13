#include "fs/cli/mount/mount.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/mount/daemonize.h"
#include "fs/cli/mount/local/connect.h"
#include "fs/cli/mount/local/supervisor.h"
#include "fs/cli/mount/mount_point.h"
#include "fs/cli/mount/options.h"
#include "fs/cli/mount/request_timeout.h"
#include "fs/cli/mount/source.h"
#include "fs/serve.h"
#include "recipes/base/names.h"

static const char help[] =
    "Usage: coordfs mount [-f] [-o OPTION,...] SOURCE DIRECTORY\n"
    "Show a ZooKeeper ensemble as a directory. Unmount with 'fusermount3 -u DIRECTORY'.\n"
    "\n"
    "SOURCE is one of:\n"
    "  HOST[:PORT],...[/ROOT]   an ensemble; PORT defaults to 2181 and ROOT to /coordfs\n"
    "  local[/ROOT]             a private server, started and stopped for you\n"
    "\n"
    "  -f, --foreground         stay in the foreground and log to standard error\n"
    "  -o session_timeout=D     how long a silent host stays a member (10s)\n"
    "  -o host=NAME             how others see this host (the host name)\n"
    "  -o auth_file=FILE        a file with user:password, to keep other clients out\n"
    "  -o allow_other           let other users in, as far as the modes allow\n"
    "  -o uid=N,gid=N,umask=M   the files' owner, group and modes (yours, yours, 022)\n"
    "  -o ro                    read only\n"
    "  -o debug                 -f, with the logs of libfuse and the ZooKeeper library\n"
    "  -h, --help               print this\n";

/* What mount(8) documents, and passes on from its helper. */
enum {
    HELPER_EXIT_USAGE = 1,
    HELPER_EXIT_MOUNT_FAILURE = 32,
};

struct mount {
    const char *source_text, *directory;
    bool is_foreground, is_helper, was_mounted;
    /* mount -f: check the arguments and do no more. */
    bool is_dry_run;
    struct mount_source source;
    struct mount_options options;
    char *credentials;
    struct mount_point point;
    /* From describe_request_timeout(). */
    char *request_timeout_warning;
};

static void die_on_error(const char *error)
{
    if (error)
        die("%s", error);
}

static void parse_options(struct mount *mount, int argc, char **argv)
{
    static const struct option long_options[] = {
        {"foreground", no_argument, nullptr, 'F'},
        {"help", no_argument, nullptr, 'h'},
        {},
    };
    /* mount(8) calls its helper as HELPER SOURCE DIRECTORY [-sfnv] [-o OPTIONS] [-t TYPE]. */
    const char *short_options = mount->is_helper ? ":fho:snvt:" : ":fho:";
    for (int letter;
         (letter = getopt_long(argc, argv, short_options, long_options, nullptr)) != -1;) {
        if (letter == 'h') {
            printf("%s", help);
            exit(0);
        }
        if (letter == ':')
            die("-%c needs a value; 'coordfs mount --help' says more", optopt);
        if (letter == '?') {
            const char flag[] = {'-', (char)optopt, '\0'};
            die("'%s' is not an option; 'coordfs mount --help' lists them",
                optopt ? flag : strtok(argv[optind - 1], "="));
        }
        if (letter == 'o')
            die_on_error(mount_options_parse(&mount->options, optarg));
        mount->options.is_sloppy |= letter == 's';
        mount->is_dry_run |= letter == 'f' && mount->is_helper;
        mount->is_foreground |=
            letter == 'F' || (letter == 'f' && !mount->is_helper) || mount->options.is_debug;
    }
}

static void parse_operands(struct mount *mount, int count, char **operands)
{
    if (count < 2)
        die("mount needs a source and a directory, as in 'coordfs mount zk1,zk2,zk3 DIRECTORY' "
            "or 'coordfs mount local DIRECTORY'");
    if (count > 2)
        die("mount takes one source and one directory; write servers as zk1,zk2,zk3 and options "
            "as -o ro,host=NAME, with no spaces");
    mount->source_text = operands[0];
    mount->directory = operands[1];
    if (!*mount->directory)
        die("the mount point's name is empty; name a directory");
    if (!is_directory(mount->directory) && strcmp(mount->source_text, "local") != 0 &&
        is_directory(mount->source_text))
        die("%s is a directory; the source comes first, and the mount point second",
            mount->source_text);
    die_on_error(mount_source_parse(&mount->source, mount->source_text));
    if (mount->source.is_local && mount->options.auth_file)
        die("a local server has a secret of its own; drop auth_file");
}

static char *read_credentials(const char *path)
{
    char bytes[CREDENTIALS_MAX_BYTES + 2] = {};
    FILE *file = fopen(path, "re");
    struct byte_buffer content = {bytes, file ? fread(bytes, 1, sizeof bytes - 1, file) : 0,
                                  sizeof bytes};
    /* Not echoed, since it may be the password itself. */
    if (!file && errno == ENOENT && strchr(path, ':'))
        die("the auth_file does not exist; put user:password in a file, and name that file");
    if (!file || ferror(file))
        die("cannot read the auth_file %s: %m; name a file that this user can read", path);
    (void)fclose(file);

    char *credentials = nullptr;
    const char *message = mount_credentials_parse(&content, &credentials);
    if (message)
        die("the auth_file %s %s; it must hold one line, user:password", path, message);
    return credentials;
}

static char *get_default_host(void)
{
    char name[HOST_NAME_MAX + 1] = {};
    if (gethostname(name, sizeof name - 1) != 0 || validate_name(name).code)
        die("the host name '%s' cannot name a host here; give one with -o host=NAME", name);
    return xstrdup(name);
}

/* A daemon would hold its caller's pipes and locks for as long as the mount lasts. */
static void reset_inherited_state(void)
{
    closefrom(STDERR_FILENO + 1);
    sigset_t no_signals;
    sigemptyset(&no_signals);
    sigprocmask(SIG_SETMASK, &no_signals, nullptr);
    (void)signal(SIGALRM, SIG_DFL);
}

static void use_local_server(struct mount *mount)
{
    struct local_server server = local_server_join();
    mount_source_add_server(&mount->source, "127.0.0.1", server.port);
    mount->options.auth_file = server.auth_file;
    mount->credentials = read_credentials(server.auth_file);
}

static void on_ready(void *context)
{
    struct mount *mount = context;
    mount->was_mounted = true;
    mount_point_unlock(&mount->point);
    mount->request_timeout_warning = describe_request_timeout();
    AUTO_FREE char *warning =
        mount->request_timeout_warning
            ? xasprintf("%s: %s", mount->point.path, mount->request_timeout_warning)
            : nullptr;
    daemon_ready(warning);
    if (mount->source.is_local)
        local_server_monitor();
}

static bool is_mount_stale(void *context)
{
    const struct mount *mount = context;
    return mount_point_is_stale(&mount->point);
}

static void on_log(void *context, int priority, const char *message)
{
    const struct mount *mount = context;
    AUTO_FREE char *line = xasprintf("%s: %s", mount->point.path, message);
    daemon_log(priority, line);
}

static char *serve_mount(struct mount *mount)
{
    AUTO_FREE char *fuse_options = mount_options_for_fuse(&mount->options, mount->source_text);
    struct serve_config config = {
        .zookeeper = {.servers = mount->source.servers,
                      .server_count = mount->source.server_count,
                      .root = mount->source.root,
                      .timeout_ms = mount->options.session_timeout_ms,
                      .auth = mount->credentials,
                      .library_log = mount->options.is_debug},
        .source = mount->source_text,
        .host = mount->options.host,
        .mountpoint = mount->point.path,
        .fuse_options = fuse_options,
        .is_shared = mount->options.is_shared,
        .is_read_only = mount->options.is_read_only,
        .uid = mount->options.uid,
        .gid = mount->options.gid,
        .umask = mount->options.umask,
        .context = mount,
        .on_ready = on_ready,
        .log = on_log,
        .is_stale = is_mount_stale,
    };
    return serve(&config);
}

/* Returns when the mount has ended, with what serve() returned. */
static char *run_mount(struct mount *mount)
{
    if (mount->options.auth_file)
        mount->credentials = read_credentials(mount->options.auth_file);
    if (!mount->options.host)
        mount->options.host = get_default_host();
    reset_inherited_state();
    require_fuse();
    mount->point = mount_point_claim(mount->directory);
    if (mount->source.is_local)
        use_local_server(mount);
    if (chdir("/") != 0)
        die("cannot change to the root directory: %m");

    if (!mount->is_foreground)
        daemon_detach();
    if (!mount->options.is_debug)
        daemon_buffer_output();
    return serve_mount(mount);
}

static void handle_failure(const struct mount *mount, const char *error)
{
    if (!mount->was_mounted) {
        AUTO_FREE char *local_cause = mount->source.is_local ? local_server_diagnose() : nullptr;
        daemon_failed(local_cause ? local_cause : error);
        return;
    }
    print_error("%s: %s; %s", mount->point.path, error,
                mount->request_timeout_warning ? mount->request_timeout_warning : "mount again");
    mount_point_remove_stale(&mount->point);
}

int mount_command(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], LOCAL_SUPERVISOR_OPTION) == 0)
        return local_supervisor_main();

    struct mount mount = {.options = mount_options_default(),
                          .is_helper = strcmp(argv[0], "mount") != 0};
    if (mount.is_helper)
        set_failure_status(HELPER_EXIT_USAGE);
    parse_options(&mount, argc, argv);
    parse_operands(&mount, argc - optind, argv + optind);
    if (mount.is_helper)
        set_failure_status(HELPER_EXIT_MOUNT_FAILURE);
    AUTO_FREE char *error = mount.is_dry_run ? nullptr : run_mount(&mount);
    if (error)
        handle_failure(&mount, error);

    mount_source_free(&mount.source);
    mount_options_free(&mount.options);
    free(mount.credentials);
    free(mount.point.path);
    free(mount.request_timeout_warning);
    return error ? get_failure_status() : 0;
}
