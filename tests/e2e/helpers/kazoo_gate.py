"""kazoo's Barrier: kazoo_gate.py SERVERS PATH set|remove|wait."""

import sys

from kazoo.client import KazooClient

servers, path, action = sys.argv[1:]
client = KazooClient(servers)
client.start(timeout=30)
barrier = client.Barrier(path)
if action == "set":
    barrier.create()
elif action == "remove":
    assert barrier.remove()
else:
    if not barrier.wait(0.01):
        print("shut", flush=True)
    assert barrier.wait()
    print("open")
client.stop()
