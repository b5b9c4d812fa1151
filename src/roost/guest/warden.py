"""Ending the command that goes on writing when there is no more room, and no other.

A tree's growth does not say who caused it: another command may have, or the host in an attached folder. The
kernel counts the bytes that each process stores, which settles most cases. For empty files, reserved space
and file systems that keep no such count, the suspects are paused, and let go one by one until growth resumes.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import time

from . import lineage, threads
from .crew import in_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .process import Process
    from .quota import Quota
    from .table import ProcessTable

_MB = 2**20
# What a sandbox that is out of room may still add, so that a server which logs a line is left alone.
_SLACK_BYTES, _SLACK_FILES, _SLACK_ELSEWHERE = _MB, 50, 16 * _MB
_TRIAL_SHARE = 10
"""A trial waits this part of the time that the slack took, and looks for half as much growth."""
_SHORTEST_S, _LONGEST_S = 0.1, 2.0


class _Baseline:
    """How things stood when the sandbox was found out of room."""

    def __init__(self, quota: Quota, running: list[Process]) -> None:
        self.time = time.monotonic()
        self.size, self.files = quota.size, quota.files
        self._efforts = {process.id: _effort(process) for process in running}

    def effort_since(self, process: Process) -> tuple[int, int]:
        (stored, ticks), before = _effort(process), self._efforts.get(process.id, (0, 0))
        return stored - before[0], ticks - before[1]


class Warden:
    def __init__(self, quota: Quota, processes: ProcessTable) -> None:
        self._quota = quota
        self._processes = processes
        self._wanted = threads.Event()
        self._baseline: _Baseline | None = None
        in_thread(self._watch)

    def started(self) -> None:
        """A command has."""
        self._wanted.set()

    def remark(self) -> str | None:
        """What to tell the caller of a command that has exited."""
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
            else:
                self._baseline = None

    def _judge(self, running: list[Process]) -> None:
        quota, baseline = self._quota, self._baseline
        breach = quota.breach(thorough=True)
        if not (breach and baseline):
            self._baseline = _Baseline(quota, running) if breach else None
            return
        baseline.size, baseline.files = min(baseline.size, quota.size), min(baseline.files, quota.files)
        efforts = {process: baseline.effort_since(process) for process in running}
        by_effort = sorted(running, key=efforts.__getitem__, reverse=True)
        stored, growth = efforts[by_effort[0]][0], quota.size - baseline.size
        if (growth > _SLACK_BYTES and stored > growth / 2) or (
            quota.free_space < 0 and stored > _SLACK_ELSEWHERE
        ):
            culprit: Process | None = by_effort[0]
        elif growth > _SLACK_BYTES or quota.files > baseline.files + _SLACK_FILES:
            suspects = [process for process in by_effort if any(efforts[process])]
            wait_s = min(max((time.monotonic() - baseline.time) / _TRIAL_SHARE, _SHORTEST_S), _LONGEST_S)
            culprit = self._by_trial(suspects, wait_s) if suspects else None
        else:
            return
        self._baseline = None
        if culprit:
            culprit.end(f"it went on writing although {breach.message}", grace_s=0)

    def _by_trial(self, suspects: list[Process], wait_s: float) -> Process | None:
        try:
            _pause(suspects)
            return next((process for process in suspects if self._is_cause(process, wait_s)), None)
        finally:
            for process in suspects:
                process.job.signal(_signal.SIGCONT)

    def _is_cause(self, process: Process, wait_s: float) -> bool:
        """Growth must follow it several times. The pauses differ, so that no outsider's rhythm fits all."""
        try:
            for pause_s in (wait_s, 2 * wait_s, 4 * wait_s):
                _pause([process])
                if self._grows(pause_s):
                    return False
                process.job.signal(_signal.SIGCONT)
                if not self._grows(wait_s):
                    return False
            return True
        finally:
            process.job.signal(_signal.SIGCONT)

    def _grows(self, within_s: float) -> bool:
        size, files = self._quota.count()
        deadline = time.monotonic() + within_s
        while time.monotonic() < deadline:
            time.sleep(_SHORTEST_S / 5)
            now = self._quota.count()
            if 2 * _TRIAL_SHARE * max((now[0] - size) / _SLACK_BYTES, (now[1] - files) / _SLACK_FILES) > 1:
                return True
        return False


def _pause(processes: list[Process]) -> None:
    for process in processes * 2:  # twice, for a child that was being born
        process.job.signal(_signal.SIGSTOP)
    time.sleep(_SHORTEST_S / 10)  # for calls that are under way


def _effort(process: Process) -> tuple[int, int]:
    """The bytes that its members and their reaped children have stored, and the time that they have run."""
    stored = ticks = 0
    for pid in process.job.members():
        counters = dict(line.split(b": ") for line in lineage.proc_file(pid, "io").splitlines())
        stored += int(counters.get(b"write_bytes", 0))
        ticks += sum(map(int, lineage.proc_file(pid, "stat").rpartition(b")")[2].split()[11:15]))
    return stored, ticks
