"""SetPartitioners that share one kazoo session: kazoo_partition.py SERVER PATH ITEM_COUNT

It reads one command a line, and ends each answer with an empty line:

    prepare     makes the locks' parents in bulk, which only shortens the set-up
    join ID
    leave ID
    settle N    waits until each has its share of N, and prints ITEM<TAB>ID lines
"""

import sys
import threading
import time

from kazoo.client import KazooClient
from kazoo.recipe.partitioner import SetPartitioner

# How long the party must be unchanged before anyone takes a share. The default is 30 s.
TIME_BOUNDARY = 0.2

server, path, count = sys.argv[1:]
items = [str(number) for number in range(int(count))]
partitioners: dict[str, SetPartitioner] = {}
client = KazooClient(server, timeout=60)


def prepare() -> None:
    client.ensure_path(f"{path}/locks")
    for start in range(0, len(items), 1000):
        multi = client.transaction()
        for item in items[start : start + 1000]:
            multi.create(f"{path}/locks/{item}")
        multi.commit()


def release_when_asked(partitioner: SetPartitioner) -> None:
    while not partitioner.failed:
        partitioner.state_change_event.wait()
        partitioner.state_change_event.clear()
        if partitioner.release:
            partitioner.release_set()


def join(name: str) -> None:
    partitioners[name] = client.SetPartitioner(
        path, items, identifier=name, time_boundary=TIME_BOUNDARY
    )
    threading.Thread(target=release_when_asked, args=[partitioners[name]], daemon=True).start()


def settle(party: int) -> None:
    share = len(items) // party
    for name, partitioner in partitioners.items():
        while not (partitioner.acquired and len(list(partitioner)) in (share, share + 1)):
            if partitioner.failed:
                sys.exit(f"the partitioner {name} has failed")
            time.sleep(0.005)
        sys.stdout.writelines(f"{item}\t{name}\n" for item in partitioner)


client.start()
for line in sys.stdin:
    match line.split():
        case ["prepare"]:
            prepare()
        case ["join", identifier]:
            join(identifier)
        case ["leave", identifier]:
            partitioners.pop(identifier).finish()
        case ["settle", size]:
            settle(int(size))
    print(flush=True)
