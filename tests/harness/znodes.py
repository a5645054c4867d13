"""Looks at and changes znodes through kazoo: znodes.py COMMAND PATH [DATA].

The servers are $ZK, a relative path is below $ZK_ROOT, and $ZK_AUTH may hold user:password.
Commands: ls, tree, count, exists, get, set, create, rm (with all that is below), and
watch, which prints the time in microseconds once it is watching and once the children have changed.
"""

import os
import posixpath
import sys
import threading
import time
from collections.abc import Iterator

from kazoo.client import KazooClient
from kazoo.exceptions import NoNodeError


def connect() -> KazooClient:
    auth = os.environ.get("ZK_AUTH")
    client = KazooClient(os.environ["ZK"], auth_data=[("digest", auth)] if auth else None)
    client.start(timeout=30)
    return client


def descendants(client: KazooClient, path: str) -> Iterator[str]:
    try:
        names = client.get_children(path)
    except NoNodeError:
        return
    for name in sorted(names):
        yield name
        for below in descendants(client, posixpath.join(path, name)):
            yield f"{name}/{below}"


def watch(client: KazooClient, path: str) -> None:
    changed = threading.Event()
    client.get_children(path, watch=lambda _: changed.set())
    print(time.time_ns() // 1000, flush=True)
    changed.wait()
    print(time.time_ns() // 1000)


def run(client: KazooClient, command: str, path: str, data: str = "") -> int:
    path = posixpath.normpath(posixpath.join(os.environ["ZK_ROOT"], path))
    client.sync("/")
    match command:
        case "ls":
            sys.stdout.writelines(f"{name}\n" for name in sorted(client.get_children(path)))
        case "tree":
            sys.stdout.writelines(f"{name}\n" for name in descendants(client, path))
        case "count":
            print(sum(1 for _ in descendants(client, path)))
        case "exists":
            return 0 if client.exists(path) else 1
        case "get":
            sys.stdout.buffer.write(client.get(path)[0] or b"")
        case "set":
            client.set(path, os.fsencode(data))
        case "create":
            client.create(path, os.fsencode(data), makepath=True)
        case "rm":
            client.delete(path, recursive=True)
        case "watch":
            watch(client, path)
        case _:
            sys.exit(__doc__)
    return 0


if __name__ == "__main__":
    zookeeper = connect()
    try:
        sys.exit(run(zookeeper, *sys.argv[1:]))
    finally:
        zookeeper.stop()
