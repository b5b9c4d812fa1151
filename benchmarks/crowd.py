"""Many sandboxes alive at once: their memory, what they cost an idle server, and a command among them."""

import random
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from statistics import mean

import psutil

from benchmarks.idle import TARGET_MB
from benchmarks.report import Row, latency
from benchmarks.servers import new_server
from benchmarks.timing import interleave, milliseconds
from tests.support.server import Server

USUAL_OPEN_FILES = 1024
IDLE_PERCENT = 3
SETTLE_S, WINDOW_S, WINDOWS = 12, 5, 4


def crowd(unloaded: Server, count: int) -> list[Row]:
    with _usual_open_files(), new_server(ROOST_MAX_ACTIVE=count) as server:

        def start(number: int) -> str:
            server.sh(workspace := server.create(), f"echo {number} > number")
            return workspace

        with ThreadPoolExecutor(4) as pool:
            workspaces = list(pool.map(start, range(count)))
        idle = idle_cpu(server, f"The idle server, with {count} live sandboxes")
        each_mb = sum(each.memory_full_info().pss for each in server.descendants()) / count / 1e6
        own_mb, unloaded_mb = (
            psutil.Process(each.pid).memory_full_info().pss / 1e6 for each in (server, unloaded)
        )

        def true(on: Server, among: list[str]) -> float:
            return milliseconds(partial(on.sh, random.choice(among), "true"))

        samples, floor = interleave(
            partial(true, server, workspaces),
            partial(true, unloaded, [unloaded.create()]),
            rounds=500,
            warm_up=20,
        )
        listed = server.call("GET", "/workspaces", params={"limit": 1000})["items"]
        assert {each["state"] for each in listed} == {"active"}
        return [
            Row(
                f"Each of {count} live sandboxes, PSS",
                "MB",
                [each_mb],
                None,
                f"{TARGET_MB} MB",
                each_mb <= TARGET_MB,
            ),
            Row(
                "The server's growth for each", "MB", [(own_mb - unloaded_mb) / count], None, "none", met=True
            ),
            idle,
            latency("`true` in any one of them, beside an unloaded server", samples, floor, within=2),
        ]


def idle_cpu(server: Server, name: str) -> Row:
    """Its own process's share of one core. The mean is judged, so that no rare pass goes unseen."""
    process = psutil.Process(server.pid)
    time.sleep(SETTLE_S)
    samples = [process.cpu_percent(WINDOW_S) for _ in range(WINDOWS)]
    return Row(name, "%", samples, None, f"under {IDLE_PERCENT}% of a core", mean(samples) < IDLE_PERCENT)


@contextmanager
def _usual_open_files() -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft, USUAL_OPEN_FILES), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
