#!/usr/bin/env bats
# The migration from format 1 under faults and races, and on trees that are damaged or large.

load format

# The id of the job `service` in the fixture.
SERVICE=jobs/service/94ad0f2355f17ff3
# More than a mount sends to migrate the fixture and register.
MAX_WRITE_COUNT=48

setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
    ZK_CONFIG=$'forceSync=no\nenforceQuota=true' zk_start 1
}

# The fixture's job `empty` becomes one whose removal was interrupted.
load_fixture_with_removed_job() {
    load_fixture
    zk set jobs/empty $'id 07aeaa682131facd\nrun 1\nremoved\n'
}

# migrate_root [SERVERS]: mounts $ZK_ROOT and unmounts it.
migrate_root() {
    mkdir -p m
    coordfs mount "${1:-$ZK}$ZK_ROOT" m
    fusermount3 -u m
}

# assert_each_write_can_fail COMMAND: `COMMAND N` migrates $ZK_ROOT with a fault at the write after
# the Nth. Each result must be the same as that of a migration with no fault.
assert_each_write_can_fail() {
    load_fixture_with_removed_job
    local index copies=()
    for ((index = 0; index < MAX_WRITE_COUNT; index++)); do copies+=("$ZK_ROOT-$index"); done
    run_tree_command copy "$ZK_ROOT" "${copies[@]}"
    migrate_root
    proxy_start p
    for ((index = 0; index < MAX_WRITE_COUNT; index++)); do
        ZK_ROOT=${copies[index]} "$1" "$index"
        (($(proxy_control p drops) > index)) || break
    done
    ((index > 20 && index < MAX_WRITE_COUNT))
    run_tree_command compare "$ZK_ROOT" "${copies[@]:0:index+1}"
}

drop_request_and_continue() {
    proxy_control p drop-request "$1"
    migrate_root "$PROXY"
}

has_dropped_or_mounted() {
    (($(proxy_control p drops) > $1)) || [[ -e killed/status ]]
}

drop_reply_and_kill() {
    proxy_control p drop-reply "$1"
    mkdir -p killed
    spawn killed coordfs mount -f "$PROXY$ZK_ROOT" killed
    # Polls with no delay, so that the mount seldom has time to reconnect.
    until has_dropped_or_mounted "$1"; do assert_true is_running killed; done
    kill_mount killed
    migrate_root
}

@test "the migration continues after any of its requests is lost" {
    assert_each_write_can_fail drop_request_and_continue
}

@test "another mount completes a migration that was killed after any write" {
    assert_each_write_can_fail drop_reply_and_kill
}

@test "mounts that race to migrate all succeed, with the result of a single one" {
    run_tree_command generate "$ZK_ROOT" 200
    run_tree_command copy "$ZK_ROOT" "$ZK_ROOT-race"
    migrate_root
    proxy_start p
    proxy_control p blackhole
    local name
    for name in a b c; do
        mkdir "$name"
        spawn "$name" coordfs mount "$PROXY$ZK_ROOT-race" "$name" -o session_timeout=60s
    done
    proxy_control p pass
    for name in a b c; do assert_process_succeeds "$name" ''; done
    run_tree_command compare "$ZK_ROOT" "$ZK_ROOT-race"
}

@test "a frozen migrator delays no other, and its late writes delete nothing" {
    run_tree_command generate "$ZK_ROOT" 1
    zk create jobs/j0/00000000000000a1/names/one
    spawn_paused_mount frozen coordfs
    # The barrier's write is sent with the last read of the job, so the name's deletion is next.
    step_mount_until frozen zk exists barriers/b0/00000000000000a1/notify
    assert_output $'format 2\nmigrating_from 1' zk get .

    start_mount m
    mkdir m/jobs/j0/instances/one
    proxy_control frozen pass
    wait_until test -e frozen/status
    assert_output one zk ls jobs/j0/00000000000000a1/names
    assert_output one ls frozen/jobs/j0/instances
    fusermount3 -u frozen
    assert_process_succeeds frozen
}

@test "a half-removed job is deleted, and nothing of a dead mount's instances stays" {
    load_fixture_with_removed_job
    zk create mounts/020000386abb0000 'a copy of an ephemeral znode'
    migrate_root
    assert_output $'batch\nservice' zk ls jobs
    assert_output '' zk ls mounts
    assert_output '' zk get "$SERVICE/leader"
    assert_output $'assignments\nleader\nmarks\nnames\nreports' \
        grep -Ev '^(checkpoints|list)' <(zk tree "$SERVICE")
}

@test "corrupt and foreign objects do not stop the migration, and can be removed" {
    load_fixture
    zk set barriers/unset 'not a record'
    zk rm barriers/named/2ad30f165f777d8f/bell
    zk create barriers/reused/2eb0e5f2343b5d77/bell/foreign/child
    zk set gates/open 'opened never'
    zk set jobs/batch 'removed'
    zk rm jobs/empty/07aeaa682131facd/desks
    zk create "$SERVICE/desks/foreign/child"
    zk create jobs/.foreign/child
    start_mount m

    assert_output 3 cat m/barriers/reused/done
    assert_output kept cat m/jobs/service/checkpoints/dropped
    assert_errno EBADMSG touch m/barriers/named/other
    assert_errno EBADMSG cat m/barriers/unset/size
    assert_errno EBADMSG cat m/jobs/batch/items
    rmdir m/barriers/{named,unset} m/gates/open m/jobs/{batch,empty}
    assert_output $'.foreign\nservice' zk ls jobs
}

@test "the migration keeps unknown keys, and does not write another client's gate" {
    load_fixture
    zk set . $'format 1\nowner team a\n'
    zk set barriers/unset $'barrier 79d7a2df2087b6fb\nlabel a b\nstate open\nlong_names 1\n'
    zk set gates/open $'opened 1\nlabel c\n'
    zk create gates/curator/hold 127.0.0.1
    zk create gates/private
    set_acl gates/private a
    before=$(run_tree_command versions "$ZK_ROOT/gates/curator")
    migrate_root
    assert_output $'format 2\nowner team a' zk get .
    assert_output $'barrier 79d7a2df2087b6fb\nlabel a b\nstate open\nneeds_size_check 1' zk get \
        barriers/unset
    assert_output $'last_open_zxid 1\nlabel c' zk get gates/open
    assert_output "$before" run_tree_command versions "$ZK_ROOT/gates/curator"
}

@test "another application's znode named mounts is refused and kept" {
    zk create mounts/nfs1 /export
    assert_mount_fails "mounts holds another application's data" coordfs
    assert_output /export zk get mounts/nfs1
    zk rm mounts/nfs1
    zk set mounts 'count 0'
    assert_mount_fails "mounts holds another application's data" coordfs
    assert_output 'count 0' zk get mounts
    assert_output '' zk get .
}

@test "an ACL that stops the migration is named, and the next mount resumes it" {
    load_fixture
    set_acl "$SERVICE/names" rwca
    assert_mount_fails "denies access to the znode $ZK_ROOT/$SERVICE/names/" coordfs
    assert_contains "$output" 'grant DELETE on its parent'
    set_acl "$SERVICE/names" rwcda
    set_acl barriers/named wcda
    assert_mount_fails "the znode $ZK_ROOT/barriers/named; grant READ on it" coordfs
    set_acl barriers/named rwcda
    start_mount m
    assert_output $'head\nw2\nw10' cat m/barriers/named/expect
    assert_output '' ls m/jobs/service/instances
}

@test "a quota that stops the migration is named, and the next mount resumes it" {
    load_fixture
    set_quota count 0
    assert_mount_fails "writing the znode $ZK_ROOT/mounts would exceed a quota" coordfs
    assert_output 'format 1' zk get .
    set_quota bytes 20
    assert_mount_fails 'would exceed a quota; raise the quota' coordfs
    set_quota bytes 10000
    start_mount m
    assert_output 3 cat m/barriers/reused/done
}

@test "a running mount migrates a root that was restored to format 1" {
    start_proxied_mount m
    proxy_control m cut
    wait_until not status_field_equals m state connected
    zk rm .
    load_fixture
    set_acl mounts a
    proxy_control m pass
    wait_until grep -q "^problem cannot migrate $ZK_ROOT to format 2" m/status
    set_acl mounts rwcda
    wait_until output_equals 3 cat m/barriers/reused/done
    assert_output 'format 2' zk get .
    assert_output '' get_status_field m problem
}

@test "a root whose record was emptied keeps its format 2 objects and instances" {
    start_mount a
    mkdir a/barriers/b a/jobs/j a/jobs/j/instances/one
    zk set . ''
    before=$(run_tree_command versions "$ZK_ROOT/barriers")
    start_mount b
    assert_output 'format 2' zk get .
    assert_output "$before" run_tree_command versions "$ZK_ROOT/barriers"
    assert_output one ls b/jobs/j/instances
    zk tree jobs/j | grep -q /names/one
}

# bats test_tags=large
@test "10,000 objects are migrated by one mount" {
    run_tree_command generate "$ZK_ROOT" 3334
    start_mount m
    grep -q '(10002 objects)' m.log
    assert_status_field m connections 1
    assert_output 2 cat m/barriers/b3333/size
    assert_output 3 cat m/jobs/j3333/run
}
