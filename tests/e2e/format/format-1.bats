#!/usr/bin/env bats
# Every release must open format 1. The fixtures are the znodes that a mount left when it was
# killed, copied from another ensemble. Never change them: a new format gets fixtures of its own.

load ../../harness/bats

before_each() {
    ZK_ROOT=$ZK_ROOT /usr/bin/python3 "$BATS_TEST_DIRNAME/load.py" \
        "$BATS_TEST_DIRNAME"/format-1{.json,-long-list.json.gz}
    start_mount m
    BARRIERS_DIR=$TEST_DIR/m/barriers GATES_DIR=$TEST_DIR/m/gates JOBS_DIR=$TEST_DIR/m/jobs
}

# assert_listing DIR NAME...
assert_listing() {
    assert_output "$(printf '%s\n' "${@:2}")" ls "$1"
}

@test "barriers keep their settings, round numbers and outcomes" {
    assert_listing "$BARRIERS_DIR" aborted crashed gathering named reused unset '屏障 🚧'
    assert_output '' cat "$BARRIERS_DIR/unset/size"
    assert_output 7 cat "$BARRIERS_DIR/屏障 🚧/size"
    assert_output $'head\nw2\nw10' cat "$BARRIERS_DIR/named/expect"
    assert_errno EPERM touch "$BARRIERS_DIR/named/stranger"

    assert_status_field "$BARRIERS_DIR/aborted" reason 'disk full'
    assert_errno ECANCELED cat "$BARRIERS_DIR/aborted/done"

    assert_output 3 cat "$BARRIERS_DIR/reused/done"
    touch "$BARRIERS_DIR"/reused/{c,d}
    assert_output $'c\nd' cat "$BARRIERS_DIR/reused/ready"
    touch "$BARRIERS_DIR"/reused/finished/{c,d}
    assert_output 4 cat "$BARRIERS_DIR/reused/done"
}

@test "the members of the mount that was killed are cleared, and their round is broken" {
    assert_errno EOWNERDEAD cat "$BARRIERS_DIR/crashed/done"
    assert_contains "$(get_status_field "$BARRIERS_DIR/crashed" reason)" slow
    assert_status_field "$BARRIERS_DIR/gathering" phase idle
    touch "$BARRIERS_DIR"/gathering/{early,late}
    assert_output $'early\nlate' cat "$BARRIERS_DIR/gathering/ready"
}

@test "gates keep their holds" {
    assert_listing "$GATES_DIR" abandoned crashed held new open
    assert_output open cat "$GATES_DIR/new/ready"
    assert_output open cat "$GATES_DIR/open/ready"
    assert_errno EOWNERDEAD cat "$GATES_DIR/abandoned/ready"
    assert_errno EOWNERDEAD cat "$GATES_DIR/crashed/ready"

    assert_listing "$GATES_DIR/held" curator migrating ready status '🔒 100%41'
    assert_output old cat "$GATES_DIR/held/migrating"
    spawn waiter cat "$GATES_DIR/held/ready"
    wait_for_pending_count m 1
    rm "$GATES_DIR"/held/{curator,migrating}
    assert_status_field "$GATES_DIR/held" state shut
    wait_for_pending_count m 1
    rm "$GATES_DIR/held/🔒 100%41"
    assert_process_succeeds waiter open
}

@test "jobs keep their lists and checkpoints, and the killed mount's instances are cleared" {
    local service=$JOBS_DIR/service
    assert_listing "$JOBS_DIR" batch empty long service
    assert_output '' cat "$JOBS_DIR/empty/items"
    seq 0 139 | xargs printf '%04000d\n' | cmp - "$JOBS_DIR/long/items"
    assert_output $'table1\n/var/log/a.log\n.hidden\n表 100%\nadded' cat "$service/items"
    assert_listing "$service/checkpoints" %2Fvar%2Flog%2Fa.log dropped table1
    assert_output kept cat "$service/checkpoints/dropped"

    assert_listing "$service/instances"
    mkdir "$service/instances/one"
    cat "$service/ready"
    assert_listing "$service/instances/one" %2Ehidden %2Fvar%2Flog%2Fa.log added table1 '表 100%25'
    assert_output 'offset 42' cat "$service/instances/one/table1"
    assert_output $'two\nlines' cat "$service/instances/one/%2Fvar%2Flog%2Fa.log"
}

@test "a batch goes on where it stopped" {
    assert_output 8 cat "$JOBS_DIR/batch/run"
    assert_listing "$JOBS_DIR/batch/finished" part1 part2 part200
    assert_listing "$JOBS_DIR/batch/failed" part3
    coordfs work "$JOBS_DIR/batch" --once --retry-failed -- echo {} >ran
    assert_output "$(seq -f 'part%g' 3 199)" sort -V ran
    assert_output 8 cat "$JOBS_DIR/batch/done"
}

@test "every status can be read, and everything can be removed" {
    local directory
    for directory in "$BARRIERS_DIR"/* "$GATES_DIR"/* "$JOBS_DIR"/*; do
        coordfs status "$directory"
        rm -r "$directory"
    done
    assert_output $'barriers\ngates\njobs\nmounts\nsessions\n'"sessions/$(get_status_field \
        "$TEST_DIR/m" session)" zk tree .
}
