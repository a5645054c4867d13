#!/usr/bin/env bats
# Each limit of barriers and gates: a call succeeds at the limit, and fails just above it.

load ../helpers/barriers

# repeat_character COUNT CHARACTER
repeat_character() {
    printf "%$1s" '' | tr ' ' "$2"
}

# The names total exactly 512 KiB.
print_names_at_limit() {
    seq -f 'n%0254g' 2056
    echo 8-bytes.
}

@test "a name has up to 255 bytes, whatever its encoding in ZooKeeper takes" {
    local name
    for name in "$(repeat_character 255 n)" "$(repeat_character 255 %)" "$(repeat_character 63 x |
        sed 's/x/🚀/g')abc"; do
        mkdir "$TEST_DIR/a/barriers/$name"
        echo 1 >"$TEST_DIR/a/barriers/$name/size"
        touch "$TEST_DIR/a/barriers/$name/$name" "$GATE_A/$name"
        assert_output "$name" cat "$TEST_DIR/b/barriers/$name/ready"
        assert_output "$name" list_members "$GATE_B"
        rm "$GATE_B/$name"
        assert_logged_error a ENAMETOOLONG 255 mkdir "$TEST_DIR/a/barriers/${name}x"
        assert_logged_error a ENAMETOOLONG 255 touch "$BARRIER_A/${name}x"
        assert_logged_error a ENAMETOOLONG 255 touch "$GATE_A/${name}x"
    done
}

@test "an abort reason has up to 4 KiB" {
    start_round "$BARRIER_A/one"
    repeat_character 4097 r >excess
    assert_logged_error a EFBIG 4 dd if=excess of="$BARRIER_A/abort" bs=8k
    assert_status_field "$BARRIER_B" phase running
    repeat_character 4096 r >full
    dd if=full of="$BARRIER_A/abort" bs=8k
    assert_contains "$(get_status_field "$BARRIER_B" reason)" "$(<full)"
}

@test "expect has up to 10,000 names, and 512 KiB of them" {
    seq 10000 >"$BARRIER_A/expect"
    assert_output 10000 cat "$BARRIER_A/size"
    seq 10001 >excess
    assert_logged_error a ENOSPC 10 cp excess "$BARRIER_A/expect"
    assert_output 10000 cat "$BARRIER_A/size"
    print_names_at_limit >"$BARRIER_A/expect"
    assert_output 2057 cat "$BARRIER_A/size"
    cat <(print_names_at_limit) <(echo x) >excess
    assert_logged_error a ENOSPC 512 cp excess "$BARRIER_A/expect"
    cmp "$BARRIER_B/expect" <(print_names_at_limit)
}

# bats test_tags=large
@test "a round has up to 10,000 members" {
    assert_fails write_lines "$BARRIER_A/size" 10001
    echo 10000 >"$BARRIER_A/size"
    seq 5000 | touch_all "$BARRIER_A"
    seq 5001 10000 | touch_all "$BARRIER_B"
    cmp "$BARRIER_A/ready" <(seq 10000)
    cmp "$BARRIER_B/ready" <(seq 10000)
    seq 5000 | touch_all "$BARRIER_A/finished"
    seq 5001 10000 | touch_all "$BARRIER_B/finished"
    assert_output 1 cat "$BARRIER_A/done"
    stop_mount b
    wait_until output_equals 5000 grep -c '^member' "$BARRIER_A/status"
}

# bats test_tags=large
@test "a round has up to 512 KiB of names, which are not stored in ephemeral paths" {
    echo 10000 >"$BARRIER_A/size"
    print_names_at_limit | touch_all "$BARRIER_A"
    assert_logged_error a ENOSPC 512 touch "$BARRIER_A/x"
    assert_logged_error b ENOSPC 512 touch "$BARRIER_B/x"
    assert_output 2057 grep -c '^member' "$BARRIER_B/status"
    # A server cannot restart after closing a session whose ephemeral paths pass about 2 MB.
    (($(zk_query dump | wc -c) < 65536))
}

# bats test_tags=large
@test "a round of the longest names that ZooKeeper has to escape starts, and breaks" {
    echo 2056 >"$BARRIER_A/size"
    seq -f "$(repeat_character 251 x | sed 's/x/%%/g')%04g" 2056 >roster
    touch_all "$BARRIER_A" <roster
    cmp <(sort "$BARRIER_B/ready") <(sort roster)
    stop_mount a
    assert_errno EOWNERDEAD cat "$BARRIER_B/done"
    wait_until output_equals '' list_members "$BARRIER_B"
    assert_status_field "$TEST_DIR/b" connections 1
}

# bats test_tags=large
@test "a gate has up to 10,000 holds" {
    seq 10000 | touch_all "$GATE_A"
    assert_logged_error a ENOSPC 10 touch "$GATE_A/excess"
    assert_logged_error b ENOSPC 10 touch "$GATE_B/excess"
    rm "$GATE_B/1"
    touch "$GATE_A/excess"
}

# bats test_tags=large
@test "a gate has up to 512 KiB of names" {
    print_names_at_limit | touch_all "$GATE_A"
    assert_logged_error a ENOSPC 512 touch "$GATE_A/x"
    assert_logged_error b ENOSPC 512 touch "$GATE_B/x"
    rm -r "$GATE_B"
}
