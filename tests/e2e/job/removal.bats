#!/usr/bin/env bats
# Removing a job: what a refused recursive removal keeps, and deletion in the background.

load ../helpers/jobs
load ../helpers/znodes

# Leaves x finished, y failed and z pending, with checkpoints for z and for a dropped item.
start_batch() {
    set_items x y z dropped
    join_instances "$JOB_A/instances/one"
    echo 1 >"$JOB_A/instances/one/z"
    echo 2 >"$JOB_A/instances/one/dropped"
    mark_item finished "$JOB_A/instances/one/x"
    mark_item failed "$JOB_A/instances/one/y"
    set_items x y z
}

assert_batch_is_intact() {
    assert_output x list_entries "$JOB_B/finished" &&
        assert_output y list_entries "$JOB_B/failed" &&
        assert_output 'dropped z' list_entries "$JOB_B/checkpoints" && assert_output $'x\ny\nz' \
        cat "$JOB_B/items" &&
        assert_output "${1:-one}" list_entries "$JOB_B/instances"
}

# remove_tree DIR FIRST: ignores errors, and visits the entry FIRST before the others.
remove_tree() {
    python3 -Sc 'import contextlib, os, shutil, sys
scandir = os.scandir
os.scandir = lambda path: contextlib.nullcontext(
    sorted(scandir(path), key=lambda entry: entry.name != sys.argv[2]))
shutil.rmtree(sys.argv[1], ignore_errors=True)' "$@"
}

# remove_with_threads DIR: one thread reads DIR, and another removes a mark below it.
remove_with_threads() {
    python3 -Sc 'import concurrent.futures, os, sys
with os.scandir(sys.argv[1]) as entries, concurrent.futures.ThreadPoolExecutor() as pool:
    next(entries)
    pool.submit(os.unlink, sys.argv[1] + "/failed/y").exception()' "$1"
}

# add_checkpoints COUNT_PER_BUCKET
add_checkpoints() {
    create_znodes "$(get_data_path)/checkpoints" 64 "$1"
}

# Removes the job through the mount c, whose slow link keeps the deletion from completing.
start_slow_removal() {
    add_checkpoints 400
    OLD_DATA_PATH=$(get_data_path)
    SESSION_TIMEOUT=4s start_proxied_mount c
    proxy_control c delay 30
    rmdir "$JOB_C"
    send_signal STOP c
    zk exists "$OLD_DATA_PATH"
}

@test "a refused recursive removal changes nothing, with any tool and on any mount" {
    start_batch
    join_instances "$JOB_A/instances/idle"
    local job
    for job in "$JOB_A" "$JOB_B"; do
        assert_fails rm -r "$job"
        assert_fails busybox rm -r "$job"
        assert_fails find "$job" -delete
        assert_fails python3 -Sc 'import shutil, sys; shutil.rmtree(sys.argv[1])' "$job"
        assert_fails rm -r "${job%/j}"
        remove_with_threads "$job"
        assert_fails xargs -0 rm < <(find "$job" ! -type d -print0)
        assert_batch_is_intact 'idle one'
    done
}

@test "a refused recursive removal changes nothing, in any directory order" {
    start_batch
    local first
    for first in failed checkpoints finished instances; do
        remove_tree "$JOB_A" "$first"
        assert_batch_is_intact
    done
    mark_item finished "$JOB_A/instances/one/z"
    remove_tree "$JOB_A" failed
    assert_output 'x z' list_entries "$JOB_B/finished"
    assert_output y list_entries "$JOB_B/failed"
    assert_output one list_entries "$JOB_B/instances"
}

@test "failed marks of a live batch can be removed by name, by glob and with their directory" {
    start_batch
    assert_removes_failed_mark() {
        "$@" && assert_output '' list_entries "$JOB_B/failed" && wait_until_balanced &&
            mark_item failed "$JOB_A/instances/one/y"
    }
    assert_removes_failed_mark rm "$JOB_B/failed/y"
    assert_removes_failed_mark rm -r "$JOB_B/failed"
    assert_removes_failed_mark find "$JOB_B/failed" -type f -delete
    assert_removes_failed_mark python3 -Sc 'import os, shutil, sys
job = os.open(sys.argv[1], os.O_RDONLY)
shutil.rmtree(sys.argv[1], ignore_errors=True)
os.unlink("failed/y", dir_fd=job)' "$JOB_B"
    rm "$JOB_B/checkpoints/dropped"
}

@test "rm -r removes a complete batch together with this mount's idle instance" {
    start_batch
    mark_item finished "$JOB_A/instances/one/z"
    rm -r "$JOB_A"
    assert_output '' zk ls jobs
}

@test "rmdir returns before a large job is deleted, and an idle mount completes the deletion" {
    start_slow_removal
    assert_output '' list_entries "$TEST_DIR/a/jobs"
    assert_fails test -e "$JOB_B"
    kill_mount c
    wait_until output_equals '' zk ls jobs
}

@test "a new job takes the name of one that is being deleted, and keeps its data" {
    start_slow_removal
    mkdir "$JOB_A"
    set_items x
    join_instances "$JOB_A/instances/one"
    echo 7 >"$JOB_A/instances/one/x"
    assert_output j list_entries "$TEST_DIR/b/jobs"
    assert_output x list_entries "$JOB_B/checkpoints"
    send_signal CONT c
    proxy_control c delay 0
    wait_until output_equals j zk ls jobs
    assert_fails zk exists "$OLD_DATA_PATH"
    assert_output 7 cat "$JOB_B/checkpoints/x"
    assert_output $'x\tone' cat "$JOB_B/ready"
}

@test "a mount that starts later completes the deletion of a corrupt job" {
    stop_mount a
    stop_mount b
    add_checkpoints 400
    zk set jobs/j garbage
    SESSION_TIMEOUT=2s start_proxied_mount c
    proxy_control c delay 30
    rmdir "$JOB_C"
    kill_mount c
    zk exists jobs/j
    start_mount a
    wait_until output_equals '' zk ls jobs
}

# bats test_tags=large
@test "100,000 checkpoints are deleted in a few hundred transactions" {
    add_checkpoints 1563
    local before
    before=$(get_status_field "$TEST_DIR/a" transactions)
    rmdir "$JOB_A"
    assert_output '' list_entries "$TEST_DIR/b/jobs"
    wait_until output_equals '' zk ls jobs
    (($(get_status_field "$TEST_DIR/a" transactions) - before < 500))
}

@test "a corrupt barrier with many znodes is deleted in a few transactions" {
    zk create barriers/corrupt garbage
    create_znodes "barriers/corrupt" 2 2000
    local before
    before=$(get_status_field "$TEST_DIR/a" transactions)
    rmdir "$TEST_DIR/a/barriers/corrupt"
    assert_output '' zk ls barriers
    (($(get_status_field "$TEST_DIR/a" transactions) - before < 50))
}
