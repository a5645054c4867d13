#!/bin/sh
# Compresses files on shared storage with every host that runs this. Run it again after a crash or
# Ctrl-C, and it resumes where it stopped.
#
#   compress.sh MOUNT LIST    LIST has one path a line, and is on the shared storage too
#
# The run's number is LIST's modification time, so all hosts name the same run, and writing LIST
# again starts a new one.
#
# An item can run again if its host is lost just after the work, so the command is idempotent.
set -eu
job=${1:?usage: compress.sh MOUNT LIST}/jobs/compress list=$2
run=$(date -r "$list" +%s%3N)
# shellcheck disable=SC2016
exec coordfs work "$job" --items-from "$list" --once --run "$run" -- \
    sh -c 'file=$(realpath -ms -- "$1") # gzip takes "-" for standard input
        if [ -e "$file" ]; then gzip -f "$file"; else gzip -t "$file.gz"; fi' sh {}
