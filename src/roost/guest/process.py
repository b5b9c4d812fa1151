"""One command, from its start until the last thing that it started has ended."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import time

from . import lineage, threads, wire
from .channels import Closed
from .crew import in_thread
from .lean import readable
from .output import Output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .channels import Channel
    from .keepers import Job
    from .lean import Json
    from .stdio import Stdio

_GRACE_S = 1.0
_TYPING_S = 2.0
_READ = 64 * 1024
_LARGEST_PIPE = 2**20
_PIECE = wire.MAX_DATA - wire.PIECE.size


def send_output(channel: Channel, stream: int, offset: int, data: bytes) -> None:
    for start in range(0, len(data), _PIECE):
        channel.send(wire.PIECE.pack(stream, offset + start) + data[start : start + _PIECE])


def newborn_suspect(facts: Json) -> Json:
    return {
        "id": facts["id"],
        "command": facts["command"][:200],
        "terminal": facts["terminal"],
        "awaited": not facts["background"],
        "stirred": not facts.get("service"),
        "running": True,
    }


class Process:
    def __init__(
        self,
        facts: Json,
        job: Job,
        stdio: Stdio,
        logs: str,
        timeout_s: float | None,
        stamp: Callable[[], float],
    ) -> None:
        self.id: str = facts["id"]
        self.background: bool = facts["background"]
        self.service: bool = facts.get("service", False)
        self.pauses: bool = facts.get("pauses", True)
        self.requests: set[object] = set()
        """What a service is working on."""
        self.job = job
        self.stdio = stdio
        self.outputs = [Output(os.path.join(logs, f"{self.id}.{name}")) for name in wire.STREAMS]
        self.changed = threads.Condition()
        self.ending: Json | None = None
        """How the command itself ended, once all that it wrote is in `outputs`."""
        self.running = True
        self.finished_at = float("inf")
        self.typed_at = self.stirred_at = self.answered_at = 0.0
        self._effort: object = None
        self._facts = {**facts, "pid": job.pid, "started_at": time.time()}
        self._timeout_s = timeout_s
        self._stamp = stamp
        self._deadline = time.monotonic() + timeout_s if timeout_s else None
        self._clock_stopped_at: float | None = None
        self.paused: set[int] = set()
        """Those of its processes that a pause has stopped."""
        self._cause: str | None = None
        self._timed_out = False
        self._readers: list[Channel] = []
        self.label: Json | None = None
        """What the starter of a program wants to know it by."""
        self.awaits_pipes = False
        """Its ending waits until all that it started has closed stdout and stderr."""

    @property
    def weight(self) -> int:
        return sum(output.weight for output in self.outputs)

    def add_reader(self, reader: Channel) -> None:
        """It gets all output from now until the ending, and the command waits when it is behind."""
        with self.changed:
            if self.ending is None:
                self._readers = [*(each for each in self._readers if not each.closed), reader]

    def run_to_exit(self, reader: Channel | None, remark: Callable[[], str | None]) -> None:
        """Gather output until the command exits."""
        if reader:
            self.add_reader(reader)
        while self.job.status is None or (
            not self.job.finished and (self._cause or (self.awaits_pipes and self.stdio.outputs))
        ):
            self._step()
        self._drain()
        self._deadline = None
        ending: Json = {**self._ending(self.job.status), "finished_at": self._stamp(), "remark": remark()}
        with self.changed:
            self.ending, self._readers = ending, []
            self.running = not self.job.finished
            if self.job.finished:
                self.finished_at = ending["finished_at"]
            self.changed.notify_all()

    def run_to_finish(self) -> None:
        """Go on gathering for what it left running, which would otherwise block or die on its next write."""
        while not self.job.finished:
            self._step()
        self._drain()
        self.stdio.close()
        with self.changed:
            for output in self.outputs:
                output.close()
            if self.running:
                self.running, self.finished_at = False, self._stamp()
            self.changed.notify_all()

    def end(self, cause: str, *, grace_s: float = _GRACE_S) -> None:
        """End it and all that it started: politely, then not. Returns when they are gone."""
        self._cause = self._cause or cause
        if grace_s:
            self.job.signal(_signal.SIGTERM)
            self.job.signal(_signal.SIGCONT)
            with self.changed:
                self.changed.wait_for(lambda: not self.running, grace_s)
        self.job.kill()

    def cancel(self) -> None:
        """Whoever waited for it has gone. What it left running after its exit is not theirs to end."""
        if self.ending is None:
            in_thread(self.end, "it was cancelled")

    def stop_the_clock(self) -> None:
        self._clock_stopped_at = self._clock_stopped_at or time.monotonic()

    def start_the_clock(self) -> None:
        if self._clock_stopped_at and self._deadline:
            self._deadline += time.monotonic() - self._clock_stopped_at
        self._clock_stopped_at = None

    def progress(self) -> Json:
        """Where it stands, without the cost of looking for its children."""
        streams = [{"size": each.size, "log": each.log, "logged": each.logged} for each in self.outputs]
        left_running = self.running and self.ending is not None
        ending = self.ending or {}
        return {
            **self._facts,
            **ending,
            "cause": self._cause,
            "left_running": left_running,
            "streams": streams,
        }

    def look(self) -> None:
        """Note whether it has written or started anything since the last look. A sleeper is no suspect."""
        effort = {pid: lineage.proc_file(pid, "io").split()[3:4] for pid in self.job.members()}
        if effort != self._effort or not any(effort.values()):
            self._effort, self.stirred_at = effort, time.time()

    def as_suspect(self, since: float) -> Json:
        awaited = not self.background and (self.ending is None or self.ending["finished_at"] > since)
        asked = bool(self.requests) or self.answered_at > since
        return {
            **newborn_suspect(self._facts),
            "awaited": awaited or asked or self.typed_at > since - _TYPING_S,
            "stirred": self.stirred_at > since or not self.running,
            "running": self.running,
        }

    def describe(self) -> Json:
        members = sorted(self.job.members())[:100]
        return {
            **self.progress(),
            "running": self.running,
            "children": [{"pid": pid, "command": lineage.command_line(pid)[:500]} for pid in members],
            "stdout_size": self.outputs[0].size,
            "stderr_size": self.outputs[1].size,
        }

    def _step(self) -> None:
        room = all(reader.has_room(self._time_left()) for reader in self._readers)
        for fd in readable([self.job.fd, *(self.stdio.outputs if room else ())], self._time_left()):
            if fd == self.job.fd:
                self.job.advance()
            elif all(reader.has_room(0) for reader in self._readers):  # a send must not outwait the deadline
                self._take(fd)
        if self._time_left() == 0:
            self._deadline = None
            if self.job.status is None:
                self._timed_out = True
                self._cause = self._cause or f"it timed out after {self._timeout_s:g} s"
                in_thread(self.end, self._cause)

    def _time_left(self) -> float | None:
        stopped_at, deadline = self._clock_stopped_at, self._deadline
        if deadline is None:
            return None
        return max(deadline - stopped_at, _GRACE_S) if stopped_at else max(deadline - time.monotonic(), 0)

    def _drain(self) -> None:
        """Take what is in the pipes now, and no more: a child that lives on may never stop writing."""
        for fd in list(self.stdio.outputs):
            budget = _LARGEST_PIPE
            while budget > 0 and (taken := self._take(fd)):
                budget -= taken

    def _take(self, fd: int) -> int:
        stream = self.stdio.outputs[fd]
        if not (data := self.stdio.read(fd, _READ)):
            return 0
        with self.changed:
            offset = self.outputs[stream].size
            self.outputs[stream].append(data)
            self.changed.notify_all()
            readers = self._readers
        for reader in readers:
            try:
                send_output(reader, stream, offset, data)
            except Closed:
                continue
        return len(data)

    def _ending(self, status: int) -> Json:
        signal = os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
        exit_code = 128 + signal if signal else os.WEXITSTATUS(status)
        if self._cause and not exit_code:  # it trapped the signal, but it did not get to finish
            signal, exit_code = _signal.SIGTERM, 128 + _signal.SIGTERM
        return {"exit_code": exit_code, "signal": _name(signal), "timed_out": self._timed_out}


def _name(number: int | None) -> str | None:
    if number is None:
        return None
    names = (name for name in dir(_signal) if name.startswith("SIG") and "_" not in name)
    return next((name for name in names if getattr(_signal, name) == number), f"signal {number}")
