#!/usr/bin/env bats
# No descendant of a command outlives its claim, or a `run` that stops it.
# shellcheck disable=SC2016,SC2153,SC2154

load ../helpers/commands
load ../helpers/descendants

after_each() {
    kill_live_descendants
}

# start_two_instances JOB_DIR GRACE [ARGUMENT]: the instance `first` owns the only shard, and
# `second` is a standby. ARGUMENT is for escape.sh.
start_two_instances() {
    start_instance first "$1" --items x --grace "$2" -- "$ESCAPE" "${@:3}"
    wait_for_descendants
    start_instance second "$JOB_B" -- "$ESCAPE"
}

assert_clean_takeover() {
    wait_for_descendants 2
    assert_no_overlap
}

@test "work: SIGTERM reaches descendants outside the process group, and the shard moves" {
    start_two_instances "$JOB_A" 10m
    send_signal TERM first
    assert_process_succeeds first
    assert_clean_takeover
}

@test "work: descendants that ignore SIGTERM are killed after --grace" {
    start_two_instances "$JOB_A" 100ms ignore-term
    touch "$JOB_B/instances/first/.drain"
    assert_clean_takeover
}

@test "work: no descendant outlives the lease when the link is cut" {
    SESSION_TIMEOUT=3s start_proxied_mount c
    start_two_instances "$JOB_C" 10m ignore-term
    proxy_control c cut
    assert_clean_takeover
}

@test "work: no descendant outlives a SIGKILL to its process group" {
    start_two_instances "$JOB_A" 10m ignore-term
    send_signal KILL first
    assert_clean_takeover
}

@test "work: no descendant outlives the claim of a frozen instance" {
    SESSION_TIMEOUT=2s start_mount c
    start_two_instances "$JOB_C" 10m ignore-term
    send_signal STOP first
    assert_clean_takeover
}

@test "work: no descendant outlives a SIGKILL to both work and its watchdog" {
    start_two_instances "$JOB_A" 10m ignore-term
    send_signal STOP first
    kill -KILL "$(get_helper_pids first work-watchdog)" "$(get_pid first)"
    assert_clean_takeover
}

@test "work: a killed supervisor's descendants die before the restart; an inherited child lives" {
    spawn first bash -c \
        'sleep 200 & echo $! >inherited; exec coordfs work "$0" --items x -- "$1" ignore-term' \
        "$JOB_A" "$ESCAPE"
    wait_for_descendants
    kill -KILL "$(get_helper_pids first proc-supervisor)"
    assert_clean_takeover
    assert_true is_pid_alive "$(<inherited)"
}

@test "work --once: a daemon that an item started is dead before the item is marked" {
    coordfs work "$JOB_A" --items x --once -- \
        bash -c 'exec 60<&-; setsid sleep 200 >&- 2>&- 3>&- & echo "daemon $!" >started'
    assert_output '' get_live_descendants
    assert_output x ls "$JOB_A/finished"
}

@test "work: one supervisor serves successive items, and is replaced for a longer command line" {
    local long_item
    long_item=$(printf 'z%.0s' {1..200})
    local placeholders=()
    for _ in {1..200}; do placeholders+=({}); done
    coordfs work "$JOB_A" --items "a,b,$long_item" --once --parallel 1 -- \
        sh -c 'echo $PPID >>parents; printf %s "$@" | wc -c >>lengths' sh "${placeholders[@]}"
    assert_output '200 200 40000' xargs <lengths
    assert_output '2 1' xargs < <(uniq -c parents | awk '{ print $1 }')
}

@test "run: no descendant outlives a SIGKILL to run or to its process group" {
    local target
    for target in '' -; do
        rm -f started
        spawn faulted coordfs run "$BARRIER_A" --size 1 -- "$ESCAPE" ignore-term
        wait_for_descendants
        kill -KILL -- "$target$(get_pid faulted)"
        # The member leaves only when the last descendant has exited.
        wait_until status_field_equals "$BARRIER_A" phase idle
        assert_output '' get_live_descendants
    done
}

@test "run: no descendant outlives SIGTERM, --fail-fast, a fatal SIGUSR1 or a killed supervisor" {
    spawn stopped coordfs run "$BARRIER_A" --size 1 -- "$ESCAPE"
    wait_for_descendants
    kill -TERM "$(get_pid stopped)"
    assert_exit_status 143 stopped
    assert_output '' get_live_descendants

    spawn aborted coordfs run "$BARRIER_A" --size 1 --fail-fast -- "$ESCAPE"
    wait_for_descendants 2
    write_lines "$BARRIER_B/abort" test
    assert_exit_status 75 aborted
    assert_output '' get_live_descendants

    spawn unsupervised coordfs run "$BARRIER_A" --size 1 -- "$ESCAPE" ignore-term
    wait_for_descendants 3
    kill -KILL "$(get_helper_pids unsupervised proc-supervisor)"
    assert_exit_status 137 unsupervised
    assert_output '' get_live_descendants

    spawn signalled coordfs run "$BARRIER_A" --size 1 -- "$ESCAPE"
    wait_for_descendants 4
    kill -USR1 "$(get_pid signalled)"
    assert_exit_status 138 signalled
    assert_output '' get_live_descendants
}

@test "run: no descendant outlives Ctrl-C" {
    spawn_on_terminal screen coordfs run "$BARRIER_A" --size 1 -- \
        sh -c 'setsid sleep 200 & echo "setsid $!" >started; wait'
    wait_until test -s started
    send_keys screen '\003'
    assert_exit_status 130 screen
    assert_output '' get_live_descendants
}

@test "run: the descendants of a command that exits by itself survive, and hold no lock" {
    local code
    for code in 0 3; do
        run "-$code" coordfs run "$BARRIER_A" --size 1 -- \
            sh -c 'sleep 200 >&- 2>&- 3>&- & echo "child $!" >>started; exit "$0"' "$code"
        wait_until status_field_equals "$BARRIER_A" phase idle
    done
    assert_output 'child child' list_live_workers
}

# bats test_tags=large
@test "work: a reduced session timeout stops no worker, and applies to the next outage" {
    zk_start 1
    SESSION_TIMEOUT=60s start_proxied_mount c
    start_mount d
    JOB_B=$TEST_DIR/d/jobs/j
    start_two_instances "$JOB_C" 10m ignore-term
    zk_reconfigure maxSessionTimeout=4000
    wait_until status_field_equals "$TEST_DIR/c" session_timeout_ms 4000
    wait_for_heartbeats c 8
    assert_true has_line_count 5 started
    assert_equal "$(get_live_descendants | wc -l)" 5
    # Only the watchdog is left to enforce the shorter intervals.
    send_signal STOP first
    proxy_control c cut
    assert_clean_takeover
}
