"""The guest's ends of a command's input and output."""

from __future__ import annotations

import errno
import os
import select

from . import threads
from .faults import Fault


class Stdio:
    def __init__(self, theirs: tuple[int, int, int], stdin: int | None, outputs: list[int]) -> None:
        self.theirs = theirs
        self.terminal: str | None = None
        self.outputs = {fd: stream for stream, fd in enumerate(outputs)}
        """The descriptors that are still open, with each one's index in `wire.STREAMS`."""
        self.turn = threads.Lock()
        """Held for the whole of one input, so that two never interleave."""
        self._stdin = stdin
        self._lock = threads.Lock()
        for fd in outputs if stdin is None else [stdin, *outputs]:
            os.set_blocking(fd, False)

    @classmethod
    def pipes(cls, *, with_input: bool) -> Stdio:
        their_stdin, stdin = os.pipe() if with_input else (os.open(os.devnull, os.O_RDONLY), None)
        (stdout, their_stdout), (stderr, their_stderr) = os.pipe(), os.pipe()
        return cls((their_stdin, their_stdout, their_stderr), stdin, [stdout, stderr])

    def close_theirs(self) -> None:
        for fd in set(self.theirs):
            os.close(fd)

    def read(self, fd: int, size: int) -> bytes:
        """What one of `outputs` holds now. At its end it is closed."""
        try:
            if data := os.read(fd, size):
                return data
        except BlockingIOError:
            return b""
        except OSError as error:
            if error.errno != errno.EIO:  # how a terminal says end-of-file
                raise
        del self.outputs[fd]
        os.close(fd)
        return b""

    def input(self) -> int:
        """A descriptor for stdin that is the caller's own, so that closing need not wait for the caller."""
        with self._lock:
            if self._stdin is None:
                raise _no_input()
            return os.dup(self._stdin)

    def write(self, data: bytes, patience_s: float) -> int:
        """Write as much of `data` to stdin as it takes within the time."""
        fd = self.input()
        try:
            return os.write(fd, data)
        except BlockingIOError:
            poller = select.poll()
            poller.register(fd, select.POLLOUT)
            poller.poll(patience_s * 1000)
            return 0
        except OSError:
            raise _no_input() from None
        finally:
            os.close(fd)

    def close_input(self) -> None:
        with self._lock:
            if self._stdin is not None:
                os.close(self._stdin)
                self._stdin = None

    def close(self) -> None:
        self.close_input()
        while self.outputs:
            os.close(self.outputs.popitem()[0])


def _no_input() -> Fault:
    return Fault(
        "conflict",
        "the process no longer takes input: it has ended, or its stdin is closed",
        "start it in the background, or with stdin_open",
    )
