#include "fs/types/directory.h"

#include <string.h>

#include "fs/core/traversal.h"
#include "fs/types/scratch.h"

struct directory_handle {
    struct handle handle;
    /* The fixed names and scratch files, one per line. They precede the names in
     * `handle.content`. */
    struct byte_buffer local_names;
    bool was_read;
};

static struct directory_handle *get_directory_handle(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct directory_handle, handle);
}

static void list_local_names(struct directory_handle *listing)
{
    const struct node *node = listing->handle.node;
    buffer_resize(&listing->local_names, 0);
    buffer_append_string(&listing->local_names, ".\n..\n");
    for (const struct file_spec *spec = node->spec->children; spec->name; spec++)
        if (spec->name[0] != '.')
            buffer_append_line(&listing->local_names, spec->name);
    scratch_list(node, &listing->local_names);
}

static void open_directory(struct handle *handle, fuse_req_t req)
{
    list_local_names(get_directory_handle(handle));
    if (handle->node->spec->list) {
        request_list(handle_new_request(handle, req, handle_open_with_output));
    } else {
        handle_set_content(handle, nullptr);
        handle_reply_open(handle, req);
    }
}

/* A directory offset is a byte offset into `local_names` followed by `handle.content`. */
static const char *get_text_at(const struct directory_handle *listing, size_t offset)
{
    const struct byte_buffer *local_names = &listing->local_names,
                             *listed_names = &listing->handle.content->buffer;
    return offset < local_names->length ? local_names->bytes + offset
                                        : listed_names->bytes + offset - local_names->length;
}

static void reply_with_entries(const struct directory_handle *listing, fuse_req_t req, size_t size,
                               size_t offset)
{
    size_t end = listing->local_names.length + listing->handle.content->buffer.length,
           used_size = 0;
    AUTO_FREE char *entries = xcalloc(size, 1);
    /* lseek accepts any offset, such as one from another listing, so skip to the start of a
     * line. */
    while (offset && offset < end && *get_text_at(listing, offset - 1) != '\n')
        offset++;
    while (offset < end) {
        const char *line = get_text_at(listing, offset);
        size_t length = strcspn(line, "\n");
        AUTO_FREE char *name = xmemdup0(line, length);
        const struct file_spec *spec = spec_find_child(listing->handle.node->spec, name);
        bool is_dots = offset < strlen(".\n..\n");
        /* readdir(3) would skip an entry whose inode number is 0. */
        struct stat attributes = {.st_ino = UINT32_MAX,
                                  .st_mode = is_dots ? S_IFDIR : spec->type->mode};
        offset += length + 1;
        size_t required = fuse_add_direntry(req, entries + used_size, size - used_size, name,
                                            &attributes, (off_t)offset);
        if (required > size - used_size)
            break;
        used_size += required;
    }
    fuse_reply_buf(req, entries, used_size);
}

static void on_relisted(struct request *request, fuse_req_t req)
{
    if (request->call.error_code) {
        fuse_reply_err(req, request->call.error_code);
        return;
    }
    handle_set_content(request->handle, request->call.output);
    reply_with_entries(get_directory_handle(request->handle), req, request->size, 0);
}

void fs_readdir(fuse_req_t req, fuse_ino_t, size_t size, off_t offset, struct fuse_file_info *file)
{
    struct directory_handle *listing = get_directory_handle(handle_from_file_info(file));
    traversal_record_listing(&listing->handle);

    bool is_rewound = listing->was_read && !offset && listing->handle.node->spec->list;
    listing->was_read = true;
    if (is_rewound) {
        list_local_names(listing);
        struct request *request = handle_new_request(&listing->handle, req, on_relisted);
        request->size = size;
        request_list(request);
    } else {
        reply_with_entries(listing, req, size, (size_t)offset);
    }
}

static void close_directory(struct handle *handle)
{
    traversal_record_close(handle);
    buffer_free(&get_directory_handle(handle)->local_names);
}

const struct file_type directory_file_type = {
    .mode = S_IFDIR,
    .handle_size = sizeof(struct directory_handle),
    .open = open_directory,
    .close = close_directory,
};
