"""Every other feature through file calls, shell tools and the commands. Jobs are in wide_jobs."""

import errno
import fcntl
import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import wait_until
from rig import COORDFS, call, expect, fields
from trial import Trials, at_two_sizes, equals, has_lines, mentions, time_listing, time_status

SHELL_MEMBER = """set -e
touch "$1/$2"; cat "$1/ready"; touch "$1/finished/$2"; cat "$1/done"; rm "$1/$2"
"""


def fill(mount: Path, barriers: int) -> None:
    for i in range(barriers):
        (mount / f"barriers/stage-{i}").mkdir()


def time_mounting(trials: Trials, barriers: int) -> None:
    rig = trials.rig
    source = trials.mounts[0].status()["server"] + trials.mounts[0].status()["root"]
    point, second = (rig.directory / rig.fresh("point") for _ in range(2))
    state = rig.directory / rig.fresh("state")
    for directory in (point, second):
        directory.mkdir()

    def mount(source: str, place: Path) -> str:
        return call("env", f"XDG_STATE_HOME={state}", COORDFS, "mount", source, place)

    def unmount(place: Path, _: object) -> None:
        expect(len(os.listdir(place / "barriers")), barriers)
        call("fusermount3", "-u", place)

    def stop_local(_: object) -> None:
        unmount(point, None)
        call("flock", state / "coordfs/server.lock", "true")

    trials.time("`coordfs mount`", partial(mount, source, point), partial(unmount, point))
    mount("local", point)
    fill(point, barriers)
    trials.time(
        "`coordfs mount local`, its server running",
        partial(mount, "local", second),
        partial(unmount, second),
    )
    stop_local(None)
    trials.time("`coordfs mount local`, starting it", partial(mount, "local", point), stop_local)


@at_two_sizes("A root with {} barriers", usual=100)
def time_root(trials: Trials, barriers: int) -> None:
    here, there = (mount.path for mount in trials.mounts)
    fill(here, barriers)
    new, folder = here / "barriers/new", there / "barriers"
    trials.time("mkdir(2)", new.mkdir, lambda _: new.rmdir())
    trials.time("`mkdir -p`", partial(call, "mkdir", "-p", new), lambda _: new.rmdir())
    trials.time("rmdir(2)", new.rmdir, lambda _: expect(new.exists(), False), new.mkdir)
    trials.time(
        "`rm -r`", partial(call, "rm", "-r", new), lambda _: expect(new.exists(), False), new.mkdir
    )
    trials.time("readdir(3) of `barriers`", lambda: len(os.listdir(folder)), equals(barriers))
    time_listing(trials, "`barriers`", folder, has_lines(barriers, "d"))
    time_status(trials, there, "error", 0, ": connected")
    time_mounting(trials, barriers)


def time_breaking(trials: Trials, members: int) -> None:
    """From the cause until `done` has failed on another mount."""
    here, there = (mount.path / "barriers/breaking" for mount in trials.mounts)
    locked: list[int] = []

    def start_round() -> None:
        here.mkdir()
        (here / "size").write_text(f"{members}\n")
        locked.append(os.open(here / "first", os.O_WRONLY | os.O_CREAT))
        fcntl.flock(locked[0], fcntl.LOCK_EX)
        for i in range(1, members):
            (there / f"other-{i}").touch()
        has_lines(members)((there / "ready").read_text())

    def unlock() -> None:
        while locked:
            os.close(locked.pop())

    def error_after(cause: Callable[[], object]) -> int | None:
        cause()
        try:
            (there / "done").read_text()
        except OSError as failure:
            return failure.errno
        return None

    def check(expected: int, error: int | None) -> None:
        expect(error, expected)
        unlock()
        call("rm", "-rf", there)
        wait_until(lambda: not here.exists())

    for what, cause, error in (
        ("a member's lock is released", unlock, errno.EOWNERDEAD),
        ("`abort` is written", partial((here / "abort").write_text, "why\n"), errno.ECANCELED),
    ):
        action = partial(error_after, cause)
        trials.time(f"{what}, until `done` fails", action, partial(check, error), start_round)


@at_two_sizes("A barrier of {} members", usual=100)
def time_barrier(trials: Trials, members: int) -> None:
    here, there = (mount.path / "barriers/gathering" for mount in trials.mounts)
    names = [f"node-{i}.rack{i % 7}.example.org" for i in range(members + 2)]
    listing = "".join(f"{name}\n" for name in names)
    here.mkdir()
    trials.time(
        "write(2) of `expect`",
        lambda: ((here / "expect").write_text(listing), (here / "size").read_text())[1],
        equals(f"{len(names)}\n"),
        lambda: (here / "size").write_text("1\n"),
    )
    for name in names[2:]:
        (here / name).touch()
    late = there / names[0]
    trials.time("joining by open(2)", late.touch, lambda _: late.unlink())
    trials.time("joining by `touch`", partial(call, "touch", late), lambda _: late.unlink())
    trials.time("withdrawing by unlink(2)", late.unlink, equals(None), late.touch)
    time_listing(trials, "a barrier", there, mentions(" node-", members))
    time_status(trials, there, "member", members, f"{members} of {len(names)} joined")
    time_breaking(trials, members)


@at_two_sizes("A gate with {} holds", usual=10)
def time_gate(trials: Trials, holds: int) -> None:
    here, there = (mount.path / "gates/deploy" for mount in trials.mounts)
    here.mkdir()
    for i in range(holds):
        (here / f"migration-{i}").touch()
    hold = there / "one-more"
    trials.time("a hold by open(2)", hold.touch, lambda _: hold.unlink())
    trials.time("a hold by `touch`", partial(call, "touch", hold), lambda _: hold.unlink())
    trials.time("`rm` of a hold", partial(call, "rm", hold), equals(""), hold.touch)
    time_listing(trials, "a gate", there, mentions(" migration-", holds))
    time_status(trials, there, "hold", holds, ": shut")
    for i in range(holds):
        (here / f"migration-{i}").unlink()
    trials.time(
        "`cat ready` of an open gate", partial(call, "cat", there / "ready"), equals("open\n")
    )


@at_two_sizes("A barrier of {} processes", usual=5)
def time_processes(trials: Trials, members: int) -> None:
    barriers = [mount.path / "barriers/processes" for mount in trials.mounts]
    barriers[0].mkdir()
    (barriers[0] / "size").write_text(f"{members}\n")
    places = [(barriers[i % len(barriers)], f"worker{i}") for i in range(members)]

    def run_all(commands: list[list[str | Path]]) -> set[int]:
        processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
        return {process.wait() for process in processes}

    def await_idle() -> None:
        wait_until(lambda: fields((barriers[0] / "status").read_text())["phase"] == "idle")

    scripts: list[list[str | Path]] = [["sh", "-c", SHELL_MEMBER, "sh", *place] for place in places]
    runs: list[list[str | Path]] = [
        [COORDFS, "run", barrier, "--name", name, "--", "true"] for barrier, name in places
    ]
    trials.time("a round of shell scripts", partial(run_all, scripts), equals({0}), await_idle)
    trials.time("a round of `coordfs run`", partial(run_all, runs), equals({0}), await_idle)
