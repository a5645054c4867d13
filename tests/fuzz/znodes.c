/* Fuzzes the recipes with foreign and corrupt znodes. Two simulated mounts use a barrier, a gate or
 * a job, and the input edits that object's znodes as an external client. Every call must still
 * complete, a second object must still work, and a new mount must be able to remove the damaged
 * one. TRACE=1 prints the simulator's trace. */
#include "recipes/barrier/barrier.h"
#include "recipes/gate/gate.h"
#include "recipes/job/job.h"
#include "recipes/runtime/listing.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/znode_mutator.h"
#include "tests/sim/output.h"
#include "tests/sim/process.h"

enum {
    HOST_COUNT = 2
};

static const char *const names[HOST_COUNT] = {"a", "b"};

/* One process on each host. */
struct process_pair {
    struct process *on_host[HOST_COUNT];
};

static struct process_pair create_process_pair(const struct recipe *recipe, const char *name)
{
    struct workload *workload = workload_new(sizeof *workload, recipe, name);
    struct process_pair pair;
    for (size_t i = 0; i < HOST_COUNT; i++)
        pair.on_host[i] =
            process_new(sizeof(struct process), workload, &hosts.all[i], name, nullptr);
    if (recipe->create)
        process_run_call_checked(pair.on_host[0], (struct call_spec){"mkdir", recipe->create,
                                                                     .is_uninterruptible = true});
    return pair;
}

static void start_waiter(const struct process *sibling, call_fn *wait)
{
    process_begin_call(
        process_new(sizeof *sibling, sibling->workload, sibling->host, "waiter", nullptr),
        (struct call_spec){"wait", wait, .flags = CALL_NO_TIMEOUT});
}

static void fill_barrier(struct process_pair pair)
{
    REQUIRE_CALL(pair.on_host[0], barrier_write_expect, .input = "b\na\n");
    for (size_t i = 0; i < HOST_COUNT; i++)
        REQUIRE_CALL(pair.on_host[i], barrier_join, .name = names[i]);
    REQUIRE_CALL(pair.on_host[0], barrier_wait_ready, .flags = CALL_NO_TIMEOUT);
    REQUIRE_CALL(pair.on_host[0], barrier_finish, .name = names[0]);
    start_waiter(pair.on_host[0], barrier_wait_done);
}

static void fill_gate(struct process_pair pair)
{
    for (size_t i = 0; i < HOST_COUNT; i++)
        REQUIRE_CALL(pair.on_host[i], gate_add_hold, .name = names[i]);
    REQUIRE_CALL(pair.on_host[1], gate_lock_hold, .name = names[1]);
    start_waiter(pair.on_host[0], gate_wait_ready);
}

static void fill_job(struct process_pair pair)
{
    struct process *process = pair.on_host[0];
    REQUIRE_CALL(process, job_write_items, .input = "a\nb\nc/d\n");
    REQUIRE_CALL(process, job_join, .instance_name = names[0]);
    REQUIRE_CALL(process, job_wait_ready, .flags = CALL_NO_TIMEOUT);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        REQUIRE_CALL(process, job_find_shard, .instance_name = names[0], .name = names[i]);
        uint64_t grant = process->token;
        REQUIRE_CALL(process, job_write_checkpoint, .instance_name = names[0], .name = names[i],
                     .token = grant);
        REQUIRE_CALL(process, job_claim, .instance_name = names[0], .name = names[i],
                     .token = grant);
    }
    REQUIRE_CALL(process, job_mark_failed, .name = names[1]);
    REQUIRE_CALL(pair.on_host[1], job_join, .instance_name = names[1]);
    start_waiter(pair.on_host[1], job_wait_done);
}

static call_fn *const barrier_calls[] = {barrier_read_status,
                                         barrier_read_size,
                                         barrier_read_expect,
                                         barrier_read_round,
                                         barrier_read_member,
                                         barrier_find_member,
                                         barrier_find_finished,
                                         barrier_list_members,
                                         barrier_list_finished,
                                         barrier_wait_ready,
                                         barrier_finish,
                                         barrier_wait_done,
                                         barrier_abort,
                                         barrier_remove_member,
                                         barrier_write_size,
                                         barrier_join,
                                         nullptr};
static call_fn *const gate_calls[] = {gate_read_status, gate_list_holds, gate_find_hold,
                                      gate_read_hold,   gate_wait_ready, gate_lock_hold,
                                      gate_remove_hold, gate_add_hold,   nullptr};
static call_fn *const job_calls[] = {job_read_status,
                                     job_read_items,
                                     job_read_run,
                                     job_wait_ready,
                                     job_list_instances,
                                     job_list_shards,
                                     job_find_shard,
                                     job_list_owners,
                                     job_read_owner,
                                     job_list_checkpoints,
                                     job_read_checkpoint,
                                     job_list_failed,
                                     job_mark_finished,
                                     job_unmark_failed,
                                     job_write_run,
                                     job_append_items,
                                     job_drain,
                                     job_leave,
                                     job_join,
                                     job_start,
                                     job_read_clock,
                                     job_remove_checkpoint,
                                     nullptr};

static bool may_wait(call_fn *call)
{
    return call == barrier_wait_ready || call == barrier_wait_done || call == barrier_join ||
           call == gate_wait_ready || call == gate_lock_hold || call == job_wait_ready;
}

static const char *get_input(call_fn *call, size_t host_index)
{
    if (call == job_start)
        return host_index ? "name d\nmode service\n" : "name c\nmode batch\nrun 3\nitems\ne\n";
    return call == job_write_run && host_index ? "reset 1\n" : "2\n";
}

static void run_all_calls(struct process_pair pair, call_fn *const *calls)
{
    for (; *calls; calls++) {
        for (size_t i = 0; i < HOST_COUNT; i++) {
            struct process *process = pair.on_host[i];
            process_begin_call(process,
                               (struct call_spec){"try", *calls, names[i], names[i],
                                                  get_input(*calls, i), .is_uninterruptible = true,
                                                  .prepares_output = *calls == job_start});
            if (may_wait(*calls))
                simulation_run_for(20 * MS);
            else
                process_wait_for_call(process);
            process_interrupt(process);
            const char *lines[64];
            size_t count =
                split_text(buffer_get_string(&process->output), "\t\n", lines, COUNT_OF(lines));
            while (count-- && *calls != job_read_checkpoint)
                CHECK(!has_control_character(lines[count], strlen(lines[count])));
        }
    }
}

static void restart_with_one_host(void)
{
    FOR_EACH_HOST(host)
    host_crash(host, NO_DEADLINE);
    run_until_healthy_for(MAX_STALENESS_MS * MS);
    host_boot(&hosts.all[0]);
    run_until_healthy_for(MAX_STALENESS_MS * MS);
}

/* Removes the object as `rm -r` does, and checks that its znode is deleted. */
static void remove_recursively(struct process *process)
{
    const struct recipe *recipe = process->workload->recipe;
    if (recipe == &gate_recipe) {
        BEGIN_CALL(process, gate_list_holds, .is_uninterruptible = true);
        process_wait_for_call(process);
        const char *holds[MAX_ZNODE_EDITS + HOST_COUNT];
        for (size_t i =
                 split_text(buffer_get_string(&process->output), "\n", holds, COUNT_OF(holds));
             i--;) {
            BEGIN_CALL(process, gate_remove_hold, .name = holds[i]);
            /* The mount does not delete znodes that an external client has created under a hold. */
            if (process_wait_for_call(process) == ENOTEMPTY)
                return;
        }
    }
    process_remove_object(process, nullptr);
    int error = process_wait_for_call(process);
    CHECK(!error || error == ENOENT);
    CHECK(!znode_get_current(tree_get_znode(
        simulation_format("%s/%s", recipe->directory_name, process->workload->name))));
}

void fuzz(const struct byte_buffer *input)
{
    static const struct {
        const struct recipe *recipe;
        void (*fill)(struct process_pair pair);
        call_fn *const *calls;
    } kinds[] = {{&barrier_recipe, fill_barrier, barrier_calls},
                 {&gate_recipe, fill_gate, gate_calls},
                 {&job_recipe, fill_job, job_calls}};
    size_t kind = (unsigned char)input->bytes[0] % COUNT_OF(kinds);
    const struct recipe *recipe = kinds[kind].recipe;
    simulation.is_tracing = getenv("TRACE") != nullptr;
    simulation_begin(1);
    ensemble_begin(4000 * MS, 200 * MS, 100, 100);
    processes_begin();
    processes.has_mutated_znodes = true;
    hosts_begin(HOST_COUNT);
    run_until_healthy_for(MAX_STALENESS_MS * MS);

    struct process_pair mutated = create_process_pair(recipe, "mutated");
    kinds[kind].fill(mutated);
    simulation_run_for(50 * MS);
    bool has_forbidden = mutate_znodes(
        tree_get_znode(simulation_format("%s/mutated", recipe->directory_name)), input);
    run_all_calls(mutated, kinds[kind].calls);

    struct process_pair neighbor = create_process_pair(recipe, "neighbor");
    kinds[kind].fill(neighbor);
    CHECK(has_line(
        REQUIRE_CALL(create_process_pair(&listing_recipe, recipe->directory_name).on_host[1],
                     listing_read, .is_uninterruptible = true),
        "neighbor"));

    restart_with_one_host();
    if (!has_forbidden)
        remove_recursively(mutated.on_host[0]);
    host_crash(&hosts.all[0], NO_DEADLINE);
    processes_end();
    ensemble_end();
    simulation_end();
}
