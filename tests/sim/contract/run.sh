#!/bin/bash
# run.sh PROGRAM: runs the contract suite, with a server and a proxy in front of it.
set -euo pipefail
source "${BASH_SOURCE[0]%/*}/../../harness/harness.bash"

harness_setup "$(mktemp -d)"
trap 'harness_teardown && rm -r "$TEST_DIR"' EXIT
zk_start 1
proxy_start link
PROXY_CONTROL=$(<"$TEST_DIR/.harness/link.control") CK_DEFAULT_TIMEOUT=60 CK_VERBOSITY=silent \
    CK_TAP_LOG_FILE_NAME=- "$1"
