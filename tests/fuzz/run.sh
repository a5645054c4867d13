#!/bin/bash
# run.sh BUILD NAME [FLAG...]: runs a fuzz target from its seeds, and prints a line or the failure.
set -euo pipefail
here=${BASH_SOURCE[0]%/*} build=$1 name=$2

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
mkdir "$scratch/corpus"
if "$build/tests/fuzz/$name" -dict="$here/words.dict" -artifact_prefix="$build/$name-" -reload=0 \
    -max_len=6000 -len_control=10 -timeout=60 -rss_limit_mb=1024 -malloc_limit_mb=64 "${@:3}" \
    "$scratch/corpus" "$here/seeds/$name" >"$scratch/log" 2>&1; then
    awk -v name="$name" '$2 == "DONE" { print name ":", substr($1, 2), "inputs reached", $4, "edges" }' \
        "$scratch/log"
else
    grep -av '^#[0-9]' "$scratch/log"
    exit 1
fi
