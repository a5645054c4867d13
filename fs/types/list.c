#include "fs/types/list.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "fs/core/caller.h"
#include "fs/core/daemon.h"
#include "fs/core/error_log.h"
#include "fs/core/handle.h"

/* A shell's output of less than this is assumed to be written in whole lines; see parse_write(). */
constexpr size_t SHORT_OUTPUT_BYTES = 512;

struct list_handle {
    struct handle handle;
    struct name_list_parser parser;
    /* The offset that the next write must have; and for an append, the length of the stored list at
     * the start of `parser.normalized`. */
    size_t position, old_length;
    bool is_append, has_changed, was_checked;
    /* An errno that fails every later write, and prevents the commit. */
    int error_code;
};

static struct list_handle *get_list_handle(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct list_handle, handle);
}

void list_log_parse_error(const struct node *node, const struct name_list_parser *parser,
                          struct error error)
{
    AUTO_FREE char *message = xasprintf("line %zu: %s", parser->line_count + 1, error.message);
    error_log_append(node, nullptr, message);
}

static void reset_list(struct list_handle *list)
{
    name_list_parser_free(&list->parser);
    list->position = list->old_length = 0;
    list->is_append = false;
    list->has_changed = true;
}

/* The stored names are parsed too, so that a write that exceeds a limit fails at once. */
static void start_appending(struct list_handle *list)
{
    const struct byte_buffer *stored = &list->handle.content->buffer;
    struct error error = name_list_parse(&list->parser, buffer_get_string(stored), stored->length);
    if (error.code) {
        list_log_parse_error(list->handle.node, &list->parser, error);
        list->error_code = error.code;
    }
    list->parser.line_count = 0;
    list->position = stored->length;
    list->old_length = list->parser.normalized.length;
    list->is_append = true;
}

/* Unlike a lookup, this always refreshes the cache, since close could not report a missing
 * object. */
static void check_object_exists(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS, call_succeed);
}

/* Even a write-only open calls the recipe, and so waits for any earlier list to be stored. */
static void open_list(struct handle *handle, fuse_req_t req)
{
    struct list_handle *list = get_list_handle(handle);
    const struct file_spec *spec = handle->node->spec;
    list->parser.limits = spec->limits;
    /* close does not wait for its RELEASE, and an unmount discards one that is still unread. */
    if (handle_is_open_for_writing(handle))
        daemon_pin_mount();
    if (handle_is_open_for_writing(handle) && handle->flags & O_TRUNC)
        reset_list(list);
    handle->needs_flush =
        handle_is_open_for_writing(handle) && (spec->check || spec->limits->is_exact);
    bool needs_stored_list =
        handle_is_open_for_reading(handle) || !(handle->flags & O_TRUNC) || spec->check;
    struct request *request = handle_new_request(handle, req, handle_open_with_output);
    if (needs_stored_list)
        request_read(request);
    else
        request_begin(request, check_object_exists);
}

static bool differs_from_stored(const struct list_handle *list, size_t from)
{
    const struct byte_buffer *stored = &list->handle.content->buffer,
                             *new = &list->parser.normalized;
    return new->length > stored->length ||
           (new->length > from &&
            memcmp(new->bytes + from, stored->bytes + from, new->length - from) != 0);
}

/* Whether the last line has no newline yet, and cannot become a name of the stored list. */
static bool has_new_partial_line(const struct list_handle *list)
{
    AUTO_FREE char *line;
    return !trim_value(&list->parser.partial_line, &line).code &&
           !strstr(buffer_get_string(&list->handle.content->buffer), line);
}

static void on_change_checked(struct request *request, fuse_req_t req)
{
    struct list_handle *list = get_list_handle(request->handle);
    /* The parser has consumed the bytes, so the write must not fail with EINTR and be repeated. */
    if (request->call.error_code != EINTR)
        list->error_code = request->call.error_code;
    if (list->error_code)
        fuse_reply_err(req, list->error_code);
    else
        fuse_reply_write(req, request->size);
}

/* Returns the error for padding in a last line that has no newline yet. Trailing padding counts
 * only if `is_complete`, since more bytes could make it part of the name. */
static struct error validate_last_line_padding(const struct list_handle *list, bool is_complete)
{
    struct name_list_limits limits = *list->parser.limits;
    const char *line = buffer_get_string(&list->parser.partial_line);
    size_t length = list->parser.partial_line.length;
    while (!is_complete && length && strchr(" \t\r", line[length - 1]))
        length--;
    if (!limits.is_exact || !length)
        return NO_ERROR;
    limits.validate_name = nullptr;
    struct name_list_parser parser = {.limits = &limits};
    struct error error = name_list_parse(&parser, line, length);
    if (!error.code)
        error = name_list_finish(&parser);
    name_list_parser_free(&parser);
    return error;
}

/* Shells ignore the error of a close, so trailing padding in a shell's short output fails the write
 * itself. The first write alone would not do: bash's printf writes each line separately. */
static struct error parse_write(struct list_handle *list, const char *bytes, size_t size,
                                pid_t writer_pid)
{
    struct error error = name_list_parse(&list->parser, bytes, size);
    if (error.code)
        return error;
    size_t start = list->is_append ? list->handle.content->buffer.length : 0;
    bool is_complete = list->parser.partial_line.length &&
                       list->position - start + size < SHORT_OUTPUT_BYTES &&
                       caller_is_shell(writer_pid);
    return validate_last_line_padding(list, is_complete);
}

static void write_list(struct handle *handle, fuse_req_t req, const char *bytes, size_t size,
                       size_t offset)
{
    struct list_handle *list = get_list_handle(handle);
    const struct file_spec *spec = handle->node->spec;
    bool is_append = handle->flags & O_APPEND;
    if (!list->has_changed && (is_append || (offset && offset == handle->content->buffer.length)))
        start_appending(list);
    list->has_changed = true;
    if (!list->error_code && !is_append && offset != list->position) {
        error_log_append(handle->node, nullptr,
                         "a list is written from start to end; do not seek in it");
        list->error_code = EINVAL;
    }
    size_t old_length = list->parser.normalized.length;
    struct error error =
        list->error_code ? NO_ERROR : parse_write(list, bytes, size, fuse_req_ctx(req)->pid);
    if (error.code) {
        list_log_parse_error(handle->node, &list->parser, error);
        list->error_code = error.code;
    }
    list->position += size;

    if (list->error_code) {
        fuse_reply_err(req, list->error_code);
    } else if (spec->check && !list->was_checked &&
               (differs_from_stored(list, old_length) || has_new_partial_line(list))) {
        list->was_checked = true;
        struct request *request = handle_new_request(handle, req, on_change_checked);
        request->size = size;
        request_begin(request, spec->check);
    } else {
        fuse_reply_write(req, size);
    }
}

static struct error truncate_list(struct node *, struct handle *handle, size_t size)
{
    struct list_handle *list = handle ? get_list_handle(handle) : nullptr;
    if (list && !size)
        reset_list(list);
    else if (!list || size != (list->has_changed ? list->position : handle->content->buffer.length))
        return (struct error){EINVAL, "a list cannot be cut short; write it again, whole"};
    return NO_ERROR;
}

/* Reports the errors that no write could: a list that is a prefix of the stored one and fails
 * `check`, and trailing padding in the last line, which commit_list() logs. A failure does not
 * prevent the commit, since more may be written through another descriptor. */
static void flush_list(struct handle *handle, fuse_req_t req)
{
    const struct list_handle *list = get_list_handle(handle);
    const struct name_list_parser *parser = &list->parser;
    size_t length =
        parser->normalized.length + parser->partial_line.length + (parser->partial_line.length > 0);
    const struct file_spec *spec = handle->node->spec;
    if (handle->opener_pid != fuse_req_ctx(req)->pid || !list->position || list->error_code)
        fuse_reply_err(req, 0);
    else if (spec->check && !list->was_checked && length < handle->content->buffer.length)
        request_begin(handle_new_request(handle, req, request_reply_errno), spec->check);
    else
        fuse_reply_err(req, validate_last_line_padding(list, true).code);
}

/* No process can receive an error any more, so the call outlasts an outage. */
static void commit_list(struct handle *handle)
{
    struct list_handle *list = get_list_handle(handle);
    const struct file_spec *spec = handle->node->spec;
    if (!list->has_changed || list->error_code)
        return;
    struct error error = name_list_finish(&list->parser);
    if (error.code) {
        list_log_parse_error(handle->node, &list->parser, error);
        return;
    }
    struct request *request = request_new(nullptr, handle->node, nullptr);
    struct byte_buffer *normalized = &list->parser.normalized;
    request->call.flags = CALL_ORDERED | CALL_NO_TIMEOUT;
    if (list->is_append) {
        buffer_append(&request->call.input, buffer_get_string(normalized) + list->old_length,
                      normalized->length - list->old_length);
    } else {
        request->call.input = *normalized;
        *normalized = (struct byte_buffer){};
    }
    request_begin(request, list->is_append ? spec->append : spec->write);
}

static void close_list(struct handle *handle)
{
    name_list_parser_free(&get_list_handle(handle)->parser);
    if (handle_is_open_for_writing(handle))
        daemon_unpin_mount();
}

const struct file_type list_file_type = {
    .mode = S_IFREG,
    .handle_size = sizeof(struct list_handle),
    .open = open_list,
    .read = handle_read_content,
    .write = write_list,
    .truncate = truncate_list,
    .flush = flush_list,
    .commit = commit_list,
    .close = close_list,
};
