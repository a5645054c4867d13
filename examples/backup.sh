#!/bin/sh
# A nightly backup that is kept only if every host's part succeeded. All nights share one barrier.
#
#   backup.sh MOUNT HOSTS_FILE SOURCE_DIR BACKUP_DIR    from each host's crontab
#
# HOSTS_FILE names the hosts, one a line, so `coordfs status` can show which are missing.
set -eu
barrier=${1:?usage: backup.sh MOUNT HOSTS_FILE SOURCE_DIR BACKUP_DIR}/barriers/backup
hosts_file=$2 source=$3 archive=$4/$(date +%F).tar

mkdir -p "$barrier"
cp "$hosts_file" "$barrier/expect"
trap 'rm -f "$archive.part"' EXIT

coordfs run "$barrier" --timeout "${WAIT_FOR_HOSTS:-15m}" --done-timeout 2h -- \
    tar -cf "$archive.part" -C "$source" .
mv "$archive.part" "$archive"
