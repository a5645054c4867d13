#!/usr/bin/env bats
# Upgrading from the released coordfs 0.1.0, with that very program.
# shellcheck disable=SC2016,SC2154

load format

start_release_mount() {
    COORDFS=$RELEASE start_mount "$@"
}

# kill_release_mount NAME: returns once its session has expired.
kill_release_mount() {
    local session
    session=$(get_status_field "$TEST_DIR/$1" session)
    kill_mount "$1"
    wait_until not zk exists "mounts/$session"
}

# run_round BARRIER MEMBER...
run_round() {
    (cd "$1" && touch "${@:2}" && cat ready >/dev/null && cd finished && touch "${@:2}")
    cat "$1/done" >/dev/null
}

@test "a tree that 0.1.0 wrote opens whole" {
    SESSION_TIMEOUT=2s start_release_mount old
    mkdir old/barriers/{named,failing,running} old/gates/{held,locked} old/jobs/service
    write_lines old/barriers/named/expect head w2
    run_round old/barriers/named head w2
    run_round old/barriers/named head w2
    write_lines old/barriers/failing/size 1
    local round
    for round in {1..66}; do
        touch old/barriers/failing/member
        write_lines old/barriers/failing/abort "failure $round"
        rm -f old/barriers/failing/member
    done
    write_lines old/barriers/running/size 2
    touch old/barriers/running/{a,b}
    cat old/barriers/running/ready

    touch old/gates/held/backup old/gates/locked/upgrade
    spawn holder flock old/gates/locked/upgrade sleep 600
    wait_until grep -q locked old/gates/locked/status

    run -75 "$RELEASE" work old/jobs/batch --items a,b,c --once --run 7 --retries 0 -- test {} != b
    write_lines old/jobs/service/items x y
    mkdir old/jobs/service/instances/one
    cat old/jobs/service/ready
    write_lines old/jobs/service/instances/one/x 'offset 42'
    old_token=$("$RELEASE" work old/jobs/tokens --items t --once -- sh -c 'echo $COORDFS_TOKEN')
    kill_release_mount old

    start_mount new
    assert_output 'format 2' zk get .
    grep -q "migrated $ZK_ROOT to format 2 (8 objects)" new.log
    run_tree_command dump "$ZK_ROOT" >tree
    assert_fails \
        grep -E 'bell|desks|opened|forgotten|\\nexpect |/reports/|/names/one|/leader b.[0-9]' tree
    grep -q 'pruned_through_round 2' tree

    assert_output $'head\nw2' cat new/barriers/named/expect
    assert_errno EPERM touch new/barriers/named/other
    run_round new/barriers/named head w2
    assert_output 3 cat new/barriers/named/done
    assert_status_field new/barriers/failing round 66
    assert_status_field new/barriers/failing reason 'failure 66'
    assert_errno ECANCELED cat new/barriers/failing/done
    assert_errno EOWNERDEAD cat new/barriers/running/done

    assert_output old cat new/gates/held/backup
    assert_status_field new/gates/held state shut
    assert_errno EOWNERDEAD cat new/gates/locked/ready

    assert_output 7 cat new/jobs/batch/run
    assert_output $'a\nc' ls new/jobs/batch/finished
    assert_output b coordfs work new/jobs/batch --once --retry-failed -- echo {}
    [[ ! new/jobs/service/checkpoints/x -nt new/jobs/service ]]
    mkdir new/jobs/service/instances/one
    cat new/jobs/service/ready
    assert_output 'offset 42' cat new/jobs/service/instances/one/x
    new_token=$(coordfs work new/jobs/tokens --once --run next -- sh -c 'echo $COORDFS_TOKEN')
    ((new_token > old_token))
}

@test "running 0.1.0 mounts are named and undisturbed, and a later one is refused" {
    start_release_mount db1
    start_release_mount db2
    mkdir db1/barriers/b db1/jobs/j
    write_lines db1/barriers/b/size 1
    before=$(run_tree_command versions "$ZK_ROOT")
    assert_mount_fails 'coordfs 0.1.0 has it mounted on db1, db2; unmount' coordfs
    assert_output "$before" run_tree_command versions "$ZK_ROOT"
    run_round db2/barriers/b member

    stop_mount db1
    stop_mount db2
    start_mount new
    before=$(run_tree_command versions "$ZK_ROOT")
    assert_mount_fails 'has format 2' "$RELEASE"
    assert_output "$before" run_tree_command versions "$ZK_ROOT"
    assert_output 1 cat new/barriers/b/done
}

@test "work names the version of a 0.1.0 mount that it cannot use" {
    start_release_mount old
    run -125 coordfs work old/jobs/j --items x --once -- true
    assert_contains "$output" 'the mount runs coordfs 0.1.0'
}

@test "a 0.1.0 mount that returns from an outage is refused, and its workers stay stopped" {
    COORDFS=$RELEASE SESSION_TIMEOUT=2s start_proxied_mount old
    local worker=(sh -c 'exec 9>lock; flock -n 9 || touch overlap; echo started; exec sleep 600')
    spawn first "$RELEASE" work old/jobs/j --name one --items x -- "${worker[@]}"
    wait_until test -s first.out
    proxy_control old cut
    wait_until output_equals '' zk ls mounts

    start_mount new
    spawn second coordfs work new/jobs/j --name one --items x -- "${worker[@]}"
    wait_until test -s second.out
    proxy_control old pass
    wait_until grep -q '^problem .*has format 2' old/status
    assert_fails mkdir old/gates/g
    assert_output '' zk ls mounts
    assert_output '' ls new/gates
    assert_output started cat first.out
    assert_output started cat second.out
    assert_fails test -e overlap
}

# assert_late_registration_is_denied COMMAND [OPTION...]: a 0.1.0 mount checks the root, then
# COMMAND runs and a new mount starts, and only then does the registration arrive.
assert_late_registration_is_denied() {
    spawn_paused_mount old "$RELEASE" "${@:2}"
    step_mount_until old grep -q 'in the new session' old.err
    "$1"
    start_mount new "${@:2}"
    proxy_control old pass
    wait_for_exit old
    assert_equal "$status" 125
    assert_contains "$stderr" 'ZooKeeper denies access'
    assert_output '' zk ls mounts
    mkdir new/gates/g
}

delete_root() {
    zk rm .
}

@test "a 0.1.0 mount that has checked the format cannot register after the migration" {
    load_fixture
    assert_late_registration_is_denied true
}

@test "a 0.1.0 mount that has checked the format cannot register in a new root" {
    assert_late_registration_is_denied delete_root
}

@test "a 0.1.0 mount that has checked the format cannot register with the same auth_file" {
    (umask 077 && write_lines secret app:password)
    ZK_AUTH=app:password assert_late_registration_is_denied true -o "auth_file=$TEST_DIR/secret"
    run -1 zk ls mounts
    assert_contains "$output" NoAuthError
}

@test "a 0.1.0 mount that registers just before the lockout prevents it" {
    load_fixture
    spawn_paused_mount new coordfs
    step_mount_until new has_listed_registry
    start_release_mount old
    proxy_control new pass
    wait_for_exit new
    assert_equal "$status" 125
    assert_contains "$stderr" 'has it mounted on old;'
    assert_output 'format 1' zk get .
}

# The server counts the listings of `mounts`; nothing else lists a znode in that test.
has_listed_registry() {
    zk_query cons | grep -q 'lop=GETC'
}

# bats test_tags=large
@test "the local server's data is migrated once the last 0.1.0 mount has ended" {
    SOURCE=local start_release_mount old
    mkdir old/gates/g
    touch old/gates/g/hold
    SOURCE=local/other start_release_mount other
    SOURCE=local assert_mount_fails 'has it mounted on old;' coordfs
    stop_mount old
    SOURCE=local start_mount new
    assert_output old cat new/gates/g/hold
    SOURCE=local assert_mount_fails 'has format 2' "$RELEASE"
    stop_mount other
    stop_mount new
    wait_until flock -n "$XDG_STATE_HOME/coordfs/server.lock" true
}
