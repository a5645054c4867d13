# Assertions, predicates and wait_until. Each returns nonzero and prints the reason when it fails.
# Their locals have the prefix harness_, because CMD may be a function that reads its caller's.

# The timeout of wait_until. Only a failing test waits this long.
WAIT_TIMEOUT_S=${WAIT_TIMEOUT_S:-30}

# fail MESSAGE
fail() {
    printf '%s\n' "$*" >&2
    return 1
}

# not CMD...: negates a predicate. Unlike `! CMD`, it can be an argument, and it triggers `set -e`.
not() {
    if "$@"; then fail "expected a failure, but it succeeded: $*"; fi
}

# text_contains TEXT SUBSTRING
text_contains() {
    [[ $1 == *"$2"* ]] || fail "expected a text with: $2"$'\n'"got: $1"
}

# output_equals EXPECTED CMD...: CMD succeeds, and its standard output is EXPECTED.
output_equals() {
    local harness_output
    harness_output=$("${@:2}") || fail "failed: ${*:2}" || return
    assert_equal "$harness_output" "$1"
}

# wait_until CMD...: polls CMD until it succeeds, for at most WAIT_TIMEOUT_S.
wait_until() {
    local harness_deadline=$((SECONDS + WAIT_TIMEOUT_S)) harness_interval_ms=2
    until "$@" 2>/dev/null; do
        if ((SECONDS >= harness_deadline)); then
            "$@" || fail "timed out after $WAIT_TIMEOUT_S s: $*"
            return
        fi
        sleep "${harness_interval_ms}e-3"
        ((harness_interval_ms >= 64)) || harness_interval_ms=$((harness_interval_ms * 2))
    done
}

# assert_true PREDICATE [ARGUMENT...]
assert_true() {
    "$@" || fail "expected to be true: $*"
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
    [[ $1 == "$2" ]] || fail "expected: $2"$'\n'"     got: $1"
}

# assert_not_equal ACTUAL UNEXPECTED
assert_not_equal() {
    [[ $1 != "$2" ]] || fail "expected a value other than: $2"
}

# assert_contains TEXT SUBSTRING
assert_contains() {
    text_contains "$@"
}

# assert_not_contains TEXT SUBSTRING
assert_not_contains() {
    [[ $1 != *"$2"* ]] || fail "expected a text without: $2"$'\n'"got: $1"
}

# assert_output EXPECTED CMD...
assert_output() {
    output_equals "$@"
}

# assert_fails CMD...
assert_fails() {
    not "$@"
}

# get_error_text ERRNO: prints what strerror() returns for a name such as ENOENT.
get_error_text() {
    local -A texts=(
        [EACCES]='Permission denied' [EAGAIN]='Resource temporarily unavailable'
        [EBADMSG]='Bad message' [EBUSY]='Device or resource busy'
        [ECANCELED]='Operation canceled' [ECONNABORTED]='Software caused connection abort'
        [EEXIST]='File exists' [EFBIG]='File too large' [EHOSTUNREACH]='No route to host'
        [EIDRM]='Identifier removed' [EILSEQ]='Invalid or incomplete multibyte or wide character'
        [EINVAL]='Invalid argument' [EISDIR]='Is a directory' [ENAMETOOLONG]='File name too long'
        [ENOENT]='No such file or directory' [ENOLCK]='No locks available'
        [ENOSPC]='No space left on device' [ENOTCONN]='Transport endpoint is not connected'
        [ENOTEMPTY]='Directory not empty'
        [ENOTDIR]='Not a directory' [EOWNERDEAD]='Owner died' [EPERM]='Operation not permitted'
        [ERANGE]='Numerical result out of range' [EREMOTEIO]='Remote I/O error'
        [ENOBUFS]='No buffer space available'
        [EROFS]='Read-only file system' [ESRCH]='No such process' [ESTALE]='Stale file handle'
    )
    echo "${texts[$1]:?is missing from get_error_text}"
}

# assert_errno ERRNO CMD...: CMD fails, and its output has the text of ERRNO.
assert_errno() {
    local harness_output
    if harness_output=$("${@:2}" 2>&1); then
        fail "expected $1, but it succeeded: ${*:2}"$'\n'"$harness_output"
    else
        assert_contains "$harness_output" "$(get_error_text "$1")"
    fi
}

# assert_would_block FILE: a non-blocking read of FILE fails with EAGAIN.
assert_would_block() {
    assert_errno EAGAIN dd if="$1" iflag=nonblock status=none
}
