#!/usr/bin/env bats
# One worker per shard, whatever happens to `coordfs work` and to its mount.
# shellcheck disable=SC2016

load ../helpers/commands
load ../helpers/descendants

# Each case is a job of one item, with a faulted instance that owns it and a successor on mount a.
# All cases run concurrently: each of MOUNT_FAULTS has a mount, with an instance for each of
# WORK_FAULTS.
WORK_FAULTS=(none TERM KILL STOP)
MOUNT_FAULTS=(none TERM KILL STOP cut blackhole)

# for_each_case FUNCTION: calls it with the case's name, the mount's fault and the work's fault.
for_each_case() {
    local mount work
    for mount in "${MOUNT_FAULTS[@]}"; do
        for work in "${WORK_FAULTS[@]}"; do
            [[ $mount$work == nonenone ]] || "$1" "$mount-$work" "$mount" "$work"
        done
    done
}

start_faulted_instance() {
    # With so long a grace period, only the expiry of the lease can kill the worker.
    local grace=10m
    [[ $2 != none ]] || grace=300ms
    spawn "$1" "${WORK_BINARY:-coordfs}" work "$TEST_DIR/$2/jobs/$1" --items x --grace "$grace" -- \
        "$IGNORE_SIGTERM" "$1.lock" faulted
}

start_successor_instance() {
    wait_until is_held_by faulted "$1"
    spawn "$1-successor" coordfs work "$TEST_DIR/a/jobs/$1" -- "$IGNORE_SIGTERM" "$1.lock" successor
}

is_held_by() {
    output_equals "$1" tail -n 1 "$2.lock"
}

start_cases() {
    local mount
    for mount in "${MOUNT_FAULTS[@]}"; do SESSION_TIMEOUT=4s start_proxied_mount "$mount"; done
    for_each_case start_faulted_instance
    for_each_case start_successor_instance
}

inject_work_fault() {
    [[ $3 == none ]] || send_signal "$3" "$1"
}

inject_mount_faults() {
    local mount
    for mount in "${MOUNT_FAULTS[@]}"; do
        case $mount in
        none) ;;
        KILL) kill_mount KILL ;;
        TERM | STOP) send_signal "$mount" "$mount" ;;
        *) proxy_control "$mount" "$mount" ;;
        esac
    done
}

wait_for_successor() {
    wait_until has_successor_started "$1"
}

has_successor_started() {
    is_held_by successor "$1" || grep -qx "$1.lock" overlaps
}

@test "no overlap when work is stopped, killed or frozen, and then its mount has a fault" {
    start_cases
    for_each_case inject_work_fault
    inject_mount_faults
    for_each_case wait_for_successor
    assert_no_overlap
}

@test "no overlap when the mount has a fault, and then work is stopped, killed or frozen" {
    start_cases
    inject_mount_faults
    inject_work_fault_if_alive() { inject_work_fault "$@" 2>/dev/null || has_exited "$1"; }
    for_each_case inject_work_fault_if_alive
    for_each_case wait_for_successor
    assert_no_overlap
}

# bats test_tags=large
@test "the same faults cause overlaps when work ignores the lease" {
    WORK_FAULTS=(none) MOUNT_FAULTS=(STOP cut blackhole)
    WORK_BINARY=$HARNESS_BUILD_DIR/tests/e2e/coordfs-leaseless start_cases
    inject_mount_faults
    for_each_case wait_for_successor
    assert_fails assert_no_overlap
    assert_output 'STOP-none.lock blackhole-none.lock cut-none.lock' \
        xargs < <(LC_ALL=C sort overlaps)
}

@test "a single instance regains its shard after each kind of outage" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    start_instance one "$JOB_C" --items x -- "$IGNORE_SIGTERM" lock one
    assert_recovers_from() {
        "$1" "$2" "$3"
        wait_until flock -n lock true
        : >lock
        "$1" "$4" "$5"
        wait_until test -s lock
    }
    wait_until test -s lock
    assert_recovers_from proxy_control c blackhole c pass
    assert_recovers_from send_signal STOP c CONT c
    assert_recovers_from send_signal STOP one CONT one
    assert_no_overlap
    assert_contains "$(<one.err)" 'stopping the workers of job j'
    assert_true has_min_line_count 3 one.err
}

@test "an instance that was frozen takes its share again" {
    SESSION_TIMEOUT=2s start_mount c
    start_instance one "$JOB_C" --items x,y -- "${SLEEPER[@]}"
    start_instance two "$JOB_A" -- "${SLEEPER[@]}"
    wait_until not output_equals '' ls "$JOB_A/instances/two"
    send_signal STOP one
    wait_until output_equals $'x\ny' ls "$JOB_A/instances/two"
    send_signal CONT one
    wait_until not output_equals '' ls "$JOB_A/instances/one"
    wait_until output_equals 'x y' list_live_workers
}

@test "an outage of a third of the session timeout disturbs no worker" {
    SESSION_TIMEOUT=9s start_proxied_mount c
    start_instance one "$JOB_C" --items x -- "${SLEEPER[@]}"
    wait_until output_equals x list_live_workers
    local fault
    for fault in cut blackhole; do
        proxy_control c "$fault"
        sleep 2.7
        proxy_control c pass
        wait_for_heartbeats c 4
    done
    assert_true has_line_count 1 started
    assert_output x list_live_workers
    assert_equal "$(<one.err)" ''
}

@test "SIGTERM ends work while its mount is frozen" {
    # The leak check must stop every thread, and one is inside the mount.
    ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 start_instance one "$JOB_A" --items x --once -- \
        "${SLEEPER[@]}"
    wait_until output_equals x list_live_workers
    wait_until is_polling one 2
    send_signal STOP a
    send_signal TERM one
    assert_exit_status 143 one
    assert_output '' list_live_workers
}

@test "an instance whose event stream has overflowed resynchronizes" {
    SESSION_TIMEOUT=60s start_mount c
    start_instance one "$JOB_C" --items first --parallel 1 -- "${SLEEPER[@]}"
    wait_until output_equals first list_live_workers
    send_signal STOP one
    local round
    for round in {1..5}; do
        seq -f "$round-%g" 5000 >"$JOB_C/items"
        wait_until test -e "$JOB_C/instances/one/$round-5000"
    done
    write_lines "$JOB_C/items" last
    wait_until test -e "$JOB_C/instances/one/last"
    send_signal CONT one
    wait_until output_equals last list_live_workers
    assert_contains "$(<c/errors)" 'too far behind'
}

@test "work exits 125 when its mount is stopped, or its job is removed" {
    start_instance one "$JOB_B" --items x --grace 10m -- "$IGNORE_SIGTERM" lock one
    wait_until test -s lock
    stop_mount b
    assert_exit_status 125 one
    flock -n lock true
    assert_output '' ls "$JOB_A/instances"

    start_instance idle "$TEST_DIR/a/jobs/empty" -- true
    wait_until is_polling idle
    rm -r "$TEST_DIR/a/jobs/empty"
    assert_exit_status 125 idle removed
}

@test "a watchdog that is killed is replaced" {
    start_instance one "$JOB_A" --items x -- "$IGNORE_SIGTERM" lock one
    wait_until test -s lock
    get_watchdog_pid() { get_helper_pids one work-watchdog; }
    local first
    first=$(get_watchdog_pid)
    kill -KILL "$first"
    is_replaced() { get_watchdog_pid && not output_equals "$first" get_watchdog_pid; }
    wait_until is_replaced
    send_signal KILL one
    wait_until flock -n lock true
    wait_until output_equals '' ls "$JOB_B/instances"
}

@test "the inherited claim holds the shard when work and all its helper processes are killed" {
    start_instance one "$JOB_A" --items x -- sh -c 'sleep 600 & echo "child $!" >>started; wait'
    wait_until output_equals child list_live_workers
    start_instance two "$JOB_B" -- sh -c 'touch taken; exec sleep 600'
    send_signal STOP one
    pgrep -P "$(get_pid one)" | xargs kill -KILL
    send_signal KILL one
    wait_until grep -q $'^item x\tone\t.*draining' "$JOB_A/status"
    assert_fails test -e taken
    kill "$(get_worker_pid child)"
    wait_until test -e taken
}

@test "instances that are killed at any moment of their start leave nothing" {
    local delay
    mkdir "$JOB_A"
    for delay in {1..30}; do
        timeout -s KILL "${delay}e-3" coordfs work "$JOB_A" --items x,y -- "$IGNORE_SIGTERM" {} w ||
            true
    done 2>/dev/null
    wait_until output_equals '' ls "$JOB_B/instances"
    assert_no_overlap
}
