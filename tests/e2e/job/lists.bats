#!/usr/bin/env bats
# A job's `items`, and scratch files.

load ../helpers/jobs

# assert_items ITEM...: mount a shows these items immediately, and mount b within the timeout.
assert_items() {
    assert_output "$(print_lines "$@")" cat "$JOB_A/items"
    wait_until output_equals "$(print_lines "$@")" cat "$JOB_B/items"
}

@test "printf, seq, cp, >>, sed -i and mv all write the list" {
    printf '%s\n' a b >"$JOB_A/items"
    assert_items a b
    seq 3 >"$JOB_A/items"
    assert_items 1 2 3
    write_lines file c d
    cp file "$JOB_A/items"
    assert_items c d
    printf 'e\nc\n' >>"$JOB_A/items"
    assert_items c d e
    sed -i '/d/d' "$JOB_A/items"
    assert_items c e
    mv file "$JOB_A/items"
    assert_items c d
    seq 2 >"$JOB_A/new" && mv "$JOB_A/new" "$JOB_A/items"
    assert_items 1 2
    : >"$JOB_A/items"
    assert_items
    assert_output 'checkpoints done failed finished instances items owners ready run status' \
        list_entries "$JOB_A"
}

@test "editors can save it, in place or by moving it aside" {
    set_items a b
    busybox vi -c '2s/b/c/' -c wq "$JOB_A/items" </dev/null >/dev/null
    assert_items a c
    mv "$JOB_A/items" "$JOB_A/items~"
    assert_output $'a\nc' cat "$JOB_B/items"
    write_lines "$JOB_A/items" d
    rm "$JOB_A/items~"
    assert_items d
}

@test "a list ignores CRLF, a BOM, blank lines, duplicates and a missing newline" {
    printf '\xef\xbb\xbfone\r\n \t\r\ntwo words\r\none\n\n/a/path' >"$JOB_A/items"
    assert_items one 'two words' /a/path
}

@test "an item is any line, and its file name escapes slashes, percent signs and a leading dot" {
    local long
    long=$(printf '東%.0s' {1..1365})
    set_items /etc/passwd 100% %2F .hidden . .. status '東京 🎉' "${long}a" "${long}b"
    join_instances "$JOB_A/instances/one"
    run -0 ls "$JOB_B/instances/one"
    assert_equal "${#lines[@]}" 10
    local file
    for file in %2Fetc%2Fpasswd 100%25 %252F %2Ehidden %2E %2E. status '東京 🎉'; do
        flock "$JOB_A/instances/one/$file" true
    done
    for file in "$JOB_A"/instances/one/東東*; do
        [[ $file =~ 東%~[0-9a-f]{16}$ ]]
        echo "${file: -16}" >"$file"
        assert_output "${file: -16}" cat "$JOB_B/checkpoints/${file##*/}"
    done
    assert_fails test -e "$JOB_A/instances/one/%73tatus"
    assert_output "$(cat "$JOB_A/items")" cut -f1 "$JOB_B/ready"
}

@test "a bad list is refused with its cause, and the old one stays" {
    set_items old
    printf '\xff\xfea\0\n\0' >utf16
    { echo good && head -c 4097 /dev/zero | tr '\0' x; } >long
    printf 'good\na\tb\n' >tab
    seq 100001 >many
    local target
    for target in items new; do
        write_list() { cp "$1" "$JOB_A/$target" && mv "$JOB_A/$target" "$JOB_A/items"; }
        assert_logged_error a EILSEQ UTF-16 write_list utf16
        assert_logged_error a ENAMETOOLONG 'line 2: the limit for an item is 4096' write_list long
        assert_fails write_list tab
        assert_contains "$(get_last_error a)" 'control character'
        assert_logged_error a ENOSPC '100000 items' write_list many
        assert_items old
    done
    assert_errno EILSEQ write_list tab
}

@test "the list takes effect atomically, at the last close" {
    set_items old
    exec 9>"$JOB_A/items"
    echo a >&9
    exec 8>&9 9>&-
    assert_items old
    echo b >&8
    exec 8>&-
    assert_items a b
}

@test "scratch files are private to the mount, and are removed with the job" {
    echo note >"$JOB_A/.items.swp"
    echo note >"$JOB_A/notes"
    assert_output note cat "$JOB_A/notes"
    assert_fails test -e "$JOB_B/notes"
    rm -r "$JOB_A"
    mkdir "$JOB_A"
    assert_fails test -e "$JOB_A/notes"
}

@test "concurrent appends from two mounts are all kept" {
    append_items() { for i in {1..20}; do append_line "$1/items" "$2$i"; done && cat "$1/items"; }
    spawn on-a append_items "$JOB_A" a
    spawn on-b append_items "$JOB_B" b
    assert_process_succeeds on-a
    assert_process_succeeds on-b
    assert_output 40 get_progress_field "$JOB_A" items
}

@test "writing the same list again changes nothing" {
    set_items x y
    join_instances "$JOB_A/instances/one"
    local metadata
    metadata=$(zk get jobs/j)
    JOB_A=$JOB_B set_items x y
    assert_output "$metadata" zk get jobs/j
}

@test "a list of many znodes is replaced atomically, and its old chunks are deleted" {
    seq -f '%0200.0f' 1 8000 >odd
    seq -f '%0200.0f' 9000 -1 2000 >even
    cp odd "$JOB_A/new" && mv "$JOB_A/new" "$JOB_A/items"
    (($(zk ls "$(get_data_path)/list" | wc -l) > 2))
    rewrite_list() {
        for i in even odd even odd; do cp "$i" "$1/new" && mv "$1/new" "$1/items"; done
    }
    spawn on-a rewrite_list "$JOB_A"
    spawn on-b rewrite_list "$JOB_B"
    until has_exited on-a 2>/dev/null; do
        cat "$JOB_B/items" >actual
        cmp -s actual odd || cmp actual even
    done
    assert_process_succeeds on-a
    assert_process_succeeds on-b
    set_items x
    assert_output x cat "$JOB_B/items"
    wait_until output_equals 1 zk count "$(get_data_path)/list"
}

@test "a list that is written in an outage is stored after it, and before later calls" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    exec 9>"$JOB_C/items"
    proxy_control c cut
    echo late >&9
    exec 9>&-
    assert_errno EHOSTUNREACH cat "$JOB_C/items"
    proxy_control c pass
    wait_until output_equals late cat "$JOB_B/items"
}

@test "a list is stored once, whichever request or reply is lost" {
    start_proxied_mount c
    local fault skipped index=0
    for fault in drop-request drop-reply; do
        for skipped in 0 1 2; do
            seq -f "%0200.0f-$((++index))" 3000 >file
            cp file "$JOB_C/new"
            proxy_control c "$fault" "$skipped"
            mv "$JOB_C/new" "$JOB_C/items"
            cmp file "$JOB_B/items"
            assert_output 2 zk count "$(get_data_path)/list"
        done
    done
    assert_output 6 proxy_control c drops
}

@test "chunks of a mount that died while writing are cleared by the next reader" {
    set_items x
    zk create "$(get_data_path)/list/2-00000000000000aa-1-0" 'half a list'
    start_mount c
    assert_output x cat "$JOB_C/items"
    assert_output 1 zk count "$(get_data_path)/list"
}
