# A cluster of three hosts and a three-server ensemble. Each host has a mount, a proxied link and
# several workloads (workload.sh), which log to $TEST_DIR/history.
# shellcheck disable=SC2034

source "${BASH_SOURCE[0]%/*}/../harness/bats.bash"

FAULTS_DIR=$REPO_DIR/tests/faults
HOSTS=(a b c)
# Each is ROLE-HOST. Five members compete for a round of size 3, so rounds continue without any one
# host.
ALL_WORKLOADS=(run-{a,b,c} files-{a,b} holder-{b,c} waiter-{a,b,c} service-{a,b,c} batch-{a,b,c})
WAIT_TIMEOUT_S=90
declare -gA LINKS

# Each test has an ensemble of its own.
setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
}

# start_ensemble fast|stock: also starts the proxies and mounts. The argument selects TICK_MS and
# the session timeout, TIMEOUT_MS.
start_ensemble() {
    if [[ $1 == stock ]]; then TICK_MS=2000 TIMEOUT_MS=10000; else TICK_MS=100 TIMEOUT_MS=2000; fi
    # ZooKeeper 3.8.0 can lose commits in an election unless followers catch up by snapshot. See
    # "A sound ensemble" in docs/promises.md.
    ZK_CONFIG=$'forceSync=no\nforceSnapshotSync=true' ZK_TICK_MS=$TICK_MS ZK_PEER_PROXIES=1 \
        zk_start 3
    local host
    for host in "${HOSTS[@]}"; do
        proxy_start "$host"
        LINKS[$host]=$PROXY
        start_host_mount "$host"
    done
    mkdir "$TEST_DIR/locks" "$TEST_DIR/workloads"
    mkfifo "$TEST_DIR/never-written"
    : >"$TEST_DIR/history"
}

start_host_mount() {
    SOURCE=${LINKS[$1]}$ZK_ROOT SESSION_TIMEOUT=${TIMEOUT_MS}ms start_mount "$1"
}

# Prints the id of the follower that has the most clients.
get_busiest_follower() {
    local id
    for id in 1 2 3; do
        zk_query srvr "$id" | awk -v id="$id" '/^Connections/ { n = $2 } /follower/ { print n, id }'
    done | sort -n | awk 'END { print $2 }'
}

log_harness_event() {
    echo "${EPOCHREALTIME/./} harness $*" >>"$TEST_DIR/history"
}

sleep_ms() {
    sleep "$1e-3"
}

start_workload() {
    harness_spawn task "$1" env "HOST=${1#*-}" "FAILURE_PERCENT=${FAILURE_PERCENT:-3}" \
        "$FAULTS_DIR/workload.sh" "${1%-*}" >>"$TEST_DIR/workloads/$1" 2>&1
    disown "$!"
}

# start_workloads [WORKLOAD...]
start_workloads() {
    local workload
    touch "$TEST_DIR/workloads-enabled"
    (($# > 0)) || set -- "${ALL_WORKLOADS[@]}"
    RUNNING_WORKLOADS=("$@")
    for workload; do start_workload "$workload"; done
}

# SIGTERM must stop each workload, whichever call it is blocked in.
stop_workloads() {
    local workload host
    for workload in "${RUNNING_WORKLOADS[@]}"; do send_signal TERM "$workload"; done
    for workload in "${RUNNING_WORKLOADS[@]}"; do wait_until has_group_exited "$workload"; done
    rm "$TEST_DIR/workloads-enabled"
    # A holder that was stopped has not logged the release of its hold.
    for host in "${HOSTS[@]}"; do
        echo "${EPOCHREALTIME/./} $host releases"
    done >>"$TEST_DIR/history"
    rm -f "$TEST_DIR"/a/barriers/rounds/steady-a "$TEST_DIR"/b/barriers/rounds/steady-b \
        "$TEST_DIR"/a/gates/door/?-*
}

has_group_exited() {
    not pgrep -r D,R,S,T -ag "$(get_pid "$1")" >&2
}

# read_history_from OFFSET
read_history_from() {
    tail -c "+$(($1 + 1))" "$TEST_DIR/history"
}

get_history_size() {
    stat -c %s "$TEST_DIR/history"
}

# has_progressed_since OFFSET: requires most events twice, since the first may be a late entry for a
# success before OFFSET.
has_progressed_since() {
    read_history_from "$1" | awk -v hosts="${HOSTS[*]}" '
        $3 ~ /^(succeeds|passes|saved|completes)$/ { seen[$2 " " $3]++ }
        $3 == "saved" { seen["item " $4]++ }
        function need(key, count) { if (seen[key] < count) missing = missing ", " key }
        END {
            for (item = 1; item <= 6; item++) need("item " item, 2)
            for (i = split(hosts, host); i > 0; i--) {
                need(host[i] " succeeds", 2); need(host[i] " passes", 2)
                need(host[i] " saved", 2); need(host[i] " completes", 1)
            }
            if (missing)
                print "promise 4, never stuck: no progress in" substr(missing, 2) >"/dev/stderr"
            exit missing != ""
        }'
}

# Waits until every host has completed rounds, passed the gate, run shards and completed a batch,
# and every shard has run.
wait_for_progress() {
    wait_until has_progressed_since "$(get_history_size)"
}

is_service_balanced() {
    output_equals '2 2 2' xargs < <(cut -f 2 "$TEST_DIR/a/jobs/service/ready" | sort | uniq -c |
        awk '{ print $1 }')
}

# Stores data that no fault may change. It is idempotent, so it can be retried.
store_sentinel_data() {
    local job=$TEST_DIR/a/jobs/kept
    mkdir -p "$TEST_DIR/a/barriers/kept" "$TEST_DIR/a/gates/kept" "$job/instances/only" &&
        write_lines "$TEST_DIR/a/barriers/kept/expect" one two &&
        touch "$TEST_DIR/a/gates/kept/hold" &&
        write_lines "$job/items" marked pending &&
        write_lines "$job/run" 7 &&
        write_lines "$job/instances/only/pending" halfway &&
        { [[ -e $job/finished/marked ]] ||
            flock "$job/instances/only/marked" touch "$job/finished/marked"; } &&
        rmdir "$job/instances/only" &&
        is_sentinel_data_intact b
}

# read_sentinel_data HOST
read_sentinel_data() (
    cd "$TEST_DIR/$1" &&
        cat barriers/kept/{size,expect} jobs/kept/{items,run,checkpoints/pending} &&
        echo gates/kept/h* jobs/kept/finished/*
)

is_sentinel_data_intact() {
    output_equals "$(printf '%s\n' 2 one two marked pending 7 halfway \
        'gates/kept/hold jobs/kept/finished/marked')" read_sentinel_data "$1"
}

# Reads each object first, since that makes the mount delete the znodes of dead sessions.
count_idle_znodes() {
    local barrier=$TEST_DIR/a/barriers/rounds jobs=("$TEST_DIR"/a/jobs/{service,batch})
    output_equals '' find "$barrier" "${jobs[@]/%//instances}" -mindepth 1 -maxdepth 1 \
        \( -name '?-*' -o -name 'steady-*' \) &&
        cat "$barrier/status" "${jobs[@]/%//status}" >/dev/null &&
        zk count .
}

# start_cluster fast|stock
start_cluster() {
    start_ensemble "$1"
    wait_until store_sentinel_data
    start_workloads
    wait_for_progress
    stop_workloads
    wait_until count_idle_znodes >/dev/null
    IDLE_ZNODE_COUNT=$(count_idle_znodes)
    start_workloads
    wait_for_progress
}

has_no_leaked_znodes() {
    local count
    count=$(count_idle_znodes) && ((count <= IDLE_ZNODE_COUNT)) && return
    fail "promise 5, nothing leaked: expected at most $IDLE_ZNODE_COUNT znodes, got: $(zk tree .)"
}

check_history() {
    /usr/bin/python3 "$FAULTS_DIR/check.py" "$TEST_DIR/history"
}

# print_result LINE: bats shows LINE even if the test passes.
print_result() {
    echo "# $1" >&3
}

# Stops the workloads, and checks the history and the number of znodes.
verify_history() {
    local summary
    stop_workloads
    summary=$(check_history)
    print_result "$summary"
    wait_until has_no_leaked_znodes
}

# After a failure, copies the history and the logs to the build directory.
after_each() {
    [[ -z ${BATS_TEST_COMPLETED-} && -e $TEST_DIR/history ]] || return 0
    local artifact_dir=$HARNESS_BUILD_DIR/faults/$$ file
    mkdir -p "$artifact_dir"
    cp -r "$TEST_DIR"/{history,workloads,*.log} "$artifact_dir" || true
    for file in "$TEST_DIR"/?/{status,errors,*/*/status}; do
        echo "--- $file" && timeout -s KILL 2 cat "$file"
    done >"$artifact_dir/files" 2>&1 || true
    for file in "$ZK_DIR"/?/log; do echo "--- $file" && cat "$file"; done >"$artifact_dir/servers"
    grep ' harness ' "$TEST_DIR/history" | tail -n 8
    check_history || true
    echo "The history and the logs are in $artifact_dir."
}
