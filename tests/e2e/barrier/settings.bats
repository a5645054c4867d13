#!/usr/bin/env bats
# size and expect, and with them the rules for one-value files and list files.

load ../helpers/barriers

@test "joining before size is set gives EINVAL" {
    assert_logged_error a EINVAL size touch "$BARRIER_A/one"
    assert_output '' list_members "$BARRIER_B"
    assert_status_field "$BARRIER_B" size 0
}

@test "the same size always succeeds, and another gives EBUSY while there are members" {
    echo 3 >"$BARRIER_A/size"
    echo 2 >"$BARRIER_B/size"
    assert_output 2 cat "$BARRIER_A/size"
    touch "$BARRIER_A/one"
    echo 2 >"$BARRIER_B/size"
    assert_logged_error b EBUSY size write_lines "$BARRIER_B/size" 3
    complete_round "$BARRIER_A/one" "$BARRIER_B/two"
    echo 2 >"$BARRIER_B/size"
    assert_errno EBUSY write_lines "$BARRIER_B/size" 1
    rm "$BARRIER_A/one" "$BARRIER_B/two"
    echo 1 >"$BARRIER_B/size"
    assert_output 1 cat "$BARRIER_A/size"
}

@test "a bad size gives a clear error and changes nothing" {
    echo 3 >"$BARRIER_A/size"
    local size
    for size in 0 -1 five 1.5 '2 3' 0x10 10001 99999999999999999999999; do
        assert_fails write_lines "$BARRIER_A/size" "$size"
        assert_contains "$(get_last_error a)" /barriers/x/size
        assert_contains "$(get_last_error a | tr -d ,)" 10000
        assert_output 3 cat "$BARRIER_B/size"
    done
}

@test "truncating size changes nothing" {
    echo 3 >"$BARRIER_A/size"
    : >"$BARRIER_A/size"
    truncate -s 0 "$BARRIER_A/size"
    touch "$BARRIER_A/size"
    assert_output 3 cat "$BARRIER_B/size"
}

@test "writes to a one-value file take effect immediately, and accumulate by offset" {
    exec 9>"$BARRIER_A/size"
    printf 1 >&9
    assert_output 1 cat "$BARRIER_B/size"
    printf '2\n' >&9
    assert_output 12 cat "$BARRIER_B/size"
    exec 9>&-
}

@test "an abort reason of several lines arrives whole, and on one status line" {
    start_round "$BARRIER_A/one"
    printf 'first\nphase done\n' >"$BARRIER_A/abort"
    assert_contains "$(get_status_field "$BARRIER_B" reason)" first
    assert_contains "$(get_status_field "$BARRIER_B" reason)" 'phase done'
    assert_status_field "$BARRIER_B" phase broken
}

@test "a value ignores CRLF, a BOM, blank lines, spaces and a missing newline" {
    local size=0 format
    for format in '%d\r\n' '\xef\xbb\xbf%d\n' '\n\n%d\n\n' '  %d \t\n' '%d'; do
        # shellcheck disable=SC2059
        printf "$format" "$((++size))" >"$BARRIER_A/size"
        assert_output "$size" cat "$BARRIER_B/size"
    done
}

@test "expect sets the size and the ranks, admits only its names, and shows who is missing" {
    print_lines zeta alpha mid >"$BARRIER_A/expect"
    assert_output 3 cat "$BARRIER_A/size"
    wait_until output_equals "$(print_lines zeta alpha mid)" cat "$BARRIER_B/expect"
    assert_logged_error b EPERM ': unlisted: that name is not in expect' touch "$BARRIER_B/unlisted"
    touch "$BARRIER_B/alpha"
    assert_output "$(print_lines mid zeta)" sort <(get_status_field "$BARRIER_A" missing)
    touch "$BARRIER_A/mid" "$BARRIER_A/zeta"
    assert_output "$(print_lines zeta alpha mid)" cat "$BARRIER_B/ready"
    assert_status_field "$BARRIER_A" missing ''
}

@test "expect cannot change under members, but every host may write the same list" {
    print_lines one two >"$BARRIER_A/expect"
    touch "$BARRIER_A/one"
    print_lines one two >"$BARRIER_B/expect"
    echo 2 >"$BARRIER_B/size"
    assert_output '' cat "$TEST_DIR/b/errors"
    print_lines one three >"$BARRIER_B/expect" || true
    assert_output "$(print_lines one two)" cat "$BARRIER_B/expect"
    assert_contains "$(get_last_error b)" /barriers/x/expect
    assert_logged_error b EBUSY 'the size is 2' write_lines "$BARRIER_B/size" 3
}

@test "another size clears expect, and the same size keeps it" {
    print_lines one two >"$BARRIER_A/expect"
    echo 2 >"$BARRIER_A/size"
    assert_output "$(print_lines one two)" cat "$BARRIER_B/expect"
    echo 1 >"$BARRIER_A/size"
    assert_output '' cat "$BARRIER_B/expect"
    touch "$BARRIER_B/unlisted"
}

@test "a list takes effect whole at its last close, and >> appends" {
    print_lines old >"$BARRIER_A/expect"
    exec 9>"$BARRIER_A/expect" 8>&9
    print_lines one two >&9
    exec 9>&-
    assert_output old cat "$BARRIER_A/expect"
    print_lines three >&8
    exec 8>&-
    assert_output "$(print_lines one two three)" cat "$BARRIER_A/expect"
    print_lines four >>"$BARRIER_A/expect"
    assert_output 4 cat "$BARRIER_A/size"
    print_lines five >>"$BARRIER_B/expect"
    assert_output "$(print_lines one two three four five)" cat "$BARRIER_B/expect"
}

@test "a list applies to the next call on its mount" {
    local size
    for size in {1..40}; do
        printf 'w%d\n' $(seq "$size") >"$BARRIER_A/expect"
        assert_equal "$(<"$BARRIER_A/size")" "$size"
    done
}

@test "an invalid line fails its write and discards the whole list" {
    print_lines old >"$BARRIER_A/expect"
    local name
    for name in ready .hidden a/b $'bell\a' "$(printf 'n%.0s' {1..256})"; do
        assert_fails write_lines "$BARRIER_A/expect" good "$name" also-good
        assert_contains "$(get_last_error a)" /barriers/x/expect
        assert_output old cat "$BARRIER_A/expect"
    done
}

@test "a list ignores CRLF, a BOM, blank lines, spaces, duplicates and a missing newline" {
    printf '\xef\xbb\xbfone\r\n\r\n  two words \r\none\n\nthree' >"$BARRIER_A/expect"
    assert_output "$(print_lines one 'two words' three)" cat "$BARRIER_A/expect"
    assert_output 3 cat "$BARRIER_A/size"
}

@test "cp writes a list, and touching one changes nothing" {
    print_lines one two >hosts
    cp hosts "$BARRIER_A/expect"
    touch "$BARRIER_A/expect"
    assert_output "$(print_lines one two)" cat "$BARRIER_A/expect"
}

@test "settings outlive every mount" {
    print_lines one two >"$BARRIER_A/expect"
    stop_mount a
    stop_mount b
    start_mount c
    assert_output "$(print_lines one two)" cat "$BARRIER_C/expect"
}
