"""set_acl.py PATH PERMISSIONS: gives everyone these permissions (of "rwcda") on a znode."""

import os
import sys

from kazoo.client import KazooClient
from kazoo.security import make_acl

NAMES = {"r": "read", "w": "write", "c": "create", "d": "delete", "a": "admin"}

client = KazooClient(os.environ["ZK"])
client.start(timeout=30)
permissions = {NAMES[letter]: True for letter in sys.argv[2]}
client.set_acls(sys.argv[1], [make_acl("world", "anyone", **permissions)])
client.stop()
