#!/bin/bash
# `make demo`: a barrier and a job, on two mounts of a private ZooKeeper. It leaves nothing behind.
set -eu
examples=$(dirname "$0")
scratch=$(mktemp -d -t coordfs-demo.XXXXXX)
export XDG_STATE_HOME=$scratch/state
east=$scratch/east west=$scratch/west

clean_up() {
    trap '' INT TERM HUP
    local children mount
    mapfile -t children < <(jobs -p)
    # Also signal their process groups: a `cat` that is still blocked would keep its mount busy.
    kill -- "${children[@]}" "${children[@]/#/-}" 2>/dev/null || true
    wait
    for mount in "$east" "$west"; do fusermount3 -quz "$mount" || true; done
    # The private server holds this lock until it has stopped.
    [[ ! -e $XDG_STATE_HOME/coordfs/server.lock ]] ||
        flock "$XDG_STATE_HOME/coordfs/server.lock" true
    rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

heading() {
    printf '\n== %s\n' "$1"
}

# start_instance MOUNT NAME
start_instance() {
    coordfs work "$1/jobs/tables" --items t1,t2,t3,t4,t5,t6 --name "$2" -- sleep infinity &
}

# show_shards COUNT: waits until the job has settled with COUNT instances, and prints their shards.
show_shards() {
    local job=$east/jobs/tables instance
    until grep -qsx "instances $1" "$job/status"; do sleep 0.05; done
    cat "$job/ready" >/dev/null
    for instance in "$job"/instances/*; do
        printf '%-6s %s\n' "${instance##*/}:" "$(cd "$instance" && echo *)"
    done
    sleep 0.7
}

heading 'Two mounts stand for two hosts'
for mount in "$east" "$west"; do
    mkdir "$mount"
    echo "coordfs mount local $mount"
    coordfs mount local "$mount" -o "host=${mount##*/}"
done

heading 'Five workers meet at a barrier, work, and leave together (examples/together.sh)'
setsid "$examples/together.sh" "$east" "$west" &
wait "$!"

heading 'Two instances of a job share six tables'
start_instance "$east" red
red=$!
start_instance "$west" green
show_shards 2

heading 'A third joins, and takes one table from each'
start_instance "$west" blue
show_shards 3

heading 'red gets kill -9, and only its tables move'
disown "$red"
kill -KILL "$red"
show_shards 2

heading 'Unmounting, and stopping the private ZooKeeper'
