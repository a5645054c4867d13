#!/usr/bin/env bats
# The rule that lets versions share a root: a record keeps its unknown keys, and `requires FEATURE`
# makes a mount refuse that one object.

load format

UNKNOWN_LINE='future_key some value'

before_each() {
    start_mount m
}

# append_znode_line ZNODE LINE
append_znode_line() {
    local data
    data=$(zk get "$1")
    zk set "$1" "${data:+$data$'\n'}$2"$'\n'
}

# assert_rewrite_keeps_line ZNODE COMMAND...: COMMAND changes the record, in which the line stays.
assert_rewrite_keeps_line() {
    local before after
    before=$(zk get "$1")
    "${@:2}"
    wait_until not output_equals "$before" zk get "$1"
    after=$(zk get "$1")
    assert_output 1 grep -cxF "$UNKNOWN_LINE" <<<"$after"
}

# A mount need not notice a record that is changed by hand, so these tests mount again.
remount() {
    stop_mount m
    start_mount m
}

# get_job_data_path JOB_NAME
get_job_data_path() {
    echo "jobs/$1/$(zk ls "jobs/$1")"
}

# assert_upgrade_required COMMAND...
assert_upgrade_required() {
    run ! "$@"
    assert_contains "$output" 'Protocol not supported'
    assert_contains "$(get_last_error m)" 'upgrade coordfs'
}

@test "a barrier keeps an unknown key" {
    mkdir m/barriers/b
    append_znode_line barriers/b "$UNKNOWN_LINE"
    remount
    assert_rewrite_keeps_line barriers/b write_lines m/barriers/b/size 1
    touch m/barriers/b/a m/barriers/b/finished/a
    assert_output 1 cat m/barriers/b/done
    touch m/barriers/b/a
    assert_rewrite_keeps_line barriers/b write_lines m/barriers/b/abort stop
}

@test "a gate and a hold keep an unknown key" {
    mkdir m/gates/g
    touch m/gates/g/first
    rm m/gates/g/first
    append_znode_line gates/g "$UNKNOWN_LINE"
    remount
    assert_rewrite_keeps_line gates/g touch m/gates/g/hold
    append_znode_line gates/g/hold "$UNKNOWN_LINE"
    remount
    assert_rewrite_keeps_line gates/g/hold flock m/gates/g/hold true
}

@test "a job and a page of its marks keep an unknown key" {
    coordfs work m/jobs/j --items a --once -- true
    page=$(get_job_data_path j)/marks/0
    append_znode_line jobs/j "$UNKNOWN_LINE"
    append_znode_line "$page" "$UNKNOWN_LINE"
    remount
    assert_rewrite_keeps_line jobs/j write_lines m/jobs/j/items a b
    assert_rewrite_keeps_line jobs/j write_lines m/jobs/j/run next
    assert_rewrite_keeps_line "$page" coordfs work m/jobs/j --once -- true
}

@test "the leader keeps an unknown key in another mount's assignment" {
    mkdir m/jobs/j m/jobs/j/instances/leader
    write_lines m/jobs/j/items a
    cat m/jobs/j/ready
    start_mount other
    mkdir other/jobs/j/instances/follower
    assignments=$(get_job_data_path j)/assignments
    assignment=$assignments/$(zk ls "$assignments" | grep "^$(get_status_field other session)")
    append_znode_line "$assignment" "$UNKNOWN_LINE"
    assert_rewrite_keeps_line "$assignment" write_lines m/jobs/j/items a b
}

@test "an object that requires a feature is refused, even by rmdir, and no other is" {
    mkdir m/{barriers,gates,jobs}/{newer,plain}
    local directory
    for directory in barriers gates jobs; do
        append_znode_line "$directory/newer" 'requires teleport'
    done
    remount
    before=$(run_tree_command versions "$ZK_ROOT" | grep newer)
    assert_upgrade_required cat m/barriers/newer/size
    assert_upgrade_required touch m/barriers/newer/member
    assert_upgrade_required cat m/gates/newer/ready
    assert_upgrade_required touch m/gates/newer/hold
    assert_upgrade_required cat m/jobs/newer/items
    assert_upgrade_required mkdir m/jobs/newer/instances/one
    for directory in barriers gates jobs; do
        assert_upgrade_required rmdir "m/$directory/newer"
        assert_output $'newer\nplain' ls "m/$directory"
        rmdir "m/$directory/plain"
    done
    assert_output "$before" grep newer <(run_tree_command versions "$ZK_ROOT")
}

@test "a page of marks that requires a feature refuses its job" {
    coordfs work m/jobs/j --items a --once -- true
    append_znode_line "$(get_job_data_path j)/marks/0" 'requires teleport'
    remount
    assert_upgrade_required ls m/jobs/j/finished
    assert_upgrade_required rmdir m/jobs/j
}

@test "a root may have unknown keys, and one that requires a feature is refused" {
    append_znode_line . "$UNKNOWN_LINE"
    remount
    append_znode_line . 'requires teleport'
    assert_mount_fails 'requires a feature that this version lacks; upgrade coordfs' coordfs
}
