#!/usr/bin/env bats
# A member that requires a size joins only a round of that size.
# shellcheck disable=SC2154 # wait_for_exit sets $stderr.

load ../helpers/barriers

@test "run --size 3 beside run --size 1 never runs in a round of 1" {
    local attempt
    for attempt in {1..12}; do
        spawn three coordfs run "$BARRIER_A$attempt" --size 3 --timeout 100ms -- echo ran
        coordfs run "$BARRIER_B$attempt" --size 1 --timeout 100ms -- true 2>/dev/null || true
        wait_for_exit three
        assert_equal "$output" ''
        [[ $status == 124 || $stderr == *'cannot set the size'* ]] || fail "$status: $stderr"
    done
}

@test "a member whose size changed while its session was expired is in no later round" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    spawn three coordfs run "$BARRIER_C" --size 3 --name three -- echo ran
    wait_until output_equals three list_members "$BARRIER_A"
    expire_session c
    wait_until write_lines "$BARRIER_A/size" 2
    spawn two coordfs run "$BARRIER_A" --size 2 --name two -- echo ran
    wait_until output_equals two list_members "$BARRIER_A"
    proxy_control c pass
    wait_for_exit three
    assert_equal "$status:$output" 125:
    assert_contains "$stderr" 'the size is now 2'
    assert_status_field "$BARRIER_A" phase gathering
    coordfs run "$BARRIER_B" --size 2 -- true
    assert_process_succeeds two ran
}

@test "a member does not rejoin under another expect list" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    print_lines one two >"$BARRIER_C/expect"
    touch "$BARRIER_C/one"
    expire_session c
    wait_until status_field_equals "$BARRIER_A" phase idle
    print_lines one three >"$BARRIER_A/expect"
    touch "$BARRIER_A/three"
    proxy_control c pass
    wait_until status_field_equals "$BARRIER_C" stale one
    assert_status_field "$BARRIER_A" missing one
}

@test "run --size never erases expect" {
    print_lines a b c >"$BARRIER_A/expect"
    run coordfs run "$BARRIER_A" --size 1 -- echo ran
    assert_equal "$status" 125
    assert_contains "$output" 'expect has 3 names'
    assert_output "$(print_lines a b c)" cat "$BARRIER_B/expect"
    assert_output 3 cat "$BARRIER_B/size"
    assert_status_field "$BARRIER_B" round 0

    print_lines a >"$BARRIER_A/expect"
    assert_output ran coordfs run "$BARRIER_A" --size 1 --name a -- echo ran
    assert_output a cat "$BARRIER_B/expect"
}

@test ".with_size has a directory for each valid size, and no other" {
    local size
    for size in 0 10001 three; do assert_errno ENOENT touch "$BARRIER_A/.with_size/$size/one"; done
    touch "$BARRIER_A/.with_size/2/one"
    assert_output 2 cat "$BARRIER_B/size"
    assert_logged_error b EBUSY 'the size is 2' touch "$BARRIER_B/.with_size/1/two"
    assert_output one list_members "$BARRIER_B"
}

@test "run --name waits for the session of a host that has crashed" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_C/same"
    kill_mount c
    spawn same coordfs run "$BARRIER_A" --name same --timeout 12s -- echo ran
    wait_until output_equals $'same\tjoined\ta' get_status_field "$BARRIER_B" member
    coordfs run "$BARRIER_B" -- true
    assert_process_succeeds same ran
}

@test "run --name reports a name that is still in use at its timeout" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_B/same"
    run coordfs run "$BARRIER_A" --name same --timeout 1s -- echo ran
    assert_equal "$status" 125
    assert_contains "$output" 'the name same is in use'
}

@test ".round gives the number and size of the latest round that started" {
    complete_round "$BARRIER_A/one" "$BARRIER_B/two"
    rm "$BARRIER_A/one" "$BARRIER_B/two"
    echo 5 >"$BARRIER_A/size"
    assert_output "$(print_lines 'round 1' 'size 2' 'leader one' 'leader_host a')" \
        cat "$BARRIER_B/.round"
    touch "$BARRIER_A/three"
    echo 'no start' >"$BARRIER_A/abort"
    assert_output "$(print_lines 'round 1' 'size 2' 'leader one' 'leader_host a')" \
        cat "$BARRIER_B/.round"
}
