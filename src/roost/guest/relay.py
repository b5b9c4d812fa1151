"""Standing between a guest and a worker that reaches it through someone else's command service.

Such a service may take output for text, may drop or repeat a piece, and leaves a command running when its
caller has gone. So output travels as lines of base64, both directions carry a running checksum, and the
relay ends the guest, with all that it started, at the first flaw or once the worker has been silent too long.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import select
from _struct import Struct
from binascii import b2a_base64, crc32

from . import kernel, lineage
from .crew import in_thread
from .main import main

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

PARCEL = Struct(">iI")
"""Leads input: its length, and the checksum of all input so far. An empty one is a sign of life."""
FAREWELL = -1
CHECKSUM = Struct(">I")
"""Leads the bytes of each line of output."""
GREETING = b"roost-relay"
"""The line before the first of those. What comes earlier is from a shell's profile."""
MAX_LINE = 2**18


def serve(*, needs: list[str], lock: str | None, files: dict[str, str], silence_s: float) -> None:
    """Start a guest, unless one of the paths that it `needs` is gone. It may be one that holds a `lock`."""
    for path in needs:
        if not os.path.exists(path):
            raise SystemExit(f"{path} is gone")
    held = _hold(lock) if lock else None
    for path, text in files.items():
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    kernel.forgo_privileges()
    kernel.adopt_orphans()
    (its_input, to_guest), (from_guest, its_output) = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.dup2(its_input, 0)
        os.dup2(its_output, 1)
        for fd in filter(None, (its_input, to_guest, from_guest, its_output, held)):
            os.close(fd)
        main()
    os.close(its_input)
    os.close(its_output)
    kernel.rename(b"roost-relay")
    kernel.forbid_tracing()
    over, end = os.pipe()

    def finish(*_: object) -> None:
        os.write(end, b"!")

    def then_finish(work: Callable[..., object], *arguments: object) -> None:
        try:
            work(*arguments)
        except (OSError, EOFError):
            pass
        finally:
            finish()

    _signal.signal(_signal.SIGTERM, finish)
    in_thread(then_finish, _pass_in, to_guest, silence_s)
    in_thread(then_finish, _pass_out, from_guest)
    in_thread(then_finish, os.wait)  # a guest that is killed may leave its pipe open in a child
    while not select.select([over], [], [], 1)[0]:  # a signal may go to another thread, and wake nobody
        pass
    lineage.kill(lambda: lineage.descendants(os.getpid()))
    os._exit(0)


def _hold(lock: str) -> int:
    fd = os.open(lock, os.O_WRONLY)
    fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.ftruncate(fd, 0)
    os.write(fd, b"%d" % os.getpid())
    return fd


def _pass_in(to_guest: int, silence_s: float) -> None:
    checksum = 0
    while True:
        length, expected = PARCEL.unpack(_read(PARCEL.size, silence_s))
        if length == FAREWELL:
            return
        data = _read(length, silence_s)
        if (checksum := crc32(data, checksum)) != expected:
            return
        _write(to_guest, data)


def _pass_out(from_guest: int) -> None:
    _write(1, b"\n" + GREETING + b"\n")
    checksum = 0
    while data := os.read(from_guest, MAX_LINE // 2):
        checksum = crc32(data, checksum)
        _write(1, b2a_base64(CHECKSUM.pack(checksum) + data))


def _read(size: int, silence_s: float) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (select.select([0], [], [], silence_s)[0] and (more := os.read(0, size - len(data)))):
            raise EOFError
        data += more
    return bytes(data)


def _write(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]
