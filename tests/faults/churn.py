"""Wears mounts as a long life would: churn.py rounds|rebalances COUNT MOUNT..."""

import itertools
import os
import sys
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ITEMS = 64
# A mount remembers its latest 1,024 file names, or those of the last second if they are more. At
# this pace they never are, so its memory does not depend on the speed of the machine.
PAUSE_S = 0.002


def touch(path):
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT))


def take_part(barrier, rank, count):
    """Rank 0 keeps its name, the others take new ones, and rank 1 aborts every hundredth round."""
    for turn in range(count):
        member = barrier / (str(uuid.uuid4()) if rank else "steady")
        is_doomed = turn % 100 == 50
        touch(member)
        time.sleep(PAUSE_S)
        try:
            assert member.name in (barrier / "ready").read_text().split()
            if is_doomed and rank == 1:
                (barrier / "abort").write_text(f"turn {turn}")
            touch(barrier / "finished" / member.name)
            (barrier / "done").read_text()
            assert not is_doomed
        except OSError:
            if not is_doomed:
                raise
        if rank or turn == count - 1:
            member.unlink()


def rounds(count, mounts):
    barriers = [mount / "barriers/worn" for mount in mounts]
    barriers[0].mkdir(exist_ok=True)
    (barriers[0] / "size").write_text(str(len(mounts)))
    with ProcessPoolExecutor(len(mounts)) as pool:
        list(pool.map(take_part, barriers, itertools.count(), itertools.repeat(count)))


def owners(job):
    lines = (job / "ready").read_text().splitlines()
    assert len(lines) == ITEMS
    return {line.split("\t")[1] for line in lines}


def rebalances(count, mounts):
    """Each mount keeps one instance, while others with new names come and go."""
    jobs = [mount / "jobs/worn" for mount in mounts]
    jobs[0].mkdir(exist_ok=True)
    (jobs[0] / "items").write_text("".join(f"{item}\n" for item in range(ITEMS)))
    residents = {f"resident{rank}" for rank in range(len(jobs))}
    for job, name in zip(jobs, sorted(residents)):
        (job / "instances" / name).mkdir(exist_ok=True)
    for job in itertools.islice(itertools.cycle(jobs), count // 2):
        visitor = job / "instances" / str(uuid.uuid4())
        visitor.mkdir()
        assert owners(job) == residents | {visitor.name}
        next(visitor.iterdir()).write_text("visited")
        visitor.rmdir()
        assert owners(job) == residents
    # So that each pass leaves the same checkpoints.
    for job, name in zip(jobs, sorted(residents)):
        for shard in (job / "instances" / name).iterdir():
            shard.write_text("resident")


if __name__ == "__main__":
    wear = {"rounds": rounds, "rebalances": rebalances}[sys.argv[1]]
    wear(int(sys.argv[2]), [Path(mount) for mount in sys.argv[3:]])
