#include "fs/namespace/root.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "fs/core/daemon.h"
#include "fs/core/pending.h"
#include "fs/namespace/barriers.h"
#include "fs/namespace/gates.h"
#include "fs/namespace/jobs.h"
#include "fs/types/directory.h"
#include "fs/types/errors.h"
#include "fs/types/value.h"
#include "recipes/barrier/barrier.h"
#include "recipes/gate/gate.h"
#include "recipes/job/job.h"
#include "recipes/job/ops/trash.h"
#include "recipes/runtime/listing.h"

static void append_field(struct byte_buffer *status, const char *key, const char *value)
{
    buffer_printf(status, "%s ", key);
    buffer_append_escaped(status, value, strlen(value));
    buffer_append_string(status, "\n");
}

static int64_t to_wall_time_ms(int64_t store_time_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 -
           (store_get_time_ms(daemon_state.store) - store_time_ms);
}

static void render_mount_status(struct byte_buffer *status)
{
    const struct runtime *runtime = daemon_state.runtime;
    char hostname[HOST_NAME_MAX + 1] = "";
    gethostname(hostname, sizeof hostname);
    buffer_printf(status, "kind mount\nversion " COORDFS_VERSION "\npid %d\n", getpid());
    append_field(status, "source", daemon_state.config->source);
    append_field(status, "host", runtime->host);
    append_field(status, "hostname", hostname);
    append_field(status, "state", runtime->is_connected ? "connected" : "disconnected");
    buffer_printf(status, "since %" PRId64 "\n",
                  to_wall_time_ms(runtime->is_connected ? daemon_state.store->connect_started_ms
                                                        : runtime->disconnected_since_ms));
    if (runtime->error.code)
        append_field(status, "problem", runtime->error.message);
    zookeeper_store_describe(daemon_state.store, status);
    buffer_printf(status, "fuse_requests %" PRIu64 "\nwaiting %zu\n",
                  daemon_state.fuse_request_count, pending_count());
}

static const struct file_spec top_specs[] = {
    {"barriers", &directory_file_type, barriers_specs, &listing_recipe, .list = listing_read},
    {"gates", &directory_file_type, gates_specs, &listing_recipe, .list = listing_read},
    {"jobs", &directory_file_type, jobs_specs, &listing_recipe, .list = trash_list_live_jobs},
    {"status", &value_file_type, .render = render_mount_status},
    {"errors", .type = &errors_file_type},
    {},
};

const struct file_spec root_spec = {"", &directory_file_type, .children = top_specs};

const struct recipe *const served_recipes[] = {&barrier_recipe, &gate_recipe, &job_recipe, nullptr};
