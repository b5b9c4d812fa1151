"""`roost exec` as a whole process, beside Python doing nothing."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.report import Row, ratio
from benchmarks.timing import interleave, milliseconds
from tests.support.server import Server

WITHIN, OR_MS = 5, 250
# Like Roost, it looks for no garbage meanwhile or at its end.
LIBRARIES = "import gc; gc.disable(); import typer, http.client; gc.freeze()"


def startup(server: Server) -> list[Row]:
    def timed(*command: str | Path) -> partial[float]:
        run = partial(subprocess.run, command, env=server.env, stdin=subprocess.DEVNULL, check=True)
        return partial(milliseconds, run)

    samples, floor, libraries = interleave(
        timed(Path(sys.executable).with_name("roost"), "exec", server.create(), "--", "true"),
        timed(sys.executable, "-c", "pass"),
        timed(sys.executable, "-c", LIBRARIES),
        rounds=30,
        warm_up=2,
    )
    met = ratio(samples, floor) <= WITHIN or median(samples) <= OR_MS
    name = "`roost exec WS -- true`, beside"
    return [
        Row(f"{name} `python -c pass`", "ms", samples, floor, f"within {WITHIN}x, or {OR_MS} ms", met),
        Row(f"{name} importing its libraries", "ms", samples, libraries, "none", met=True),
    ]
