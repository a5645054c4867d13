# For tests of jobs. Each test starts with the mounts a and b, and one job. JOB_A is its path on
# mount a, and likewise for b and the optional c.
# shellcheck disable=SC2034

source "${BASH_SOURCE[0]%/*}/../../harness/bats.bash"

before_each() {
    start_mounts a b
    JOB_A=$TEST_DIR/a/jobs/j JOB_B=$TEST_DIR/b/jobs/j JOB_C=$TEST_DIR/c/jobs/j
    mkdir "$JOB_A"
}

# set_items ITEM...: replaces the items of $JOB_A by a rename, which returns once they are stored.
set_items() {
    write_lines "$JOB_A/new" "$@"
    mv "$JOB_A/new" "$JOB_A/items"
}

# wait_until_balanced [JOB_DIR]
wait_until_balanced() {
    cat "${1:-$JOB_A}/ready" >/dev/null
}

# join_instances INSTANCE_DIR...: creates the instances, and waits until the job is balanced.
join_instances() {
    mkdir "$@"
    wait_until_balanced "${1%/instances/*}"
}

# get_shard_counts [JOB_DIR]: prints each instance's number of shards, in ascending order.
get_shard_counts() {
    get_status_field "${1:-$JOB_A}" instance | cut -f4 | sort -n | paste -sd ' '
}

# get_owner ITEM
get_owner() {
    local target
    target=$(readlink "$JOB_A/owners/$1") && echo "${target##*/}"
}

# get_item_field JOB_DIR FILE_NAME COLUMN: prints the owner (2), token (3) or state (4) in `status`.
get_item_field() {
    get_status_field "$1" item | awk -F '\t' -v file="$2" -v n="$3" '$1 == file { print $n }'
}

# spawn_claim_holder NAME SHARD_PATH: keeps the shard claimed until `release_lock NAME`.
spawn_claim_holder() {
    spawn_lock_holder "$1" "$2" '<'
}

# try_claim SHARD_PATH: a non-blocking flock that prints its errno, as flock(1) does not always do.
try_claim() {
    python3 -Sc 'import fcntl, sys
fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX | fcntl.LOCK_NB)' "$1"
}

# mark_item finished|failed SHARD_PATH
mark_item() {
    flock "$2" touch "${2%/instances/*}/$1/${2##*/}"
}

# capture_events NAME INSTANCE_DIR: spawns NAME, which copies the events to $TEST_DIR/NAME.out.
capture_events() {
    spawn "$1" cat "$2/.events"
    wait_for_output "$1" ^lease
}

# get_events NAME: prints the captured events except `lease`, as EVENT:FILE_NAME, on one line.
get_events() {
    awk -F '\t' '$1 != "lease" { print $1 ":" $3 }' "$TEST_DIR/$1.out" | paste -sd ' '
}

# get_tokens NAME FILE_NAME: prints the token of each captured grant of that shard.
get_tokens() {
    awk -F '\t' -v file="$2" '$1 == "grant" && $3 == file { print $2 }' "$TEST_DIR/$1.out"
}

# get_last_deadline NAME: prints the deadline of the last captured `lease` event.
get_last_deadline() {
    awk '$1 == "lease" { last = $2 } END { print last }' "$TEST_DIR/$1.out"
}

# Prints the clock of lease deadlines, rounded up: /proc/uptime has a resolution of 10 ms.
get_uptime_ms() {
    awk '{ printf "%d", $1 * 1000 + 10 }' /proc/uptime
}

# assert_grant_follows_deadline NAME: the instance `successor` of $JOB_A gets its first grant only
# after the last lease deadline that NAME captured.
assert_grant_follows_deadline() {
    local grant_time_ms
    grep -qm1 ^grant "$JOB_A/instances/successor/.events"
    grant_time_ms=$(get_uptime_ms)
    (($(get_last_deadline "$1") < grant_time_ms))
}

# Prints the path of the znode under which the job's data is stored, relative to $ZK_ROOT.
get_data_path() {
    echo "jobs/j/$(zk ls jobs/j)"
}
