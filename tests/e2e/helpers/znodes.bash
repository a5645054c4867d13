# For tests that change znodes directly. Each PATH is relative to $ZK_ROOT.

# set_acl PATH PERMISSIONS: PERMISSIONS is a subset of rwcda, and applies to every client.
set_acl() {
    /usr/bin/python3 "$HELPERS_DIR/set_acl.py" "$ZK_ROOT/$1" "$2"
}

# set_quota count|bytes OFFSET: sets a hard quota on $ZK_ROOT to its current usage plus OFFSET. The
# server needs enforceQuota=true.
set_quota() {
    /usr/bin/python3 "$HELPERS_DIR/job_znodes.py" quota "$ZK_ROOT" "$@"
}

# create_znodes PATH BUCKET_COUNT COUNT_PER_BUCKET: creates two levels of znodes under PATH.
create_znodes() {
    /usr/bin/python3 "$HELPERS_DIR/job_znodes.py" fill "$ZK_ROOT/$1" "$2" "$3"
}
