"""Commands on a terminal. Once started, one is a process like any other, with all its output as stdout."""

from __future__ import annotations

import fcntl
import os
import struct
import sys
import termios
from typing import TYPE_CHECKING

from .commands import attend, launch
from .faults import Fault
from .stdio import Stdio

if TYPE_CHECKING:
    from .channels import Channel
    from .state import Guest

_IUTF8 = 0x4000
_FOR_PROGRAMS = ("PAGER", "GIT_PAGER", "EDITOR", "GIT_TERMINAL_PROMPT", "DEBIAN_FRONTEND")
_FOR_PEOPLE = {"TERM": "xterm-256color", "PS1": r"\u@\h:\w\$ "}


def start(
    guest: Guest,
    channel: Channel,
    *,
    process_id: str,
    command: str | None,
    path: str,
    env: dict[str, str],
    columns: int,
    rows: int,
) -> None:
    """Start `command`, or else a shell."""
    stdio, variables = new_terminal(columns, rows), for_people(guest, env)
    facts = {"id": process_id, "command": (command or guest.shell)[:2000], "background": True}
    process = launch(guest, facts, ["-c", command] if command else ["-i"], path, variables, stdio, None)
    channel.finish(None)
    attend(guest, process)


def new_terminal(columns: int, rows: int) -> Stdio:
    ours, theirs = os.openpty()
    _set_size(ours, columns, rows)
    if sys.platform == "linux":  # so that backspace takes a whole character
        modes = termios.tcgetattr(theirs)
        modes[0] |= _IUTF8
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
    stdio = Stdio((theirs, theirs, theirs), os.dup(ours), [ours])
    stdio.terminal = os.ttyname(theirs)
    return stdio


def for_people(guest: Guest, *layers: dict[str, str]) -> dict[str, str]:
    """The variables of a command on a terminal."""
    unwanted = set(_FOR_PROGRAMS).difference(*layers)
    return {
        name: value for name, value in guest.environment(_FOR_PEOPLE, *layers).items() if name not in unwanted
    }


def resize(guest: Guest, channel: Channel, *, process_id: str, columns: int, rows: int) -> None:
    stdio = guest.processes.get(process_id).stdio
    if not stdio.terminal:
        raise Fault("conflict", f"process {process_id} has no terminal", "read its output instead")
    fd = stdio.input()
    try:
        _set_size(fd, columns, rows)
    finally:
        os.close(fd)


def _set_size(fd: int, columns: int, rows: int) -> None:
    fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
