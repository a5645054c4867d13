"""What `coordfs run` does, as a script on kazoo: kazoo_run.py SERVER PATH SIZE COMMAND..."""

import subprocess
import sys

from kazoo.client import KazooClient

server, path, size, *command = sys.argv[1:]
client = KazooClient(server)
client.start()
barrier = client.DoubleBarrier(path, int(size), identifier="bench")
barrier.enter()
if not barrier.participating:
    sys.exit("kazoo could not enter the barrier")
status: int = subprocess.call(command)
barrier.leave()
client.stop()
sys.exit(status)
