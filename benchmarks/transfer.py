"""A large file up and down: how fast it goes, how much the server grows, and how long a command waits."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.copies import Copies
from benchmarks.report import Row, latency, ratio
from benchmarks.servers import memory_mib
from benchmarks.timing import interleave, milliseconds
from tests.support.server import Server

TARGET_MB_S = 200
TARGET_GROWTH_MIB = 64
PROBE_EVERY_S = 0.05


class Round(NamedTuple):
    speed: float | None
    probes: list[float]
    """How long each `true` took meanwhile."""


def transfer(server: Server, mib: int) -> list[Row]:
    workspace = server.create()
    url = f"{server.url}/api/v1/sandboxes/{workspace}/files?path=large.bin"
    copies = Copies(mib, url, server.token, local=server.data_dir.with_name("large.bin"))
    true = partial(server.sh, workspace, "true")
    true()
    before = memory_mib(server.process.pid, "VmRSS")

    # In another process, or the probes would time their wait for this one's interpreter lock.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as copier:

        def probed(work: Callable[[], float | None]) -> Round:
            working, probes = copier.submit(work), []
            while not working.done():
                probes.append(milliseconds(true))
                wait([working], PROBE_EVERY_S)
            return Round(working.result(), probes)

        works = [copies.upload, copies.download, copies.plain, partial(time.sleep, 2)]
        up, down, plain, rest = interleave(*(partial(probed, work) for work in works), rounds=4, warm_up=1)

    growth = memory_mib(server.process.pid, "VmHWM") - before
    return [
        _speed(f"Upload of {mib} MiB", up, plain),
        _speed(f"Download of {mib} MiB", down, plain),
        latency("`true` during the upload", _probes(up), _probes(rest), within=3),
        latency("`true` during the download", _probes(down), _probes(rest), within=3),
        Row(
            "Server's growth",
            "MiB",
            [growth],
            None,
            f"under {TARGET_GROWTH_MIB} MiB",
            growth < TARGET_GROWTH_MIB,
        ),
    ]


def _speed(name: str, rounds: list[Round], plain: list[Round]) -> Row:
    samples, floor = [each.speed for each in rounds], [each.speed for each in plain]
    met = median(samples) >= TARGET_MB_S or ratio(samples, floor) >= 0.5
    return Row(name, "MB/s", samples, floor, f"{TARGET_MB_S} MB/s, or 0.5x", met, more_is_better=True)


def _probes(rounds: list[Round]) -> list[float]:
    return [probe for each in rounds for probe in each.probes]
