"""A process's input and output, joined to this command's own."""

import os
import select
import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, assert_never

from roost.cli import terminal
from roost.client.lean.events import Event, Exited, Omitted, Output, Started, StreamName, event_of

if TYPE_CHECKING:
    from roost.client.lean.sandbox import LeanProcess
    from roost.client.sync.processes import ProcessHandle
    from roost.schema.commands import ProcessOutput

# As timeout(1) has them.
TIMED_OUT = 124
ROOST_FAILED = 125

_BATCH_BYTES = 2**22
_BATCH_S = 0.01


def show(events: Iterable[Event], *, quiet: bool = False) -> int:
    """Pass on the output, byte for byte, and return the code to exit with."""
    status = ROOST_FAILED
    for event in events:
        match event:
            case Exited():
                status = _report(event)
            case Output() if not quiet:
                _write(event.stream, event.data)
            case Omitted() if not quiet:
                terminal.note(f"{event.size} bytes of {event.stream} are no longer kept")
            case Started() | Output() | Omitted():
                pass
            case _:
                assert_never(event)
    return status


def follow(process: "ProcessHandle", *, quiet: bool = False) -> int:
    """`show` a process that is already there."""
    with process.follow() as models:
        return show(filter(None, (event_of(dict(model)) for model in models)), quiet=quiet)


def show_so_far(output: "ProcessOutput") -> None:
    _write("stdout", output.stdout.encode())
    _write("stderr", output.stderr.encode())


def forward_stdin(process: "LeanProcess | ProcessHandle", *, close: bool) -> None:
    while chunk := _read_stdin():
        process.write(chunk)
    process.write(b"", close=close)


def _write(name: StreamName, data: bytes) -> None:
    stream = sys.stdout.buffer if name == "stdout" else sys.stderr.buffer
    stream.write(data)
    stream.flush()


def _report(ending: Exited) -> int:
    for remark in filter(None, [ending.cause, *(ending.hint or "").splitlines()]):
        terminal.note(remark)
    if ending.timed_out:
        return TIMED_OUT
    return ROOST_FAILED if ending.exit_code is None else ending.exit_code


def _read_stdin() -> bytes:
    """What stdin gives in a short while. A pipe gives 64 KiB at a time, which is too little for a request."""
    select.select([0], [], [])
    batch = bytearray()
    deadline = time.monotonic() + _BATCH_S
    while chunk := os.read(0, _BATCH_BYTES):
        batch += chunk
        left = deadline - time.monotonic()
        if len(batch) >= _BATCH_BYTES or left <= 0 or not select.select([0], [], [], left)[0]:
            break
    return bytes(batch)
