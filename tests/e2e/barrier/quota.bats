#!/usr/bin/env bats
# Barriers and gates at a hard quota, and under an ACL that refuses their requests.
# shellcheck disable=SC2153

load ../helpers/barriers
load ../helpers/znodes

setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
    ZK_CONFIG=$'forceSync=no\nenforceQuota=true' zk_start 1
}

# exceed_quota count|bytes: sets a quota so far below the usage that no deletion satisfies it.
exceed_quota() {
    set_quota "$1" -1000000
}

raise_quota() {
    set_quota "$1" 1000000
}

# assert_all_can_end count|bytes
assert_all_can_end() {
    local name
    for name in left evicted aborted finished; do
        BARRIER_A=$TEST_DIR/a/barriers/$name BARRIER_B=$TEST_DIR/b/barriers/$name
        mkdir "$BARRIER_A"
        start_round "$BARRIER_A/one" "$BARRIER_B/two"
        spawn "$name" cat "$BARRIER_B/done"
    done
    spawn_lock_holder holder "$GATE_A/hold"
    spawn waiter cat "$GATE_B/ready"
    wait_for_pending_count b 5
    exceed_quota "$1"

    rm "$TEST_DIR/a/barriers/left/one"
    assert_process_errno EOWNERDEAD left
    rm "$TEST_DIR/b/barriers/evicted/one"
    assert_process_errno EOWNERDEAD evicted
    printf 'é%.0s' {1..200} >"$TEST_DIR/a/barriers/aborted/abort"
    assert_process_errno ECANCELED aborted
    assert_contains "$(get_status_field "$TEST_DIR/b/barriers/aborted" reason)" éé
    finish_members "$BARRIER_A/one" "$BARRIER_B/two"
    assert_process_succeeds finished 1
    send_signal KILL holder
    assert_process_errno EOWNERDEAD waiter

    rm -f "$TEST_DIR"/a/barriers/{evicted,aborted,finished}/one "$TEST_DIR"/b/barriers/*/two \
        "$GATE_A/hold"
    rmdir "$TEST_DIR"/a/barriers/* "$GATE_A"
    assert_output '' zk tree barriers
}

@test "breaking, finishing, leaving, unlocking and removing work at a count quota" {
    assert_all_can_end count
}

@test "breaking, finishing, leaving, unlocking and removing work past a byte quota" {
    assert_all_can_end bytes
}

@test "a join that a quota rejects affects no member, and rounds continue once it is raised" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    spawn waiter cat "$BARRIER_A/ready"
    exceed_quota count
    run ! touch "$BARRIER_A/two"
    assert_contains "$output" 'Input/output error'
    assert_contains "$(get_last_error a)" quota
    assert_blocked a waiter
    echo stop >"$BARRIER_B/abort"
    assert_process_errno ECANCELED waiter
    rm "$BARRIER_A/one"
    raise_quota count
    complete_round "$BARRIER_A/one" "$BARRIER_B/two"
    complete_round "$BARRIER_A/one" "$BARRIER_B/two"
    assert_output 3 cat "$BARRIER_B/done"
}

@test "a lost mount breaks its round at a quota" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    start_round "$BARRIER_A/one" "$BARRIER_C/two"
    exceed_quota count
    kill_mount c
    assert_errno EOWNERDEAD cat "$BARRIER_A/done"
    assert_output one list_members "$BARRIER_B"
}

@test "a start that a byte quota refused is written once the quota is raised" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    exceed_quota bytes
    touch "$BARRIER_B/two"
    spawn waiter cat "$BARRIER_A/ready"
    assert_blocked a waiter
    raise_quota bytes
    assert_process_succeeds waiter "$(print_lines one two)"
}

@test "a leave and an unlock that an ACL refused are delivered once it allows them" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    spawn_lock_holder holder "$GATE_A/hold"
    spawn member cat "$BARRIER_B/done"
    spawn waiter cat "$GATE_B/ready"
    assert_blocked b member waiter
    set_acl barriers/x rcda
    set_acl gates/g/hold rcda
    send_signal KILL holder
    assert_errno EACCES rm "$BARRIER_A/one"
    assert_blocked b member waiter
    set_acl barriers/x rwcda
    set_acl gates/g/hold rwcda
    assert_process_errno EOWNERDEAD member
    assert_process_errno EOWNERDEAD waiter
}
