"""Operations on whole trees of znodes: trees.py COMMAND ARGUMENT...

The servers are $ZK, and each PATH is absolute.

dump PATH            prints each znode's relative path and data, but for those in `sessions`
versions PATH        prints each znode's relative path and the zxids of its last changes
compare PATH COPY... fails unless each COPY has the same dump as PATH
copy PATH COPY...    creates each COPY with the znodes of PATH
generate PATH COUNT  creates a format 1 root with COUNT barriers, COUNT gates and COUNT jobs
"""

import difflib
import os
import sys
from collections.abc import Iterable

from kazoo.client import KazooClient
from kazoo.protocol.states import ZnodeStat

MAX_OPS_PER_MULTI = 500


def read_tree(client: KazooClient, root: str) -> dict[str, tuple[bytes, ZnodeStat]]:
    """Returns the data and stat for each path relative to `root`, parents first."""
    tree = {}
    level = [""]
    while level:
        tree |= {path: read.get() for path, read in
                 [(path, client.get_async(root + path)) for path in level]}
        listings = [(path, client.get_children_async(root + path))
                    for path in level if tree[path][1].numChildren and path != "/sessions"]
        level = [f"{path}/{name}" for path, listing in listings for name in listing.get()]
    return dict(sorted(tree.items()))


def format_tree(client: KazooClient, root: str) -> list[str]:
    return [f"{path} {data!r}\n" for path, (data, _) in read_tree(client, root).items()]


def create_znodes(client: KazooClient, znodes: list[tuple[str, bytes]]) -> None:
    for start in range(0, len(znodes), MAX_OPS_PER_MULTI):
        multi = client.transaction()
        for path, data in znodes[start:start + MAX_OPS_PER_MULTI]:
            multi.create(path, data)
        errors = [result for result in multi.commit() if isinstance(result, Exception)]
        if errors:
            sys.exit(f"cannot create {znodes[start][0]}, or a later znode: {errors!r}")


def generate_znodes(count: int) -> Iterable[tuple[str, bytes]]:
    yield "", b"format 1\n"
    for name in "barriers", "gates", "jobs", "mounts":
        yield f"/{name}", b""
    object_id = "00000000000000a1"
    for index in range(count):
        yield f"/gates/g{index}", b"opened 1\n"
        yield f"/barriers/b{index}", f"barrier {object_id}\nstate open\nsize 2\n".encode()
        for suffix in "", "/bell", "/expect", "/names", "/tickets":
            yield f"/barriers/b{index}/{object_id}{suffix}", b""
        yield f"/jobs/j{index}", f"id {object_id}\nrun 3\n".encode()
        for suffix in ("", "/checkpoints", "/desks", "/leader", "/list", "/marks", "/names",
                       "/reports"):
            yield f"/jobs/j{index}/{object_id}{suffix}", b""


def run_command(client: KazooClient, command: str, root: str, *arguments: str) -> None:
    match command:
        case "dump":
            sys.stdout.writelines(format_tree(client, root))
        case "versions":
            for path, (_, stat) in read_tree(client, root).items():
                print(path, stat.mzxid, stat.pzxid)
        case "compare":
            expected = format_tree(client, root)
            for copy in arguments:
                actual = format_tree(client, copy)
                if actual != expected:
                    sys.exit("".join(difflib.unified_diff(expected, actual, root, copy, n=0)))
        case "copy":
            tree = read_tree(client, root)
            create_znodes(client, [(copy + path, data) for copy in arguments
                                   for path, (data, _) in tree.items()])
        case "generate":
            create_znodes(client, [(root + path, data)
                                   for path, data in generate_znodes(int(arguments[0]))])
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    zookeeper = KazooClient(os.environ["ZK"])
    zookeeper.start(timeout=30)
    try:
        run_command(zookeeper, *sys.argv[1:])
    finally:
        zookeeper.stop()
