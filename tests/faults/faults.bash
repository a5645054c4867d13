# The faults. Each takes a server's id or a host's name, and adds its inverse to UNDO_COMMANDS.

source "${BASH_SOURCE[0]%/*}/cluster.bash"

SERVER_FAULTS=(kill_server freeze_server isolate_server drop_server_outbound drop_server_inbound)
LINK_FAULTS=(cut_link blackhole_link drop_upstream drop_downstream delay_link drop_request
    drop_reply)
HOST_FAULTS=(kill_daemon freeze_daemon kill_commands freeze_commands freeze_both kill_host)
# Never combined with another fault: then a wiped follower can make ZooKeeper itself lose a commit.
EXCLUSIVE_FAULTS=(kill_quorum wipe_follower wipe_ensemble)
UNDO_COMMANDS=() UNMOUNTED_HOSTS=() UNRESPONSIVE_HOSTS='' IS_WIPED=''

add_undo() {
    UNDO_COMMANDS+=("$*")
}

kill_server() {
    zk_kill "$1"
    add_undo zk_launch "$1"
}

freeze_server() {
    send_signal STOP "zk$1"
    add_undo send_signal CONT "zk$1"
}

# Clients still reach the server, and it serves their reads until it detects the partition.
isolate_server() {
    zk_control_peer_links "$1" blackhole
    add_undo zk_control_peer_links "$1" pass
}

# drop_peer_traffic ID OUTGOING INCOMING: the direction (up or down) to blackhole on the connections
# that the server opened, and on those that it accepted.
drop_peer_traffic() {
    local peer
    for peer in 1 2 3; do
        ((peer != $1)) || continue
        proxy_control "peer$1-$peer" blackhole "$2"
        proxy_control "peer$peer-$1" blackhole "$3"
    done
    add_undo zk_control_peer_links "$1" pass
}

drop_server_outbound() { drop_peer_traffic "$1" up down; }
drop_server_inbound() { drop_peer_traffic "$1" down up; }

# kill_quorum ID: kills every server except ID.
kill_quorum() {
    local id
    for id in 1 2 3; do ((id == $1)) || kill_server "$id"; done
}

wipe_follower() {
    local id=$1
    ((id != $(zk_get_leader))) || id=$((id % 3 + 1))
    kill_server "$id"
    zk_wipe "$id"
}

# An empty ensemble has no record of the sessions, so it stays down until every lease has expired.
wipe_ensemble() {
    local id
    for id in 1 2 3; do kill_server "$id" && zk_wipe "$id"; done
    sleep_ms "$TIMEOUT_MS"
    log_harness_event wiped
    IS_WIPED=1
}

# inject_link_fault HOST COMMAND...
inject_link_fault() {
    proxy_control "$@"
    add_undo proxy_control "$1" pass
}

cut_link() { inject_link_fault "$1" cut; }
blackhole_link() { inject_link_fault "$1" blackhole; }
drop_upstream() { inject_link_fault "$1" blackhole up; }
drop_downstream() { inject_link_fault "$1" blackhole down; }

delay_link() {
    proxy_control "$1" delay $((TIMEOUT_MS / 20 + RANDOM % (TIMEOUT_MS / 4)))
    add_undo proxy_control "$1" delay 0
}

drop_write() {
    proxy_control "$1" "$2" $((RANDOM % 5))
    add_undo proxy_control "$1" disarm
}

drop_request() { drop_write "$1" drop-request; }
drop_reply() { drop_write "$1" drop-reply; }

kill_daemon() {
    kill_mount "$1" 2>/dev/null
    UNRESPONSIVE_HOSTS+=$1
    UNMOUNTED_HOSTS+=("$1")
}

freeze_daemon() {
    send_signal STOP "$1"
    UNRESPONSIVE_HOSTS+=$1
    add_undo send_signal CONT "$1"
}

kill_commands() {
    local workload
    for workload in {run,service,batch}-"$1"; do
        send_signal KILL "$workload"
        add_undo start_workload "$workload"
    done
}

# The workers and work's watchdog have their own process groups, and keep running.
freeze_commands() {
    local workload
    for workload in {run,service,batch}-"$1"; do
        send_signal STOP "$workload"
        add_undo send_signal CONT "$workload"
    done
}

freeze_both() {
    freeze_daemon "$1"
    freeze_commands "$1"
}

kill_host() {
    send_signal STOP "$1"
    kill_commands "$1"
    kill_daemon "$1"
}

# inject_fault FAULT TARGET
inject_fault() {
    log_harness_event injects "$@"
    "$@"
}

# assert_mount_responds HOST: during any fault, a running daemon serves `status` and `errors`, and
# lets a signal interrupt a wait.
assert_mount_responds() {
    cat "$TEST_DIR/$1/status" "$TEST_DIR/$1/errors" >/dev/null &&
        assert_fails timeout 0.05 cat "$TEST_DIR/$1/gates/kept/ready"
}

# hold_faults MS: keeps the injected faults for MS, undoes them, and waits for the recovery.
hold_faults() {
    local host command id probed=()
    sleep_ms "$1"
    for host in "${HOSTS[@]}"; do
        [[ $UNRESPONSIVE_HOSTS != *$host* ]] || continue
        spawn "probe-$host" assert_mount_responds "$host"
        probed+=("$host")
    done
    for host in "${probed[@]}"; do assert_process_succeeds "probe-$host"; done
    for command in "${UNDO_COMMANDS[@]}"; do $command; done
    for id in 1 2 3; do wait_until zk_is_serving "$id"; done
    # A mount cannot start without a quorum.
    for host in "${UNMOUNTED_HOSTS[@]}"; do wait_until start_host_mount "$host"; done
    log_harness_event heals
    wait_for_progress
    [[ -z $IS_WIPED ]] || wait_until store_sentinel_data
    wait_until is_sentinel_data_intact "${HOSTS[RANDOM % 3]}"
    UNDO_COMMANDS=() UNMOUNTED_HOSTS=() UNRESPONSIVE_HOSTS='' IS_WIPED=''
}

# Long enough for sessions to expire, and for their shards to start elsewhere.
hold_faults_past_expiry() {
    hold_faults $((TIMEOUT_MS * 5 / 4 + TICK_MS))
}

# choose_random WORD...: sets $choice. A subshell would not advance the seeded $RANDOM.
choose_random() {
    shift $((RANDOM % $#))
    choice=$1
}

# Injects up to five faults, each on a different server, link or host, and adds their number to
# $fault_count.
inject_random_faults() {
    local choice target count
    local -A is_faulted=()
    if ((RANDOM % 12 == 0)); then
        choose_random "${EXCLUSIVE_FAULTS[@]}"
        inject_fault "$choice" $((1 + RANDOM % 3))
        fault_count=$((fault_count + 1))
        return
    fi
    for ((count = 2 + RANDOM % 4; count > 0; count--)); do
        choose_random server-{1,2,3} link-{a,b,c} host-{a,b,c}
        target=$choice
        [[ -z ${is_faulted[$target]-} ]] || continue
        is_faulted[$target]=1
        case $target in
        server-*) choose_random "${SERVER_FAULTS[@]}" ;;
        link-*) choose_random "${LINK_FAULTS[@]}" ;;
        host-*) choose_random "${HOST_FAULTS[@]}" ;;
        esac
        inject_fault "$choice" "${target#*-}"
        fault_count=$((fault_count + 1))
        sleep_ms $((RANDOM % (TIMEOUT_MS / 10)))
    done
}

# run_random_faults COUNT: injects at least COUNT faults. $SEED reproduces their order, but not
# their timing.
run_random_faults() {
    local fault_count=0 seed=${SEED:-$SRANDOM}
    print_result "SEED=$seed"
    RANDOM=$seed
    while ((fault_count < $1)); do
        inject_random_faults
        if ((RANDOM % 3 == 0)); then
            hold_faults_past_expiry
        else
            hold_faults $((RANDOM % TIMEOUT_MS))
        fi
    done
}
