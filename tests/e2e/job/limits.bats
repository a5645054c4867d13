#!/usr/bin/env bats
# Jobs at their limits.
# bats file_tags=large

load ../helpers/jobs

assert_peak_rss_under_64_mib() {
    local mount peak
    for mount; do
        peak=$(awk '$1 == "VmHWM:" { print $2 }' "/proc/$(get_pid "$mount")/status")
        ((peak < 64 * 1024)) || fail "$mount took $peak KiB" || return
    done
}

@test "100,000 items and 1,000 instances fit in 64 MiB a mount, and one more of either does not" {
    spawn on-a mkdir "$JOB_A"/instances/a{1..500}
    spawn on-b mkdir "$JOB_B"/instances/b{1..499}
    assert_process_succeeds on-a
    assert_process_succeeds on-b
    seq -f '/srv/archive/2027/file-%.0f.gz' 100000 >"$JOB_A/items"
    cat "$JOB_B/ready" >before
    join_instances "$JOB_B/instances/last"
    assert_equal "$(diff before "$JOB_A/ready" | grep -c '^>')" 100
    assert_equal "$(get_status_field "$JOB_A" instance | cut -f4 | uniq)" 100
    assert_equal "$(get_status_field "$JOB_B" item | grep -c 'idle$')" 100000
    assert_logged_error a ENOSPC '1000 instances' mkdir "$JOB_A/instances/excess"
    assert_logged_error a ENOSPC '100000 items' append_line "$JOB_A/items" excess
    assert_output 100000 get_progress_field "$JOB_B" items
    assert_peak_rss_under_64_mib a b
}

@test "concurrent joins on two mounts stop at exactly 1,000 instances" {
    mkdir "$JOB_A"/instances/{1..995}
    local i
    for i in {1..10}; do
        spawn "on-a$i" mkdir "$JOB_A/instances/a$i"
        spawn "on-b$i" mkdir "$JOB_B/instances/b$i"
    done
    for i in on-a{1..10} on-b{1..10}; do wait_for_exit "$i"; done
    assert_equal "$(cat on-a*.err on-b*.err | grep -c 'No space')" 15
    wait_until output_equals 1000 get_progress_field "$JOB_A" instances
}

@test "16 MiB of items can be listed, replaced and granted in 64 MiB a mount, and no more" {
    seq -f '%04096.0f' 4096 >full
    cp full "$JOB_A/items"
    join_instances "$JOB_B/instances/one"
    capture_events one "$JOB_B/instances/one"
    wait_until cmp full "$JOB_B/items"
    assert_logged_error a ENOSPC '16 MiB' append_line "$JOB_A/items" x
    seq -f '%0167.0f' 100000 >full
    cp full "$JOB_A/new"
    mv "$JOB_A/new" "$JOB_A/items"
    wait_until output_equals 104096 grep -c ^grant one.out
    assert_equal "$(wc -l <"$JOB_B/ready")" 100000
    assert_equal "$(get_status_field "$JOB_B" item | wc -l)" 100000
    assert_peak_rss_under_64_mib a b
}

@test "200 instances with the longest names, in a job with the longest name, join and leave" {
    SESSION_TIMEOUT=4s start_mount c
    local prefix job
    prefix=$(printf '🎉%.0s' {1..62})
    job=jobs/${prefix}1234567
    mkdir "$TEST_DIR/c/$job"
    seq 2000 >"$TEST_DIR/c/$job/items"
    (cd "$TEST_DIR/c/$job/instances" && mkdir "$prefix"-{100001..100200})
    wait_until_balanced "$TEST_DIR/b/$job"
    kill_mount c
    wait_until output_equals 0 get_progress_field "$TEST_DIR/b/$job" instances
    rmdir "$TEST_DIR/b/$job"
}

@test "many readers that never read their events cannot grow the mount without bound" {
    seq 100000 >"$JOB_A/items"
    join_instances "$JOB_A/instances/one"
    python3 -Sc 'import sys; [open(sys.argv[1]) for _ in range(200)]' "$JOB_A/instances/one/.events"
    assert_peak_rss_under_64_mib a
}

@test "the last of 100,000 items can be marked, and a new run is still one write" {
    seq 100000 >"$JOB_A/items"
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/100000"
    assert_output 100000 list_entries "$JOB_B/finished"
    local before
    before=$(get_status_field "$TEST_DIR/b" transactions)
    echo 2 >"$JOB_B/run"
    assert_output $((before + 1)) get_status_field "$TEST_DIR/b" transactions
    assert_output 100000 get_progress_field "$JOB_A" pending
}

@test "claims on more dropped items than the limit on tombstones still exclude others" {
    set_items {1..4100}
    join_instances "$JOB_A/instances/one"
    spawn claims python3 -S -c 'import fcntl, resource, signal, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
files = [open(f"{sys.argv[1]}/{item}") for item in range(1, 4101)]
for file in files:
    fcntl.flock(file, fcntl.LOCK_EX)
signal.pause()' "$JOB_A/instances/one"
    wait_until output_equals 4100 get_progress_field "$JOB_A" running
    touch "$JOB_A/instances/one/.drain"
    mkdir "$JOB_B/instances/two"
    set_items other
    set_items 4100
    wait_for_heartbeats a 1
    assert_output unassigned get_item_field "$JOB_B" 4100 4
    release_lock claims
    assert_output $'4100\ttwo' cat "$JOB_B/ready"
}

@test "eight batches that start together with one list of 15 MB all succeed" {
    seq -f '%04000.0f' 3750 >input
    local i
    has_read_list() {
        (($(awk '$1 == "rchar:" { print $2 }' "/proc/$(get_pid "$1")/io") > 15000000))
    }
    # All of them reach the mount at the same moment.
    send_signal STOP a
    for i in {1..8}; do
        spawn "work$i" coordfs work "$JOB_A" --items-from input --once --run 1 -- true
    done
    for i in {1..8}; do wait_until has_read_list "work$i"; done
    send_signal CONT a
    for i in {1..8}; do WAIT_TIMEOUT_S=120 assert_process_succeeds "work$i"; done
    assert_output 3750 get_progress_field "$JOB_A" finished
    wait_until output_equals 29 zk count "$(get_data_path)/list"
}
