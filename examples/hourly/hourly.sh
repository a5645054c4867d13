#!/bin/sh
# Runs COMMAND once an hour for each item, on whichever hosts are up. Every host starts this on the
# hour, from the crontab or the timer beside it. They all name the same run, so they share it.
#
#   hourly.sh JOB_DIR LIST COMMAND...
set -eu
job=${1:?usage: hourly.sh JOB_DIR LIST COMMAND...} list=$2
shift 2
# UTC, because run numbers must never decrease.
exec coordfs work "$job" --items-from "$list" --once --run "$(date -u +%Y%m%d%H)" -- "$@"
