"""How long it takes until every shard has a worker again, or a mount a server."""

from functools import partial
from pathlib import Path

from commands import write_numbers
from measure import Bench, wait_until
from rig import COORDFS, Mount, Rig, expect
from trial import SIZES, Trials

SESSION_TIMEOUT = "2s"
# Says which instance has started it.
WORKER = 'echo "$COORDFS_ITEM" >>"$0"; exec sleep 600'


class Instance:
    """`coordfs work`, on a mount of its own."""

    def __init__(self, rig: Rig, source: str, items: Path) -> None:
        self._rig, self._items = rig, items
        self.mount: Mount = rig.mount(source, SESSION_TIMEOUT)
        self._log = rig.directory / rig.fresh("started")
        self._log.touch()
        self.task = ""

    def start(self, workers: int) -> set[str]:
        job = self.mount.path / "jobs/tables"
        work = (COORDFS, "work", job, "--items-from", self._items, "--")
        self.task = self._rig.spawn(*work, "sh", "-c", WORKER, self._log)
        self._rig.run(f"disown $(get_pid {self.task})")  # Or the shell reports that it was killed.
        return self.await_started(workers)

    def await_started(self, workers: int) -> set[str]:
        def started() -> set[str]:
            return set(self._log.read_text().split())

        wait_until(lambda: len(started()) >= workers)
        return started()


def time_shards(trials: Trials, items: int) -> None:
    rig = trials.rig
    listing = write_numbers(rig.directory / "tables", items)
    everything = set(listing.read_text().split())
    pair: list[Instance] = []

    def mount_pair() -> None:
        source = ",".join(rig.servers) + rig.fresh("/root")
        pair[:] = (Instance(rig, source, listing) for _ in range(2))

    def start_pair() -> None:
        mount_pair()
        pair[0].start(items)
        pair[1].start(items // 2)

    def end_first(command: str) -> set[str]:
        rig.run(command.format(work=pair[0].task, mount=pair[0].mount.path.name))
        return pair[1].await_started(items)

    def check_and_stop(started: set[str]) -> None:
        expect(started, everything)
        for instance in pair:
            if instance.task:
                rig.run(f"send_signal TERM {instance.task} 2>/dev/null; wait_for_exit {instance.task}")
            if instance.mount.path.is_mount():
                rig.unmount(instance.mount)

    trials.time(
        "`work` starts every worker", lambda: pair[0].start(items), check_and_stop, mount_pair
    )
    for what, command in (
        ("one `work` of two gets SIGTERM", "send_signal TERM {work}"),
        ("one `work` of two is killed", "send_signal KILL {work}"),
        (f"its mount is killed; sessions last {SESSION_TIMEOUT}", "kill_mount {mount}"),
    ):
        trials.time(what, partial(end_first, command), check_and_stop, start_pair)


def time_servers(trials: Trials, items: int) -> None:
    """A checkpoint is written just after the mount's server has been killed."""
    rig = trials.rig
    mount = rig.mount(",".join(rig.servers) + rig.fresh("/root"))
    job = mount.path / "jobs/tables"
    job.mkdir()
    write_numbers(job / "items", items)
    (job / "instances/only").mkdir()
    (job / "ready").read_text()
    shard = job / "instances/only/0"
    victim = 0

    def choose() -> None:
        nonlocal victim
        victim = rig.servers.index(mount.status()["server"]) + 1

    def kill_and_write() -> int:
        rig.run("send_signal KILL", f"zk{victim}")
        return shard.write_text(f"{victim}\n")

    def check_and_restart(_: int) -> None:
        expect(shard.read_text(), f"{victim}\n")
        rig.run("zk_restart", victim)

    trials.time("the mount's server is killed", kill_and_write, check_and_restart, choose)
    rig.unmount(mount)


def failover(bench: Bench, rig: Rig) -> None:
    usual = bench.pick(8, 2)
    for size, factor in SIZES.items():
        trials = Trials(bench, rig, [], f"Failover of a job of {usual} items", size)
        time_shards(trials, usual * factor)
        time_servers(trials, usual * factor)
