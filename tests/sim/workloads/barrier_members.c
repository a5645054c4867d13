/* Models a barrier's members. Each one joins, waits for `ready`, finishes, waits for `done`, and
 * leaves or rejoins; occasionally it takes one of those steps out of order. */
#include "tests/sim/workloads/barrier.h"

/* barrier_workload_begin() fills in the rest. */
char member_names[MAX_MEMBERS][8] = {"w2", "w10", "a", "\xf0\x9f\x98\x80", "x.1%", "w1"};

#define BEGIN_MEMBER_CALL(member, function, ...)                                                   \
    BEGIN_CALL(&(member)->process, function, .name = member_names[(member)->name_index],           \
               __VA_ARGS__)

bool may_have_been_dropped(const struct member *member, const struct membership *membership)
{
    const struct history *history = &member->process.workload->history;
    struct timestamp since = membership->join.start;
    return member->process.host->session_lost_at > since.logical_time ||
           history_may_have_write(history, KEY_EVICT + member->name_index, since) ||
           history_may_have_write(history, KEY_ABORT, since);
}

bool barrier_may_have_been_removed(const struct member *member)
{
    return history_may_have_write(&member->process.workload->history, KEY_ALL,
                                  member->memberships->join.start);
}

bool membership_may_exist_since(const struct membership *membership, struct timestamp timestamp)
{
    return !interval_precedes(&membership->leave, timestamp);
}

bool member_was_present_since(const struct member *member, struct timestamp timestamp)
{
    const struct membership *membership = member->memberships;
    return membership && membership->join.effective_at < timestamp.logical_time &&
           !interval_has_begun(&membership->leave) && !may_have_been_dropped(member, membership);
}

/* Records a leave that its mount has accepted, but may not have committed yet. */
static void record_indeterminate_leave(struct membership *membership)
{
    if (!interval_has_begun(&membership->leave))
        membership->leave = interval_begin();
    if (membership->leave.effective_at == NO_DEADLINE)
        membership->leave.indeterminate_since_us = simulation.now_us;
}

static void set_stage(struct member *member, enum stage stage)
{
    member->stage = stage;
    member->process.has_mandatory_step = stage > STAGE_ROUND_ENDED;
}

void member_end_memberships(struct member *member)
{
    FOR_EACH_MEMBERSHIP (each, member)
        if (each->leave.indeterminate_since_us == NO_DEADLINE)
            record_indeterminate_leave(each);
    set_stage(member, STAGE_NOT_JOINED);
}

static bool has_competitor(const struct member *member)
{
    FOR_EACH_MEMBER (competitor, get_barrier_workload(&member->process))
        FOR_EACH_MEMBERSHIP (each, competitor)
            if (competitor->name_index == member->name_index &&
                membership_may_exist_since(each, member->process.interval.start) &&
                /* A name that its host held before a crash stays taken until that session ends. */
                (competitor != member ||
                 each->join.start.logical_time < member->process.host->booted_at))
                return true;
    return false;
}

static bool join_failure_has_cause(const struct member *member)
{
    const struct process *process = &member->process;
    const struct barrier_workload *barrier = get_barrier_workload(process);
    switch (process->error) {
    case EEXIST:
        /* While mounts/ cannot be listed, the host's own expired session counts as alive. */
        return has_competitor(member) ||
               (process->host->session_lost_at &&
                may_have_seen_rejection(process->interval.start)) ||
               !process_has_fresh_result(process);
    case EBUSY:
        return member->memberships->size != 0;
    case EINVAL:
        return (member->memberships->size && barrier->has_admin_ops) ||
               history_allows(&barrier->base.history, KEY_SIZE, 0, process->interval.start) ||
               !process_has_fresh_result(process);
    case EPERM:
        return barrier->has_admin_ops;
    default:
        return (process->error == ENOENT || process->error == EIDRM) &&
               object_may_have_been_missing(process);
    }
}

static void on_join_complete(struct process *process)
{
    struct member *member = (struct member *)process;
    struct membership *membership = member->memberships;
    /* A join that fails may have set its size first, and another mount may set one meanwhile. */
    if (process->write)
        process_mark_write_indeterminate(process);
    check_error_cause(process, join_failure_has_cause(member));
    if (process->error && member->stage != STAGE_NOT_JOINED) {
        record_indeterminate_leave(membership);
        set_stage(member, STAGE_INDETERMINATE);
    } else if (process->error) {
        member_end_memberships(member);
    } else {
        if (member->stage != STAGE_NOT_JOINED)
            record_indeterminate_leave(membership->previous);
        membership->join.effective_at = process->interval.effective_at;
        set_stage(member,
                  process->spec.flags & CALL_PROVISIONAL ? STAGE_PROVISIONAL : STAGE_JOINED);
    }
}

static void begin_join(struct member *member)
{
    struct membership *last = member->memberships, *next = simulation_allocate(sizeof *next);
    *next = (struct membership){interval_begin(), interval_not_begun(), interval_not_begun(),
                                .previous = last};
    member->memberships = next;
    if (member->stage != STAGE_NOT_JOINED) {
        last->leave = interval_begin();
        /* While its round is gathering, a second join continues the same membership. */
        if (!last->round)
            next->join.start = last->join.start;
    }
    const struct barrier_workload *barrier = get_barrier_workload(&member->process);
    if (member->stage == STAGE_NOT_JOINED && barrier->has_sized_joins && !one_in(4))
        next->size =
            one_in(barrier->random_op_odds / 2 + 1) ? 1 + random_below(3) : barrier->usual_size;
    unsigned flags = member->stage == STAGE_NOT_JOINED && one_in(4) ? CALL_EXCLUSIVE : 0;
    if (member->stage == STAGE_NOT_JOINED && one_in(4))
        flags |= CALL_PROVISIONAL;
    BEGIN_MEMBER_CALL(member, barrier_join,
                      .instance_name = next->size ? simulation_format("%zu", next->size) : nullptr,
                      .key = next->size ? KEY_SIZE : 0, .value = next->size, .flags = flags,
                      .may_block = true, .on_complete = on_join_complete);
}

static void on_undo_complete(struct process *process)
{
    check_error_cause(process, false);
    member_end_memberships((struct member *)process);
}

static void resolve_provisional_join(struct member *member)
{
    uint64_t token = member->process.token;
    set_stage(member, STAGE_JOINED);
    if (one_in(get_barrier_workload(&member->process)->random_op_odds)) {
        member->memberships->leave = interval_begin();
        BEGIN_MEMBER_CALL(member, barrier_undo_join, .flags = CALL_UNORDERED, .token = token,
                          .on_complete = on_undo_complete);
    } else {
        BEGIN_MEMBER_CALL(member, barrier_confirm_join, .flags = CALL_UNORDERED, .token = token);
    }
}

static void bind_membership_to_round(struct member *member, const struct round *round)
{
    struct membership *membership = member->memberships;
    if (barrier_may_have_been_removed(member))
        return;
    REQUIRE(round_has_member(round, member) && (!membership->round || membership->round == round),
            "never a false success: %s succeeds for a round other than that of %s",
            member->process.spec.description, member->process.label);
    membership->round = round;
}

static void on_ready_complete(struct process *process)
{
    struct member *member = (struct member *)process;
    const struct round *round = check_ready(process);
    /* Once the member may have finished, `ready` may refer to the next round. */
    if (round && !interval_may_take_effect(&member->memberships->finish))
        bind_membership_to_round(member, round);
    if (process->error != EINTR && member->stage == STAGE_JOINED)
        set_stage(member, process->error ? STAGE_ROUND_ENDED : STAGE_STARTED);
}

static void on_finish_complete(struct process *process)
{
    struct member *member = (struct member *)process;
    struct membership *membership = member->memberships;
    const struct barrier_workload *barrier = get_barrier_workload(process);
    bool may_be_removed = barrier_may_have_been_removed(member);
    check_error_cause(process, process->error == EPERM
                                   ? member->stage == STAGE_JOINED ||
                                         member->stage == STAGE_ROUND_ENDED || may_be_removed
                                   : round_failure_has_cause(process));
    if (process->error == EPERM &&
        membership->finish.start.logical_time + 1 == process->interval.start.logical_time)
        membership->finish = interval_not_begun();
    if (process->error) {
        if (process->error != EINTR && process->error != EPERM)
            set_stage(member, STAGE_ROUND_ENDED);
        return;
    }
    const struct round *round = barrier->rounds;
    while (round && !round_has_member(round, member))
        round = round->previous;
    REQUIRE(round && round->started_at > membership->join.start.logical_time,
            "never early: %s finished before its round had started", process->label);
    membership->finish.effective_at = process->interval.effective_at;
    set_stage(member, STAGE_FINISHED);
}

static void begin_finish(struct member *member)
{
    if (!interval_has_begun(&member->memberships->finish))
        member->memberships->finish = interval_begin();
    BEGIN_MEMBER_CALL(member, barrier_finish, .on_complete = on_finish_complete);
}

static void on_done_complete(struct process *process)
{
    struct member *member = (struct member *)process;
    const struct round *round = check_done(process);
    if (round && member->memberships->round)
        bind_membership_to_round(member, round);
    if (process->error != EINTR)
        set_stage(member, STAGE_ROUND_ENDED);
}

static bool round_may_be_over(const struct member *member)
{
    const struct membership *membership = member->memberships;
    for (const struct round *round = get_barrier_workload(&member->process)->rounds; round;
         round = round->previous)
        if (round->ended_at != NO_DEADLINE && round->ended_at > membership->join.start.logical_time)
            return true;
    return may_have_been_dropped(member, membership);
}

static void on_leave_complete(struct process *process)
{
    struct member *member = (struct member *)process;
    check_error_cause(process, process->write != nullptr);
    member->left_us = simulation.now_us;
    if (!process->error && process_call_was_fault_free(process) &&
        member->memberships->join.effective_at != NO_DEADLINE && !round_may_be_over(member))
        member->memberships->leave.effective_at = process->interval.effective_at;
    member_end_memberships(member);
}

void member_begin_leave(struct member *member)
{
    /* If the barrier was removed, the name may now belong to another mount, and this evicts it. */
    bool may_evict = barrier_may_have_been_removed(member);
    member->memberships->leave = interval_begin();
    BEGIN_MEMBER_CALL(member, barrier_remove_member, .flags = CALL_UNORDERED,
                      .key = may_evict ? KEY_EVICT + member->name_index : 0,
                      .on_complete = on_leave_complete);
}

static void on_lock_complete(struct process *process)
{
    struct member *member = (struct member *)process;
    check_error_cause(process, member->stage == STAGE_INDETERMINATE ||
                                   may_have_been_dropped(member, member->memberships));
    if (!process->error)
        set_stage(member, STAGE_LOCKED);
    else if (process->error == ESTALE)
        set_stage(member, STAGE_STALE);
    else if (!is_inconclusive(process->error))
        member_end_memberships(member);
}

static void begin_unlock(struct member *member)
{
    if (!interval_has_begun(&member->memberships->leave))
        member->memberships->leave = interval_begin();
    BEGIN_MEMBER_CALL(member, barrier_unlock_member, .flags = CALL_UNORDERED,
                      .token = member->process.token, .on_complete = on_leave_complete);
}

static void begin_wait_ready(struct member *member)
{
    BEGIN_CALL(&member->process, barrier_wait_ready, .flags = CALL_NO_TIMEOUT, .may_block = true,
               .on_complete = on_ready_complete);
}

static void begin_wait_done(struct member *member)
{
    BEGIN_CALL(&member->process, barrier_wait_done, .flags = CALL_NO_TIMEOUT, .may_block = true,
               .on_complete = on_done_complete);
}

static void begin_lock(struct member *member)
{
    BEGIN_MEMBER_CALL(member, barrier_lock_member, .on_complete = on_lock_complete);
}

/* Creates the barrier or writes its size if the previous error calls for that, and otherwise
 * joins. */
static void prepare_or_join(struct member *member)
{
    struct process *process = &member->process;
    if (process->error == ENOENT || process->error == EIDRM)
        process_create_object(process);
    else if (process->error == EINVAL || (process->error == EPERM && one_in(2)))
        write_size(process, get_barrier_workload(process)->usual_size);
    else
        begin_join(member);
}

static void rejoin_or_leave(struct member *member)
{
    static void (*const direction[])(struct member *) = {begin_join, begin_join, member_begin_leave,
                                                         begin_lock};
    RANDOM_ELEMENT(direction)(member);
}

void member_run_step(struct process *process)
{
    static void (*const stage_actions[])(struct member *) = {
        [STAGE_NOT_JOINED] = prepare_or_join,  [STAGE_JOINED] = begin_wait_ready,
        [STAGE_STARTED] = begin_finish,        [STAGE_FINISHED] = begin_wait_done,
        [STAGE_ROUND_ENDED] = rejoin_or_leave, [STAGE_INDETERMINATE] = begin_lock,
        [STAGE_LOCKED] = begin_unlock,         [STAGE_PROVISIONAL] = resolve_provisional_join,
        [STAGE_STALE] = member_begin_leave,
    };
    struct member *member = (struct member *)process;
    size_t step = member->stage;
    if (step != STAGE_NOT_JOINED && !process->has_mandatory_step &&
        one_in(get_barrier_workload(process)->random_op_odds))
        step = (size_t)random_between(STAGE_JOINED, STAGE_ROUND_ENDED);
    stage_actions[step](member);
}
