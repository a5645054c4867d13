#!/usr/bin/env bats
# Every way for a round to fail, and the state afterwards.

load ../helpers/barriers

# Spawns on-a and on-b, which block on `done` through the mounts a and b.
start_outcome_readers() {
    spawn on-a cat "$BARRIER_A/done"
    spawn on-b cat "$BARRIER_B/done"
    assert_blocked a on-a
    assert_blocked b on-b
}

# assert_outcome ERRNO TEXT: both readers fail with ERRNO, and the `reason` in `status` has TEXT.
assert_outcome() {
    assert_process_errno "$1" on-a
    assert_process_errno "$1" on-b
    assert_contains "$(get_status_field "$BARRIER_A" reason)" "$2"
    assert_contains "$(get_status_field "$BARRIER_B" reason)" "$2"
}

# assert_next_round_succeeds MEMBER_PATH...: these members complete round 2 with no prior clean-up.
assert_next_round_succeeds() {
    local member count=0
    for member; do spawn "again$((++count))" run_member "$member"; done
    while ((count > 0)); do assert_process_succeeds "again$((count--))" 2; done
    assert_status_field "$BARRIER_A" reason ''
}

run_member() {
    touch "$1" && cat "${1%/*}/ready" >/dev/null && finish_members "$1" && cat "${1%/*}/done"
}

@test "a member that is removed on its own mount breaks the round" {
    start_round "$BARRIER_A/one" "$BARRIER_B/faulted"
    start_outcome_readers
    rm "$BARRIER_B/faulted"
    assert_outcome EOWNERDEAD faulted
    assert_status_field "$BARRIER_A" phase broken
    assert_next_round_succeeds "$BARRIER_A/one" "$BARRIER_B/faulted"
}

@test "a member that is removed from another mount breaks the round" {
    start_round "$BARRIER_A/one" "$BARRIER_B/evicted"
    start_outcome_readers
    rm "$BARRIER_A/evicted"
    assert_outcome EOWNERDEAD evicted
    assert_next_round_succeeds "$BARRIER_A/one" "$BARRIER_B/evicted"
}

@test "a member that joins again breaks the round, and waits for the next" {
    start_round "$BARRIER_A/one" "$BARRIER_B/restarted"
    start_outcome_readers
    spawn restart touch "$BARRIER_B/restarted"
    assert_outcome EOWNERDEAD restarted
    assert_blocked b restart
    touch "$BARRIER_A/one"
    assert_process_succeeds restart
    assert_output "$(print_lines one restarted)" cat "$BARRIER_B/ready"
}

@test "a locked member that is killed breaks the round" {
    echo 2 >"$BARRIER_A/size"
    spawn_lock_holder faulted "$BARRIER_B/faulted"
    touch "$BARRIER_A/one"
    cat "$BARRIER_A/ready" "$BARRIER_B/ready"
    start_outcome_readers
    send_signal KILL faulted
    assert_outcome EOWNERDEAD faulted
    assert_next_round_succeeds "$BARRIER_A/one" "$BARRIER_B/faulted"
}

@test "a member on a killed mount breaks the round, and leaves nothing behind" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    start_round "$BARRIER_A/one" "$BARRIER_C/faulted"
    start_outcome_readers
    spawn reader cat "$BARRIER_C/done"
    assert_blocked c reader
    kill_mount c
    assert_process_errno ECONNABORTED reader
    assert_outcome EOWNERDEAD faulted
    assert_output one list_members "$BARRIER_B"
    start_mount c
    assert_next_round_succeeds "$BARRIER_A/one" "$BARRIER_C/faulted"
}

@test "unmounting breaks the round without waiting for the session to expire" {
    SESSION_TIMEOUT=60s start_mount c
    start_round "$BARRIER_A/one" "$BARRIER_C/faulted"
    start_outcome_readers
    fusermount3 -u "$TEST_DIR/c"
    assert_outcome EOWNERDEAD faulted
}

@test "a finished member's lost mount does not break the round" {
    start_mount c
    start_round "$BARRIER_A/one" "$BARRIER_C/early"
    finish_members "$BARRIER_C/early"
    stop_mount c
    finish_members "$BARRIER_A/one"
    assert_output 1 cat "$BARRIER_A/done"
    assert_next_round_succeeds "$BARRIER_A/one" "$BARRIER_B/early"
}

@test "a round with no live mount is found broken by the next mount that reads it" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    finish_members "$BARRIER_A/one"
    stop_mount a
    stop_mount b
    start_mount c
    assert_errno EOWNERDEAD cat "$BARRIER_C/done"
    assert_output '' list_members "$BARRIER_C"
    assert_not_contains "$(zk tree barriers)" two
}

@test "broken: ready, done and finishing fail, and a join blocks until all members have left" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two" "$BARRIER_B/faulted"
    finish_members "$BARRIER_A/one"
    rm "$BARRIER_B/faulted"
    assert_logged_error b EOWNERDEAD faulted cat "$BARRIER_B/done"
    assert_errno EOWNERDEAD cat "$BARRIER_A/ready"
    assert_errno EOWNERDEAD finish_members "$BARRIER_B/two"
    assert_status_field "$BARRIER_A" member $'one\tfinished\ta\ntwo\tunfinished\tb'
    spawn joiner touch "$BARRIER_A/three"
    assert_blocked a joiner
    rm "$BARRIER_B/two"
    assert_blocked a joiner
    rm "$BARRIER_B/one"
    assert_process_succeeds joiner
    assert_status_field "$BARRIER_B" phase gathering
    assert_contains "$(get_status_field "$BARRIER_B" reason)" faulted
}

@test "idle after a broken round: done still fails" {
    start_round "$BARRIER_A/one"
    rm "$BARRIER_A/one"
    wait_until status_field_equals "$BARRIER_B" phase idle
    assert_errno EOWNERDEAD cat "$BARRIER_A/done"
    assert_errno EOWNERDEAD cat "$BARRIER_B/done"
    assert_would_block "$BARRIER_B/ready"
}

@test "abort breaks a running round, with its reason" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    start_outcome_readers
    echo 'disk is full' >"$BARRIER_B/abort"
    assert_outcome ECANCELED 'disk is full'
    assert_errno ECANCELED finish_members "$BARRIER_A/one"
    assert_next_round_succeeds "$BARRIER_A/one" "$BARRIER_B/two"
}

@test "abort breaks a gathering round" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    spawn ready cat "$BARRIER_A/ready"
    assert_blocked a ready
    echo 'not tonight' >"$BARRIER_B/abort"
    assert_process_errno ECANCELED ready
    assert_errno ECANCELED cat "$BARRIER_A/done"
    assert_status_field "$BARRIER_B" phase broken
    assert_next_round_succeeds "$BARRIER_A/one" "$BARRIER_B/two"
}

@test "abort of a broken round keeps the first cause" {
    start_round "$BARRIER_A/one" "$BARRIER_B/faulted"
    rm "$BARRIER_B/faulted"
    echo 'me too' >"$BARRIER_A/abort" || true
    assert_errno EOWNERDEAD cat "$BARRIER_A/done"
    assert_contains "$(get_status_field "$BARRIER_A" reason)" faulted
}

@test "abort gives ESRCH when idle, and truncating it does nothing" {
    assert_logged_error a ESRCH abort write_lines "$BARRIER_A/abort" why
    start_round "$BARRIER_A/one"
    : >"$BARRIER_A/abort"
    assert_status_field "$BARRIER_B" phase running
}

@test "another mount's finished member cannot be removed, unless the round is broken" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two" "$BARRIER_B/three"
    finish_members "$BARRIER_A/one"
    assert_logged_error b EBUSY /barriers/x/one rm "$BARRIER_B/one"
    rm "$BARRIER_B/two"
    rm "$BARRIER_B/one"
    assert_output three list_members "$BARRIER_A"
}

@test "in the done phase, abort evicts only the members of the completed round" {
    complete_round "$BARRIER_A/finished-member" "$BARRIER_B/two"
    assert_errno EBUSY rm "$BARRIER_B/finished-member"
    touch "$BARRIER_B/two"
    spawn ready cat "$BARRIER_B/ready"
    assert_blocked b ready
    echo dismissed >"$BARRIER_B/abort"
    assert_output two list_members "$BARRIER_B"
    assert_blocked b ready
    touch "$BARRIER_B/three"
    assert_process_succeeds ready "$(print_lines three two)"
}

@test "a member that is lost while gathering only withdraws" {
    start_mount c
    echo 4 >"$BARRIER_A/size"
    touch "$BARRIER_A/one" "$BARRIER_C/unmounted"
    spawn_lock_holder killed "$BARRIER_B/killed"
    spawn ready cat "$BARRIER_A/ready"
    send_signal KILL killed
    stop_mount c
    wait_until output_equals one list_members "$BARRIER_A"
    assert_status_field "$BARRIER_A" phase gathering
    assert_blocked a ready
    touch "$BARRIER_B"/{x,y,z}
    assert_process_succeeds ready "$(print_lines one x y z)"
}

@test "an evicted member's mount gives ESTALE, not another round's success, until it rejoins" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/evicted"
    spawn ready cat "$BARRIER_A/ready"
    assert_blocked a ready
    rm "$BARRIER_B/evicted"
    assert_process_errno ESTALE ready
    complete_round "$BARRIER_B/one" "$BARRIER_B/two"
    assert_logged_error a ESTALE evicted cat "$BARRIER_A/done"
    assert_errno ESTALE cat "$BARRIER_A/ready"
    assert_status_field "$BARRIER_A" stale evicted
    touch "$BARRIER_A/evicted" "$BARRIER_B/one"
    rm "$BARRIER_B/two"
    assert_output "$(print_lines evicted one)" cat "$BARRIER_A/ready"
}

@test "an evicted member's mount stops giving ESTALE once the member is removed there" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/evicted"
    rm "$BARRIER_B/evicted"
    complete_round "$BARRIER_B/one" "$BARRIER_B/two"
    assert_errno ESTALE cat "$BARRIER_A/done"
    rm -f "$BARRIER_A/evicted"
    assert_output 1 cat "$BARRIER_A/done"
}

@test "a member evicted from a running round never reads a later round's success" {
    start_round "$BARRIER_A/evicted" "$BARRIER_B/one"
    rm "$BARRIER_B/evicted" "$BARRIER_B/one"
    complete_round "$BARRIER_B/one" "$BARRIER_B/two"
    assert_errno EOWNERDEAD cat "$BARRIER_A/done"
    assert_fails finish_members "$BARRIER_A/evicted"
}

@test "unlocking a member is leaving" {
    echo 1 >"$BARRIER_A/size"
    exec 9>"$BARRIER_A/one"
    flock 9
    cat "$BARRIER_A/ready"
    assert_fails flock -n "$BARRIER_A/one" true
    flock -u 9
    assert_errno EOWNERDEAD cat "$BARRIER_B/done"
    exec 9>&-
}

@test "a member that has joined can be locked through a read-only descriptor" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    spawn_lock_holder owner "$BARRIER_A/one" '<'
    assert_status_field "$BARRIER_B" phase running
    send_signal KILL owner
    assert_errno EOWNERDEAD cat "$BARRIER_B/done"
}

@test "a lock lasts while a child has inherited it" {
    echo 1 >"$BARRIER_A/size"
    exec 9>"$BARRIER_A/one"
    flock 9
    spawn child sleep 600
    exec 9>&-
    assert_output one cat "$BARRIER_B/ready"
    assert_would_block "$BARRIER_B/done"
    send_signal KILL child
    assert_errno EOWNERDEAD cat "$BARRIER_B/done"
}

@test "a lock belongs to the membership that it was taken on" {
    echo 1 >"$BARRIER_A/size"
    spawn_lock_holder old "$BARRIER_A/one"
    cat "$BARRIER_A/ready"
    finish_members "$BARRIER_A/one"
    cat "$BARRIER_A/done"
    start_round "$BARRIER_A/one"
    send_signal KILL old
    wait_for_exit old
    finish_members "$BARRIER_A/one"
    assert_output 2 cat "$BARRIER_B/done"
}

@test "a finished member whose lock is released leaves without breaking the round" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_B/two"
    spawn_lock_holder owner "$BARRIER_A/one"
    cat "$BARRIER_A/ready" "$BARRIER_B/ready"
    finish_members "$BARRIER_A/one"
    send_signal KILL owner
    wait_until output_equals two list_members "$BARRIER_B"
    finish_members "$BARRIER_B/two"
    assert_output 1 cat "$BARRIER_B/done"
}

@test "closing a member that was never locked is not leaving" {
    echo 1 >"$BARRIER_A/size"
    exec 9>"$BARRIER_A/one"
    exec 9>&-
    cat "$BARRIER_A/one" "$BARRIER_B/one"
    assert_output one list_members "$BARRIER_B"
    assert_status_field "$BARRIER_B" phase running
}
