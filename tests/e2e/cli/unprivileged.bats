#!/usr/bin/env bats
# `run` and `work` as an ordinary user, for whom the limit on processes applies.
# shellcheck disable=SC2016,SC2154

load ../../harness/sandbox/sandbox
load ../helpers/descendants

before_each() {
    # RLIMIT_NPROC counts all processes of a user, so each test has a user of its own.
    USER_ID=$((30000 + SRANDOM % 30000))
    start_mount a -o "allow_other,uid=$USER_ID"
    JOB=$TEST_DIR/a/jobs/j
    mkdir -m 777 user
    cd user || return
    chmod 1777 "$TEST_DIR/.harness"
    AS_USER=(setpriv --reuid "$USER_ID" --regid "$USER_ID" --clear-groups --)
    cp "$ESCAPE" escape.sh
}

after_each() {
    kill_live_descendants
    stop_daemons
}

# set_process_limit NAME LIMIT: for the spawned process NAME and its children.
set_process_limit() {
    local pid
    for pid in "$(get_pid "$1")" $(pgrep -P "$(get_pid "$1")"); do
        "${AS_USER[@]}" prlimit --pid "$pid" "--nproc=$2:" || ! is_pid_alive "$pid"
    done
}

@test "no descendant outlives an ordinary user's work or run that is killed" {
    spawn first "${AS_USER[@]}" coordfs work "$JOB" --name first --items x -- \
        ./escape.sh ignore-term
    wait_for_descendants
    spawn second "${AS_USER[@]}" coordfs work "$JOB" --name second -- ./escape.sh
    wait_until test -d "$JOB/instances/second"
    send_signal KILL first
    wait_for_descendants 2
    send_signal TERM second
    assert_process_succeeds second

    spawn member "${AS_USER[@]}" coordfs run "$TEST_DIR/a/barriers/b" --size 1 -- \
        ./escape.sh ignore-term
    wait_for_descendants 3
    assert_no_overlap
    send_signal KILL member
    wait_until output_equals '' get_live_descendants
}

@test "a batch completes under a limit on processes that is far below --parallel" {
    # The leak check needs two more processes at exit.
    ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 spawn batch prlimit --nproc=9 "${AS_USER[@]}" \
        coordfs work "$JOB" --items "$(seq -s , 100)" --once --parallel 32 --retries 0 -- touch {}
    assert_process_succeeds batch
    assert_output "$(seq 100)" ls -v -I escape.sh
}

@test "work waits while it can create no thread, watchdog or worker" {
    local limit
    # The main thread, the log thread and one pool thread use 3; the watchdog is the fourth.
    for limit in '1 a thread' '3 the watchdog' '6 a'; do
        spawn batch prlimit "--nproc=${limit%% *}:" "${AS_USER[@]}" \
            coordfs work "$JOB-${limit%% *}" --items x,y --once --retries 0 -- true
        wait_until grep -q "cannot start ${limit#* }.* yet" "$TEST_DIR/batch.err"
        set_process_limit batch 1000
        assert_process_succeeds batch
    done
}
