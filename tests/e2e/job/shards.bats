#!/usr/bin/env bats
# Instances, and the assignment of shards to them.

load ../helpers/jobs

@test "a new job has its files, run 1 and no items, on every mount" {
    assert_output 'checkpoints done failed finished instances items owners ready run status' \
        list_entries "$JOB_B"
    assert_output j ls "$TEST_DIR/b/jobs"
    assert_output '' cat "$JOB_B/items"
    assert_output 1 cat "$JOB_B/run"
    assert_output "$(print_lines 'kind job' 'run 1' 'items 0' 'instances 0' 'pending 0' \
        'running 0' 'finished 0' 'failed 0' 'settled no')" cat "$JOB_B/status"
    assert_errno EEXIST mkdir "$JOB_B"
    assert_errno ENOENT cat "$TEST_DIR/b/jobs/misspelt/ready"
}

@test "looking jobs up leaves no watch on the server" {
    mkdir "$TEST_DIR"/a/jobs/{1..20}
    local before
    before=$(zk_query mntr | grep ^zk_watch_count)
    ls -l "$TEST_DIR/b/jobs"
    assert_equal "$(zk_query mntr | grep ^zk_watch_count)" "$before"
}

@test "eight items are split in four and then in two, and every file agrees on the owners" {
    set_items table{1..8}
    join_instances "$JOB_A/instances/one" "$JOB_B/instances/two"
    assert_output '4 4' get_shard_counts
    join_instances "$JOB_A/instances/three" "$JOB_B/instances/four"
    assert_output '2 2 2 2' get_shard_counts "$JOB_B"
    assert_output 'four one three two' list_entries "$JOB_B/instances"
    assert_output "$(print_lines table{1..8})" cut -f1 "$JOB_B/ready"
    assert_output "$(echo table{1..8})" list_entries "$JOB_B/owners"
    local item owner
    while read -r item owner; do
        assert_output "../instances/$owner" readlink "$JOB_B/owners/$item"
        test -f "$JOB_A/instances/$owner/$item"
        test -f "$JOB_B/owners/$item/$item"
        assert_output "$owner" get_item_field "$JOB_B" "$item" 2
    done <"$JOB_A/ready"
    assert_contains "$(get_status_field "$JOB_A" instance)" $'two\tactive\tb\t2'
}

@test "ready waits for items and an instance, and a signal changes nothing" {
    spawn early cat "$JOB_B/ready"
    assert_blocked b early
    mkdir "$JOB_A/instances/one"
    assert_blocked b early
    assert_would_block "$JOB_A/ready"
    run -124 timeout 0.1 cat "$JOB_A/ready"
    set_items x
    assert_process_succeeds early $'x\tone'
}

@test "ready waits while a shard that must move is claimed, and unclaimed ones go first" {
    set_items x y z
    join_instances "$JOB_A/instances/one"
    spawn_claim_holder x "$JOB_A/instances/one/x"
    spawn_claim_holder z "$JOB_A/instances/one/z"
    join_instances "$JOB_B/instances/two"
    assert_output y list_entries "$JOB_A/instances/two"
    mkdir "$JOB_B/instances/three"
    spawn ready cat "$JOB_B/ready"
    assert_blocked b ready
    wait_until output_equals draining get_item_field "$JOB_B" z 4
    assert_output one get_owner z
    release_lock z
    assert_process_succeeds ready $'x\tone\ny\ttwo\nz\tthree'
}

@test "a ninth instance takes 113 of 1,024 items, moves no other, and costs at most 60 requests" {
    start_mount c
    set_items {1..1024}
    local jobs=("$JOB_A" "$JOB_B" "$JOB_C") i before
    for i in {0..7}; do mkdir "${jobs[i % 3]}/instances/i$i"; done
    cat "$JOB_A/ready" >before
    for i in {0..7}; do capture_events "i$i" "${jobs[i % 3]}/instances/i$i"; done
    wait_for_heartbeats a 1
    before=$(count_requests a b c)
    join_instances "$JOB_C/instances/new"
    cat "$JOB_C/ready" >after
    wait_for_heartbeats a 1
    (($(count_requests a b c) - before <= 60))
    assert_equal "$(diff before after | grep -c '^>')" 113
    assert_equal "$(diff before after | grep -c '^>.*new$')" 113
    assert_equal "$(cat i?.out | grep -c ^revoke)" 113
    assert_equal "$(cat i?.out | grep -c ^grant)" 1024
}

@test "removing an instance or adding items moves no other shard" {
    set_items {1..30}
    join_instances "$JOB_A"/instances/{one,two} "$JOB_B/instances/three"
    grep -v two "$JOB_A/ready" >before
    rmdir "$JOB_A/instances/two"
    assert_equal "$(grep -cxFf before "$JOB_B/ready")" 20
    cat "$JOB_B/ready" >before
    set_items {40..1}
    assert_equal "$(grep -cxFf before "$JOB_B/ready")" 30
    assert_output '20 20' get_shard_counts
    assert_output "$(seq 40 -1 1)" cut -f1 "$JOB_B/ready"
}

@test "with more instances than items, the spare ones stand by" {
    set_items only
    join_instances "$JOB_A/instances/one"
    join_instances "$JOB_B/instances/two"
    assert_output '0 1' get_shard_counts
    assert_output one get_owner only
    rmdir "$JOB_A/instances/one"
    assert_output $'only\ttwo' cat "$JOB_A/ready"
}

@test "a name in use gives EEXIST, and of mounts that race for one, one wins" {
    mkdir "$JOB_A/instances/one"
    assert_errno EEXIST mkdir "$JOB_A/instances/one"
    assert_errno EEXIST mkdir "$JOB_B/instances/one"
    spawn on-a mkdir "$JOB_A"/instances/r{1..20}
    spawn on-b mkdir "$JOB_B"/instances/r{1..20}
    wait_for_exit on-a
    wait_for_exit on-b
    assert_equal "$(cat on-a.err on-b.err | grep -c 'File exists')" 20
    assert_output 21 get_progress_field "$JOB_B" instances
}

@test "instances may have names in any script, and invalid names are rejected" {
    set_items x
    join_instances "$JOB_A/instances/東京 🎉 100%"
    assert_output $'x\t東京 🎉 100%' cat "$JOB_B/ready"
    mkdir "$JOB_A/instances/$(printf 'n%.0s' {1..255})"
    assert_errno ENAMETOOLONG mkdir "$JOB_A/instances/$(printf 'n%.0s' {1..256})"
    assert_logged_error a EINVAL 'control character' mkdir "$JOB_A/instances/"$'a\tb'
    assert_logged_error a EINVAL 'dot' mkdir "$JOB_A/instances/.hidden"
    assert_output 2 get_progress_field "$JOB_B" instances
}

@test "only its own mount removes an instance, and not while it has a claim" {
    set_items x
    join_instances "$JOB_A/instances/one"
    assert_logged_error b EPERM 'own mount' rmdir "$JOB_B/instances/one"
    spawn_claim_holder x "$JOB_A/instances/one/x"
    assert_logged_error a EBUSY 'claimed' rmdir "$JOB_A/instances/one"
    release_lock x
    wait_until rmdir "$JOB_A/instances/one"
    assert_output '' list_entries "$JOB_B/instances"
    assert_output unassigned get_item_field "$JOB_B" x 4
    assert_errno ENOENT readlink -v "$JOB_B/owners/x"
}

@test "a shard file cannot be created or unlinked" {
    set_items x
    join_instances "$JOB_A/instances/one"
    assert_logged_error a EPERM 'cannot be created' touch "$JOB_A/instances/one/other"
    assert_errno EPERM rm "$JOB_A/instances/one/x"
    assert_errno EPERM rm "$JOB_A/owners/x"
    assert_output x list_entries "$JOB_A/instances/one"
}

@test ".drain, from any mount, empties an instance until it is removed" {
    set_items {1..6}
    join_instances "$JOB_A/instances/one" "$JOB_B/instances/two"
    assert_fails test -e "$JOB_B/instances/one/.drain"
    touch "$JOB_B/instances/one/.drain"
    test -e "$JOB_A/instances/one/.drain"
    wait_until_balanced
    assert_output '0 6' get_shard_counts
    assert_contains "$(get_status_field "$JOB_A" instance)" $'one\tdraining'
    set_items {1..8}
    wait_until_balanced
    assert_output '' list_entries "$JOB_A/instances/one"
    rm "$JOB_A/instances/one/.drain"
    wait_until_balanced "$JOB_B"
    assert_output '4 4' get_shard_counts
}

@test "with every instance draining, ready waits" {
    set_items x
    join_instances "$JOB_A/instances/one"
    touch "$JOB_A/instances/one/.drain"
    spawn ready cat "$JOB_B/ready"
    assert_blocked b ready
    rm "$JOB_B/instances/one/.drain"
    assert_process_succeeds ready $'x\tone'
}

@test "releasing .lock drains the instance, and removes it when its claims end" {
    set_items x y
    join_instances "$JOB_A/instances/one"
    spawn_lock_holder owner "$JOB_A/instances/one/.lock"
    run -1 flock -n "$JOB_A/instances/one/.lock" true
    assert_errno EPERM try_claim "$JOB_B/instances/one/.lock"
    spawn_claim_holder x "$JOB_A/instances/one/x"
    join_instances "$JOB_B/instances/two"
    capture_events one "$JOB_A/instances/one"
    release_lock owner
    wait_until output_equals 'grant:x revoke:x' get_events one
    wait_until output_equals draining get_item_field "$JOB_B" x 4
    release_lock x
    assert_process_succeeds one
    assert_output $'x\ttwo\ny\ttwo' cat "$JOB_A/ready"
    assert_output two list_entries "$JOB_B/instances"
}

@test "a lock belongs to the membership that it was taken on" {
    set_items x
    join_instances "$JOB_A/instances/one"
    spawn_lock_holder old "$JOB_A/instances/one/.lock"
    rmdir "$JOB_A/instances/one"
    join_instances "$JOB_A/instances/one"
    spawn_lock_holder new "$JOB_A/instances/one/.lock"
    release_lock old
    assert_output $'x\tone' cat "$JOB_B/ready"
}

@test "rmdir refuses a job with instances, and rm -r then undoes nothing" {
    set_items x y
    join_instances "$JOB_A/instances/one"
    echo 7 >"$JOB_A/instances/one/y"
    mark_item finished "$JOB_A/instances/one/x"
    assert_logged_error b EBUSY 'has instances' rmdir "$JOB_B"
    assert_fails rm -r "$JOB_B"
    assert_output 7 cat "$JOB_A/checkpoints/y"
    assert_output x list_entries "$JOB_A/finished"
    assert_output $'x\ny' cat "$JOB_A/items"
    rmdir "$JOB_A/instances/one"
    rm -r "$JOB_B"
    assert_output '' zk ls jobs
}

@test "rmdir deletes all of a job's data, and waiters get EIDRM" {
    set_items x y
    join_instances "$JOB_A/instances/one"
    echo 7 >"$JOB_A/instances/one/y"
    mark_item finished "$JOB_A/instances/one/x"
    rmdir "$JOB_A/instances/one"
    spawn ready cat "$JOB_B/ready"
    spawn "done" cat "$JOB_B/done"
    assert_blocked b ready "done"
    rmdir "$JOB_A"
    assert_process_errno EIDRM ready
    assert_process_errno EIDRM "done"
    assert_output '' zk ls jobs
    mkdir "$JOB_A"
    assert_output '' cat "$JOB_B/items"
    assert_output '' list_entries "$JOB_B/checkpoints"
}

@test "a mount with settled instances sends nothing but heartbeats" {
    SESSION_TIMEOUT=4s start_mount c
    set_items {1..6}
    join_instances "$JOB_A/instances/one" "$JOB_C/instances/two"
    spawn_claim_holder held "$JOB_C/instances/two/$(list_entries "$JOB_C/instances/two" |
        cut -d' ' -f1)"
    spawn "done" cat "$JOB_B/done"
    wait_until output_equals 1 get_progress_field "$JOB_A" running
    wait_for_heartbeats c 4
    local before
    before=$(count_requests a b c)
    wait_for_heartbeats c 6
    assert_output "$before" count_requests a b c
}

# The sanitized build checks this, when the mount ends.
@test "an instance whose items were all dropped leaks no memory" {
    set_items x y
    join_instances "$JOB_A/instances/one"
    : >"$JOB_A/items"
    assert_output '' list_entries "$JOB_A/instances/one"
    rmdir "$JOB_A/instances/one"
}
