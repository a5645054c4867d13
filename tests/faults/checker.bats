#!/usr/bin/env bats
# Tests check.py: a valid history passes, and each mutation of it violates the expected promise.

load cluster

before_each() {
    sed 's/^/0 /' >"$TEST_DIR/valid" <<'END'
a joins a1 a1
b joins b1 b1
c joins c1 steady-c
a starts a1 a1 1
b starts b1 a1 1
c starts c1 a1 1 a1 b1 steady-c
a worked a1
b worked b1
c worked c1
a succeeds a1
c succeeds c1 1
b holds b2
a waits a2
b releases
c holds c2
a passes a2
a begins service 1 10 1
a reads 1 0
a saved 1 1
b begins service 1 11 1
b reads 1 1
a processed 1 5
a processed 2 5
b processed 3 5
b processed 4 6
a completes 5
a begins batch 1 12 6
END
}

# assert_violation PROMISE SED_SCRIPT
assert_violation() {
    sed "$2" "$TEST_DIR/valid" >"$TEST_DIR/history"
    run -1 check_history
    assert_contains "$output" "breaks promise $1"
}

@test "a valid history passes, and so does one in which a wipe explains a loss" {
    cp valid history
    check_history
    sed 's/0 b begins.*/0 harness wiped\n0 b begins service 1 2 1/; s/b reads 1 1/b reads 1 0/' \
        valid >history
    check_history
}

@test "an early start, a wrong roster and a pass through a shut gate are caught" {
    assert_violation 1 '/c joins/ { h; d }; /a starts/ G'
    assert_violation 1 's/ a1 b1 steady-c/ a1 steady-c/'
    assert_violation 1 's/ a1 b1 steady-c/ a1 other steady-c/'
    assert_violation 1 's/b starts b1 a1 1/b starts b1 a1 2/'
    assert_violation 1 's/b starts b1 a1/b starts b1 b1/'
    assert_violation 1 '/b releases/ { h; d }; /c holds/ G'
}

@test "a success before all have finished, of another round, or of a partial batch is caught" {
    assert_violation 2 '/b worked/ d'
    assert_violation 2 '/c worked/ { h; d }; /a succeeds/ G'
    assert_violation 2 's/succeeds c1 1/succeeds c1 2/'
    assert_violation 2 's/processed 3 5/processed 3 4/'
}

@test "two workers on a shard, and a token that does not increase, are caught" {
    assert_violation 3 's/b reads 1 1/b overlaps service 1/'
    assert_violation 3 's/service 1 11/service 1 10/'
    assert_violation 3 's/service 1 11/service 1 9/'
}

@test "a lost or invented checkpoint, and a lost mark, are caught" {
    assert_violation 5 's/b reads 1 1/b reads 1 0/'
    assert_violation 5 's/b reads 1 1/b reads 1 2/'
    assert_violation 5 's/batch 1 12 6/batch 1 12 5/'
}
