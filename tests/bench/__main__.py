"""Times coordfs beside its peers, on servers of its own. docs/performance.md has the method."""

import argparse
import faulthandler
import os
import platform
import re
import resource
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import barriers
import chart
import commands
import failover
import rebalance
import report
import wide
import wide_jobs
from crowds import curator_jvm
from measure import DELAYED, ONE_SERVER, THREE_SERVERS, Bench, Section, Shape
from results import Results
from rig import COORDFS, Helper, Rig, call, open_rig

# These run beside Curator in every set-up.
BESIDE_CURATOR = {"barriers": barriers.barriers, "gates": barriers.gates}
ON_ONE_SERVER: dict[str, Section] = {
    "scale/mounts": barriers.many_mounts,
    "scale/members": barriers.many_members,
    "run": commands.run,
    "work": commands.work,
    "wide/root": wide.time_root,
    "wide/barrier": wide.time_barrier,
    "wide/processes": wide.time_processes,
    "wide/gate": wide.time_gate,
    "wide/job": wide_jobs.time_job,
    "rebalance": rebalance.rebalance,
}
SECTIONS = [*BESIDE_CURATOR, *ON_ONE_SERVER, "failover"]
SETUPS = {"one": ONE_SERVER, "delay": DELAYED, "three": THREE_SERVERS}
HANG_SECONDS = 900


def parse_shape(text: str) -> Shape:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    shape = Shape(*map(int, found.groups())) if found else Shape(0, 0)
    if not 1 <= shape.mounts <= shape.members or shape.members < 2:
        raise argparse.ArgumentTypeError("give 2 or more members on no more mounts, as in 64/4")
    return shape


def parse_sections(name: str) -> list[str]:
    sections = [section for section in SECTIONS if name in (section, section.partition("/")[0])]
    if not sections:
        raise argparse.ArgumentTypeError(f"there is no {name}; choose from {', '.join(SECTIONS)}")
    return sections


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    names = f"{', '.join(SECTIONS)}; scale or wide for all their parts (default: all)"
    add("sections", nargs="*", type=parse_sections, metavar="SECTION", help=names)
    add("--shape", action="append", type=parse_shape, metavar="MEMBERS/MOUNTS", help="of a barrier")
    add("--setup", action="append", choices=SETUPS, help="for barriers and gates (default: all)")
    add("--ours", action="store_true", help="leave out the peers")
    add("--smoke", action="store_true", help="tiny sizes, which only show that it all runs")
    add("--results", type=Path, required=True, help="the JSON to write; the chart goes beside it")
    return parser.parse_intermixed_args()


def describe_machine() -> dict[str, str]:
    def version(package: str) -> str:
        return call("dpkg-query", "-Wf", "${source:Upstream-Version}", package)

    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = f"{len(os.sched_getaffinity(0))} cores, {models[0] if models else platform.machine()}"
    software = [
        call(COORDFS, "--version").strip(),
        f"Linux {platform.release().split('-')[0]}",
        f"ZooKeeper {version('zookeeper')}",
        f"Curator {version('libcurator-recipes-java')}",
        f"kazoo {version('python3-kazoo')}",
    ]
    return {
        "Hardware": f"{cores}, {memory:.0f} GiB",
        "Load average at the start": f"{os.getloadavg()[0]:.1f}",
        "Software": ", ".join(software),
    }


@contextmanager
def watched(name: str) -> Iterator[None]:
    """Says how long a step took, and ends the benchmark with a traceback if it hangs."""
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    start = time.monotonic()
    yield
    print(f"== {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)


def run_beside_curator(bench: Bench, rig: Rig, sections: list[str], jvm: Helper | None) -> None:
    for name, section in BESIDE_CURATOR.items():
        if name in sections:
            with watched(f"{name}, {bench.setup}"):
                section(bench, rig, jvm)


@contextmanager
def warm_rig(bench: Bench, servers: int, jvm: Helper | None) -> Iterator[Rig]:
    with open_rig(servers, stock=not bench.smoke) as rig:
        with watched("warming up"):
            barriers.warm_up_jvms(bench, rig, jvm)
        yield rig


def run_sections(bench: Bench, sections: list[str], setups: list[str]) -> None:
    if not BESIDE_CURATOR.keys() & sections:
        setups = []
    alone = [name for name in ON_ONE_SERVER if name in sections]
    with curator_jvm() if bench.peers and setups else nullcontext() as jvm:
        if alone or {ONE_SERVER, DELAYED} & set(setups):
            with warm_rig(bench, 1, jvm) as rig:
                if ONE_SERVER in setups:
                    run_beside_curator(bench, rig, sections, jvm)
                if DELAYED in setups:
                    bench.setup = DELAYED
                    with rig.delayed(1):
                        run_beside_curator(bench, rig, sections, jvm)
                if jvm:
                    jvm.ask("connect")  # Its pings would be counted as others' requests.
                bench.setup = ONE_SERVER
                for name in alone:
                    with watched(name):
                        ON_ONE_SERVER[name](bench, rig)
        if THREE_SERVERS in setups:
            bench.setup = THREE_SERVERS
            with warm_rig(bench, 3, jvm) as rig:
                run_beside_curator(bench, rig, sections, jvm)
        if jvm:
            early, hangs = jvm.ask("faults")
            faults = f"early releases {early}; batches that hung and were run again {hangs}"
            bench.results.method["Curator's wrong answers"] = faults
    if "failover" in sections:
        with watched("failover"), open_rig(3, stock=False) as rig:
            failover.failover(bench, rig)


def main() -> None:
    arguments = parse_arguments()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    results = Results(describe_machine())
    shapes = arguments.shape or ([Shape(4, 2)] if arguments.smoke else barriers.SHAPES)
    bench = Bench(results, shapes, peers=not arguments.ours, smoke=arguments.smoke)
    sections = [name for names in arguments.sections for name in names] or SECTIONS
    # The make target gives --results first.
    options = f" BENCH={shlex.quote(shlex.join(sys.argv[3:]))}" if sys.argv[3:] else ""
    start, ending = time.monotonic(), "was cut short after"
    try:
        run_sections(bench, sections, [SETUPS[name] for name in arguments.setup or SETUPS])
        ending = "took"
    finally:
        seconds = time.monotonic() - start
        results.method["Command"] = f"`make bench{options}`, which {ending} {seconds:.0f} s"
        results.save(arguments.results)
    arguments.results.with_suffix(".svg").write_text(chart.draw(results))
    print(report.details(results), report.method(results), report.targets(results), sep="\n\n")


if __name__ == "__main__":
    main()
