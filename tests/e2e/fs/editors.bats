#!/usr/bin/env bats
# Editors and mistaken writes must not create a member, a hold or a mark.
# shellcheck disable=SC2016

load ../helpers/barriers

# Each replaces 3 with 2 in the file $f. The file `new` has the result.
EDITORS=(
    'sed -i s/3/2/ "$f"'
    'sed -i.bak s/3/2/ "$f"'
    'busybox sed -i s/3/2/ "$f"'
    'perl -i -pe s/3/2/ "$f"'
    'perl -i.bak -pe s/3/2/ "$f"'
    'vim -N -u NONE -i NONE -es -c "set updatecount=1 backupskip=" -c %s/3/2/e -c w -c q! "$f"'
    'nvim -u NONE -i NONE -es -c "set backup backupskip=" -c %s/3/2/e -c w -c q! "$f"'
    'printf "\0132\030y\030n" | script -qec "timeout --foreground 1 nano -I -B -G -t $f" /dev/null'
    'emacs -Q --batch "$f" --eval "(progn (setq backup-inhibited nil) (auto-save-mode 1)
        (erase-buffer) (insert \"2\n\") (do-auto-save) (save-buffer))"'
    'emacs -Q --batch "$f" --eval "(progn (setq file-precious-flag t)
        (erase-buffer) (insert \"2\n\") (save-buffer))"'
    'printf "1c\n2\n.\nw\nQ\n" | ed -s "$f"'
    'busybox vi -c s/3/2/ -c w -c q! "$f"'
    'sponge "$f" <new'
    'TMPDIR=${f%/*} sponge "$f" <new'
    'rsync -I new "$f"'
    'rsync -I --inplace --backup new "$f"'
    'install new "$f"'
    'install -b new "$f"'
    'cp --backup new "$f"'
    'cp "$f" "$f.orig"'
    'cp new moved && mv moved "$f"'
    't=$(mktemp -p "${f%/*}") && cat new >"$t" && mv "$t" "$f"'
    '/usr/bin/python3 -Sc "import os, sys, tempfile
with tempfile.NamedTemporaryFile(\"w\", dir=os.path.dirname(sys.argv[1]), delete=False) as file:
    file.write(\"2\")
os.replace(file.name, sys.argv[1])" "$f"'
    'echo 2 >"$f.tmp" && mv "$f.tmp" "$f"'
    'echo 2 >"${f%/*}/temporary" && mv "${f%/*}/temporary" "$f"'
)

# run_editor COMMAND FILE
run_editor() {
    echo "$1"
    echo 2 >new
    mkdir -p .emacs.d
    f=$2 HOME=$TEST_DIR TERM=vt100 bash -c "$1" </dev/null >editor.out 2>&1 || (($? != 127))
}

@test "no editor's file joins a barrier that lacks one member" {
    echo 3 >"$BARRIER_A/size"
    touch "$BARRIER_A/one" "$BARRIER_B/two"
    local editor
    for editor in "${EDITORS[@]}"; do
        run_editor "$editor" "$BARRIER_A/size"
        assert_output 'one two' list_members "$BARRIER_B"
        assert_status_field "$BARRIER_B" phase gathering
        assert_output 3 cat "$BARRIER_B/size"
    done
}

@test "an edit of an idle barrier's setting is stored, or changes nothing" {
    local editor
    for editor in "${EDITORS[@]}"; do
        echo 3 >"$BARRIER_A/expect"
        run_editor "$editor" "$BARRIER_A/expect"
        [[ $(<"$BARRIER_A/expect") == [23] ]]
        assert_output '' list_members "$BARRIER_B"
    done
    echo 3 >"$BARRIER_A/size"
    run_editor "${EDITORS[5]}" "$BARRIER_A/size"
    assert_output 2 cat "$BARRIER_B/size"
}

@test "no editor's file shuts a gate" {
    local editor
    for editor in "${EDITORS[@]}"; do
        touch "$GATE_A/hold"
        run_editor "$editor" "$GATE_A/hold"
        rm -f "$GATE_A/hold"
        assert_output '' list_members "$GATE_B"
    done
}

@test "every way to create an empty file still joins and shuts, under any umask and name" {
    echo 100 >"$BARRIER_A/size"
    umask 077
    local directory
    for directory in "$BARRIER_A" "$GATE_A"; do
        java -XX:TieredStopAtLevel=1 "$HELPERS_DIR/FileOperations.java" create \
            "$directory"/{a,b}
        /usr/bin/python3 -Sc 'import os, sys
os.chdir(sys.argv[1])
open("c", "x").close()
os.open("d", os.O_RDWR | os.O_CREAT, 0o600)
os.open("e", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)' "$directory"
        (set -C && : >"$directory/f")
        : >"$directory/g"
        flock "$directory/h" true
        busybox touch "$directory/i"
        touch "$directory"/{j~,size.tmp}
    done
    # A member leaves with its lock.
    assert_output 'a b c d e f g i j~ size.tmp' list_members "$BARRIER_B"
    assert_output 'a b c d e f g h i j~ size.tmp' list_members "$GATE_B"
}

@test "a redirection that stays open, or is locked, starts the round" {
    echo 2 >"$BARRIER_A/size"
    : >"$BARRIER_B/one"
    exec 9>"$BARRIER_A/two"
    assert_output "$(print_lines one two)" cat "$BARRIER_B/ready"
    : >"$BARRIER_B/finished/one"
    assert_output one ls "$BARRIER_A/finished"
    exec 8>"$BARRIER_A/finished/two"
    assert_output 1 cat "$BARRIER_A/done"
    exec 8>&- 9>&-
}

@test "a refused write starts no round, and leaves no member or hold" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_B/one"
    echo 3 >number
    assert_errno EPERM write_lines "$BARRIER_A/szie" 3
    assert_output one list_members "$BARRIER_B"
    assert_errno EPERM cp number "$BARRIER_A/szie"
    assert_errno EPERM write_lines "$GATE_A/szie" 3
    assert_output one list_members "$BARRIER_B"
    assert_status_field "$BARRIER_B" phase gathering
    assert_output open cat "$GATE_B/ready"
}

@test "a write that is refused after the round has started breaks it" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_B/one"
    exec 9>"$BARRIER_A/szie"
    cat "$BARRIER_B/ready"
    assert_fails echo 3 >&9
    exec 9>&-
    assert_errno EOWNERDEAD cat "$BARRIER_B/done"
}

@test "a refused write keeps a member or a hold that was there, or that is locked" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one" "$GATE_B/old"
    assert_errno EPERM write_lines "$BARRIER_A/one" text
    assert_errno EPERM write_lines "$GATE_A/old" text
    exec 9>"$GATE_A/locked"
    flock 9
    assert_fails echo text >&9
    assert_output one list_members "$BARRIER_B"
    assert_output 'locked old' list_members "$GATE_B"
    exec 9>&-
}

@test "a refused write does not finish a member" {
    start_round "$BARRIER_A/one"
    echo text >text
    assert_errno EPERM write_lines "$BARRIER_A/finished/one" text
    assert_errno EPERM bash -Cc 'echo text >"$0"' "$BARRIER_A/finished/one"
    assert_errno EPERM cp text "$BARRIER_A/finished/one"
    assert_errno EPERM bash -c '{ sleep 0.3; echo text; } >"$0"' "$BARRIER_A/finished/one"
    assert_output '' ls "$BARRIER_B/finished"
    assert_would_block "$BARRIER_B/done"
    assert_errno EPERM bash -c ': >"$0"' "$BARRIER_B/finished/one"
}

@test "a finish that is stored at its close precedes the member's departure" {
    local round
    for round in {1..10}; do
        start_round "$BARRIER_A/one" "$BARRIER_B/two"
        /usr/bin/python3 -Sc 'import os, sys
open(sys.argv[1] + "/finished/one", "w").close()
os.unlink(sys.argv[1] + "/one")' "$BARRIER_A"
        finish_members "$BARRIER_B/two"
        assert_output "$round" cat "$BARRIER_B/done"
        rm "$BARRIER_B/two"
    done
}

@test "a refused write does not mark an item" {
    local job=$TEST_DIR/a/jobs/j
    mkdir "$job" "$job/instances/i"
    print_lines x y >"$job/items"
    cat "$job/ready"
    exec 8<"$job/instances/i/x" 9<"$job/instances/i/y"
    flock 8
    flock 9
    assert_errno EPERM write_lines "$job/finished/x" text
    assert_errno EPERM write_lines "$job/failed/y" text
    assert_status_field "$job" pending 2
    : >"$job/finished/x"
    /usr/bin/python3 -Sc 'import sys; open(sys.argv[1], "w").close()' "$job/finished/y"
    exec 8<&- 9<&-
    assert_output 1 cat "$TEST_DIR/b/jobs/j/done"
}

# race_to_create FLAG PATH PATH: prints how many of two simultaneous opens succeed, in 30 tries.
race_to_create() {
    /usr/bin/python3 -Sc 'import os, sys, threading
start, successes = threading.Barrier(2, timeout=20), []
flags = os.O_WRONLY | os.O_CREAT | getattr(os, sys.argv[1])
def create_files(path):
    for number in range(30):
        start.wait()
        try:
            os.close(os.open(f"{path}{number}", flags))
            successes.append(number)
        except FileExistsError:
            pass
threads = [threading.Thread(target=create_files, args=[path]) for path in sys.argv[2:]]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(len(successes), len(set(successes)))' "$@"
}

@test "of two simultaneous creates, one succeeds with O_EXCL, as for set -C, and both without" {
    echo 100 >"$BARRIER_A/size"
    assert_output '30 30' race_to_create O_EXCL "$GATE_A/a" "$GATE_B/a"
    assert_output '60 30' race_to_create O_TRUNC "$GATE_A/b" "$GATE_B/b"
    assert_output '30 30' race_to_create O_EXCL "$GATE_A/c" "$GATE_A/c"
    assert_output '60 30' race_to_create O_TRUNC "$GATE_A/d" "$GATE_A/d"
    assert_output '30 30' race_to_create O_EXCL "$BARRIER_A/e" "$BARRIER_A/e"
    assert_output '60 30' race_to_create O_TRUNC "$BARRIER_A/f" "$BARRIER_A/f"
}
