#!/usr/bin/env bats
# Jobs when mounts are disconnected, frozen, killed or stopped, and when znodes are corrupt.

load ../helpers/jobs

# The instance `faulted` on mount c owns the item x, which the process `worker` has claimed. The
# instance `successor` is on mount a.
start_faulted_worker() {
    SESSION_TIMEOUT=2s start_proxied_mount c
    set_items x
    join_instances "$JOB_C/instances/faulted"
    join_instances "$JOB_A/instances/successor"
    capture_events faulted "$JOB_C/instances/faulted"
    spawn_claim_holder worker "$JOB_C/instances/faulted/x"
}

@test "a partitioned mount sends lost before its shard moves, and then rejects its worker" {
    start_faulted_worker
    exec 9>"$JOB_C/instances/faulted/x"
    proxy_control c blackhole
    assert_grant_follows_deadline faulted
    assert_logged_error c ESTALE 'cannot prove' try_claim "$JOB_C/instances/faulted/x"
    wait_until output_equals 'grant:x claim:x lost:x' get_events faulted
    assert_errno ESTALE write_to_fd 9 stale
    assert_errno ENOLCK touch "$JOB_C/finished/x"
    echo fresh >"$JOB_A/instances/successor/x"
    proxy_control c pass
    wait_until output_equals 'faulted successor' list_entries "$JOB_B/instances"
    assert_errno ESTALE write_to_fd 9 stale
    exec 9>&-
    assert_output $'x\tsuccessor' cat "$JOB_C/ready"
    assert_output fresh cat "$JOB_C/checkpoints/x"
}

@test "a frozen mount's deadline passes before its shard moves, and it sends lost on resuming" {
    start_faulted_worker
    send_signal STOP c
    assert_grant_follows_deadline faulted
    send_signal CONT c
    wait_until output_equals 'grant:x claim:x lost:x' get_events faulted
    rmdir "$JOB_A/instances/successor"
    wait_until output_equals 'grant:x claim:x lost:x grant:x' get_events faulted
    get_tokens faulted x | sort -cnu
    assert_errno ESTALE write_lines "$JOB_C/instances/faulted/x" 'from the old worker'
    assert_errno EAGAIN try_claim "$JOB_C/instances/faulted/x"
    release_lock worker
    flock "$JOB_C/instances/faulted/x" true
}

@test "a mount that resumes after its session has expired grants no claim and no .lock" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    set_items x
    join_instances "$JOB_C/instances/faulted"
    exec 8<"$JOB_C/instances/faulted/x" 9<"$JOB_C/instances/faulted/.lock"
    flock 8
    send_signal STOP c
    proxy_control c cut
    wait_until mkdir "$JOB_A/instances/faulted"
    spawn_lock_holder successor "$JOB_A/instances/faulted/.lock"
    spawn claimer sh -c 'flock -n 6' 6<&8
    spawn locker sh -c 'flock 7' 7<&9
    send_signal CONT c
    wait_for_exit claimer
    ((status != 0))
    proxy_control c pass
    assert_process_errno ESTALE locker
    exec 8<&- 9<&-
}

@test "a lock of an instance waits for the lease, and is granted when the instance is back" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    set_items x
    join_instances "$JOB_C/instances/one"
    exec 9<"$JOB_C/instances/one/.lock"
    expire_session c
    spawn locker sh -c 'flock 7' 7<&9
    wait_for_pending_count c 1
    proxy_control c pass
    assert_process_succeeds locker
    exec 9<&-
}

# Spawns `writer`, which stores a list through mount c, and waits until it has stored a chunk.
start_slow_upload() {
    set_items x
    SESSION_TIMEOUT=2s start_proxied_mount c
    CHUNKS=$(get_data_path)/list
    assert_output 1 get_progress_field "$JOB_B" items
    seq -f '%01000.0f' 15000 >"$JOB_C/new"
    proxy_control c delay 100
    spawn writer mv "$JOB_C/new" "$JOB_C/items"
    wait_until not output_equals 1 zk count "$CHUNKS"
}

@test "an upload that is interrupted leaves no chunk" {
    start_slow_upload
    send_signal TERM writer
    wait_for_exit writer
    wait_until output_equals 1 zk count "$CHUNKS"
    assert_output x cat "$JOB_B/items"
}

@test "the chunks of a killed mount's upload are deleted by the next use of the job" {
    start_slow_upload
    kill_mount c
    wait_until output_equals 2 zk count sessions
    assert_output 1 get_progress_field "$JOB_B" items
    assert_output 1 zk count "$CHUNKS"
}

@test "a killed mount owns its shards until its session expires, and then leaves nothing" {
    start_faulted_worker
    local count
    count=$(zk count jobs)
    kill_mount c
    assert_grant_follows_deadline faulted
    assert_output successor list_entries "$JOB_B/instances"
    assert_output $((count - 3)) zk count jobs
}

@test "a shard moves when its owner's link drops only replies" {
    start_faulted_worker
    proxy_control c blackhole down
    assert_grant_follows_deadline faulted
    wait_until output_equals 'grant:x claim:x lost:x' get_events faulted
}

@test "a short outage loses nothing, and claims, releases and leaving work during it" {
    SESSION_TIMEOUT=30s start_proxied_mount c
    set_items x y
    join_instances "$JOB_C"/instances/{one,two}
    capture_events one "$JOB_C/instances/one"
    proxy_control c cut
    wait_until not is_connected c
    flock "$JOB_C/instances/one/x" true
    rmdir "$JOB_C/instances/two"
    spawn checkpoint write_lines "$JOB_C/instances/one/x" 7
    wait_for_pending_count c 2
    proxy_control c pass
    assert_process_succeeds checkpoint
    wait_until output_equals 'grant:x claim:x grant:y' get_events one
    assert_output 7 cat "$JOB_B/checkpoints/x"
}

@test "a mount that outlives its session joins its instances again, as they were" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    set_items x y
    join_instances "$JOB_C"/instances/{one,two,three}
    touch "$JOB_C/instances/two/.drain"
    expire_session c
    mkdir "$JOB_A/instances/three"
    proxy_control c pass
    list_instances() { get_status_field "$JOB_B" instance | cut -f1-3; }
    wait_until output_equals $'one\tactive\tc\nthree\tactive\ta\ntwo\tdraining\tc' list_instances
    wait_until_balanced
    assert_output '0 1 1' get_shard_counts
    wait_until grep -q 'has taken its name' c.log
}

@test "an instance whose job was removed during an outage ends with EIDRM" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    set_items x
    join_instances "$JOB_C/instances/one"
    capture_events one "$JOB_C/instances/one"
    expire_session c
    rmdir "$JOB_A"
    mkdir "$JOB_A"
    proxy_control c pass
    wait_for_exit one
    assert_contains "$(<one.err)" "$(get_error_text EIDRM)"
    assert_output '' list_entries "$JOB_C/instances"
}

@test "a join that fails in an outage never counts, and one whose reply is lost counts once" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    set_items x
    proxy_control c drop-reply 1
    join_instances "$JOB_C/instances/one"
    proxy_control c cut
    assert_errno EHOSTUNREACH mkdir "$JOB_C/instances/two"
    proxy_control c pass
    wait_until output_equals $'x\tone' cat "$JOB_C/ready"
    assert_output one zk ls "$(get_data_path)/names"
}

@test "SIGTERM sends lost, and hands the shard over as soon as it is released" {
    SESSION_TIMEOUT=60s start_mount c
    set_items x
    join_instances "$JOB_C/instances/faulted"
    join_instances "$JOB_A/instances/successor"
    capture_events faulted "$JOB_C/instances/faulted"
    spawn_claim_holder worker "$JOB_C/instances/faulted/x"
    send_signal TERM c
    wait_until output_equals 'grant:x claim:x lost:x' get_events faulted
    assert_output faulted get_owner x
    release_lock worker
    assert_output $'x\tsuccessor' timeout 30 cat "$JOB_A/ready"
}

@test "a mount that exits under a claim leaves its session to expire" {
    start_faulted_worker
    stop_mount c
    assert_grant_follows_deadline faulted
}

@test "the znodes of 500 instances, half of them on killed mounts, are deleted" {
    set_items {1..100}
    local count round
    count=$(zk count jobs)
    for round in 1 2; do
        SESSION_TIMEOUT=1s start_mount c
        mkdir "$JOB_C/instances/killed-$round-"{1..125}
        join_instances "$JOB_A/instances/left-$round-"{1..125}
        kill_mount c
        rmdir "$JOB_A"/instances/left-*
    done
    wait_until output_equals '' list_entries "$JOB_B/instances"
    assert_output "$count" zk count jobs
}

@test "no znode of a job is ephemeral" {
    set_items x
    join_instances "$JOB_A"/instances/i{1..5}
    assert_not_contains "$(zk_query dump)" /jobs/
}

@test "a corrupt znode of any kind is an error for its own job alone, which rmdir removes" {
    mkdir "$TEST_DIR/a/jobs/valid"
    JOB_A=$TEST_DIR/a/jobs/valid set_items x
    join_instances "$TEST_DIR/a/jobs/valid/instances/one"
    local kind znode
    for kind in metadata list marks assignments; do
        set_items x y
        join_instances "$JOB_A/instances/one"
        mark_item finished "$JOB_A/instances/one/x"
        rmdir "$JOB_A/instances/one"
        case $kind in
        metadata) zk set jobs/j garbage ;;
        assignments)
            zk create "$(get_data_path)/assignments/$(get_status_field a session)-1" garbage
            ;;
        *) znode=$(get_data_path)/$kind && zk set "$znode/$(zk ls "$znode")" garbage ;;
        esac
        assert_logged_error b EBADMSG corrupt cat "$JOB_B/status"
        assert_errno EBADMSG cat "$JOB_B/ready"
        assert_output $'x\tone' cat "$TEST_DIR/b/jobs/valid/ready"
        rmdir "$JOB_B"
        assert_output valid zk ls jobs
        mkdir "$JOB_A"
    done
}

@test "a job that becomes corrupt stops its workers, and resumes when it is repaired" {
    set_items x
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    local metadata
    metadata=$(zk get jobs/j)
    zk set jobs/j garbage
    wait_until output_equals 'grant:x lost:x' get_events one
    zk set jobs/j "$metadata"
    wait_until output_equals 'grant:x lost:x grant:x' get_events one
    zk set jobs/j garbage
    rmdir "$JOB_A/instances/one" "$JOB_A"
}

@test "a job that another client deletes stops its workers" {
    set_items x
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    zk rm jobs/j
    wait_for_exit one
    assert_output 'grant:x lost:x' get_events one
}

@test "an interrupted removal is completed by the next lookup" {
    zk set jobs/j "$(zk get jobs/j)"$'\nremoved\n'
    assert_fails test -e "$JOB_B"
    assert_output '' zk ls jobs
}

@test "foreign znodes in a job are deleted with it" {
    zk create jobs/j/stray
    zk create jobs/j/another
    zk create jobs/j/another/below
    rmdir "$JOB_A"
    assert_output '' zk ls jobs
}

@test "an in-flight write to a removed job does not affect a new job of that name" {
    start_proxied_mount c
    exec 9>"$JOB_C/run"
    local before
    before=$(get_status_field "$TEST_DIR/c" transactions)
    proxy_control c delay 300
    spawn writer sh -c 'echo 5 >&7' 7>&9
    exec 9>&-
    wait_until not status_field_equals "$TEST_DIR/c" transactions "$before"
    proxy_control c blackhole up
    rmdir "$JOB_A"
    mkdir "$JOB_A"
    proxy_control c delay 0
    proxy_control c pass
    assert_process_succeeds writer
    set_items x
    join_instances "$JOB_B/instances/one"
    assert_output $'x\tone' cat "$JOB_A/ready"
}

@test "a job that has lost its znodes refuses a new run" {
    local znode
    znode=$(get_data_path)
    zk rm "$znode"
    assert_errno EBADMSG write_lines "$JOB_A/run" 2
    rmdir "$JOB_A"
}

@test "after the ensemble is wiped, workers are stopped and the job can be created again" {
    zk_start 1
    start_mount c
    mkdir "$JOB_C"
    local run
    for run in {2..40}; do echo "$run" >"$JOB_C/run"; done
    JOB_A=$JOB_C set_items x
    join_instances "$JOB_C/instances/one"
    capture_events old "$JOB_C/instances/one"
    zk_kill
    zk_wipe
    zk_restart
    wait_for_exit old
    assert_output 'grant:x lost:x' get_events old
    wait_until mkdir "$JOB_C"
    JOB_A=$JOB_C set_items x
    join_instances "$JOB_C/instances/one"
    mark_item finished "$JOB_C/instances/one/x"
    echo 2 >"$JOB_C/run"
    mark_item finished "$JOB_C/instances/one/x"
}

@test "znodes that garbage collection cannot delete cause no endless retries" {
    set_items {1..200}
    join_instances "$JOB_A/instances/one"
    mark_item finished "$JOB_A/instances/one/1"
    rmdir "$JOB_A/instances/one"
    zk rm "$(get_data_path)/marks/1"
    set_items x
    assert_output x cat "$JOB_B/items"
    zk create "$(get_data_path)/assignments/00000000000000aa-1" 'host gone'
    zk create "$(get_data_path)/assignments/00000000000000aa-1/foreign"
    assert_errno EBADMSG ls "$JOB_B/instances"
    rmdir "$JOB_B"
}
