"""Run benchmarks and print their figures as a Markdown table. The exit code is 1 if a target is missed."""

import argparse
import sys
from functools import partial
from pathlib import Path

from benchmarks.cluster import cluster
from benchmarks.cold import cold
from benchmarks.console import console
from benchmarks.crowd import crowd
from benchmarks.cycle import cycle
from benchmarks.desktop import desktop
from benchmarks.docker import docker
from benchmarks.engine import engine
from benchmarks.history import history
from benchmarks.idle import idle
from benchmarks.quota import quota
from benchmarks.report import machine, table
from benchmarks.servers import new_server
from benchmarks.stages import stages
from benchmarks.startup import startup
from benchmarks.stored import stored
from benchmarks.transfer import transfer
from benchmarks.warm import warm


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="of cold, warm, docker, idle, quota, transfer, history, engine, cluster, desktop, console, "
        "stages, startup, stored, crowd, cycle",
    )
    parser.add_argument(
        "--tree", type=Path, metavar="DIR", help="real files for history and engine (the system's own)"
    )
    parser.add_argument("--transfer-mib", type=int, default=2048, metavar="N", help="the file's size (2048)")
    parser.add_argument("--live", type=int, default=500, metavar="N", help="sandboxes for crowd (500)")
    parser.add_argument("--cycled", type=int, default=5000, metavar="N", help="workspaces for cycle (5000)")
    options = parser.parse_args()
    benchmarks = {
        "cold": cold,
        "warm": warm,
        "docker": docker,
        "idle": idle,
        "quota": quota,
        "transfer": partial(transfer, mib=options.transfer_mib),
        "history": partial(history, source=options.tree),
        "engine": partial(engine, source=options.tree),
        "stages": partial(stages, source=options.tree),
        "cluster": cluster,
        "desktop": desktop,
        "console": console,
        "startup": startup,
        "stored": stored,
        "crowd": partial(crowd, count=options.live),
        "cycle": partial(cycle, count=options.cycled),
    }
    if unknown := set(options.names) - benchmarks.keys():
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(benchmarks)}")
    if options.transfer_mib < 1:
        parser.error("--transfer-mib must be 1 or more")
    if not 1 <= options.live <= 1000 or options.cycled < 100:
        parser.error("--live must be 1 to 1000, and --cycled 100 or more")
    if sys.platform != "linux":
        parser.error("the benchmarks measure bubblewrap, which needs Linux")

    rows = []
    for name in options.names or benchmarks:
        print(f"measuring {name}", file=sys.stderr)
        with new_server() as server:
            rows += (measured := benchmarks[name](server))
        print(table(measured), end="\n\n", file=sys.stderr)
    print(machine(), table(rows), sep="\n\n")
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
