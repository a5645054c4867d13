#!/usr/bin/env bats
# make on a machine that lacks a prerequisite. The package tools are mocks.
# shellcheck disable=SC2016

load ../../harness/bats

setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
}

# create_mock PROGRAM SCRIPT
create_mock() {
    mkdir -p "$TEST_DIR/bin"
    printf '#!/bin/sh\n%s\n' "$2" >"$TEST_DIR/bin/$1"
    chmod +x "$TEST_DIR/bin/$1"
    PATH=$TEST_DIR/bin:$PATH
}

before_each() {
    create_mock dpkg-query 'case $3 in libev-dev | zookeeper) exit 1 ;; *) echo installed ;; esac'
    create_mock sudo 'exec "$@"'
    # Failing to install stops make before it builds or runs anything.
    create_mock apt-get 'echo "$*" >>"$TEST_DIR/apt-calls"; case $* in *install*) exit 100 ;; esac'
}

@test "make demo and make test name the missing packages, and install only those" {
    local target
    for target in demo test; do
        run -2 make -C "$REPO_DIR" "$target"
        assert_contains "$output" 'missing: libev-dev zookeeper'
        assert_contains "$(tail -n 1 apt-calls)" \
            'install -y --no-install-recommends libev-dev zookeeper'
        rm apt-calls
    done
}

@test "plain make names what it lacks, and installs nothing" {
    create_mock cc 'case $* in *" ev.h"*) exit 1 ;; esac'
    run -2 make -C "$REPO_DIR" CC=cc "BUILD=$TEST_DIR/build"
    assert_contains "$output" $'apt-get install libev-dev\n'
    assert_fails test -e apt-calls
}

@test "a compiler older than GCC 16 is rejected in one line" {
    create_mock old-gcc 'exec gcc -U__GNUC__ -D__GNUC__=15 "$@"'
    local target
    for target in all demo test; do
        run -2 make -s -C "$REPO_DIR" CC=old-gcc "BUILD=$TEST_DIR/build" "$target"
        assert_equal "${lines[0]}" \
            "coordfs needs GCC 16 or later, and 'old-gcc' is not that; set CC to one."
        assert_equal "${#lines[@]}" 2
    done
    assert_fails test -e apt-calls
}

@test "a missing /dev/fuse is reported with its remedy" {
    run -1 unshare --map-root-user --mount sh -c 'mount -t tmpfs none /dev && exec "$0"' \
        "$REPO_DIR/tests/harness/check-fuse.sh"
    assert_contains "$output" '/dev/fuse is missing'
    assert_contains "$output" 'modprobe fuse'
}
