"""Running ripgrep, for no longer than its caller waits."""

from __future__ import annotations

import io
import os
import time
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from .channels import Closed, write_all
from .crew import in_thread
from .faults import Fault
from .lean import readable

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from _typeshed import WriteableBuffer

    from .channels import Channel
    from .state import Guest

_GLANCE_S = 0.1
_MAX_COMPLAINT = 4096


class OutOfTime(Exception):
    pass


class Complaint(Fault):
    """Ripgrep refused its arguments."""

    def __init__(self, said: str) -> None:
        super().__init__("unsupported", f"ripgrep failed: {said}", "Roost needs ripgrep 13 or newer")
        self.said = said


class Ripgrep:
    def __init__(self, guest: Guest, channel: Channel, time_s: float) -> None:
        self._guest = guest
        self._channel = channel
        self._program = guest.which("rg")
        self._deadline = time.monotonic() + time_s

    def check(self) -> None:
        """Raise if the work should stop."""
        if self._channel.closed:
            raise Closed
        if time.monotonic() > self._deadline:
            raise OutOfTime

    @contextmanager
    def run(
        self, folder: str, arguments: list[str], feed: Iterable[bytes] = ()
    ) -> Iterator[io.BufferedReader]:
        """Its output. Leaving the block before the end of that kills it."""
        # Without messages about single files, whatever it says on stderr is about the whole run.
        argv = [self._program, "--no-config", "--no-messages", "--no-ignore-messages", "--null", *arguments]
        (their_in, stdin), (stdout, their_out), (stderr, their_err) = os.pipe(), os.pipe(), os.pipe()
        with _Output(stdout, self.check) as output, open(stderr, "rb") as complaints:
            try:
                in_thread(_feed, stdin, feed)
                job = self._guest.keepers.start(argv, folder, {}, (their_in, their_out, their_err))
            finally:
                for fd in (their_in, their_out, their_err):
                    os.close(fd)
            try:
                yield io.BufferedReader(output)
            finally:
                if not output.ended:
                    job.kill()
                while not job.finished:
                    job.advance()
            if output.ended:
                _judge(job.status or 0, complaints.read(_MAX_COMPLAINT).decode(errors="replace").strip())


class _Output(io.FileIO):
    """A pipe whose reader does not outwait `check`."""

    def __init__(self, fd: int, check: Callable[[], None]) -> None:
        super().__init__(fd)
        self._check = check
        self.ended = False

    def readinto(self, buffer: WriteableBuffer) -> int:
        self._check()
        while not readable([self.fileno()], _GLANCE_S):
            self._check()
        size = super().readinto(buffer) or 0
        self.ended = not size
        return size


def _feed(fd: int, feed: Iterable[bytes]) -> None:
    try:
        with suppress(BrokenPipeError, Closed):
            for data in feed:
                write_all(fd, data)
    finally:
        os.close(fd)


def _judge(status: int, complaint: str) -> None:
    if os.WIFSIGNALED(status):
        raise Fault(
            "busy",
            f"ripgrep was killed by signal {os.WTERMSIG(status)}",
            "a huge line may have used up the sandbox's memory; search fewer files",
        )
    if os.WEXITSTATUS(status) > 1 and complaint:
        raise Complaint(complaint)
