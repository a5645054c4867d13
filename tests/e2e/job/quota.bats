#!/usr/bin/env bats
# Jobs at a hard quota, and under an ACL that refuses their requests.

load ../helpers/jobs
load ../helpers/znodes

setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
    ZK_CONFIG=$'forceSync=no\nenforceQuota=true' zk_start 1
}

# assert_all_can_be_removed count|bytes OFFSET: the quota is set again before each step.
assert_all_can_be_removed() {
    set_items {1..5} claimed
    join_instances "$JOB_A/instances/one"
    local item
    echo 7 >"$JOB_A/instances/one/1"
    for item in 1 2 3; do mark_item failed "$JOB_A/instances/one/$item"; done
    mark_item finished "$JOB_A/instances/one/4"
    spawn_claim_holder worker "$JOB_A/instances/one/claimed"
    mkdir "$JOB_A/instances/two" "$JOB_B/instances/three"
    wait_until_balanced

    set_quota "$@"
    rm "$JOB_B/failed/2"
    assert_output '1 3' list_entries "$JOB_A/failed"
    set_quota "$@"
    rmdir "$JOB_A/instances/two"
    assert_output $'one\nthree' zk ls "$(get_data_path)/names"
    release_lock worker
    wait_until rmdir "$JOB_A/instances/one"
    set_quota "$@"
    rmdir "$JOB_B/instances/three"
    assert_output '' zk ls "$(get_data_path)/names"
    set_quota "$@"
    rm "$JOB_A/finished/4" "$JOB_A/checkpoints/1"
    assert_output '' list_entries "$JOB_B/finished"
    set_quota "$@"
    rmdir "$JOB_A"
    assert_output '' zk ls jobs
}

@test "leaving and removing work at a count quota" {
    assert_all_can_be_removed count 0
}

@test "leaving and removing work at a byte quota" {
    assert_all_can_be_removed bytes 0
}

@test "leaving and removing work above a byte quota" {
    assert_all_can_be_removed bytes -30
}

@test "an empty job and a large one can be removed at a quota" {
    mkdir "$TEST_DIR/a/jobs/empty"
    set_quota bytes 0
    rmdir "$TEST_DIR/a/jobs/empty"
    set_quota count 10000
    create_znodes "$(get_data_path)/checkpoints" 64 100
    set_quota count -2000
    rmdir "$JOB_A"
    assert_output '' list_entries "$TEST_DIR/b/jobs"
    wait_until output_equals '' zk ls jobs
}

@test "a join or a mark that a quota refuses takes no shard from a worker" {
    set_items x
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    set_quota count 0
    assert_fails mkdir "$JOB_A/instances/two"
    assert_contains "$(get_last_error a)" 'exceed a quota'
    assert_fails mark_item finished "$JOB_A/instances/one/x"
    assert_contains "$(get_last_error a)" 'finished/x: ZooKeeper refused the request'
    set_quota count 100
    mark_item finished "$JOB_A/instances/one/x"
    wait_until output_equals 'grant:x claim:x claim:x revoke:x' get_events one
}

@test "an assignment that a quota refused is made once the quota is raised" {
    set_items x
    join_instances "$JOB_A/instances/one"
    join_instances "$JOB_B/instances/two"
    capture_events two "$JOB_B/instances/two"
    set_quota bytes -500
    rmdir "$JOB_A/instances/one"
    wait_for_heartbeats b 1
    assert_output '' get_events two
    set_quota bytes 10000
    wait_until output_equals grant:x get_events two
}

@test "a leave that an ACL refused is reported, and stored once the ACL allows it" {
    set_items x
    join_instances "$JOB_A/instances/one"
    set_acl "$(get_data_path)/names" rwca
    assert_errno EACCES rmdir "$JOB_A/instances/one"
    assert_output one zk ls "$(get_data_path)/names"
    set_acl "$(get_data_path)/names" rwcda
    wait_until output_equals '' zk ls "$(get_data_path)/names"
}

@test "shards that were lost to an unreadable znode are granted again once it is readable" {
    start_proxied_mount c
    set_items x
    join_instances "$JOB_C/instances/one"
    capture_events one "$JOB_C/instances/one"
    set_acl jobs/j wcda
    proxy_control c cut
    wait_until not is_connected c
    proxy_control c pass
    wait_until output_equals 'grant:x lost:x' get_events one
    set_acl jobs/j rwcda
    wait_until output_equals 'grant:x lost:x grant:x' get_events one
}
