#include "fs/cli/status/status.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "fs/cli/common/arguments.h"
#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/status/collection.h"
#include "fs/cli/status/render.h"
#include "recipes/base/names.h"

enum {
    POLL_INTERVAL_MS = 500,
};

static const char help[] =
    "Usage: coordfs status PATH [OPTION]...\n"
    "Show a mount, barrier, gate or job, and what it is waiting for.\n"
    "MOUNT/barriers, MOUNT/gates and MOUNT/jobs show one line for each of their objects.\n"
    "\n"
    "  --json       print one JSON object, on one line\n"
    "  --watch      keep a terminal up to date, or else print again at each change\n"
    "  -h, --help   print this\n"
    "\n"
    "Tables have colour on a terminal, unless NO_COLOR is set.\n";

struct status_request {
    const char *path;
    bool as_json, is_watching, is_terminal;
    /* As last read. */
    json_t *status_json;
};

static void parse_arguments(struct status_request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, nullptr, 'j'},
        {"watch", no_argument, nullptr, 'w'},
        {"help", no_argument, nullptr, 'h'},
        {},
    };
    struct arguments arguments = {.argc = argc, .argv = argv, .options = options, .help = help};
    for (int option; (option = parse_next_option(&arguments));) {
        request->as_json |= option == 'j';
        request->is_watching |= option == 'w';
    }
    request->path = get_only_operand(&arguments, "the directory of a mount, barrier, gate or job");
}

[[noreturn]] static void die_wrong_directory(const struct status_request *request)
{
    struct statfs filesystem;
    bool is_fuse = statfs(request->path, &filesystem) == 0 && filesystem.f_type == FUSE_SUPER_MAGIC;
    die("%s is not a mount, barrier, gate or job; give a directory like MOUNT or MOUNT/jobs/NAME%s",
        request->path, is_fuse ? "" : ", and check that coordfs is mounted there");
}

static int read_status_file(struct status_request *request, int directory_fd)
{
    AUTO_BUFFER struct byte_buffer content = {};
    int error = read_file(directory_fd, "status", &content);
    if (error == EISDIR || (error == ENOENT && access(request->path, F_OK) == 0))
        die_wrong_directory(request);
    if (error)
        return error;
    request->status_json = status_json_parse(&content);
    if (!request->status_json)
        die_wrong_directory(request);
    if (!json_field_equals(request->status_json, "kind", "mount"))
        return 0;
    error = read_file(directory_fd, "errors", &content);
    status_json_add_errors(request->status_json, &content);
    return error;
}

static int read_files(struct status_request *request)
{
    json_decref(request->status_json);
    request->status_json = nullptr;
    int directory_fd = open(request->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd < 0 && errno == ENOTDIR)
        die_wrong_directory(request);
    if (directory_fd < 0)
        return errno;
    const char *collection_kind = collection_get_kind(request->path);
    int error = collection_kind
                    ? collection_read_status(directory_fd, collection_kind, &request->status_json)
                    : read_status_file(request, directory_fd);
    close(directory_fd);
    return error;
}

static void add_table(const struct status_request *request, const json_t *status_json,
                      struct output *output)
{
    AUTO_FREE char *resolved = realpath(request->path, nullptr);
    const char *name = resolved ? resolved : request->path;
    if (!json_field_equals(status_json, "kind", "mount") &&
        !json_object_get(status_json, "objects"))
        name = basename(name);
    AUTO_BUFFER struct byte_buffer printable = {};
    buffer_append_escaped(&printable, name, strlen(name));
    render_status(output, status_json, buffer_get_string(&printable), get_clock_ms(CLOCK_REALTIME));
}

static struct byte_buffer render_output(const struct status_request *request)
{
    const char *no_color = getenv("NO_COLOR");
    struct output output = {.has_color = request->is_terminal && !(no_color && *no_color)};
    if (request->as_json) {
        AUTO_FREE char *line = json_dumps(request->status_json, JSON_COMPACT);
        buffer_append_line(&output.text, line);
    } else {
        add_table(request, request->status_json, &output);
    }
    return output.text;
}

static void print_output(const struct byte_buffer *text)
{
    int error = write_all(STDOUT_FILENO, buffer_get_string(text), text->length);
    if (error)
        die("cannot write the status: %s", strerror(error));
}

/* Uses one write that restores the terminal's modes, so there is nothing to undo on Ctrl-C. */
static void redraw_terminal(struct byte_buffer *output)
{
    struct winsize size = {};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    AUTO_BUFFER struct byte_buffer screen = {};
    buffer_append_string(&screen, "\033[H\033[?7l");
    char *cursor = output->bytes, *line;
    for (int row = 1; row != size.ws_row && (line = read_next_line(&cursor)); row++)
        buffer_printf(&screen, "%s\033[K\n", line);
    buffer_append_string(&screen, "\033[J\033[?7h");
    print_output(&screen);
}

/* Returns 0 or, with --watch, EHOSTUNREACH. Dies of any other error. */
static int read_status_or_die(struct status_request *request)
{
    int error = read_files(request);
    if (error == ENOENT || error == EIDRM)
        die("cannot show %s, which does not exist; ls lists a mount's barriers, gates and jobs",
            request->path);
    if (error && !(error == EHOSTUNREACH && request->is_watching))
        die("cannot show %s: %s", request->path, describe_error(error));
    return error;
}

[[noreturn]] static void watch_on_terminal(struct status_request *request)
{
    for (;; sleep_ms(POLL_INTERVAL_MS)) {
        AUTO_BUFFER struct byte_buffer output = {};
        if (read_status_or_die(request))
            buffer_append_line(&output, describe_error(EHOSTUNREACH));
        else
            output = render_output(request);
        redraw_terminal(&output);
    }
}

[[noreturn]] static void watch_as_stream(struct status_request *request)
{
    json_t *last = nullptr;
    for (bool was_outage = false;; sleep_ms(POLL_INTERVAL_MS)) {
        bool has_outage = read_status_or_die(request);
        if (has_outage && !was_outage)
            print_error("cannot show %s for now: %s", request->path, describe_error(EHOSTUNREACH));
        was_outage = has_outage;
        if (has_outage || json_equal(last, request->status_json))
            continue;
        AUTO_BUFFER struct byte_buffer output = render_output(request);
        if (!request->as_json)
            buffer_append_string(&output, "\n");
        print_output(&output);
        json_decref(last);
        last = json_incref(request->status_json);
    }
}

int status_command(int argc, char **argv)
{
    static struct status_request request;
    parse_arguments(&request, argc, argv);
    /* Names are shown as UTF-8 in any locale, so that is how they are measured. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    request.is_terminal = !request.as_json && supports_ansi(STDOUT_FILENO);
    if (request.is_watching && request.is_terminal)
        watch_on_terminal(&request);
    if (request.is_watching)
        watch_as_stream(&request);
    read_status_or_die(&request);
    AUTO_BUFFER struct byte_buffer output = render_output(&request);
    print_output(&output);
    return 0;
}
