#!/bin/bash
# workload.sh ROLE: one user of the mount $TEST_DIR/$HOST. It logs each operation and its result to
# $TEST_DIR/history, in one append per event, so the lines are in chronological order. check.py
# defines the events. FAILURE_PERCENT is the share of members that fail on purpose.
set -u
export HOST FAILURE_PERCENT
MOUNT=$TEST_DIR/$HOST BARRIER=$TEST_DIR/$HOST/barriers/rounds GATE=$TEST_DIR/$HOST/gates/door
# Bounds the life of a descendant that coordfs fails to stop.
DESCENDANT_SECONDS=120
exec 7<>"$TEST_DIR/never-written"

log_event() {
    local event=$*
    echo "${EPOCHREALTIME/./} $HOST ${event//$'\n'/ }" >>"$TEST_DIR/history"
}

# sleep_random MAX_MS: MAX_MS must be below 1000. A read that times out needs no fork.
sleep_random() {
    local time
    printf -v time 0.%03d $((1 + RANDOM % $1))
    read -rt "$time" -u 7 || true
}

# repeat_until_stopped FUNCTION: sleeps longer after a failure than after a success.
repeat_until_stopped() {
    local iteration=0
    while [[ -e $TEST_DIR/workloads-enabled ]]; do
        attempt=$HOST-$$-$((++iteration))
        if "$1"; then sleep_random 60; else sleep_random 300; fi
    done
}

do_member_work() {
    sleep_random 80
    ((RANDOM % 100 >= FAILURE_PERCENT)) && log_event worked "$attempt"
}

run_once() {
    local message status=0
    log_event joins "$attempt" "$attempt"
    message=$(coordfs run "$BARRIER" --size 3 --name "$attempt" -- "$0" part "$attempt" 2>&1) ||
        status=$?
    if ((status == 0)); then
        log_event succeeds "$attempt"
    else
        log_event fails "$attempt" "$status $message"
    fi
    return "$status"
}

# run_member_by_files NAME: uses relative paths, so all steps fail once the daemon has been
# replaced.
run_member_by_files() {
    local name=$1 roster round
    cd "$BARRIER" && touch "$name" && roster=$(cat ready) &&
        round=$(sed -n 's/^round //p' .round) &&
        log_event starts "$attempt" "${roster%%$'\n'*}" "$round" "$roster" &&
        do_member_work && touch "finished/$name" && round=$(cat 'done') &&
        log_event succeeds "$attempt" "$round"
}

# Joins under the same name each time. That name sorts last, so the leader of each round has a
# unique name, by which check.py identifies the round.
rejoin_once() {
    local name=steady-$HOST message
    log_event joins "$attempt" "$name"
    message=$(run_member_by_files "$name" 2>&1) && return
    log_event fails "$attempt" "$message"
    rm -f "$BARRIER/$name"
    return 1
}

hold_once() {
    mkdir "$GATE" 2>/dev/null
    touch "$GATE/$attempt" && log_event holds "$attempt" && sleep_random 60
    log_event releases
    # Also remove the holds of earlier attempts that failed.
    rm -f "$GATE/$attempt" "$GATE/$HOST"-*
    sleep_random 200
}

wait_once() {
    log_event waits "$attempt"
    cat "$GATE/ready" >/dev/null && log_event passes "$attempt" && sleep_random 100
}

serve_once() {
    coordfs work "$MOUNT/jobs/service" --items 1,2,3,4,5,6 --grace 200ms -- "$0" shard
}

# acquire_outside_lock JOB: the lock is outside coordfs, and lasts until every process that has
# inherited descriptor 8 has ended. Only status 75 is a conflict, since a signal can end flock too.
acquire_outside_lock() {
    exec 8>>"$TEST_DIR/locks/$1-$COORDFS_ITEM"
    flock --nonblock --conflict-exit-code 75 8
    (($? != 75)) || log_event overlaps "$1" "$COORDFS_ITEM"
}

# run_daemon JOB: keeps none of the worker's descriptors, so it acquires a lock of its own.
run_daemon() {
    local path descriptor
    for path in "/proc/$BASHPID/fd/"*; do
        descriptor=${path##*/}
        exec {descriptor}>&-
    done
    acquire_outside_lock "$1-daemon"
    exec setsid sleep "$DESCENDANT_SECONDS"
}

# start_detached_descendant JOB: it leaves the worker's process group and holds an outside lock.
start_detached_descendant() {
    case $((COORDFS_ITEM % 3)) in
    0) timeout "$DESCENDANT_SECONDS" sleep "$DESCENDANT_SECONDS" & ;;
    1) setsid sleep "$DESCENDANT_SECONDS" & ;;
    2) (run_daemon "$1" &) ;;
    esac
}

begin_shard() {
    acquire_outside_lock "$1"
    start_detached_descendant "$1"
    log_event begins "$1" "$COORDFS_ITEM" "$COORDFS_TOKEN" "$COORDFS_RUN"
}

# run_without_lock CMD...: a process that is killed while blocked in a frozen mount never runs
# again, but keeps its descriptors, so it must not have the lock.
run_without_lock() (
    exec 8>&-
    "$@"
)

increment_checkpoint() {
    local count
    count=$(cat "$COORDFS_CHECKPOINT") && log_event reads "$COORDFS_ITEM" "$((count))" &&
        echo "$((count + 1))" >"$COORDFS_CHECKPOINT" &&
        log_event saved "$COORDFS_ITEM" "$((count + 1))"
}

count_once() {
    run_without_lock increment_checkpoint && sleep_random 300
}

batch_once() {
    local run=$((${EPOCHREALTIME/./} / 500000))
    coordfs work "$MOUNT/jobs/batch" --items 1,2,3,4 --once --run "$run" --parallel 2 \
        --grace 200ms -- "$0" item >/dev/null && log_event completes "$run" && sleep_random 600
}

case $1 in
run) repeat_until_stopped run_once ;;
files) repeat_until_stopped rejoin_once ;;
holder) repeat_until_stopped hold_once ;;
waiter) repeat_until_stopped wait_once ;;
service) repeat_until_stopped serve_once ;;
batch) repeat_until_stopped batch_once ;;
part)
    attempt=$2
    log_event starts "$attempt" "$COORDFS_LEADER" "$COORDFS_ROUND"
    do_member_work
    ;;
shard)
    ((COORDFS_ITEM % 2)) || trap '' TERM
    begin_shard service
    repeat_until_stopped count_once
    ;;
item)
    begin_shard batch
    sleep_random 40
    log_event processed "$COORDFS_ITEM" "$COORDFS_RUN"
    ;;
*) exit 2 ;;
esac
