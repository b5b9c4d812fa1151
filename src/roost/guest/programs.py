"""Programs that are known by their pid, and that clients attach to and leave again.

Unlike a command, a program is given as an argument list, outlives the channel that started it, and is over
only when its pipes have closed. It waits for whoever is attached, who so misses nothing.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import time

from . import lineage
from .channels import Closed
from .commands import attend, launch, watched
from .faults import Fault
from .stdio import Stdio
from .table import MAX_RUNNING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .channels import Channel
    from .lean import Json
    from .process import Process
    from .state import Guest

_REMEMBERED_S = 30


def start(
    guest: Guest,
    channel: Channel,
    *,
    process_id: str,
    command: str,
    argv: list[str],
    path: str,
    env: list[dict[str, str]],
    stdin_open: bool,
    terminal: list[int] | None,
    timeout_s: float | None,
    root: bool,
    label: Json,
) -> None:
    """Send its description and all its output, and answer with its ending."""
    if terminal:
        from .terminals import for_people, new_terminal

    variables = for_people(guest, *env) if terminal else guest.environment(*env)
    program = _executable(argv[0], guest.tree.locate(path), variables["PATH"])
    stdio = new_terminal(*terminal) if terminal else Stdio.pipes(with_input=stdin_open)
    facts = {"id": process_id, "command": command[:2000], "background": True}
    process = launch(guest, facts, argv[1:], path, variables, stdio, timeout_s, root=root, program=program)
    process.label, process.awaits_pipes = label, not terminal
    try:  # noqa: SIM105 - contextlib is slow to import
        channel.tell(_described(process))
    except Closed:
        pass
    attend(guest, process, channel, live=True)
    process.background = (
        False  # nobody will come back for its output, so it is among the first to be forgotten
    )


def attach(guest: Guest, channel: Channel, *, process_id: str) -> Json:
    """The same for one that has been started, with its output from now on."""
    process = watched(guest, channel, process_id)
    with process.changed:
        channel.tell(_described(process))
        process.add_reader(channel)
        process.changed.wait_for(lambda: process.ending or channel.closed)
        return process.progress()


def find(guest: Guest, channel: Channel, *, pid: int | None, tag: str | None) -> Json:
    """The latest with this pid or tag, preferring one that runs to one that has just ended."""
    since = time.time() - _REMEMBERED_S
    found = [
        each
        for each in reversed(guest.processes.all())
        if each.label is not None
        and (each.job.pid == pid if tag is None else each.label["tag"] == tag)
        and (each.ending is None or each.ending["finished_at"] > since)
    ]
    best = min(found, key=lambda each: each.ending is not None, default=None)
    return {"program": best and _described(best)}


def describe_all(guest: Guest, channel: Channel) -> None:
    rows = (
        {**_described(each), **each.label}
        for each in guest.processes.running()
        if each.label and not each.ending
    )
    too_much = Fault("too_large", "the programs' arguments are too long to list", "end some of them")
    channel.tell_all(rows, 2 * MAX_RUNNING, too_much)


def signal(guest: Guest, channel: Channel, *, process_id: str, name: str) -> None:
    """Signal the program itself, and nothing that it started."""
    job = guest.processes.get(process_id).job
    if job.status is None and job.pid:  # afterwards the pid may be another's
        lineage.send([job.pid], getattr(_signal, name))


def _described(process: Process) -> Json:
    terminal, ended = bool(process.stdio.terminal), process.ending is not None
    return {"id": process.id, "pid": process.job.pid, "terminal": terminal, "ended": ended}


def _executable(name: str, cwd: str, search_path: str) -> str:
    for folder in [""] if "/" in name else search_path.split(":"):
        if os.access(path := os.path.join(cwd, folder, name), os.X_OK) and os.path.isfile(path):
            return path
    raise Fault("invalid_request", f"there is no program {name!r}", "give its path, or install it")
