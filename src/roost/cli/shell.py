"""`roost shell`."""

import os
import re
import select
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Cwd, WorkspaceArgument, command_line
from roost.cli.progress import Waiting
from roost.client.sync.sandboxes import SandboxHandle
from roost.client.sync.terminals import Terminal
from roost.errors import RoostError, ServerUnreachable
from roost.schema.commands import Exited, Output

app = Typer()

_RECONNECT_S = 60
_RETRY_S = 0.5
_LEAVE = re.compile(rb"[\r\n]~\.")


@app.command()
def shell(
    workspace: WorkspaceArgument,
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND]", help="What to run in place of a shell.")
    ] = None,
    cwd: Cwd = None,
    process: Annotated[str | None, Option(metavar="ID", help="Return to this terminal.")] = None,
) -> None:
    """Open a terminal in a workspace. Typing Enter ~ . leaves it running."""
    if process and (command or cwd):
        raise BadParameter("--process returns to a terminal that already has its command and folder")
    if not (os.isatty(0) and os.isatty(1)):
        raise BadParameter("it needs a terminal; in a script, use `roost exec`")
    with connect() as client:
        sandbox = client.sandbox(workspace)
        if not process:
            with Waiting(None, sandbox):  # not yet in raw mode, so that Ctrl-C ends a long wait
                sandbox.start()
        visit = _Visit(sandbox, process)
        with _raw_terminal():
            ending = visit.stay(command_line(command) if command else None, cwd)
    if ending is None:
        terminal.note(f"it goes on; to return: roost shell {workspace} --process {visit.process_id}")
    elif ending.cause:
        terminal.note(ending.cause)
    raise Exit(ending.exit_code or 0 if ending else 0)


class _Visit:
    """Joins this terminal to one in a sandbox, over as many connections as it takes."""

    def __init__(self, sandbox: SandboxHandle, process_id: str | None) -> None:
        self._sandbox = sandbox
        self.process_id = process_id
        self._far: Terminal | None = None
        self._left = threading.Event()

    def stay(self, command: str | None, cwd: str | None) -> Exited | None:
        """How it ended, or None if the user left first."""
        resized, signalled = os.pipe()
        signal.signal(signal.SIGWINCH, lambda *_: os.write(signalled, b"!"))
        keyboard = threading.Thread(target=self._forward, args=[resized], daemon=True)
        lost_at = None
        while not self._left.is_set():
            try:
                with self._connect(command, cwd) as far:
                    self._far, self.process_id, lost_at = far, far.process_id, None
                    if keyboard.ident is None:
                        keyboard.start()
                    return None if self._left.is_set() else _show(far)
            except ServerUnreachable:
                lost_at = lost_at or time.monotonic()
                if self._far is None or time.monotonic() - lost_at > _RECONNECT_S:
                    raise
                self._left.wait(_RETRY_S)
        return None

    @contextmanager
    def _connect(self, command: str | None, cwd: str | None) -> Iterator[Terminal]:
        columns, rows = _size()
        with self._sandbox.terminal(
            None if self.process_id else command,
            cwd=None if self.process_id else cwd,
            process_id=self.process_id,
            offset=self._far.offset if self._far else 0,
            columns=columns,
            rows=rows,
        ) as far:
            yield far

    def _forward(self, resized: int) -> None:
        """Keys that are typed while there is no connection are dropped: they would arrive out of context."""
        recent = b"\r"
        while True:
            ready = select.select([0, resized], [], [])[0]
            assert self._far
            with suppress(RoostError):
                if resized in ready:
                    os.read(resized, 4096)
                    self._far.resize(*_size())
                    continue
                keys = _typed()
                if not keys or _LEAVE.search(recent + keys):
                    break
                # As in ssh, a ~ that starts a line waits for the next key.
                held = b"~" * recent.endswith((b"\r~", b"\n~"))
                recent = (recent + keys)[-2:]
                self._far.write((held + keys).removesuffix(b"~" * recent.endswith((b"\r~", b"\n~"))))
        self._left.set()
        self._far.close()  # not a signal, which the main thread misses if it is just about to block


def _show(far: Terminal) -> Exited:
    for event in far:
        if isinstance(event, Output):
            sys.stdout.buffer.write(event.data)
            sys.stdout.buffer.flush()
        elif isinstance(event, Exited):
            return event
    raise AssertionError("a terminal's events end with its exit")


def _typed() -> bytes:
    try:
        return os.read(0, 2**16)
    except OSError:  # the terminal has been closed
        return b""


def _size() -> tuple[int, int]:
    columns, rows = os.get_terminal_size()
    return columns or 80, rows or 24


@contextmanager
def _raw_terminal() -> Iterator[None]:
    modes = termios.tcgetattr(0)
    terminal.exit_on_signals()
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, modes)
