#!/usr/bin/env bats
# `make install`, `make deb`, and the files that they install.
# shellcheck disable=SC2016
# bats file_tags=large

load ../../harness/sandbox/sandbox

# Makes a package, a staged tree and an installation from a fresh clone, then deletes the clone.
setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
    zk_start 1
    export OUTPUT_DIR=$BATS_FILE_TMPDIR
    unset MAKEFLAGS MAKELEVEL
    dpkg --purge --no-triggers coordfs 2>/dev/null

    git init -q "$TEST_DIR/origin"
    cp -r "$REPO_DIR"/{Makefile,*.md,.gitignore,docs,examples,fs,recipes} "$TEST_DIR/origin"
    git -C "$TEST_DIR/origin" add .
    git -C "$TEST_DIR/origin" -c user.name=test -c user.email=test@localhost commit -qm Test
    git clone -q "file://$TEST_DIR/origin" "$TEST_DIR/clone"
    (
        cd "$TEST_DIR/clone" && umask 077
        make -s -j2 deb CFLAGS=-O0
        make -s install PREFIX=/opt/coordfs DESTDIR="$OUTPUT_DIR/staged tree"
        make -s install
        cp build/*.deb "$OUTPUT_DIR"
    )
    rm -rf "$TEST_DIR/clone"
}

before_each() {
    PATH=/usr/local/bin:/usr/bin:/usr/sbin
    MOUNT_POINT=$TEST_DIR/m
    mkdir "$MOUNT_POINT"
}

assert_basic_use_works() {
    coordfs mount local m
    spawn other coordfs run m/barriers/b --size 2 --name a -- true
    assert_output 1 coordfs run m/barriers/b --size 2 --name b -- printenv COORDFS_RANK
    assert_process_succeeds other
    assert_output $'x\ny' coordfs work m/jobs/j --items x,y --once --parallel 1 -- echo {}
    fusermount3 -u m
}

@test "an installation works after its source tree is deleted" {
    assert_output /usr/local/bin/coordfs command -v coordfs
    assert_basic_use_works
}

@test "PREFIX and DESTDIR place every file, readable by all, and uninstall removes them" {
    assert_output \
        "$(printf 'opt/coordfs/%s\n' bin/coordfs lib/systemd/system/coordfs{-work@,}.service \
        sbin/mount{,.fuse}.coordfs share/bash-completion/completions/coordfs \
        share/man/{man1/coordfs.1,man7/coordfs-files.7,man8/mount.coordfs.8})" \
        sort <(find "$OUTPUT_DIR/staged tree" ! -type d -printf '%P\n')
    assert_output '' find "$OUTPUT_DIR/staged tree" ! -perm -444
    grep -q '^ExecStart=/opt/coordfs/bin/coordfs ' \
        "$OUTPUT_DIR/staged tree"/opt/coordfs/lib/systemd/system/coordfs.service
    make -s -C "$REPO_DIR" uninstall PREFIX=/opt/coordfs DESTDIR="$OUTPUT_DIR/staged tree"
    assert_output '' find "$OUTPUT_DIR/staged tree" ! -type d
}

@test "mount -t, under both names" {
    for type in coordfs fuse.coordfs; do
        mount -t "$type" "$ZK$ZK_ROOT" m -o host=there
        assert_status_field m host there
        umount m
    done
    run ! mount -t coordfs 127.0.0.1:1 m -o session_timeout=500ms
    assert_contains "$output" 127.0.0.1:1
}

@test "an fstab line, for root and for a user" {
    mkdir own
    chown "$ALICE" own
    local options=_netdev,nofail,x-systemd.mount-timeout=30,allow_other
    printf '%s\n' "$ZK,$ZK$ZK_ROOT $MOUNT_POINT coordfs $options 0 0" \
        "$ZK$ZK_ROOT $TEST_DIR/own fuse.coordfs noauto,user 0 0" >/etc/fstab
    mount -a
    mount -a
    assert_output 1 count_mounts_on "$MOUNT_POINT"
    mkdir m/gates/g
    run_as "$ALICE" mount "$TEST_DIR/own"
    assert_output g run_as "$ALICE" ls own/gates
    run_as "$ALICE" fusermount3 -u own
    umount m

    # What systemd makes of the line at boot: it waits for the network, and does not require it.
    mkdir units
    /lib/systemd/system-generators/systemd-fstab-generator "$TEST_DIR"/units{,,}
    grep -qx Type=coordfs \
        "units/remote-fs.target.wants/$(systemd-escape --path "$MOUNT_POINT").mount"
}

@test "the man pages are the reference pages, and format cleanly" {
    export MANWIDTH=100
    man --warnings coordfs >commands 2>warnings
    man --warnings coordfs-files >files 2>>warnings
    assert_output '' cat warnings
    for word in session_timeout --fail-fast --keep-items --json; do grep -qe "$word" commands; done
    for word in expect checkpoints .events; do grep -qF "$word" files; done
    assert_output "$(<commands)" man mount.coordfs
    assert_contains "$(lexgrog /usr/local/share/man/man1/coordfs.1)" 'coordfs - ZooKeeper'
}

# get_completions LINE: prints the completions at the end of LINE.
get_completions() {
    bash -c 'source /usr/share/bash-completion/bash_completion
        __load_completion coordfs
        COMP_LINE=$0 COMP_POINT=${#0}
        read -ra COMP_WORDS <<<"$0"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _coordfs coordfs 2>/dev/null
        echo "${COMPREPLY[*]}"' "$1"
}

@test "bash completes commands, options and the command to run" {
    assert_output work get_completions 'coordfs w'
    assert_output local get_completions 'coordfs mount lo'
    assert_output ro,session_timeout= get_completions 'coordfs mount -o ro,se'
    assert_output next get_completions 'coordfs work j --run n'
    assert_output --fail-fast get_completions 'coordfs run b --fa'
    assert_contains "$(get_completions 'coordfs run b -- fusermoun')" fusermount3
}

# exec_unit_command UNIT KEY: runs a unit's command, with its variables and specifiers filled in.
exec_unit_command() {
    local unit=/usr/local/lib/systemd/system/$1 name value
    while IFS='=' read -r name value; do
        export "$name=$value"
    done < <(sed -n 's/^Environment=//p' "$unit" | tr ' ' '\n' &&
        sed -n 's/%i/j/; s/^EnvironmentFile=-\?//p' "$unit" | xargs cat)
    exec sh -c "exec $(sed -n "s/%i/j/; s/%H/box/; s/^$2=-\\?//p" "$unit")"
}

@test "the systemd units are valid, and their commands mount and work" {
    assert_output '' sh -c 'systemd-analyze verify coordfs.service coordfs-work@j.service 2>&1'
    grep -qx OOMPolicy=continue /usr/local/lib/systemd/system/coordfs-work@.service

    mkdir -p /etc/coordfs/jobs
    printf '%s\n' "SOURCE=$ZK$ZK_ROOT" "DIRECTORY=$TEST_DIR/new" >/etc/coordfs/mount.conf
    printf '%s\n' 'COMMAND=echo {}' 'WORK_OPTIONS=--items x --once' >/etc/coordfs/jobs/j.conf
    start_datagram_listener systemd "$TEST_DIR/notify"
    (exec_unit_command coordfs.service ExecStartPre)
    NOTIFY_SOCKET=$TEST_DIR/notify spawn daemon exec_unit_command coordfs.service ExecStart
    wait_until output_equals READY=1 cat systemd.out
    assert_output x exec_unit_command coordfs-work@.service ExecStart
    send_signal TERM daemon
    assert_process_succeeds daemon
}

# Last, as it removes what the tests above use.
@test "the package declares its dependencies, works, and is removed completely" {
    make -s -C "$REPO_DIR" uninstall
    assert_output '' find /usr/local/{bin,sbin,lib/systemd,share} /usr/sbin -name '*coordfs*'

    package=$OUTPUT_DIR/coordfs_$("$COORDFS" --version |
        cut -d' ' -f2)_$(dpkg --print-architecture).deb
    for needed in fuse3 libfuse3-3 libzookeeper-st2 libev4 libjansson4; do
        dpkg-deb --field "$package" Depends | grep -qE "(^| )$needed( |,|$)"
    done
    dpkg --install --no-triggers "$package"
    assert_output '' dpkg --verify coordfs
    hash -r
    assert_output /usr/bin/coordfs command -v coordfs
    assert_basic_use_works
    test -x /usr/share/doc/coordfs/examples/backup.sh
    mount -t coordfs "$ZK$ZK_ROOT" m
    umount m

    installed=$(dpkg --listfiles coordfs | grep coordfs)
    dpkg --purge --no-triggers coordfs
    for file in $installed; do assert_fails test -e "$file"; done
}
