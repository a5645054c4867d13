#!/bin/bash
# Mutation test: shows that the simulator detects protocol bugs. For each `mutate` entry below, it
# patches a copy of the recipes, builds the simulator, and runs schedules until one fails.
#
#     mutation_test.sh [--check] [REGEX]
#
# --check builds nothing, and lists the entries whose patch no longer applies.
# REGEX selects entries by title. Run it from the top of the tree, as `make sim/mutation` does.
set -euo pipefail
SEED_COUNT=1000000

is_check=false
if [[ ${1-} == --check ]]; then
    is_check=true
    shift
else
    copy=$(mktemp -d)
    trap 'rm -r "$copy"' EXIT
    mkdir "$copy/fs"
    cp -r --parents Makefile recipes tests/sim "$copy"
fi
title_regex=${1:-.}
entry_count=0 failure_count=0

report_failure() {
    echo "$*" >&2
    failure_count=$((failure_count + 1))
}

# apply_patch FILE ORIGINAL REPLACEMENT: prints FILE with ORIGINAL replaced. White space in ORIGINAL
# matches any white space, including line breaks. Fails unless there is exactly one match.
apply_patch() {
    local source regex match
    [[ -f $1 ]] || return
    source=$(<"$1")
    regex=$(sed -zE 's/[][\\.*^$+?(){}|]/\\&/g; s/[[:space:]]+/[[:space:]]+/g' <<<"$2")
    [[ $source =~ ${regex%'[[:space:]]+'} ]] || return
    match=${BASH_REMATCH[0]}
    [[ ! ${source#*"$match"} =~ ${regex%'[[:space:]]+'} ]] || return
    printf '%s\n' "${source/"$match"/"$3"}"
}

# run_mutant KIND TITLE: runs the patched simulator. The bug counts as caught if a schedule violates
# one of the simulator's invariants or one of the recipes' assertions.
run_mutant() {
    local report failure_regex=$'(VIOLATION |Assertion )[^\n]*' count_regex='([0-9]+) schedules'
    report=$(LC_ALL=C "$copy/build/tests/sim/sim" -k "$1" 0 "$SEED_COUNT" 2>&1) || true
    if [[ $report =~ ($failure_regex).*$'\n'$count_regex ]]; then
        echo "caught in schedule $((BASH_REMATCH[3] + 1)): $2 (${BASH_REMATCH[1]})"
    else
        report_failure "MISSED: $2"$'\n'"$report"
    fi
}

# mutate KIND TITLE FILE ORIGINAL REPLACEMENT: one bug. KIND selects the schedules (barrier, gate or
# job), and FILE is relative to recipes/.
mutate() {
    local kind=$1 title=$2 file=recipes/$3 patched
    [[ $title =~ $title_regex ]] || return 0
    entry_count=$((entry_count + 1))
    if ! patched=$(apply_patch "$file" "$4" "$5"); then
        report_failure "$0:${BASH_LINENO[0]}: $file must contain '$4' exactly once ($title)"
    elif ! $is_check; then
        printf '%s\n' "$patched" >"$copy/$file"
        if make -s -C "$copy" -j"$(nproc)" SANITIZE= WARNINGS= build/tests/sim/sim; then
            run_mutant "$kind" "$title"
        else
            report_failure "$0:${BASH_LINENO[0]}: the patched $file does not compile ($title)"
        fi
        cp "$file" "$copy/$file"
    fi
}

mutate barrier "a lost mount's member does not break its round" barrier/rounds.c \
    'barrier->record.state == ROUND_RUNNING && first_dead->ticket' 'false'
mutate barrier 'a round starts from a listing that has since changed' barrier/rounds.c \
    'batch, member_list->tickets_stat.version)' 'batch, ANY_VERSION)'
mutate barrier 'an interrupted join is not undone' barrier/join.c \
    'call->on_cancel = on_join_cancelled;' ''
mutate barrier 'a watch is trusted across a reconnect' barrier/barrier.c \
    'barrier_invalidate_record(barrier); barrier_mark_unsynced(barrier); barrier->cache.' \
    'barrier->cache.'
mutate gate "a waiter trusts a deposed leader's sync" gate/wait.c \
    'REFRESH_FENCE | REFRESH_OWNERS' 'REFRESH_OWNERS'
mutate gate 'closing a gate does not record that it was open' gate/holds.c \
    'gate->stat.child_count ? gate->record.last_open_zxid : gate->stat.children_zxid' \
    'gate->record.last_open_zxid'
mutate job 'the lease counts from the latest heartbeat' runtime/lease.c \
    'get_deadline(get_confirmed_renewal_time(lease, history),' 'get_deadline(lease->heartbeat_sent_ms,'
mutate job 'a claimed shard is reassigned' job/state/work_stealing.c \
    'shard->is_revoking && !shard->claim)' 'shard->is_revoking)'
mutate job 'a checkpoint is written without its grant' job/ops/checkpoints.c \
    '!can_write(call)' '!job_from_call(call)->cache.data_path'
mutate job 'a claim is lost when its item is removed and listed again' job/assignment_writer.c \
    'if (claim->is_tombstone)' 'if (false)'
mutate job "a write does not check its mount's session" store/store.c \
    'if (store->guard_path[0])' 'if (false)'
mutate job "a lost mount's assignment keeps the names past the first 64" job/sync/gc.c \
    'if (entry_count <= MAX_NAMES_PER_MULTI) {' \
    'if (entry_count > MAX_NAMES_PER_MULTI) entry_count = MAX_NAMES_PER_MULTI; if (true) {'
mutate job 'marks past the second page are written to the wrong page' job/sync/mark_writer.c \
    'add_page_update(job, batch, index, new_pages' 'add_page_update(job, batch, index % 2, new_pages'
mutate barrier 'a large round is not closed by its last finish' barrier/commit.c \
    '!transition->has_speculative_close' 'record->size <= SMALL_ROUND_SIZE'
mutate job 'a shorter session timeout does not lower the lease' runtime/lease.c \
    'if (deadline_ms < lease->deadline_ms)' 'if (false)'
mutate job 'a failed listing of mounts counts every mount as dead' runtime/mount_registry.c \
    'listing->result != STORE_OK && listing->result != STORE_NO_NODE' 'false'
mutate job 'work that a quota or an ACL rejected is not retried' runtime/object.c \
    'if (object->recipe->on_retry)' 'if (false)'

((entry_count)) || { echo "$0: no title matches '$title_regex'" >&2 && exit 2; }
$is_check || echo "$((entry_count - failure_count)) of $entry_count planted bugs were caught"
((failure_count == 0))
