#!/usr/bin/env bats
# Resource usage does not grow with use. `make soak` raises ROUNDS and REBALANCES.
# bats file_tags=large

export BATS_TEST_TIMEOUT=${ROUNDS:+7200}
load cluster

# Memory that the allocator may retain: under 3 bytes per round over the soak's 100,000 rounds.
SLACK_KIB=256

before_each() {
    zk_start 1
    start_mounts "${HOSTS[@]}"
}

get_heap_kib() {
    awk '$1 == "RssAnon:" { print $2 }' "/proc/$(get_pid "$1")/status"
}

count_descriptors() {
    find "/proc/$(get_pid "$1")/fd" -mindepth 1 | wc -l
}

get_server_count() {
    zk_query mntr | awk -v key="zk_$1_count" '$1 == key { print $2 }'
}

# Lists the objects first, so that each mount is up to date and idle when it is measured.
get_resource_usage() {
    local host
    for host in "${HOSTS[@]}"; do ls "$TEST_DIR/$host"/*/worn >/dev/null; done
    for host in "${HOSTS[@]}"; do
        echo "KiB-on-$host $(get_heap_kib "$host")"
        echo "descriptors-on-$host $(count_descriptors "$host")"
    done
    echo "watches $(get_server_count watch)"
    echo "znodes $(get_server_count znode)"
}

# A watch fires once, and an idle mount does not set it again, so whether each mount has its watch
# at the baseline depends on the order of the last round's requests.
has_not_grown() {
    paste "$TEST_DIR/before" <(get_resource_usage) | awk -v slack="$SLACK_KIB" -v hosts="${#HOSTS[@]}" '
        { printf "%s%s %d to %d", (NR > 1 ? ", " : ""), $1, $2, $4 }
        $4 == "" || $4 > $2 + ($1 ~ /^KiB/) * slack + ($1 == "watches") * hosts { grown = 1 }
        END { print ""; exit grown }' >"$TEST_DIR/growth.out"
}

# assert_no_growth_under_load rounds|rebalances COUNT: the baseline follows a warm-up.
assert_no_growth_under_load() {
    local churn=(/usr/bin/python3 "$FAULTS_DIR/churn.py" "$1") mounts=("${HOSTS[@]/#/$TEST_DIR/}")
    "${churn[@]}" 1000 "${mounts[@]}"
    get_resource_usage >"$TEST_DIR/before"
    "${churn[@]}" "$2" "${mounts[@]}"
    WAIT_TIMEOUT_S=10 wait_until has_not_grown
    print_result "$2 $1: $(<"$TEST_DIR/growth.out")"
}

@test "rounds leave memory, descriptors, watches and znodes where they were" {
    assert_no_growth_under_load rounds "${ROUNDS:-2000}"
}

@test "rebalances leave memory, descriptors, watches and znodes where they were" {
    assert_no_growth_under_load rebalances "${REBALANCES:-600}"
}
