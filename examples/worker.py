#!/usr/bin/env python3
"""An instance of a job that needs no `coordfs work` and no library: it uses only the files.

    worker.py JOB_DIR NAME

Its work is to count, for each of its shards, with the count as the checkpoint.
"""

import fcntl
import os
import select
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# The most that one step of work can take. No step starts unless the lease outlasts it.
STEP_SECONDS = 0.1


@dataclass
class Shard:
    item: str
    path: Path
    claim: int | None = None

    def step(self) -> None:
        if self.claim is None:
            self.claim = os.open(self.path, os.O_RDWR)
            fcntl.flock(self.claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        count = int(self.path.read_text() or 0) + 1
        # The mount refuses this if the shard is no longer ours.
        self.path.write_text(f"{count}\n")
        print(self.item, count, flush=True)

    def release(self) -> None:
        if self.claim is not None:
            os.close(self.claim)
        self.claim = None


class Instance:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.shards: dict[str, Shard] = {}
        self.lease_end = 0.0
        self.unread = b""
        directory.mkdir()
        # However this process ends, the lock goes with it, and then the shards move at once.
        fcntl.flock(os.open(directory / ".lock", os.O_CREAT), fcntl.LOCK_EX)
        self.events = os.open(directory / ".events", os.O_RDONLY)

    def hear(self, event: str, fields: list[str]) -> None:
        if event == "lease":
            self.lease_end = int(fields[0]) / 1000
        elif event == "grant":
            _token, file, item = fields
            self.shards[file] = Shard(item, self.directory / file)
        elif event in ("revoke", "lost") and fields[1] in self.shards:
            self.shards.pop(fields[1]).release()

    def read_events(self) -> None:
        if not select.select([self.events], [], [], STEP_SECONDS)[0]:
            return
        more = os.read(self.events, 65536)
        if not more:
            sys.exit("the instance was removed")
        *lines, self.unread = (self.unread + more).split(b"\n")
        for line in lines:
            event, *fields = os.fsdecode(line).split("\t")
            self.hear(event, fields)

    def work(self) -> None:
        for shard in self.shards.values():
            if time.clock_gettime(time.CLOCK_BOOTTIME) + STEP_SECONDS > self.lease_end:
                return
            try:
                shard.step()
            except OSError:
                # The shard is moving or the mount is cut off, and an event will say which.
                shard.release()


def main(job: str, name: str) -> None:
    instance = Instance(Path(job, "instances", name))
    while True:
        instance.read_events()
        instance.work()


if __name__ == "__main__":
    main(*sys.argv[1:])
