#include "fs/ops/rename.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "fs/core/error_log.h"
#include "fs/core/request.h"
#include "fs/types/list.h"
#include "fs/types/scratch.h"

static void on_list_replaced(struct request *request, fuse_req_t req)
{
    if (!request->call.error_code) {
        scratch_remove(request->secondary_node);
        node_unhash(request->node);
    }
    fuse_reply_err(req, request->call.error_code);
}

static void replace_list(fuse_req_t req, struct node *source, struct node *list)
{
    const struct byte_buffer *content = scratch_get_content(source);
    struct name_list_parser parser = {.limits = list->spec->limits};
    struct error error = name_list_parse(&parser, buffer_get_string(content), content->length);
    if (!error.code)
        error = name_list_finish(&parser);
    if (error.code) {
        list_log_parse_error(list, &parser, error);
        name_list_parser_free(&parser);
        /* `mv` would report EINVAL as a move into the file's own subdirectory. */
        fuse_reply_err(req, error.code == EINVAL ? EILSEQ : error.code);
        return;
    }
    struct request *request = request_new(req, list, on_list_replaced);
    request->secondary_node = node_pin(source);
    request->call.input = parser.normalized;
    parser.normalized = (struct byte_buffer){};
    name_list_parser_free(&parser);
    request_begin(request, list->spec->write);
}

/* Completes the rename of a list to a scratch file, by which an editor keeps a backup before it
 * writes the new file. The scratch file gets a copy, and the list stays in effect. */
static void on_list_read_for_copy(struct request *request, fuse_req_t req)
{
    const struct node *target = request->secondary_node;
    if (request->call.error_code) {
        fuse_reply_err(req, request->call.error_code);
        return;
    }
    const struct shared_buffer *list = request->call.output;
    scratch_remove(target);
    AUTO_UNPIN struct node *copy = node_new(target->parent, target->spec, target->name);
    struct error error = scratch_create(copy);
    if (!error.code && list)
        error = scratch_write(copy, buffer_get_string(&list->buffer), list->buffer.length, 0);
    if (error.code) {
        scratch_remove(copy);
        reply_error(req, copy, nullptr, error);
        return;
    }
    request->node->parent->unlinked_spec = request->node->spec;
    request->node->parent->unlink_pid = fuse_req_ctx(req)->pid;
    node_unhash(request->node);
    fuse_reply_err(req, 0);
}

void fs_rename(fuse_req_t req, fuse_ino_t parent_id, const char *name, fuse_ino_t new_parent_id,
               const char *new_name, unsigned flags)
{
    struct node *parent = node_get_or_reply_stale(req, parent_id);
    struct node *new_parent = parent ? node_get_or_reply_stale(req, new_parent_id) : nullptr;
    if (!new_parent)
        return;
    const struct file_spec *spec = spec_find_child(parent->spec, name),
                           *new_spec = spec_find_child(new_parent->spec, new_name);
    AUTO_UNPIN struct node *source = node_open(parent, spec, name);
    AUTO_UNPIN struct node *target = new_spec ? node_open(new_parent, new_spec, new_name) : nullptr;
    /* The kernel has already enforced RENAME_NOREPLACE. */
    const struct file_type *type =
        new_spec && !(flags & ~(unsigned)RENAME_NOREPLACE) ? new_spec->type : nullptr;
    if (has_control_character(new_name, strlen(new_name))) {
        reply_error(req, new_parent, new_name, validate_name(new_name));
    } else if (source->scratch && type == &list_file_type) {
        replace_list(req, source, target);
    } else if (source->scratch && type == &scratch_file_type) {
        scratch_remove(target);
        node_rename(source, new_parent, new_name);
        fuse_reply_err(req, 0);
    } else if (spec->type == &list_file_type && type == &scratch_file_type) {
        struct request *request = request_new(req, source, on_list_read_for_copy);
        request->secondary_node = node_pin(target);
        request_read(request);
    } else {
        reply_error(req, source, nullptr,
                    (struct error){EPERM,
                                   "only a job's items and scratch files can be renamed; make "
                                   "the new name and remove the old"});
    }
}
