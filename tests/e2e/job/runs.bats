#!/usr/bin/env bats
# Marks, `run` and `done`.

load ../helpers/jobs

# run_worker_loop INSTANCE_DIR LOG: claims each granted item, appends it to LOG, and marks it
# finished.
run_worker_loop() {
    local event file
    while IFS=$'\t' read -r event _ file _; do
        [[ $event == grant ]] || continue
        # shellcheck disable=SC2016
        flock "$1/$file" sh -c 'echo "$0" >>"$1" && touch "$2/$0"' "$file" "$2" \
            "${1%/instances/*}/finished" || true
    done <"$1/.events"
}

@test "a mark needs a live claim on this mount" {
    set_items x
    join_instances "$JOB_A/instances/one"
    assert_logged_error a ENOLCK 'flock' touch "$JOB_A/finished/x"
    assert_errno ENOLCK touch "$JOB_A/failed/unlisted"
    spawn_claim_holder worker "$JOB_A/instances/one/x"
    assert_errno ENOLCK touch "$JOB_B/finished/x"
    assert_output '' list_entries "$JOB_B/finished"
    busybox touch "$JOB_A/finished/x"
    assert_output x list_entries "$JOB_B/finished"
}

@test "a marked item has no owner, and status counts it" {
    set_items x y z
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    mark_item failed "$JOB_A/instances/one/y"
    assert_output z list_entries "$JOB_B/instances/one"
    assert_output z list_entries "$JOB_B/owners"
    assert_output $'z\tone' cat "$JOB_B/ready"
    assert_output x list_entries "$JOB_B/finished"
    assert_output y list_entries "$JOB_B/failed"
    assert_fails test -e "$JOB_A/instances/one/x"
    assert_fails test -e "$JOB_B/failed/x"
    assert_contains "$(get_status_field "$JOB_B" item)" $'x\t-\t-\tfinished\ny\t-\t-\tfailed'
    local key
    for key in pending finished failed; do assert_output 1 get_progress_field "$JOB_B" "$key"; done
    wait_until output_equals 'grant:x grant:y grant:z claim:x revoke:x claim:y revoke:y' \
        get_events one
    mark_item finished "$JOB_A/instances/one/z"
    assert_equal "$(wc -c <"$JOB_B/ready")" 1
}

@test "done waits for a list and for every mark, and prints the run" {
    spawn early cat "$JOB_B/done"
    assert_blocked b early
    set_items x y
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    assert_blocked b early
    assert_would_block "$JOB_A/done"
    mark_item finished "$JOB_A/instances/one/y"
    assert_process_succeeds early 1
    assert_output 1 cat "$JOB_A/done"
}

@test "an empty list is done, and so is one whose last pending item is dropped" {
    : >"$JOB_A/items"
    assert_output 1 cat "$JOB_A/done"
    set_items x y
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    spawn waiter cat "$JOB_B/done"
    assert_blocked b waiter
    set_items x
    assert_process_succeeds waiter 1
}

@test "a failed item fails done, once all are marked, and removing its mark makes it pending" {
    set_items x y
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    mark_item failed "$JOB_A/instances/one/x"
    spawn waiter cat "$JOB_B/done"
    assert_blocked b waiter
    mark_item finished "$JOB_A/instances/one/y"
    assert_process_errno EREMOTEIO waiter
    rm "$JOB_B/failed/x"
    assert_output $'x\tone' cat "$JOB_A/ready"
    mark_item finished "$JOB_A/instances/one/x"
    assert_output 1 cat "$JOB_B/done"
    assert_equal "$(get_tokens one x | sort -nu | wc -l)" 2
}

@test "a finished mark can be removed only while the job has no instances" {
    set_items x y
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    assert_logged_error b EBUSY 'has instances' rm "$JOB_B/finished/x"
    rmdir "$JOB_A/instances/one"
    assert_output x list_entries "$JOB_B/finished"
    rm "$JOB_B/finished/x"
    assert_output 2 get_progress_field "$JOB_A" pending
}

@test "rewriting items keeps the marks of those that stay, and clears the others'" {
    set_items x y z
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    mark_item failed "$JOB_A/instances/one/y"
    set_items new z x
    assert_output x list_entries "$JOB_B/finished"
    assert_output '' list_entries "$JOB_B/failed"
    set_items new
    set_items x y new z
    assert_output 4 get_progress_field "$JOB_B" pending
    wait_until_balanced
    mark_item finished "$JOB_A/instances/one/z"
    assert_output z list_entries "$JOB_B/finished"
}

@test "marking an item that was dropped under its claim succeeds, and stores nothing" {
    set_items x
    join_instances "$JOB_A/instances/one"
    spawn_claim_holder worker "$JOB_A/instances/one/x"
    set_items y
    set_items y x
    touch "$JOB_A/finished/x"
    assert_output '' list_entries "$JOB_B/finished"
}

@test "a greater run makes every item pending, an equal one nothing, and a smaller one fails" {
    set_items x
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    echo 1 >"$JOB_B/run"
    assert_output x list_entries "$JOB_A/finished"
    printf '\xef\xbb\xbf 2027010413\r\n' >"$JOB_B/run"
    assert_output 2027010413 cat "$JOB_A/run"
    assert_output '' list_entries "$JOB_A/finished"
    assert_output $'x\tone' cat "$JOB_A/ready"
    assert_logged_error a ERANGE 'only rise' write_lines "$JOB_A/run" 5
    assert_errno ERANGE write_lines "$JOB_A/run" 0
    assert_logged_error a EINVAL 'whole number' write_lines "$JOB_A/run" -1
    assert_errno EINVAL write_lines "$JOB_A/run" soon
    assert_logged_error a ERANGE 'limit' write_lines "$JOB_A/run" 9223372036854775808
    write_lines "$JOB_A/run" 9223372036854775807
    mark_item finished "$JOB_A/instances/one/x"
    assert_output 9223372036854775807 cat "$JOB_B/done"
}

@test "a claimed item is marked for the run of its claim, catches up once, and blocks no other" {
    set_items slow quick
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    spawn_claim_holder worker "$JOB_A/instances/one/slow"
    spawn first cat "$JOB_B/done"
    assert_blocked b first
    echo 2 >"$JOB_A/run"
    echo 3 >"$JOB_A/run"
    mark_item finished "$JOB_A/instances/one/quick"
    assert_blocked b first
    touch "$JOB_A/finished/slow"
    assert_process_succeeds first 1
    assert_output quick list_entries "$JOB_B/finished"
    release_lock worker
    mark_item finished "$JOB_A/instances/one/slow"
    assert_output 3 cat "$JOB_B/done"
    wait_until output_equals $'slow\t1\nquick\t3\nslow\t3' eval 'grep ^claim one.out | cut -f3,4'
    assert_equal "$(get_tokens one slow | sort -nu | wc -l)" 2
}

@test "a handle on done stays with its run, however late it is read" {
    set_items x
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    exec 9<"$JOB_B/done"
    echo 2 >"$JOB_A/run"
    assert_output 1 cat <&9
    exec 9<&-
}

@test "a late instance takes unclaimed items, and interrupts no claimed one" {
    set_items {1..9}
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/1"
    spawn_claim_holder eight "$JOB_A/instances/one/8"
    spawn_claim_holder nine "$JOB_A/instances/one/9"
    capture_events one "$JOB_A/instances/one"
    mkdir "$JOB_B/instances/two"
    wait_until output_equals '5 6 7' list_entries "$JOB_B/instances/two"
    wait_until_balanced
    assert_output '2 3 4 8 9' list_entries "$JOB_B/instances/one"
    assert_fails grep -E '^revoke.*[89]$' one.out
}

@test "instances that never claim block no item, and each item runs once" {
    set_items {1..60}
    join_instances "$JOB_A/instances/idle" "$JOB_B"/instances/{worker,subscriber}
    capture_events subscriber "$JOB_B/instances/subscriber"
    spawn worker run_worker_loop "$JOB_B/instances/worker" "$TEST_DIR/log"
    assert_output 1 cat "$JOB_A/done"
    assert_output "$(seq 60)" sort -n log
}

@test "instances that never claim block no item when they own every item" {
    set_items x y
    join_instances "$JOB_A/instances/idle" "$JOB_B/instances/subscriber"
    capture_events subscriber "$JOB_B/instances/subscriber"
    join_instances "$JOB_B/instances/worker"
    spawn worker run_worker_loop "$JOB_B/instances/worker" "$TEST_DIR/log"
    spawn waiter cat "$JOB_B/done"
    assert_process_succeeds waiter 1
    assert_output $'x\ny' sort log
}

@test "an instance that stops claiming blocks no item of a later run that has no waiter" {
    set_items x
    join_instances "$JOB_A/instances/inactive"
    mark_item finished "$JOB_A/instances/inactive/x"
    join_instances "$JOB_B/instances/worker"
    spawn worker run_worker_loop "$JOB_B/instances/worker" "$TEST_DIR/log"
    echo 2 >"$JOB_A/run"
    wait_until output_equals x list_entries "$JOB_A/finished"
    assert_output x cat log
}

@test "before a run's first mark, a standby steals no claimed item, and none outside a batch" {
    set_items x
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    join_instances "$JOB_B/instances/standby"
    capture_events standby "$JOB_B/instances/standby"
    wait_for_heartbeats a 3
    flock "$JOB_A/instances/one/x" true
    spawn waiter cat "$JOB_B/done"
    wait_for_pending_count b 2
    wait_for_heartbeats a 3
    assert_output $'x\tone' cat "$JOB_B/ready"
    assert_output 'grant:x claim:x' get_events one
}

@test "an instance whose item was stolen before its worker started requests work again" {
    set_items x y
    join_instances "$JOB_A/instances/slow"
    mark_item finished "$JOB_A/instances/slow/x"
    rmdir "$JOB_A/instances/slow"
    join_instances "$JOB_A/instances/late"
    mkdir "$JOB_B/instances/idle"
    wait_until output_equals y list_entries "$JOB_B/instances/idle"
    spawn worker run_worker_loop "$JOB_A/instances/late" "$TEST_DIR/log"
    wait_until output_equals 'x y' list_entries "$JOB_B/finished"
}

@test "an item that no instance claims stops moving, and causes no requests" {
    set_items x y
    join_instances "$JOB_A/instances/one" "$JOB_B/instances/two"
    mark_item finished "$JOB_A/instances/one/$(list_entries "$JOB_A/instances/one")"
    wait_until output_equals '' list_entries "$JOB_A/instances/two"
    wait_until_balanced
    wait_for_heartbeats a 1
    local before
    before=$(count_requests a b)
    wait_for_heartbeats a 2
    assert_output "$before" count_requests a b
}

@test "a lost instance's pending items go to the others, and its marks stay" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    set_items {1..6}
    join_instances "$JOB_C/instances/faulted"
    mark_item finished "$JOB_C/instances/faulted/1"
    spawn_claim_holder busy "$JOB_C/instances/faulted/2"
    kill_mount c
    mkdir "$JOB_A/instances/successor"
    spawn successor run_worker_loop "$JOB_A/instances/successor" "$TEST_DIR/log"
    assert_output 1 cat "$JOB_B/done"
    assert_output "$(seq 2 6)" sort -n log
}

@test "a mark is stored once, whichever request or reply is lost" {
    start_proxied_mount c
    set_items {1..4}
    join_instances "$JOB_C/instances/one"
    local item=0 fault
    for fault in drop-reply drop-request drop-reply drop-request; do
        spawn_claim_holder worker "$JOB_C/instances/one/$((++item))"
        proxy_control c "$fault"
        touch "$JOB_C/finished/$item"
        assert_output "$item" get_progress_field "$JOB_B" finished
        release_lock worker
        rm worker.out
    done
}

@test "runs leave no znodes behind, and a new one is one write" {
    set_items {1..300}
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/300"
    local count run before
    count=$(zk count jobs)
    for run in {2..6}; do
        echo "$run" >"$JOB_A/run"
        mark_item finished "$JOB_A/instances/one/$((run * 50))"
    done
    assert_output "$count" zk count jobs
    rmdir "$JOB_A/instances/one"
    before=$(get_status_field "$TEST_DIR/b" transactions)
    echo 7 >"$JOB_B/run"
    assert_output $((before + 1)) get_status_field "$TEST_DIR/b" transactions
    set_items 1
    assert_output 1 zk count "$(get_data_path)/marks"
}

@test "next adds one to run, once for each write" {
    set_items x
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    write_lines "$JOB_B/run" next ''
    assert_output 2 cat "$JOB_A/run"
    assert_output '' list_entries "$JOB_A/finished"
    spawn from-a write_lines "$JOB_A/run" next
    spawn from-b write_lines "$JOB_B/run" next
    assert_process_succeeds from-a
    assert_process_succeeds from-b
    assert_output 4 cat "$JOB_A/run"
    python3 -Sc 'import os, sys
run = os.open(sys.argv[1], os.O_WRONLY)
for _ in range(2):
    os.pwrite(run, b"next", 0)' "$JOB_A/run"
    assert_output 6 cat "$JOB_B/run"
    write_lines "$JOB_A/run" 9223372036854775807
    assert_logged_error a ERANGE 'reset' write_lines "$JOB_A/run" next
}

@test "reset sets any run and clears the marks, unless an item is claimed" {
    set_items x y z
    write_lines "$JOB_A/run" 100
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/x"
    mark_item failed "$JOB_A/instances/one/y"
    spawn_claim_holder worker "$JOB_A/instances/one/z"
    assert_logged_error b EBUSY 'claimed' write_lines "$JOB_B/run" 'reset 5'
    assert_logged_error a EBUSY 'claimed' write_lines "$JOB_A/run" 'reset 5'
    assert_errno EINVAL write_lines "$JOB_A/run" 'reset 0'
    assert_output 100 cat "$JOB_B/run"
    release_lock worker
    spawn waiter cat "$JOB_A/done"
    assert_blocked a waiter
    write_lines "$JOB_B/run" 'reset 5'
    assert_process_errno ESTALE waiter
    assert_output 5 cat "$JOB_A/run"
    assert_output 3 get_progress_field "$JOB_A" pending
    wait_until output_equals 'x y z' list_entries "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/y"
    assert_output y list_entries "$JOB_B/finished"
    write_lines "$JOB_A/run" 'reset 5'
    assert_output '' list_entries "$JOB_B/finished"
}
