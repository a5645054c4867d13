"""Servers and mounts, started and cleaned up by a shell that holds the tests' rig."""

import os
import re
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("HARNESS_BUILD_DIR", HERE.parents[1] / "build"))
COORDFS = Path(os.environ.get("COORDFS", BUILD / "coordfs"))

# It ends everything when its input does, however the benchmark itself has ended.
SHELL = """
source "$1" && harness_setup "$2" || exit
trap 'harness_teardown || exit; rm -rf "$TEST_DIR"' EXIT
while read -r command; do eval "$command" || exit; echo; done
"""
STOCK_SERVER = "ZK_JAVA= ZK_CONFIG= ZK_TICK_MS=2000"


class WrongAnswer(Exception):
    pass


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise WrongAnswer(f"expected {expected!r:.300}, got {actual!r:.300}")


def fields(text: str) -> dict[str, str]:
    return dict(line.partition(" ")[::2] for line in text.splitlines())


def call(*command: object) -> str:
    """The output of a command, which must succeed."""
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    if done.returncode != 0:
        raise WrongAnswer(f"{command} ended with {done.returncode}: {done.stderr.decode()}")
    return done.stdout.decode()


class Helper:
    """A process that reads a command a line, and ends each answer with an empty line."""

    def __init__(self, *command: object) -> None:
        # Ctrl-C must reach the benchmark alone, which then ends its helpers in order.
        self._process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def ask(self, *words: object) -> list[str]:
        assert self._process.stdin and self._process.stdout
        print(*words, file=self._process.stdin, flush=True)
        lines: list[str] = []
        while (line := self._process.stdout.readline()) != "\n":
            if not line:
                raise WrongAnswer(f"a helper ended at the command {words}")
            lines.append(line.rstrip("\n"))
        return lines

    def close(self) -> int:
        self._process.communicate()
        return self._process.returncode

    def kill(self) -> None:
        self._process.kill()
        self.close()


class Mount:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pid = int(self.status()["pid"])
        self._own_requests = self._requests_per_look = 0
        first = self.fuse_requests()
        self._requests_per_look = self.fuse_requests() - first

    def status(self) -> dict[str, str]:
        return fields((self.path / "status").read_text())

    def fuse_requests(self) -> int:
        """Without those that asking for this number has caused."""
        self._own_requests += self._requests_per_look
        return int(self.status()["fuse_requests"]) - self._own_requests

    def cpu_ms(self) -> float:
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e6

    def peak_mib(self) -> float:
        return number_after("VmHWM:", Path(f"/proc/{self.pid}/status").read_text()) / 1024


def number_after(key: str, text: str) -> int:
    found = re.search(rf"^{key}\s+(\w+)", text, re.MULTILINE)
    if not found:
        raise WrongAnswer(f"no {key} in {text!r:.300}")
    return int(found[1], 0)


def ask_server(address: str, word: str) -> str:
    host, port = address.split(":")
    with socket.create_connection((host, int(port))) as link, link.makefile() as answer:
        link.sendall(word.encode())
        return answer.read()


class Rig:
    """`addresses` are what clients use: the servers, or the proxy in front of them."""

    def __init__(self, shell: Helper, directory: Path) -> None:
        self._shell = shell
        self._serials = count()
        self._looks = 0
        self.directory = directory
        self.servers = self.addresses = self.run("echo $ZK")[0].split(",")

    def run(self, *words: object) -> list[str]:
        return self._shell.ask(*words)

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._serials)}"

    def spread(self, sessions: int) -> list[str]:
        """The server for each session, the same for every side."""
        return [self.addresses[i % len(self.addresses)] for i in range(sessions)]

    def mount(self, source: str, session_timeout: str = "10s") -> Mount:
        name = self.fresh("mount")
        self.run(f"SOURCE={source} SESSION_TIMEOUT={session_timeout} start_mount {name}")
        return Mount(self.directory / name)

    def unmount(self, mount: Mount) -> None:
        self.run("stop_mount", mount.path.name)

    @contextmanager
    def mounts(self, number: int) -> Iterator[list[Mount]]:
        """New mounts of a new root."""
        root = self.fresh("/root")
        mounts = [self.mount(server + root) for server in self.spread(number)]
        yield mounts
        for mount in mounts:
            self.unmount(mount)

    def spawn(self, *command: object) -> str:
        """Starts a background process, and returns its name in the rig."""
        name = self.fresh("task")
        self.run("spawn", name, shlex.join(str(word) for word in command))
        return name

    @contextmanager
    def delayed(self, milliseconds: int) -> Iterator[None]:
        name = self.fresh("proxy")
        started = self.run(
            f"proxy_start {name} && proxy_control {name} delay {milliseconds} && echo $PROXY"
        )
        self.addresses = started[0].split(",")
        yield
        self.addresses = self.servers

    def traffic(self) -> dict[str, float]:
        """The servers' own counters, so that every side is counted in the same way."""
        reports = [ask_server(s, "srvr") + ask_server(s, "mntr") for s in self.servers]
        self._looks += 2 * len(reports)  # Each is counted as a request of four bytes.

        def total(key: str) -> int:
            return sum(number_after(key, report) for report in reports)

        return {
            "requests": total("zk_packets_received") - self._looks,
            "transactions": max(number_after("Zxid:", report) for report in reports),
            "bytes": total("zk_bytes_received_count")
            + total("zk_response_bytes")
            - 4 * self._looks,
        }


@contextmanager
def open_rig(servers: int, stock: bool) -> Iterator[Rig]:
    """A server that is not stock starts quickly, ticks every 100 ms and never syncs its log."""
    directory = Path(tempfile.mkdtemp(prefix="coordfs-bench-"))
    shell = Helper("bash", "-c", SHELL, "rig", HERE.parent / "harness/harness.bash", directory)
    try:
        shell.ask(STOCK_SERVER if stock else "", "zk_start", servers)
        yield Rig(shell, directory)
    finally:
        status = shell.close()
    expect(status, 0)
