/* Decodes each edit into a batch, and executes it on the model ensemble. */
#include "tests/fuzz/znode_mutator.h"

#include <string.h>

#include "tests/sim/model/ensemble.h"

static struct znode *find_nth_descendant(struct znode *root, size_t *skip_count)
{
    struct znode *found = (*skip_count)-- ? nullptr : root;
    for (struct znode *child = root->first_child; child && !found; child = child->next_sibling)
        if (znode_get_current(child))
            found = find_nth_descendant(child, skip_count);
    return found;
}

static void add_deletion(struct batch *batch, const struct znode *znode)
{
    FOR_EACH_CHILD(child, znode)
    add_deletion(batch, child);
    batch_delete(batch, ANY_VERSION, "%s", znode->path);
}

static void add_splice(struct batch *batch, const struct znode *znode, const char *edit)
{
    const char *old = znode_get_text(znode);
    size_t start = (unsigned char)edit[0] % (strlen(old) + 1);
    size_t end = start + strnlen(old + start, (unsigned char)edit[1] % 32);
    buffer_printf(&batch_set(batch, ANY_VERSION, nullptr, "%s", znode->path)->data, "%.*s%s%s",
                  (int)start, old, edit + 2, old + end);
}

static void add_child(struct batch *batch, const struct znode *znode, const char *name)
{
    buffer_append_string(&batch_create(batch, 0, nullptr, "%s/%s", znode->path, name)->data,
                         znode->first_child ? znode_get_text(znode->first_child) : "");
}

bool mutate_znodes(struct znode *root, const struct byte_buffer *input)
{
    bool has_forbidden = false;
    const char *edit = input->bytes + 1, *end = input->bytes + input->length;
    for (int i = 0; i < MAX_ZNODE_EDITS && edit < end && znode_get_current(root);
         i++, edit += strlen(edit) + 1) {
        if (strlen(edit) < 2)
            continue;
        size_t skip_count = (unsigned char)edit[1] % (1 + znode_count_descendants(root));
        struct znode *znode = find_nth_descendant(root, &skip_count);
        struct batch *batch = batch_new();
        if (edit[0] == 's' && strlen(edit) >= 4)
            add_splice(batch, znode, edit + 2);
        else if (edit[0] == 'r')
            buffer_append_string(&batch_set(batch, ANY_VERSION, nullptr, "%s", znode->path)->data,
                                 edit + 2);
        else if (edit[0] == 'c')
            add_child(batch, znode, edit + 2);
        else if (edit[0] == 'd')
            add_deletion(batch, znode);
        else if (edit[0] == 'f')
            has_forbidden = znode->is_forbidden = true;
        ensemble_execute(batch);
        batch_free(batch);
    }
    return has_forbidden;
}
