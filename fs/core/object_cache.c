#include "fs/core/object_cache.h"

#include <string.h>

#include "fs/core/daemon.h"
#include "recipes/runtime/scheduler.h"

constexpr size_t MAX_CACHED_OBJECTS = 64;

/* Most recently used first. Unused entries are nullptr, and come last. */
static struct object *objects[MAX_CACHED_OBJECTS];

static bool is_object_of(const struct object *object, const struct node *directory)
{
    return object->recipe == directory->spec->recipe && strcmp(object->name, directory->name) == 0;
}

struct object *object_cache_open(const struct node *node)
{
    const struct node *directory = node_get_object_directory(node);
    size_t index = 0;
    while (index < MAX_CACHED_OBJECTS - 1 && objects[index] &&
           !is_object_of(objects[index], directory))
        index++;
    struct object *object = objects[index];
    if (!object || index == MAX_CACHED_OBJECTS - 1) {
        object = object_open(daemon_state.runtime, directory->spec->recipe, directory->name);
        if (objects[index])
            object_unref(objects[index]);
    }
    memmove(objects + 1, objects, index * sizeof(struct object *));
    objects[0] = object;
    return object_ref(object);
}

void object_cache_free(void)
{
    for (size_t i = 0; i < MAX_CACHED_OBJECTS && objects[i]; i++)
        object_unref(objects[i]);
}
