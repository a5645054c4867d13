#!/usr/bin/env bats
# Many members, many rounds and many concurrent readers.
# shellcheck disable=SC2016

load ../helpers/barriers

# run_member_loop MEMBER_PATH ROUND_COUNT stay|leave: logs to ./history before each arrival and
# after each release.
run_member_loop() {
    local barrier=${1%/*} name=${1##*/} round
    for ((round = 1; round <= $2; round++)); do
        echo "arrives ready$round" >>"$TEST_DIR/history"
        : >"$1"
        assert_equal "$(<"$barrier/ready")" $'w1\nw2\nw3\nw4\nw5\nw6'
        printf 'passes ready%d\narrives done%d\n' "$round" "$round" >>"$TEST_DIR/history"
        : >"$barrier/finished/$name"
        assert_equal "$(<"$barrier/done")" "$round"
        echo "passes done$round" >>"$TEST_DIR/history"
        [[ $3 == stay ]] || rm "$1"
    done
}

assert_six_members_synchronize() {
    start_mount c
    echo 6 >"$BARRIER_A/size"
    local member members=("$BARRIER_A"/w{1,2} "$BARRIER_B"/w{3,4} "$BARRIER_C"/w{5,6})
    for member in "${members[@]}"; do spawn "${member##*/}" run_member_loop "$member" 200 "$1"; done
    for member in "${members[@]}"; do
        WAIT_TIMEOUT_S=120 assert_process_succeeds "${member##*/}"
    done
    assert_output '2400 passed, 0 early' awk '$1 == "arrives" { arrived[$2]++ }
        $1 == "passes" { passed++; early += arrived[$2] != 6 }
        END { print passed " passed, " early " early" }' history
}

@test "6 members on 3 mounts go through 200 rounds, touching the same name again" {
    assert_six_members_synchronize stay
}

@test "6 members on 3 mounts go through 200 rounds, leaving in between" {
    assert_six_members_synchronize leave
}

run_one_round() {
    local barrier=${1%/*} roster
    touch "$1"
    roster=$(paste -sd ' ' "$barrier/ready")
    assert_contains " $roster " " ${1##*/} "
    finish_members "$1"
    echo "$(<"$barrier/done") $roster"
    rm "$1"
}

@test "12 members at a barrier of 3 make exactly 4 rounds, each reading its own" {
    start_mount c
    echo 3 >"$BARRIER_A/size"
    local member members=("$BARRIER_A"/w{1..4} "$BARRIER_B"/w{5..8} "$BARRIER_C"/w{9..12})
    for member in "${members[@]}"; do spawn "${member##*/}" run_one_round "$member"; done
    for member in "${members[@]}"; do assert_process_succeeds "${member##*/}"; done
    # For each distinct output: the number of readers, the round, and the size of the roster.
    assert_output "$(printf '3 %d 3\n' 1 2 3 4)" awk '{ print $1, $2, NF - 2 }' <(sort w*.out |
        uniq -c)
    assert_status_field "$BARRIER_A" round 4
}

get_cpu_ticks() {
    awk '{ print $14 + $15 }' "/proc/$(get_pid "$1")/stat"
}

# bats test_tags=large
@test "with 5,000 blocked readers the mount responds, idles, stays under 16 MiB and wakes all" {
    echo 2 >"$BARRIER_A/size"
    spawn readers /usr/bin/python3 "$HELPERS_DIR/waiter.py" crowd 5000 "$BARRIER_A/done"
    WAIT_TIMEOUT_S=90 wait_for_pending_count a 5000
    touch "$BARRIER_A/one"
    assert_output one list_members "$BARRIER_A"
    local initial_ticks request_count
    initial_ticks=$(get_cpu_ticks a) request_count=$(get_status_field "$TEST_DIR/a" requests)
    sleep 1
    (($(get_cpu_ticks a) - initial_ticks <= 2))
    assert_status_field "$TEST_DIR/a" requests "$request_count"
    (($(get_rss_kib a) < 16 * 1024))
    complete_round "$BARRIER_A/one" "$BARRIER_B/two"
    WAIT_TIMEOUT_S=90 assert_process_succeeds readers '5000 1'
}

@test "rounds with unique names, finished or broken, leak no znode" {
    complete_round "$BARRIER_A/one" "$BARRIER_B/two"
    rm "$BARRIER_A/one" "$BARRIER_B/two"
    wait_until status_field_equals "$BARRIER_A" phase idle
    local before round
    before=$(zk count .)
    for round in {1..10}; do
        start_round "$BARRIER_A/a$round" "$BARRIER_B/b$round"
        ((round % 2)) || finish_members "$BARRIER_A/a$round" "$BARRIER_B/b$round"
        rm "$BARRIER_A/a$round" "$BARRIER_B/b$round"
    done
    wait_until output_equals "$before" zk count .
}
