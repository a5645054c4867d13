#!/usr/bin/env bats
# The harness itself: each fault that it injects must take effect.

load bats

@test "the proxy drops a write's reply after the server has applied the write" {
    proxy_start link
    zk create .
    proxy_control link drop-reply
    ZK=$PROXY assert_fails zk create applied
    assert_output 1 proxy_control link drops
    assert_output applied zk ls .
}

@test "the proxy drops a write before the server receives it" {
    proxy_start link
    zk create .
    proxy_control link drop-request 1
    ZK=$PROXY zk create delivered
    ZK=$PROXY assert_fails zk create lost
    assert_output delivered zk ls .
}

@test "a cut and a black hole stop traffic until they end" {
    proxy_start link
    for fault in cut 'blackhole down'; do
        ZK=$PROXY assert_true zk_is_serving
        proxy_control link "$fault"
        ZK=$PROXY assert_fails zk_is_serving
        proxy_control link pass
    done
    proxy_control link delay 1
    ZK=$PROXY assert_true zk_is_serving
}

@test "a sanitizer's report fails the test" {
    harness_setup "$TEST_DIR/inner"
    echo 'a report' >"$TEST_DIR/.harness/sanitizer.1"
    run -1 harness_teardown
    assert_equal "$output" 'a report'
    harness_setup "$BATS_TEST_TMPDIR"
}
