#!/usr/bin/env bats
# Copying stored files, with programs that trust st_size or read through the page cache.

load ../helpers/barriers

# Stores the same files in the job $JOB_B and the barrier $BARRIER_B, and under `expected`.
store_files() {
    local job=$TEST_DIR/a/jobs/j item
    JOB_B=$TEST_DIR/b/jobs/j
    mkdir -p "$job" "$job/instances/i" expected/checkpoints
    print_lines short long >"$job/items"
    cat "$job/ready" >/dev/null
    printf 7 >expected/checkpoints/short
    seq 1000 >expected/checkpoints/long
    for item in short long; do cp "expected/checkpoints/$item" "$job/instances/i/$item"; done
    rmdir "$job/instances/i"
    seq 30000 >expected/items
    cp expected/items "$job/new"
    mv "$job/new" "$job/items"
    echo 1 >expected/run
    echo 2 | tee expected/size >"$BARRIER_A/size"
    : >expected/expect
    echo a >expected/hold
    touch "$GATE_A/hold"
    FILES=("$JOB_B"/{items,run} "$BARRIER_B"/{size,expect} "$GATE_B/hold")
}

# assert_exact_copies CMD...: `CMD SOURCE TARGET` copies each of the stored files.
assert_exact_copies() {
    local file
    for file in "${FILES[@]}" "$JOB_B"/checkpoints/*; do
        rm -f copy
        "$@" "$file" copy
        cmp copy "$(find expected -name "${file##*/}")"
    done
}

copy_with_tar() {
    tar -C "${1%/*}" -cf archive "${1##*/}"
    tar -xOf archive >"$2"
}

@test "tar and rsync give exact copies of checkpoints" {
    store_files
    mkdir gnu busybox
    tar -C "$JOB_B" -cf archive checkpoints
    tar -C gnu -xf archive
    busybox tar -C "$JOB_B" -cf archive checkpoints
    tar -C busybox -xf archive
    rsync -r "$JOB_B/checkpoints" rsync/
    local copy
    for copy in gnu busybox rsync; do diff -r "$copy/checkpoints" expected/checkpoints; done
}

@test "tar, rsync, cp, busybox and shutil give exact copies of every stored file" {
    store_files
    assert_exact_copies copy_with_tar
    assert_exact_copies rsync
    assert_exact_copies cp
    assert_exact_copies busybox cp
    assert_exact_copies /usr/bin/python3 -Sc 'import shutil, sys; shutil.copyfile(*sys.argv[1:])'
    assert_output "$(wc -c <expected/items)" stat -c %s "$JOB_B/items"
}

@test "Java's transferTo gives exact copies" {
    store_files
    local file arguments=()
    for file in "${FILES[@]}" "$JOB_B"/checkpoints/*; do
        arguments+=("$file" "copy-${file##*/}")
    done
    java -XX:TieredStopAtLevel=1 "$HELPERS_DIR/FileOperations.java" transfer "${arguments[@]}"
    for file in copy-*; do cmp "$file" "$(find expected -name "${file#copy-}")"; done
}

@test "sendfile gives each open list its own version, whole" {
    seq 3000 | tee old >"$BARRIER_A/expect"
    seq 5 2000 >new
    /usr/bin/python3 -Sc 'import os, shutil, sys
def copy_descriptor(source, path):
    with open(path, "w") as target:
        size = os.fstat(source).st_size
        assert os.sendfile(target.fileno(), source, 0, size) == size
old = os.open(sys.argv[1], os.O_RDONLY)
shutil.copyfile("new", sys.argv[1])
new = os.open(sys.argv[1], os.O_RDONLY)
copy_descriptor(new, "new-copy")
copy_descriptor(old, "old-copy")' "$BARRIER_A/expect"
    cmp old old-copy
    cmp new new-copy
}

@test "sendfile does not skip a wait beside a handle that has its outcome" {
    exec 9<"$GATE_A/ready"
    assert_output open busybox cat <&9
    touch "$GATE_B/hold"
    spawn reader busybox cat "$GATE_A/ready" 9<&-
    assert_blocked a reader
    rm "$GATE_B/hold"
    assert_process_succeeds reader open
    exec 9<&-
}
