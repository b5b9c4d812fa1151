"""Ending the command that goes on writing when there is no more room, and no other."""

from __future__ import annotations

import threading
import time

from . import lineage
from .channels import in_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .process import Process
    from .quota import Quota
    from .table import ProcessTable

_MB = 2**20
# What a sandbox that is out of room may still add, so that a server which logs a line is left alone.
_SLACK_BYTES, _SLACK_FILES, _SLACK_ELSEWHERE = _MB, 50, 16 * _MB


class Warden:
    def __init__(self, quota: Quota, processes: ProcessTable) -> None:
        self._quota = quota
        self._processes = processes
        self._wanted = threading.Event()
        self._baseline: tuple[int, int, dict[str, tuple[int, int, int]]] | None = None
        in_thread(self._watch)

    def started(self) -> None:
        """A command has."""
        self._wanted.set()

    def exited(self) -> str | None:
        """A command has, and what it wrote must not be blamed on another. Returns what to tell its caller."""
        self._baseline = None
        breach = self._quota.breach()
        return f"{breach.message} ({breach.hint})" if breach else None

    def _watch(self) -> None:
        while self._wanted.wait():
            time.sleep(self._quota.pause_s())
            self._wanted.clear()
            if running := self._processes.running():
                self._wanted.set()
                try:
                    self._judge(running)
                except OSError:  # out of descriptors, for now
                    continue

    def _judge(self, running: list[Process]) -> None:
        quota = self._quota
        if not (breach := quota.breach(thorough=True)):
            self._baseline = None
            return
        efforts = {process.id: _effort(process) for process in running}
        if not (baseline := self._baseline):
            self._baseline = quota.size, quota.files, efforts
            return
        size, files, before = baseline

        def since(process: Process) -> tuple[int, int, int]:
            stored, written, ticks = (
                new - old for new, old in zip(efforts[process.id], before.get(process.id, (0, 0, 0)))
            )
            return stored // _MB, written // _MB, ticks

        busiest = max(running, key=since)
        grew = quota.size > size + _SLACK_BYTES or quota.files > files + _SLACK_FILES
        if grew or (quota.free_space < 0 and since(busiest)[0] * _MB > _SLACK_ELSEWHERE):
            self._baseline = None
            if any(amount > 0 for amount in since(busiest)):
                busiest.end(f"it went on writing although {breach.message}", grace_s=0)
        elif quota.size < size or quota.files < files:
            self._baseline = min(size, quota.size), min(files, quota.files), before


def _effort(process: Process) -> tuple[int, int, int]:
    """What its members and their reaped children have stored, written anywhere and computed."""
    stored = written = ticks = 0
    for pid in process.job.members():
        counters = dict(line.split(b": ") for line in lineage.proc_file(pid, "io").splitlines())
        stored += int(counters.get(b"write_bytes", 0))
        written += int(counters.get(b"wchar", 0))
        ticks += sum(map(int, lineage.proc_file(pid, "stat").rpartition(b")")[2].split()[11:15]))
    return stored, written, ticks
