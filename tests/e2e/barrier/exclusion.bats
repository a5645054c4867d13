#!/usr/bin/env bats
# A lock on a member or a hold, and an exclusive creation, succeed on one mount only.
# shellcheck disable=SC2016

load ../helpers/barriers

# spawn_locker NAME FILE: opens FILE immediately, and locks it when $TEST_DIR/go exists.
spawn_locker() {
    spawn "$1" bash -c 'exec 9<"$0" && : >opened && until [[ -e go ]]; do sleep .01; done &&
        flock 9 && echo locked && exec sleep 600' "$2"
    wait_until test -e opened
}

@test "a mount that resumes after its session has expired grants no lock on a member" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_C/one"
    spawn_locker late "$BARRIER_C/one"
    send_signal STOP c
    touch go
    wait_until status_field_equals "$BARRIER_A" phase idle
    spawn_lock_holder successor "$BARRIER_A/one"
    send_signal CONT c
    assert_process_errno ESTALE late
}

@test "a member's lock waits through an outage, and is granted once the member has rejoined" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_C/one"
    spawn_locker locker "$BARRIER_C/one"
    expire_session c
    touch go
    wait_for_pending_count c 1
    proxy_control c pass
    wait_until output_equals locked cat locker.out
    assert_output one list_members "$BARRIER_A"
    send_signal KILL locker
    wait_until output_equals '' list_members "$BARRIER_A"
}

is_hold_in_state() {
    text_contains "$(get_status_field "$GATE_A" hold)" "$1"
}

# A resumed daemon reads replies that are as late as these. A round trip of 25% of the session
# timeout keeps the connection, but is too long for a heartbeat to confirm a lease.
@test "a lock on a hold is not granted on late replies, only under a valid lease" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    touch "$GATE_A/hold"
    spawn_locker locker "$GATE_C/hold"
    proxy_control c delay 250
    touch go
    wait_until is_hold_in_state locked
    # The replies that confirm the write arrive within 1.25 s.
    sleep 2
    assert_output '' cat locker.out
    proxy_control c delay 0
    wait_until output_equals locked cat locker.out
}

create_exclusively() {
    set -C
    : >"$1"
}

@test "an exclusive creation of a hold recognises its own write after a lost reply" {
    start_proxied_mount c
    ls "$GATE_C" >/dev/null
    proxy_control c drop-reply
    (create_exclusively "$GATE_C/hold")
    assert_output 1 proxy_control c drops
    assert_output c cat "$GATE_A/hold"
}

@test "an exclusive creation whose request was lost does not claim another mount's hold" {
    start_proxied_mount c
    ls "$GATE_C" >/dev/null
    proxy_control c delay 200
    proxy_control c drop-request
    spawn late create_exclusively "$GATE_C/hold"
    wait_until output_equals 1 proxy_control c drops
    proxy_control c cut
    (create_exclusively "$GATE_A/hold")
    proxy_control c delay 0
    proxy_control c pass
    wait_for_exit late
    ((status != 0))
    assert_output a cat "$GATE_C/hold"
}
