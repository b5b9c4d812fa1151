"""Holding all commands still, so that a snapshot shows one moment and a restore meets no writer."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import time
from typing import TYPE_CHECKING

from . import lineage
from .drafts import thawed

if TYPE_CHECKING:
    from .channels import Channel
    from .state import Guest

_PATIENCE_S = 5


def hold(guest: Guest, channel: Channel) -> None:
    """Until the worker ends the channel. What was stopped before, as by Ctrl-Z, stays so."""

    def running() -> set[int]:
        members = (pid for process in guest.processes.running() for pid in process.job.members())
        return {pid for pid in members if not lineage.is_stopped(pid)}

    frozen: set[int] = set()
    deadline = time.monotonic() + _PATIENCE_S
    thawed.clear()
    try:
        # Parents stop first and go on last, or a shell would take its job for suspended.
        while lineage.send(sorted(found := running()), _signal.SIGSTOP):
            frozen |= found
            if time.monotonic() > deadline:
                break
            time.sleep(0.002)
        channel.tell({})
        for _ in channel.chunks():
            pass
    finally:
        thawed.set()
        lineage.send(sorted(frozen, reverse=True), _signal.SIGCONT)
