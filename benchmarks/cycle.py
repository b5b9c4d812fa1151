"""Far more workspaces than the server has room for, used by several clients at once."""

import io
import os
import sys
import tarfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2

from benchmarks.crowd import idle_cpu
from benchmarks.report import Row
from benchmarks.servers import new_server
from benchmarks.timing import milliseconds
from tests.support.server import Server

WORKSPACES_A_SLOT = 25
CLIENTS, FOLDERS = 8, 10
RETURNING = 5
"""Every fifth workspace is used again."""
STOCK_INSTANCES, STOCK_WATCHES = 128, 8192
CENSUS_EVERY_S = 2


def cycle(_: Server, count: int) -> list[Row]:
    slots = max(count // WORKSPACES_A_SLOT, CLIENTS)
    with new_server(ROOST_MAX_ACTIVE=slots) as server:
        clients = Clients(server, lag=2 * slots)
        with _census(server) as counts, ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(clients.work, range(count)))
            list(pool.map(clients.check_what_is_saved, range(count)))
        live, instances, watches = map(max, zip(*counts, strict=True))
        assert live == slots, f"at most {live} sandboxes lived at once, in {slots} slots"
        assert instances, "the sandboxes' descriptors cannot be seen"
        server.check()
        failed = len(clients.failures)
        return [
            Row(
                f"{count:,} workspaces through {slots} slots: failed requests",
                "",
                [failed],
                None,
                "0",
                not failed,
            ),
            Row(
                f"A new one's first command, with {CLIENTS} clients",
                "ms",
                clients.first,
                None,
                "none",
                met=True,
            ),
            Row("A command in one that comes back", "ms", clients.again, None, "none", met=True),
            _peak("inotify instances", instances, STOCK_INSTANCES),
            _peak("inotify watches", watches, STOCK_WATCHES),
            idle_cpu(server, "The idle server afterwards"),
        ]


def _peak(what: str, peak: int, limit: int) -> Row:
    return Row(f"The most {what} at once", "", [peak], None, f"under {limit:,}", peak < limit)


class Clients:
    def __init__(self, server: Server, lag: int) -> None:
        self._server, self._lag = server, lag
        self.first: list[float] = []
        self.again: list[float] = []
        self.failures: list[Exception] = []

    def work(self, number: int) -> None:
        """Make one, and perhaps return to one that has long lost its slot."""
        self._attempt(lambda: self.first.append(milliseconds(partial(self._begin, number))))
        if (earlier := number - self._lag) >= 0 and earlier % RETURNING == 0:
            self._attempt(partial(self._come_back, earlier))

    def check_what_is_saved(self, number: int) -> None:
        def compare() -> None:
            response = self._server.api.get(f"/workspaces/n{number}/export").raise_for_status()
            with tarfile.open(fileobj=io.BytesIO(response.content)) as archive:
                found = [archive.extractfile(each).read().decode() for each in archive if each.isfile()]
            assert sorted(found) == _contents(number), found

        self._attempt(compare)

    def _begin(self, number: int) -> None:
        write = f"mkdir {{1..{FOLDERS}}} && for n in *; do echo {number} $n > $n/file; done"
        self._server.sh(self._server.create(name=f"n{number}"), write)

    def _come_back(self, number: int) -> None:
        def compare() -> None:
            found = self._server.sh(f"n{number}", "cat */file").splitlines(keepends=True)
            assert sorted(found) == _contents(number), found

        if number % (2 * RETURNING) == 0:  # half of them from the store, and half from their copies
            self._server.evict(f"n{number}")
        self.again.append(milliseconds(compare))

    def _attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except (AssertionError, httpx2.HTTPError) as failure:
            print(f"failed: {failure!r}", file=sys.stderr)
            self.failures.append(failure)


def _contents(number: int) -> list[str]:
    return sorted(f"{number} {folder}\n" for folder in range(1, FOLDERS + 1))


@contextmanager
def _census(server: Server) -> Iterator[list[tuple[int, int, int]]]:
    """Now and then: the live sandboxes, and the inotify instances and watches in the server's tree."""
    counts, done = [], threading.Event()

    def count() -> None:
        while not done.wait(CENSUS_EVERY_S):
            metrics = server.api.get(f"{server.url}/metrics").text
            live = float(metrics.partition("\nroost_sandboxes ")[2].split()[0])
            watches = [
                n for pid in (server.pid, *(each.pid for each in server.descendants())) for n in _watches(pid)
            ]
            counts.append((int(live), len(watches), sum(watches)))

    with ThreadPoolExecutor(1) as pool:
        counting = pool.submit(count)
        try:
            yield counts
        finally:
            done.set()
        counting.result()


def _watches(pid: int) -> Iterator[int]:
    """How many each of its instances has. The process may end, or close any descriptor, meanwhile."""
    with suppress(OSError):
        for fd in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{fd}") == "anon_inode:inotify":
                    yield Path(f"/proc/{pid}/fdinfo/{fd}").read_text().count("inotify wd:")
