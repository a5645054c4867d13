"""stranger.py ROOT: prints what a client without the password could do at and below ROOT.

The servers are $ZK. $ZK_AUTH is the owner's user:password, with which the znodes are found.
ZooKeeper checks the ACL before the version, so each change names a wrong one and is never made.
"""

import os
import posixpath
import sys
from collections.abc import Callable, Iterator

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, NoAuthError, NoChildrenForEphemeralsError
from kazoo.security import OPEN_ACL_UNSAFE

WRONG_VERSION = 2**30
# The server refuses to delete these for anyone.
BUILT_IN = "/zookeeper"
# The server's own, which anyone may read and no one may change.
PUBLIC = "/zookeeper/config"


def walk(path: str) -> Iterator[str]:
    if path != PUBLIC:
        yield path
        for name in owner.get_children(path):
            yield from walk(posixpath.join(path, name))


def attempt(verb: str, path: str, call: Callable[[], object]) -> None:
    try:
        call()
    except NoAuthError:
        return
    except (BadVersionError, NoChildrenForEphemeralsError):
        pass
    print(verb, path)


def try_all(path: str) -> None:
    attempt("read", path, lambda: stranger.get(path))
    attempt("list", path, lambda: stranger.get_children(path))
    attempt("write", path, lambda: stranger.set(path, b"", WRONG_VERSION))
    attempt("share", path, lambda: stranger.set_acls(path, OPEN_ACL_UNSAFE, WRONG_VERSION))
    attempt("create", path, lambda: stranger.create(posixpath.join(path, "x"), ephemeral=True))
    if path != sys.argv[1] and not path.startswith(BUILT_IN):
        attempt("delete", path, lambda: stranger.delete(path, WRONG_VERSION))


owner = KazooClient(os.environ["ZK"], auth_data=[("digest", os.environ["ZK_AUTH"])])
stranger = KazooClient(os.environ["ZK"], auth_data=[("digest", "someone:else")])
owner.start(timeout=30)
stranger.start(timeout=30)
for znode in walk(sys.argv[1]):
    try_all(znode)
owner.stop()
stranger.stop()
