#!/bin/bash
# results.sh record DIR NAME CMD...  runs CMD, keeps its output in DIR, and shows it if CMD fails
# results.sh summarize DIR           prints "N passed, N failed", and fails if any did
set -euo pipefail

record() {
    local name=$2 log=$1/${2//\//-}.tap status=0 passed failed
    mkdir -p "$1"
    shift 2
    MAKEFLAGS='' MAKELEVEL='' timeout --foreground -k 30 600 "$@" >"$log" 2>&1 || status=$?
    if ((status != 0)); then
        grep -q '^not ok ' "$log" || echo "not ok - $name exited with status $status" >>"$log"
    else
        grep -Eq '^(ok |1\.\.0$)' "$log" || echo "ok - $name" >>"$log"
    fi
    passed=$(grep -c '^ok ' "$log") || true
    failed=$(grep -c '^not ok ' "$log") || true
    if ((failed == 0)); then
        printf 'ok    %-36s %4d tests %4d s\n' "$name" "$passed" "$SECONDS"
    else
        printf 'FAIL  %s\n%s\n' "$name" "$(grep -v '^ok ' "$log" | tail -n 200)"
    fi
}

summarize() {
    awk '/^ok / { passed++ }
        /^not ok / { failed++; print FILENAME ": " $0 }
        END { printf "%d passed, %d failed\n", passed, failed; exit failed > 0 || !passed }
    ' "$1"/*.tap
}

"$@"
