#include "fs/cli/work/item_input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/process/signals.h"
#include "recipes/job/job.h"

/* Leaves room for padding and repeats, which do not count towards the job's own limit. */
constexpr size_t MAX_INPUT_BYTES = 64 * 1024 * 1024;
/* Bounded, because a pipe can stay idle forever, as under ssh. */
constexpr int PIPE_DATA_TIMEOUT_MS = 1000;

static const struct name_list_limits no_limits = {
    .max_names = SIZE_MAX, .max_name_bytes = UINT32_MAX, .max_total_bytes = UINT32_MAX / 2};

static bool has_standard_input_data(int pipe_timeout_ms)
{
    struct stat input_stat;
    if (fstat(STDIN_FILENO, &input_stat) < 0)
        return false;
    /* A file that is partly read belongs to the caller: it is a script, or the input of a loop. */
    if (S_ISREG(input_stat.st_mode))
        return input_stat.st_size > 0 && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    return S_ISFIFO(input_stat.st_mode) && poll(&input, 1, pipe_timeout_ms) > 0 &&
           input.revents & POLLIN;
}

void item_input_reject_unused(const struct work_options *options)
{
    if (options->mode == MODE_ONCE && !options->items && !options->items_from &&
        has_standard_input_data(options->starts_next_run ? PIPE_DATA_TIMEOUT_MS : 0))
        die("standard input has data that would be ignored; give --items-from - to use it as the "
            "list, or </dev/null to use the job's own list");
}

static void read_input_file(const char *path, struct byte_buffer *items)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? errno : 0;
    if (!error)
        RETRY_ON_EINTR(error, append_until_eof(fd, MAX_INPUT_BYTES, items), false);
    if (error == EFBIG)
        die("%s is far past the limit of %d MiB for a job's items; split the list between jobs",
            path, (int)(job_item_limits.max_total_bytes >> 20));
    if (error)
        die("cannot read the items from %s: %s", path, describe_error(error));
    close(fd);
}

void item_input_read(const struct work_options *options, struct byte_buffer *items)
{
    AUTO_BUFFER struct byte_buffer input = {};
    struct name_list_limits limits = job_item_limits;
    if (options->items) {
        limits.is_exact = false;
        buffer_append_line(&input, options->items);
        for (char *comma = input.bytes; (comma = strchr(comma, ','));)
            *comma = '\n';
    } else {
        read_input_file(options->items_from, &input);
    }
    struct name_list_parser parser = {.limits = &limits};
    struct error error = name_list_parse(&parser, buffer_get_string(&input), input.length);
    if (!error.code)
        error = name_list_finish(&parser);
    if (error.code)
        die("cannot use the list of %s: %s %zu: %s", options->items ? "--items" : "--items-from",
            options->items ? "item" : "line", parser.line_count + 1, error.message);
    /* The probable cause is an unset shell variable. */
    if (options->items && !parser.count)
        die("--items names no item; give them as in --items a,b,c");
    *items = parser.normalized;
    parser.normalized = (struct byte_buffer){};
    name_list_parser_free(&parser);
}

static void parse_lines(struct name_list_parser *parser, const struct byte_buffer *lines)
{
    /* Both lists have been validated, so an error can only come from another version of the mount.
     * The lines before it still count. */
    (void)name_list_parse(parser, buffer_get_string(lines), lines->length);
}

size_t item_input_count_missing(const struct byte_buffer *items,
                                const struct byte_buffer *job_items)
{
    struct name_list_parser union_parser = {.limits = &no_limits}, job_parser = union_parser;
    parse_lines(&union_parser, items);
    parse_lines(&union_parser, job_items);
    parse_lines(&job_parser, job_items);
    size_t missing_count = union_parser.count - job_parser.count;
    name_list_parser_free(&union_parser);
    name_list_parser_free(&job_parser);
    return missing_count;
}
