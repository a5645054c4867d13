#!/usr/bin/env bats
# Claims, events, tokens and checkpoints, while ZooKeeper is there.

load ../helpers/jobs

@test "a claim excludes others, shows as running, and ends with its process" {
    set_items x
    join_instances "$JOB_A/instances/one"
    assert_output idle get_item_field "$JOB_B" x 4
    spawn_claim_holder first "$JOB_A/instances/one/x"
    assert_output running get_item_field "$JOB_A" x 4
    wait_until output_equals running get_item_field "$JOB_B" x 4
    assert_errno EAGAIN try_claim "$JOB_A/instances/one/x"
    run -1 flock -w 0.1 "$JOB_A/instances/one/x" true
    spawn second flock "$JOB_A/instances/one/x" echo claimed
    assert_blocked a second
    release_lock first
    assert_process_succeeds second claimed
    wait_until output_equals idle get_item_field "$JOB_B" x 4
}

@test "locking twice on one handle is one claim, and flock -u releases it" {
    set_items x
    join_instances "$JOB_A/instances/one"
    exec 9<"$JOB_A/instances/one/x"
    flock 9
    flock -n 9
    flock -u 9
    try_claim "$JOB_A/instances/one/x"
    exec 9<&-
}

@test "only the instance's own mount can claim, write a checkpoint or read events" {
    set_items x
    join_instances "$JOB_A/instances/one"
    assert_logged_error b EPERM 'own mount' try_claim "$JOB_B/instances/one/x"
    assert_errno ESTALE write_lines "$JOB_B/instances/one/x" 1
    assert_logged_error b EPERM 'own mount' cat "$JOB_B/instances/one/.events"
}

@test "a shard that is being revoked cannot be claimed, and a blocked claim gets ESTALE" {
    set_items x
    join_instances "$JOB_A/instances/one"
    spawn_claim_holder worker "$JOB_A/instances/one/x"
    spawn waiter python3 -Sc 'import fcntl, sys; fcntl.flock(open(sys.argv[1]), 2)' \
        "$JOB_A/instances/one/x"
    assert_blocked a waiter
    touch "$JOB_A/instances/one/.drain"
    assert_process_errno ESTALE waiter
    assert_logged_error a ESTALE 'moving' try_claim "$JOB_A/instances/one/x"
}

@test "events report the lease, each grant, claim and revoke, and end with the instance" {
    set_items a/b x
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    flock "$JOB_A/instances/one/a%2Fb" true
    join_instances "$JOB_B/instances/two"
    rmdir "$JOB_A/instances/one"
    assert_process_succeeds one
    local token deadline now
    token=$(get_tokens one x)
    assert_equal "$(grep -v ^lease one.out)" "$(printf '%s\t%s\t%s\t%s\n' \
        grant "$token" a%2Fb a/b \
        grant "$token" x x \
        claim "$token" a%2Fb 1 \
        revoke "$token" x x \
        revoke "$token" a%2Fb a/b)"
    read -r _ deadline <one.out
    now=$(awk '{ printf "%d", $1 * 1000 }' /proc/uptime)
    ((deadline > now - 60000 && deadline < now + 10000))
}

@test "events can be read by bash, dash, head, and with O_NONBLOCK and poll" {
    set_items x y
    join_instances "$JOB_A/instances/one"
    local events=$JOB_A/instances/one/.events shell
    # shellcheck disable=SC2016
    for shell in bash dash; do
        assert_output 'lease grant:x grant:y' "$shell" \
            -c '{ read -r a _; read -r b _ x _; read -r c _ y _
            echo "$a $b:$x $c:$y"; } <"$0"' "$events"
    done
    run -0 head -n 2 "$events"
    assert_equal "${#lines[@]}" 2
    python3 -S - "$events" "$JOB_A/items" <<'PY'
import os, select, sys
events = os.open(sys.argv[1], os.O_RDONLY | os.O_NONBLOCK)
text = b"".join(os.read(events, size) for size in (10, 4096, 4096))
assert text.count(b"grant") == 2, text
try:
    while True:
        assert os.read(events, 4096).startswith(b"lease")
except BlockingIOError:
    pass
with open(sys.argv[2], "a") as items:
    items.write("z\n")
poller = select.poll()
poller.register(events, select.POLLIN)
while b"\tz\tz\n" not in text:
    poller.poll()
    text = os.read(events, 4096)
PY
}

@test "a reader that never reads its events gets ENOBUFS, and other readers continue" {
    set_items {1..1000}
    join_instances "$JOB_A/instances/one"
    capture_events reader "$JOB_A/instances/one"
    exec 9<"$JOB_A/instances/one/.events"
    local i
    for i in {1..12}; do
        set_items "$i"-{1..1000}
        wait_until_balanced
    done
    assert_logged_error a ENOBUFS 'too far behind' cat <&9
    exec 9<&-
    wait_until output_equals 13000 grep -c ^grant reader.out
}

@test "tokens increase with each grant, also in a job that was removed and created again" {
    set_items x
    join_instances "$JOB_A/instances/one"
    local last=0 step token
    for step in stay move relist recreate; do
        case $step in
        move) rmdir "$JOB_A/instances/one" && join_instances "$JOB_B/instances/one" ;;
        relist) set_items y && wait_until_balanced && set_items x && wait_until_balanced "$JOB_B" ;;
        recreate) rmdir "$JOB_B/instances/one" "$JOB_B" && mkdir "$JOB_A" && set_items x &&
            join_instances "$JOB_B/instances/one" ;;
        esac
        wait_until not output_equals - get_item_field "$JOB_A" x 3
        token=$(get_item_field "$JOB_A" x 3)
        ((token > last))
        last=$token
    done
    capture_events one "$JOB_B/instances/one"
    wait_until output_equals "$last" get_tokens one x
}

@test "a revoked shard that need not move after all is granted again, with a greater token" {
    set_items x
    join_instances "$JOB_A/instances/one"
    capture_events one "$JOB_A/instances/one"
    spawn_claim_holder worker "$JOB_A/instances/one/x"
    touch "$JOB_B/instances/one/.drain"
    wait_until output_equals 'grant:x claim:x revoke:x' get_events one
    rm "$JOB_B/instances/one/.drain"
    wait_until output_equals 'grant:x claim:x revoke:x grant:x' get_events one
    get_tokens one x | sort -cnu
    assert_errno EAGAIN try_claim "$JOB_A/instances/one/x"
    release_lock worker
    flock "$JOB_A/instances/one/x" true
}

@test "a claim holds while its item is dropped and listed again, and blocks no other item" {
    set_items x
    join_instances "$JOB_A/instances/one"
    spawn_claim_holder worker "$JOB_A/instances/one/x"
    touch "$JOB_A/instances/one/.drain"
    mkdir "$JOB_B/instances/two"
    set_items y
    assert_output $'y\ttwo' cat "$JOB_B/ready"
    set_items y x z
    wait_until output_equals 'y z' list_entries "$JOB_B/instances/two"
    assert_output unassigned get_item_field "$JOB_B" x 4
    assert_would_block "$JOB_B/ready"
    release_lock worker
    assert_output $'y\ttwo\nx\ttwo\nz\ttwo' cat "$JOB_B/ready"
}

@test "a claim holds when its mount has not seen its item dropped and listed again" {
    set_items x
    join_instances "$JOB_B/instances/two"
    touch "$JOB_B/instances/two/.drain"
    join_instances "$JOB_A/instances/one"
    spawn_claim_holder worker "$JOB_A/instances/one/x"
    send_signal STOP a
    rm "$JOB_B/instances/two/.drain"
    JOB_A=$JOB_B set_items y
    JOB_A=$JOB_B set_items x y
    assert_output unassigned get_item_field "$JOB_B" x 4
    send_signal CONT a
    wait_until test -L "$JOB_B/owners/y"
    assert_output unassigned get_item_field "$JOB_B" x 4
    release_lock worker
    wait_until_balanced
}

@test "a checkpoint follows its shard, and a former owner cannot overwrite it" {
    set_items x
    join_instances "$JOB_A/instances/one"
    assert_output '' cat "$JOB_A/instances/one/x"
    assert_output '' list_entries "$JOB_B/checkpoints"
    echo 'a long first value' >"$JOB_A/instances/one/x"
    echo 41 >"$JOB_A/instances/one/x"
    assert_output 41 cat "$JOB_B/checkpoints/x"
    exec 9>"$JOB_A/instances/one/x"
    assert_output 41 cat "$JOB_B/instances/one/x"
    flock 9
    mkdir "$JOB_B/instances/two"
    touch "$JOB_A/instances/one/.drain"
    echo 42 >"$JOB_A/instances/one/x"
    flock -u 9
    wait_until_balanced
    assert_output 42 cat "$JOB_B/instances/two/x"
    assert_logged_error a ESTALE 'no longer owns' write_to_fd 9 43
    assert_logged_error a ESTALE 'does not own' write_lines "$JOB_A/instances/one/x" 43
    rm "$JOB_A/instances/one/.drain"
    rmdir "$JOB_B/instances/two"
    wait_until_balanced
    assert_errno ESTALE write_to_fd 9 43
    exec 9>&-
    assert_output 42 cat "$JOB_A/instances/one/x"
}

@test "a checkpoint outlives its item and its instances, until it is removed" {
    set_items x 'some/path 🎉'
    join_instances "$JOB_A/instances/one"
    echo 1 >"$JOB_A/instances/one/x"
    echo 2 >"$JOB_A/instances/one/some%2Fpath 🎉"
    assert_logged_error b EBUSY 'has instances' rm "$JOB_B/checkpoints/x"
    spawn_claim_holder worker "$JOB_A/instances/one/x"
    set_items other
    echo 3 >"$JOB_A/instances/one/x"
    release_lock worker
    assert_output 'some%2Fpath 🎉 x' list_entries "$JOB_B/checkpoints"
    rm "$JOB_B/checkpoints/some%2Fpath 🎉"
    set_items x
    wait_until_balanced
    assert_output 3 cat "$JOB_A/instances/one/x"
    rmdir "$JOB_A/instances/one"
    assert_errno EACCES write_lines "$JOB_A/checkpoints/x" 4
    rm "$JOB_B/checkpoints/x"
    assert_errno ENOENT cat "$JOB_A/checkpoints/x"
    assert_output '' zk ls "$(get_data_path)/checkpoints"
}

@test "a checkpoint holds any 4 KiB, accumulates on one handle, and refuses more" {
    set_items x
    join_instances "$JOB_A/instances/one"
    head -c 4096 /dev/urandom >value
    cp value "$JOB_A/instances/one/x"
    cmp value "$JOB_B/checkpoints/x"
    echo >>value
    assert_logged_error a EFBIG '4 KiB' cp value "$JOB_A/instances/one/x"
    cmp -n 4096 value "$JOB_B/checkpoints/x"
    { echo 1 && echo 2; } >"$JOB_A/instances/one/x"
    : >"$JOB_A/instances/one/x"
    echo 3 >>"$JOB_A/instances/one/x"
    assert_output $'1\n2\n3' cat "$JOB_B/checkpoints/x"
}

@test "a handled signal does not fail the write of a checkpoint to a slow server" {
    start_proxied_mount c
    set_items x
    join_instances "$JOB_C/instances/slow"
    spawn_claim_holder worker "$JOB_C/instances/slow/x"
    proxy_control c delay 100
    # shellcheck disable=SC2016
    bash -c 'trap : TERM
        exec >"$1"
        for ((i = 0; i < 20; i++)); do sleep 0.05 && kill -TERM $$ || break; done &>/dev/null &
        echo 1 && echo 2' bash "$JOB_C/instances/slow/x"
    [[ $(<"$JOB_A/checkpoints/x") == $'1\n2' ]]
}
