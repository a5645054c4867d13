#!/usr/bin/env bats
# The examples of barriers and gates, and the demo.
# shellcheck disable=SC2016

load ../helpers/barriers

EXAMPLES=$REPO_DIR/examples

# spawn_on_hosts SCRIPT ARGUMENT...: runs an example through each mount, with $HOST set.
spawn_on_hosts() {
    local host
    for host in a b; do
        spawn "on-$host" env "HOST=$host" "$EXAMPLES/$1" "$TEST_DIR/$host" "${@:2}"
    done
}

assert_both_succeed() {
    assert_process_succeeds on-a
    assert_process_succeeds on-b
}

assert_both_fail() {
    local host
    for host in a b; do
        wait_for_exit "on-$host"
        assert_not_equal "$status" 0
    done
}

# Prints each sequence of equal stages in the workers' output, with its length.
summarize_worker_stages() {
    awk '$2 ~ /^worker/ { print $3 == "has" ? $4 : $3 }' | tr -d ,: | uniq -c | xargs
}

@test "together.sh: no worker starts before all have joined, or leaves before all have finished" {
    run -0 "$EXAMPLES/together.sh" "$TEST_DIR/a" "$TEST_DIR/b"
    assert_output 5 grep -c 'starts, with worker1 worker2 worker3 worker4 worker5' <<<"$output"
    [[ $(summarize_worker_stages <<<"$output") == *' finished 5 leaves' ]]
    wait_until status_field_equals "$TEST_DIR/a/barriers/together" phase idle
}

@test "rounds.sh: the steps never overlap" {
    spawn on-a "$EXAMPLES/rounds.sh" "$TEST_DIR/a" 2 a 5 sh -c 'echo $STEP >>steps'
    spawn on-b "$EXAMPLES/rounds.sh" "$TEST_DIR/b" 2 b 5 sh -c 'sleep 0.02; echo $STEP >>steps'
    assert_both_succeed
    assert_output '1 1 2 2 3 3 4 4 5 5' xargs <steps
}

@test "rounds.sh: a failed step stops every host" {
    spawn on-a "$EXAMPLES/rounds.sh" "$TEST_DIR/a" 2 a 5 sh -c 'echo $STEP >>steps'
    spawn on-b "$EXAMPLES/rounds.sh" "$TEST_DIR/b" 2 b 5 sh -c 'test $STEP != 3'
    assert_both_fail
    assert_fails grep 4 steps
}

@test "migration.sh: a service waits for a migration, and refuses to start after a failed one" {
    mkfifo exit-status
    spawn migration "$EXAMPLES/migration.sh" "$TEST_DIR/a" migrate sh -c 'exit "$(cat exit-status)"'
    wait_until grep -q locked "$TEST_DIR/b/gates/schema/status"
    spawn service "$EXAMPLES/migration.sh" "$TEST_DIR/b" start echo serving
    assert_blocked b service
    echo 1 >exit-status
    assert_process_errno EOWNERDEAD service
    "$EXAMPLES/migration.sh" "$TEST_DIR/a" migrate true
    assert_output serving "$EXAMPLES/migration.sh" "$TEST_DIR/b" start echo serving
}

@test "migration.sh: a directory that is not a mount is refused" {
    mkdir plain
    run -2 "$EXAMPLES/migration.sh" plain migrate touch migrated
    assert_fails test -e migrated
    assert_output '' ls plain
}

@test "launch.sh: each node gets its rank and the head's address" {
    spawn_on_hosts launch.sh 2 sh -c 'echo $RANK/$WORLD_SIZE $MASTER_ADDR:$MASTER_PORT'
    assert_process_succeeds on-a '0/2 a:29500'
    assert_process_succeeds on-b '1/2 a:29500'
    assert_output x ls "$TEST_DIR/a/barriers"
}

@test "launch.sh: one node's failure stops the others" {
    spawn_on_hosts launch.sh 2 sh -c 'test $RANK = 0 && exec sleep 600'
    assert_both_fail
}

@test "phases.sh: a failure in one phase ends the test everywhere, and the next test passes" {
    spawn_on_hosts phases.sh 2 sh -c 'echo $PHASE >>failing; test $HOST-$PHASE != b-load'
    assert_both_fail
    assert_fails grep verify failing
    spawn_on_hosts phases.sh 2 sh -c 'echo $PHASE >>passing'
    assert_both_succeed
    assert_output 'set-up set-up load load verify verify' xargs <passing
}

@test "backup.sh: an archive is kept only if every host joined and succeeded" {
    print_lines a b >hosts
    mkdir source kept-a kept-b
    echo content >source/file
    spawn_backup() { spawn "on-$1" "$EXAMPLES/backup.sh" "$TEST_DIR/$1" hosts "$2" "kept-$1"; }

    WAIT_FOR_HOSTS=100ms spawn_backup a source
    wait_for_exit on-a
    assert_equal "$status" 124
    spawn_backup a source
    spawn_backup b missing
    assert_both_fail
    assert_output '' find kept-a kept-b -type f

    spawn_backup a source
    spawn_backup b source
    assert_both_succeed
    assert_output content tar -xOf kept-b/*.tar ./file
}

assert_demo_cleaned_up() {
    assert_output '' ls "$TEST_DIR/tmp"
    assert_output '' list_mounts_under "$TEST_DIR/tmp"
    wait_until not pgrep -f "$TEST_DIR/tmp"
}

@test "the demo shows a barrier and moving shards, and cleans up" {
    mkdir tmp
    TMPDIR=$TEST_DIR/tmp spawn demo "$EXAMPLES/demo.sh"
    WAIT_TIMEOUT_S=90 assert_process_succeeds demo
    assert_output 5 grep -c 'leaves: everyone has finished round 1' <<<"$output"
    assert_output 'green: 3 red: 3 blue: 2 green: 2 red: 2 blue: 3 green: 3' \
        xargs < <(awk '/^[a-z]+: / { print $1, NF - 1 }' <<<"$output")
    assert_demo_cleaned_up
}

@test "the demo cleans up after Ctrl-C" {
    mkdir tmp
    local pattern
    for pattern in 'mount local' 'worker3 has joined' 'green:'; do
        TMPDIR=$TEST_DIR/tmp spawn demo "$EXAMPLES/demo.sh"
        wait_until grep -q "$pattern" demo.out
        send_signal INT demo
        wait_for_exit demo
        assert_equal "$status" 130
        assert_demo_cleaned_up
    done
}
