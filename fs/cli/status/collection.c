#include "fs/cli/status/collection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/status/json.h"

static bool is_in_mount_root(const char *path)
{
    AUTO_FREE char *status_path = xasprintf("%s/../status", path);
    AUTO_BUFFER struct byte_buffer status = {};
    return !read_file(AT_FDCWD, status_path, &status) && field_equals(&status, "kind", "mount");
}

const char *collection_get_kind(const char *path)
{
    static const char *const kinds[] = {"barriers", "gates", "jobs"};
    AUTO_FREE char *resolved = realpath(path, nullptr);
    for (size_t i = 0; resolved && i < COUNT_OF(kinds); i++)
        if (strcmp(basename(resolved), kinds[i]) == 0 && is_in_mount_root(resolved))
            return kinds[i];
    return nullptr;
}

/* Returns an errno only if the error applies to every object of the mount. */
static int append_object(json_t *objects, int directory_fd, const char *name)
{
    AUTO_FREE char *status_path = xasprintf("%s/status", name);
    AUTO_BUFFER struct byte_buffer status = {};
    int error = read_file(directory_fd, status_path, &status);
    if (error == EHOSTUNREACH || error == ENOTCONN || error == ECONNABORTED)
        return error;
    /* It was removed after the listing. */
    if (error == ENOENT || error == EIDRM)
        return 0;

    json_t *object = json_pack("{so ss?}", "name", json_create_escaped_string(name), "error",
                               error ? describe_error(error) : nullptr);
    if (!error)
        json_object_update_new(object, status_json_parse(&status));
    json_array_append_new(objects, object);
    return 0;
}

int collection_read_status(int directory_fd, const char *kind, json_t **status_json)
{
    AUTO_BUFFER struct byte_buffer names = {};
    int error = read_directory(directory_fd, ".", &names);
    json_auto_t *objects = json_array();
    for (char *cursor = names.bytes, *name; !error && (name = read_next_line(&cursor));)
        error = append_object(objects, directory_fd, name);
    if (!error)
        *status_json = json_pack("{ss sO}", "kind", kind, "objects", objects);
    return error;
}
