"""load.py FILE...: creates the znodes of each fixture under $ZK_ROOT, on the servers $ZK.

A fixture is a JSON object, perhaps gzipped, from each znode's path to its data, parents first.
"""

import gzip
import json
import os
import sys

from kazoo.client import KazooClient


def read_fixture(file: str) -> dict[str, str]:
    with (gzip.open if file.endswith(".gz") else open)(file, "rt", encoding="utf-8") as stream:
        return json.load(stream)


def main(files: list[str]) -> None:
    client = KazooClient(os.environ["ZK"])
    client.start(timeout=30)
    for file in files:
        for path, data in read_fixture(file).items():
            client.create(os.environ["ZK_ROOT"] + path, data.encode())
    client.stop()


if __name__ == "__main__":
    main(sys.argv[1:])
