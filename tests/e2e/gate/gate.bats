#!/usr/bin/env bats
# Gates, alone and with Curator's DistributedBarrier and kazoo's Barrier.

load ../helpers/barriers

@test "ready blocks while any hold exists, and a hold can be removed from any host" {
    assert_output open cat "$GATE_B/ready"
    assert_status_field "$GATE_B" state open
    touch "$GATE_A/one" "$GATE_B/two"
    touch "$GATE_B/one"
    assert_status_field "$GATE_B" state shut
    assert_contains "$(get_status_field "$GATE_B" hold)" $'one\theld\ta\t'
    spawn on-a cat "$GATE_A/ready"
    spawn on-b cat "$GATE_B/ready"
    rm "$GATE_B/one"
    assert_blocked a on-a
    assert_blocked b on-b
    rm "$GATE_A/two"
    assert_process_succeeds on-a open
    assert_process_succeeds on-b open
}

@test "a hold outlives its host" {
    touch "$GATE_A/hold"
    stop_mount a
    assert_output hold list_members "$GATE_B"
    assert_would_block "$GATE_B/ready"
}

@test "a locked hold whose owner is killed stays, and fails ready until it is removed" {
    spawn_lock_holder owner "$GATE_A/hold"
    assert_contains "$(get_status_field "$GATE_B" hold)" $'hold\tlocked\ta\t'
    spawn waiter cat "$GATE_B/ready"
    assert_blocked b waiter
    send_signal KILL owner
    assert_process_errno EOWNERDEAD waiter
    assert_logged_error a EOWNERDEAD hold cat "$GATE_A/ready"
    assert_status_field "$GATE_B" state abandoned
    assert_output hold list_members "$GATE_B"
    rm "$GATE_B/hold"
    assert_output open cat "$GATE_A/ready"
}

@test "a locked hold on a lost mount fails ready until it is locked again" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    spawn_lock_holder owner "$GATE_C/hold"
    spawn waiter cat "$GATE_A/ready"
    assert_blocked a waiter
    kill_mount c
    assert_process_errno EOWNERDEAD waiter
    touch "$GATE_B/hold"
    assert_errno EOWNERDEAD cat "$GATE_A/ready"
    spawn_lock_holder successor "$GATE_B/hold"
    spawn waiter cat "$GATE_A/ready"
    assert_blocked a waiter
    rm "$GATE_B/hold"
    assert_process_succeeds waiter open
}

@test "a hold's lock excludes other mounts too" {
    spawn_lock_holder owner "$GATE_A/hold"
    assert_fails flock -n "$GATE_B/hold" true
    spawn successor flock "$GATE_B/hold" echo mine
    assert_blocked b successor
    send_signal KILL owner
    assert_process_succeeds successor mine
}

@test "a lock belongs to the hold that it was taken on" {
    spawn_lock_holder owner "$GATE_A/hold"
    rm "$GATE_B/hold"
    assert_output open cat "$GATE_A/ready"
    touch "$GATE_B/hold"
    send_signal KILL owner
    wait_for_exit owner
    ls "$GATE_A"
    assert_would_block "$GATE_B/ready"
    assert_status_field "$GATE_A" state shut
}

@test "every waiter passes, even if the gate is shut again before its mount is notified" {
    touch "$GATE_A/hold"
    spawn on-a cat "$GATE_A/ready"
    spawn on-b cat "$GATE_B/ready"
    assert_blocked a on-a
    assert_blocked b on-b
    send_signal STOP b
    rm "$GATE_A/hold"
    touch "$GATE_A/hold"
    send_signal CONT b
    assert_process_succeeds on-a open
    assert_process_succeeds on-b open
    assert_would_block "$GATE_B/ready"
}

@test "replacing one hold by another, with no gap, releases no waiter" {
    touch "$GATE_A/h0"
    spawn waiter cat "$GATE_B/ready"
    assert_blocked b waiter
    local i
    for i in {1..20}; do
        touch "$GATE_A/h$i"
        rm "$GATE_A/h$((i - 1))"
    done
    assert_blocked b waiter
}

@test "a waiter passes if the last hold is removed, and then the gate" {
    touch "$GATE_A/hold"
    spawn waiter cat "$GATE_B/ready"
    assert_blocked b waiter
    send_signal STOP b
    rm -r "$GATE_A"
    send_signal CONT b
    assert_process_succeeds waiter open
}

run_curator() {
    local jars=(/usr/share/java/curator-{client,framework,recipes}.jar
        /usr/share/java/{zookeeper,guava,slf4j-{api,nop}}.jar)
    java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dzookeeper.sasl.client=false \
        -Djdk.net.hosts.file=/etc/hosts -cp \
        "$HARNESS_BUILD_DIR/tests/e2e$(printf ':%s' "${jars[@]}")" \
        CuratorGate "$ZK" "$ZK_ROOT/gates/g/hold" "$1"
}

run_kazoo() {
    /usr/bin/python3 "$HELPERS_DIR/kazoo_gate.py" "$ZK" "$ZK_ROOT/gates/g/hold" "$1"
}

# assert_client_interoperates run_curator|run_kazoo
assert_client_interoperates() {
    "$1" set
    assert_output hold list_members "$GATE_A"
    spawn waiter cat "$GATE_A/ready"
    assert_blocked a waiter
    "$1" remove
    assert_process_succeeds waiter open

    touch "$GATE_A/hold"
    spawn client "$1" wait
    wait_until grep -q shut client.out
    rm "$GATE_B/hold"
    assert_process_succeeds client "$(print_lines shut open)"
}

@test "Curator's DistributedBarrier shuts a gate, opens it and waits at it" {
    assert_client_interoperates run_curator
}

@test "kazoo's Barrier shuts a gate, opens it and waits at it" {
    assert_client_interoperates run_kazoo
}

@test "a gate that another client created works, and each side can remove the other's hold" {
    rmdir "$GATE_A"
    run_kazoo set
    assert_would_block "$GATE_A/ready"
    rm "$GATE_B/hold"
    spawn_lock_holder owner "$GATE_A/hold"
    run_kazoo remove
    assert_output open cat "$GATE_B/ready"
}
