#!/usr/bin/env bats
# The mtime of objects and their files, which a clean-up by age relies on.

load ../helpers/jobs

get_mtime() {
    stat -c %.3Y "$1" | tr -d .
}

# is_mtime_at_least PATH MILLISECONDS
is_mtime_at_least() {
    (($(get_mtime "$1") >= $2))
}

# is_mtime_before PATH MILLISECONDS
is_mtime_before() {
    (($(get_mtime "$1") < $2))
}

# assert_updates_mtime PATH CMD...: the mtime of PATH is older than CMD before it, and not after.
assert_updates_mtime() {
    sleep "${INTERVAL_S:-0.01}"
    local start_ms
    start_ms=$(date +%s%3N)
    wait_until is_mtime_before "$1" "$start_ms"
    "${@:2}"
    wait_until is_mtime_at_least "$1" "$start_ms"
}

@test "find by age does not match an object that is newer than the mount" {
    sleep 0.05
    touch reference
    sleep 0.05
    mkdir a/jobs/new a/barriers/new a/gates/new
    assert_output b/jobs/j find b/{jobs,barriers,gates} -mindepth 1 -maxdepth 1 ! -newer reference
    assert_output b/jobs/j find b/{jobs,barriers,gates} -mindepth 1 -maxdepth 1 ! -cnewer reference
}

@test "every change of a job updates its mtime on another mount" {
    assert_updates_mtime "$JOB_B" set_items x y
    assert_updates_mtime "$JOB_B" join_instances "$JOB_A/instances/i"
    assert_updates_mtime "$JOB_B" write_lines "$JOB_A/instances/i/x" 1
    assert_updates_mtime "$JOB_B/checkpoints" write_lines "$JOB_A/instances/i/x" 2
    assert_updates_mtime "$JOB_B/checkpoints/x" write_lines "$JOB_A/instances/i/x" 3
    assert_updates_mtime "$JOB_B" mark_item finished "$JOB_A/instances/i/x"
    assert_updates_mtime "$JOB_B" mark_item failed "$JOB_A/instances/i/y"
    assert_updates_mtime "$JOB_B" wait_until rmdir "$JOB_A/instances/i"
    assert_updates_mtime "$JOB_B" rm "$JOB_A/failed/y"
    assert_updates_mtime "$JOB_B" rm "$JOB_A/checkpoints/x"
    assert_updates_mtime "$JOB_B" write_lines "$JOB_A/run" 2
    assert_updates_mtime "$JOB_B/items" set_items x z
}

@test "every change of a barrier or a gate updates its mtime on another mount" {
    mkdir a/barriers/x a/gates/g
    assert_updates_mtime b/barriers/x write_lines a/barriers/x/size 2
    assert_updates_mtime b/barriers/x touch a/barriers/x/one
    assert_updates_mtime b/barriers/x rm a/barriers/x/one
    assert_updates_mtime b/gates/g touch a/gates/g/one
    assert_updates_mtime b/gates/g touch a/gates/g/two
    # A mount updates a gate's mtime at most twice a second.
    INTERVAL_S=0.5 assert_updates_mtime b/gates/g rm a/gates/g/one
}

@test "a mount that starts later shows the same mtime" {
    set_items x
    start_mount c
    wait_until output_equals "$(get_mtime "$JOB_C")" get_mtime "$JOB_B"
}
