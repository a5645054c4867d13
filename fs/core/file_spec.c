#include "fs/core/file_spec.h"

#include <string.h>

const struct file_spec *spec_find_child(const struct file_spec *directory, const char *name)
{
    for (const struct file_spec *spec = directory->children; spec && spec->type; spec++)
        if (!spec->name || strcmp(spec->name, name) == 0)
            return spec;
    return nullptr;
}

call_fn *spec_get_find(const struct file_spec *spec)
{
    return spec->recipe ? spec->recipe->find : spec->find;
}

call_fn *spec_get_create(const struct file_spec *spec)
{
    return spec->recipe ? spec->recipe->create : spec->create;
}

call_fn *spec_get_remove(const struct file_spec *spec)
{
    return spec->recipe ? spec->recipe->remove : spec->remove;
}

bool spec_is_writable(const struct file_spec *spec)
{
    return spec->create || spec->write || spec->lock || spec->type->is_writable;
}

bool spec_is_directory(const struct file_spec *spec)
{
    return spec->type->mode == S_IFDIR;
}

bool spec_is_setting(const struct file_spec *spec)
{
    return spec->name && spec->read && spec->write;
}

bool spec_has_versions(const struct file_spec *spec)
{
    return spec->type->has_versions || (spec->read && spec->write && !spec->lock) ||
           spec->find_outputs_content;
}
