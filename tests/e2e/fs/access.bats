#!/usr/bin/env bats
# Who can reach a mount and its znodes, and what must not leak. local.bats covers the local server,
# and work.bats the descriptors that a worker inherits.
# shellcheck disable=SC2016

load ../../harness/sandbox/sandbox

PASSWORD=correct-horse-battery

before_each() {
    echo "app:$PASSWORD" >secret
    mkdir m
}

# populate_mount DIR: creates a barrier, a gate and a job, with every kind of znode.
populate_mount() {
    mkdir "$1"/barriers/b "$1"/gates/g "$1"/jobs/j
    printf '%s\n' one two >"$1/barriers/b/expect"
    touch "$1"/barriers/b/{one,two} "$1/gates/g/hold"
    cat "$1/barriers/b/ready"
    printf '%s\n' x y >"$1/jobs/j/items"
    mkdir "$1/jobs/j/instances/i"
    cat "$1/jobs/j/ready"
    echo 42 >"$1/jobs/j/instances/i/x"
    flock "$1/jobs/j/instances/i/y" touch "$1/jobs/j/finished/y"
}

@test "by default only the mounting user has access" {
    start_mount a
    assert_errno EACCES run_as "$BOB" ls a
    assert_errno EACCES run_as "$BOB" cat a/status

    chown "$ALICE" m
    run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m
    run_as "$ALICE" mkdir m/gates/g
    assert_errno EACCES run_as "$BOB" ls m/gates
    assert_errno EACCES ls m/gates
}

@test "allow_root lets in root and no one else" {
    echo user_allow_other >/etc/fuse.conf
    chown "$ALICE" m
    run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m -o allow_root
    : >/etc/fuse.conf
    mkdir m/gates/g
    assert_errno EACCES run_as "$BOB" ls m/gates
    assert_errno EACCES run_as "$BOB" cat m/gates/g/ready
}

@test "with allow_other, other users can read and wait but change nothing" {
    start_mount a -o allow_other
    populate_mount a
    assert_output $'one\ntwo' run_as "$BOB" cat a/barriers/b/ready
    assert_output 42 run_as "$BOB" cat a/jobs/j/checkpoints/x

    assert_errno EACCES run_as "$BOB" mkdir a/barriers/new
    assert_errno EACCES run_as "$BOB" mkdir a/jobs/j/instances/new
    for file in barriers/b/{one,three,finished/one} gates/g/new \
        jobs/j/{finished/x,instances/i/.drain}; do
        assert_errno EACCES run_as "$BOB" touch "a/$file"
    done
    for file in barriers/b/{size,abort} jobs/j/{items,run,instances/i/x}; do
        assert_errno EACCES run_as "$BOB" sh -c 'echo 5 >"$0"' "a/$file"
    done
    for file in barriers/b/one gates/g/hold jobs/j/finished/y; do
        assert_errno EACCES run_as "$BOB" rm -f "a/$file"
    done
    assert_status_field a/barriers/b phase running
}

@test "a user who cannot write cannot lock either" {
    start_mount a -o allow_other
    populate_mount a
    for file in barriers/b/one gates/g/hold jobs/j/instances/i/{x,.lock}; do
        assert_errno EACCES run_as "$BOB" sh -c 'exec 9<"$0"; flock -n 9' "a/$file"
        # This opens for reading, but with O_CREAT.
        assert_errno EACCES run_as "$BOB" flock -n "a/$file" true
    done
    assert_status_field a/barriers/b phase running
    assert_status_field a/gates/g state shut
}

@test "uid, gid and umask give a user or a group full access, and deny it to others" {
    start_mount a -o "allow_other,uid=$ALICE,gid=$TEAM,umask=007"
    spawn alice run_as "$ALICE" coordfs run a/barriers/b --size 2 -- true
    run_as "$BOB:$TEAM" coordfs run a/barriers/b --size 2 -- true
    assert_process_succeeds alice
    run_as "$BOB:$TEAM" coordfs work a/jobs/j --items x --once -- true
    assert_errno EACCES run_as "$BOB" ls a
    assert_errno EACCES run_as "$BOB" cat a/status
}

@test "with auth_file, a client without the password can do nothing below the root" {
    start_mount a -o auth_file=secret
    populate_mount a
    ZK_AUTH=$(<secret) assert_output '' run_unauthenticated_client "$ZK_ROOT"

    # The same check does report the operations that an unprotected tree allows.
    SOURCE=$ZK$ZK_ROOT-open start_mount b
    ZK_AUTH=$(<secret) run -0 run_unauthenticated_client "$ZK_ROOT-open"
    assert_contains "$output" "delete $ZK_ROOT-open/gates"
}

@test "parents that a mount creates belong to its password, and existing ones can be shared" {
    SOURCE=$ZK$ZK_ROOT/team/one start_mount a -o auth_file=secret
    ZK_AUTH=$(<secret) assert_output '' run_unauthenticated_client "$ZK_ROOT"
    SOURCE=$ZK$ZK_ROOT/team/two start_mount b -o auth_file=secret
    echo other:password >other
    assert_mount_error "parent of $ZK_ROOT/team/x;" coordfs mount "$ZK$ZK_ROOT/team/x/y/z" m \
        -o auth_file=other

    zk create "$ZK_ROOT-shared"
    SOURCE=$ZK$ZK_ROOT-shared/one start_mount c -o auth_file=secret
    SOURCE=$ZK$ZK_ROOT-shared/two start_mount d -o auth_file=other
    ZK_AUTH=$(<secret) assert_output '' run_unauthenticated_client "$ZK_ROOT-shared/one"
}

@test "a server that requires SASL is reported as such" {
    ZK_JAVA='-XX:TieredStopAtLevel=1 -Dzookeeper.sessionRequireClientSASLAuth=true' \
        ZK_CONFIG=authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider \
        zk_start 1
    assert_mount_error SASL coordfs mount "$ZK$ZK_ROOT" m
    assert_mount_error SASL coordfs mount "$ZK$ZK_ROOT" m -o auth_file=secret
}

@test "a server that requires a password is reported as such, and accepts auth_file" {
    ZK_CONFIG=$'enforce.auth.enabled=true\nenforce.auth.schemes=digest' zk_start 1
    assert_mount_error 'give -o auth_file' coordfs mount "$ZK$ZK_ROOT" m
    start_mount a -o auth_file=secret
}

@test "a TLS port, and a port of another protocol, are reported as such" {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -keyout key.pem -out trust.pem
    cat trust.pem >>key.pem
    local address settings
    address=$(get_loopback_address)
    settings=(secureClientPort=21790 "secureClientPortAddress=$address"
        serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
        "ssl.keyStore.location=$TEST_DIR/key.pem" "ssl.trustStore.location=$TEST_DIR/trust.pem")
    ZK_CONFIG=$(printf '%s\n' "${settings[@]}") zk_start 1
    assert_mount_error "$address:21790 is a TLS port" coordfs mount "$address:21790$ZK_ROOT" m
    # One usable address is enough.
    SOURCE=$address:21790,$ZK$ZK_ROOT start_mount a

    spawn http /usr/bin/python3 -u -m http.server --bind "$address" 21791
    wait_until test -s http.out
    assert_mount_error 'does not use the ZooKeeper protocol' \
        coordfs mount "$address:21791$ZK_ROOT" m
}

# bats test_tags=large
@test "a server at its limit of connections is not reported as a missing quorum" {
    ZK_CONFIG=maxClientCnxns=1 zk_start 1
    start_mount a
    assert_mount_error maxClientCnxns coordfs mount "$ZK$ZK_ROOT" m
}

@test "auth_file is rejected for a root that was created without it" {
    start_mount a
    mkdir a/gates/g
    assert_mount_error "$ZK_ROOT" coordfs mount "$ZK$ZK_ROOT" m -o auth_file=secret
}

@test "a wrong or missing password is refused, and changes nothing" {
    start_mount a -o auth_file=secret
    before=$(ZK_AUTH=$(<secret) zk tree .)
    echo app:wrong-horse >wrong
    assert_mount_error password coordfs mount "$ZK$ZK_ROOT" m -o auth_file=wrong
    assert_fails grep -q horse error.err
    assert_mount_error auth_file coordfs mount "$ZK$ZK_ROOT" m
    assert_output 0 count_mounts_on "$TEST_DIR/m"
    ZK_AUTH=$(<secret) assert_output "$before" zk tree .
}

@test "the password may come from a pipe or a Windows editor, and outlasts a reconnect" {
    start_proxied_mount a -o auth_file=secret
    coordfs mount "$ZK$ZK_ROOT" m -o auth_file=<(printf '\xef\xbb\xbfapp:%s\r\n\r\n' "$PASSWORD")
    mkdir m/gates/g
    proxy_control a cut
    wait_until status_field_equals a state disconnected
    proxy_control a pass
    assert_output g ls a/gates
}

@test "the password appears in no output, log or /proc file" {
    spawn daemon coordfs mount "$ZK$ZK_ROOT" m -o auth_file=secret,debug
    wait_until test -e m/status
    mkdir m/gates/g
    assert_fails touch m/gates/g/ready/x m/gates/g/.x
    coordfs status m --json >status.json
    cat /proc/"$(get_pid daemon)"/{cmdline,environ,mountinfo} m/{status,errors} status.json \
        >all-output
    fusermount3 -u m
    assert_process_succeeds daemon

    echo "$PASSWORD" >no-user
    for arguments in "$ZK -o auth_file=no-user" "$ZK -o auth_file=app:$PASSWORD" \
        "$ZK -o password=$PASSWORD" "$ZK --password=$PASSWORD" \
        "app:$PASSWORD@$ZK" "app:x/$PASSWORD@$ZK"; do
        # shellcheck disable=SC2086
        assert_fails coordfs mount $arguments m 2>>all-output
    done
    assert_fails grep -aF "$PASSWORD" all-output daemon.err
}

@test "names and reasons inject no terminal escape and break no JSON" {
    start_mount a
    name=$'"q\\\xff'
    mkdir a/barriers/b a/gates/g
    echo 1 >a/barriers/b/size
    touch "a/barriers/b/$name"
    cat a/barriers/b/ready
    printf '\e[2J"}\xc2\x9b\a\nphase done\n' >a/barriers/b/abort || echo '"}' >a/barriers/b/abort
    assert_fails touch a/gates/g/$'\e[2J'
    # Another ZooKeeper client can encode a name that the mount would reject.
    zk create 'gates/g/%1B[2J%0Astate open'

    assert_status_field a/barriers/b phase broken
    assert_status_field a/gates/g state shut
    for path in a a/barriers/b a/gates/g; do
        coordfs status "$path" >>all-output
        coordfs status "$path" --json | tee -a all-output | /usr/bin/python3 -m json.tool >/dev/null
    done
    LC_ALL=C assert_fails grep -aP '[\x00-\x08\x0b-\x1f]|\xc2[\x80-\x9f]' all-output \
        a/{errors,barriers/b/status,gates/g/status} a.log
}
