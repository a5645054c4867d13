#!/usr/bin/env bats
# What large rounds cost, in bytes and commits.

load ../helpers/barriers

# get_total KEY: the sum of a counter over both mounts.
get_total() {
    echo $(($(get_status_field "$TEST_DIR/a" "$1") + $(get_status_field "$TEST_DIR/b" "$1")))
}

# assert_increase_at_most KEY LIMIT CMD...
assert_increase_at_most() {
    local before increase
    before=$(get_total "$1")
    "${@:3}"
    increase=$(($(get_total "$1") - before))
    ((increase <= $2)) || fail "$1 rose by $increase, and the limit is $2"
}

join_alternately() {
    local index
    for index in {1..50}; do
        touch "$BARRIER_A/a$index" "$BARRIER_B/b$index"
    done
}

# bats test_tags=large
@test "one long name does not make later joins read every name" {
    echo 10000 >"$BARRIER_A/size"
    touch "$BARRIER_A/$(printf 'n%.0s' {1..53})"
    seq 2100 | touch_all "$BARRIER_A"
    touch "$BARRIER_A/first" "$BARRIER_B/second"
    # One read of every name takes about 97 kB.
    assert_increase_at_most bytes_received $((100 * 4000)) join_alternately
    assert_output 2203 grep -c '^member' "$BARRIER_B/status"
}

assert_joins_are_rejected() {
    local index
    for index in {1..10}; do
        assert_logged_error a ENOSPC 512 touch "$BARRIER_A/too-long-a$index"
        assert_logged_error b ENOSPC 512 touch "$BARRIER_B/too-long-b$index"
    done
}

# bats test_tags=large
@test "a join past the limit on names is refused without a commit or a read of every name" {
    echo 10000 >"$BARRIER_A/size"
    seq -f 'n%0254g' 2056 | touch_all "$BARRIER_A"
    assert_joins_are_rejected
    assert_increase_at_most bytes_received $((20 * 10000)) assert_joins_are_rejected
    assert_increase_at_most transactions 0 assert_joins_are_rejected
    touch "$BARRIER_B/8-bytes."
    rm "$BARRIER_A/$(seq -f 'n%0254g' 1)"
    touch "$BARRIER_B/fits-after-a-withdrawal"
}

# assert_removal_is_linear SIZE PHASE: 400 members join, and the other mount removes them.
assert_removal_is_linear() {
    echo "$1" >"$BARRIER_A/size"
    seq 400 | touch_all "$BARRIER_A"
    wait_until status_field_equals "$BARRIER_B" phase "$2"
    assert_increase_at_most bytes_received $((400 * 10000)) rm "$BARRIER_B"/{1..400}
    wait_until status_field_equals "$BARRIER_A" phase idle
    wait_until output_equals 400 grep -c '^stale' "$BARRIER_A/status"
}

@test "removing a gathering round's members from another mount reads a bounded amount for each" {
    assert_removal_is_linear 401 gathering
}

@test "removing a running round's members from another mount reads a bounded amount for each" {
    assert_removal_is_linear 400 running
    assert_output "$(print_lines 'round 1' 'size 400' 'leader 1' 'leader_host a')" \
        cat "$BARRIER_B/.round"
}

# bats test_tags=large
@test "a long expect list is stored after a round of long names" {
    echo 2000 >"$BARRIER_A/size"
    seq -f 'n%0254g' 2000 >roster
    touch_all "$BARRIER_A" <roster
    cmp "$BARRIER_A/ready" roster
    stop_mount a
    wait_until status_field_equals "$BARRIER_B" phase idle
    seq -f 'm%0254g' 2001 >other-names
    cat other-names >"$BARRIER_B/expect"
    cmp "$BARRIER_B/expect" other-names
    assert_contains "$(<"$BARRIER_B/.round")" 'size 2000'
}
