"""Run benchmarks and print their figures as a Markdown table. The exit code is 1 if a target is missed."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.cold import cold
from benchmarks.idle import idle
from benchmarks.quota import quota
from benchmarks.report import machine, table
from benchmarks.transfer import transfer
from benchmarks.warm import warm
from tests.support.server import Server

# Not the system's temporary folder, which is often in memory and would make every write free.
SCRATCH = Path(__file__).parents[1] / ".cache"


@contextmanager
def new_server() -> Iterator[Server]:
    SCRATCH.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=SCRATCH) as folder:
        server = Server(Path(folder, "data")).start()
        try:
            yield server
        finally:
            server.stop()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="of cold, warm, idle, quota and transfer")
    parser.add_argument("--transfer-mib", type=int, default=2048, metavar="N", help="the file's size (2048)")
    options = parser.parse_args()
    benchmarks = {
        "cold": cold,
        "warm": warm,
        "idle": idle,
        "quota": quota,
        "transfer": partial(transfer, mib=options.transfer_mib),
    }
    if unknown := set(options.names) - benchmarks.keys():
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(benchmarks)}")
    if options.transfer_mib < 1:
        parser.error("--transfer-mib must be 1 or more")
    if sys.platform != "linux":
        parser.error("the benchmarks measure bubblewrap, which needs Linux")

    rows = []
    for name in options.names or benchmarks:
        print(f"measuring {name}", file=sys.stderr)
        with new_server() as server:
            rows += benchmarks[name](server)
    print(machine(), table(rows), sep="\n\n")
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
