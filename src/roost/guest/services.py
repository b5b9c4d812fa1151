"""Processes that the worker talks to, as with an MCP server. Of their output only stderr is kept."""

from __future__ import annotations

import os

from . import wire
from .channels import Closed
from .commands import launch
from .crew import in_thread
from .faults import Fault
from .stdio import Stdio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .channels import Channel
    from .process import Process
    from .state import Guest

_EXIT_S = 1


def run(
    guest: Guest,
    channel: Channel,
    *,
    process_id: str,
    command: str,
    path: str,
    env: list[dict[str, str]],
    pauses: bool,
) -> None:
    """Join the channel to the command's stdin and stdout. Neither outlives the other."""
    stdio = Stdio.pipes(with_input=True)
    stdout = next(iter(stdio.outputs))
    del stdio.outputs[stdout]
    os.set_blocking(stdout, True)
    try:
        facts = {
            "id": process_id,
            "command": command[:2000],
            "background": True,
            "service": True,
            "pauses": pauses,
        }
        process = launch(guest, facts, ["-c", command], path, guest.environment(*env), stdio, None)
        in_thread(_attend, guest, process)
        channel.on_close(process.cancel)
        in_thread(_feed, channel, stdio)
        channel.tell({})
        while data := os.read(stdout, wire.MAX_DATA):
            channel.send(data)
    finally:
        os.close(stdout)
    with process.changed:
        exited = process.changed.wait_for(lambda: process.ending, _EXIT_S)
    if not exited:
        process.end("it closed its stdout")


def engage(guest: Guest, channel: Channel, *, process_id: str) -> None:
    """Until the channel closes, the service counts as a command that someone waits for."""
    process, request = guest.processes.get(process_id), object()

    def over() -> None:
        process.answered_at = guest.stamp()
        process.requests.discard(request)

    process.requests.add(request)
    channel.on_close(over)
    for _ in channel.chunks():
        pass


def _attend(guest: Guest, process: Process) -> None:
    process.run_to_exit(None, guest.warden.remark)
    if process.running:  # what it left behind would hold its stdout open
        process.job.kill()
    process.run_to_finish()
    guest.processes.forget_some()


def _feed(channel: Channel, stdio: Stdio) -> None:
    try:
        for chunk in channel.chunks():
            while chunk and not channel.closed:
                chunk = chunk[stdio.write(chunk, 0.5) :]
    except (Closed, Fault):
        pass  # the reader of its stdout meets the same end
