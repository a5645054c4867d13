"""Prepares znodes that would take too long to make through a mount.

job_znodes.py fill PATH BUCKETS COUNT: creates COUNT children in each of PATH/00, PATH/01, ...
job_znodes.py quota PATH count|bytes OFFSET: sets a hard quota at the present usage plus OFFSET.
"""

import os
import sys

from kazoo.client import KazooClient


def fill_buckets(client, path, bucket_count, child_count):
    for bucket in range(bucket_count):
        transaction = client.transaction()
        transaction.create(f"{path}/{bucket:02x}")
        for index in range(child_count):
            transaction.create(f"{path}/{bucket:02x}/item-{bucket}-{index}", b"7\n")
        for result in transaction.commit():
            if isinstance(result, Exception):
                raise result


def set_quota(client, path, kind, offset):
    limits = f"/zookeeper/quota{path}/zookeeper_limits"
    stats = f"/zookeeper/quota{path}/zookeeper_stats"
    if not client.exists(limits):
        client.create(limits, b"count=-1,bytes=-1", makepath=True)
        client.create(stats, b"count=0,bytes=0")
    usage = dict(field.split("=")[:2] for field in client.get(stats)[0].decode().split(","))
    key = {"count": "countHardLimit", "bytes": "byteHardLimit"}[kind]
    limit = max(int(usage[kind]) + offset, 1)
    client.set(limits, f"count=-1,bytes=-1=;{key}={limit}".encode())


zookeeper = KazooClient(os.environ["ZK"])
zookeeper.start(timeout=30)
if sys.argv[1] == "fill":
    fill_buckets(zookeeper, sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
else:
    set_quota(zookeeper, sys.argv[2], sys.argv[3], int(sys.argv[4]))
zookeeper.stop()
