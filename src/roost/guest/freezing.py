"""Holding all commands still: for a snapshot to show one moment, for a restore, or while a sandbox pauses."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import time
from typing import TYPE_CHECKING

from . import lineage
from .drafts import thawed

if TYPE_CHECKING:
    from .channels import Channel
    from .process import Process
    from .state import Guest

_PATIENCE_S = 5


def hold(guest: Guest, channel: Channel) -> None:
    """Until the worker ends the channel. Writes through the guest wait too."""
    frozen: set[int] = set()
    thawed.clear()
    try:
        _stop(guest.processes.running(), frozen)
        channel.tell({})
        for _ in channel.chunks():
            pass
    finally:
        thawed.set()
        _let_go(frozen)


def pause(guest: Guest, channel: Channel) -> None:
    """Stop the commands that there are now, and their timeouts, until `resume`. Most services go on."""
    for process in guest.processes.running():
        if process.pauses:
            process.stop_the_clock()
            _stop([process], process.paused)


def resume(guest: Guest, channel: Channel) -> None:
    for process in guest.processes.running():
        process.start_the_clock()
        _let_go(process.paused & process.job.members())
        process.paused.clear()


def _stop(processes: list[Process], stopped: set[int]) -> None:
    """What was stopped before, as by Ctrl-Z, is not added to `stopped`, and so stays as it is."""

    def running() -> set[int]:
        return {pid for process in processes for pid in process.job.members() if not lineage.is_stopped(pid)}

    deadline = time.monotonic() + _PATIENCE_S
    # Parents stop first and go on last, or a shell would take its job for suspended.
    while lineage.send(sorted(found := running()), _signal.SIGSTOP):
        stopped |= found
        if time.monotonic() > deadline:
            break
        time.sleep(0.002)


def _let_go(stopped: set[int]) -> None:
    lineage.send(sorted(stopped, reverse=True), _signal.SIGCONT)
