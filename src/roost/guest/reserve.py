"""Threads that are started early, for when the guest shares a limit on processes with its commands.

A fork bomb leaves no room for another thread, and the request that would end it needs one.
"""

from __future__ import annotations

import _thread
import sys

from . import threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_idle: list[_Reservist] = []


class _Reservist:
    def __init__(self) -> None:
        self.work: Callable[[], object] = lambda: None
        self.called = threads.Event()

    def serve(self) -> None:
        while self.called.wait():
            self.called.clear()
            try:
                self.work()
            except Exception as error:  # noqa: BLE001 - reported as a thread of its own would be
                sys.excepthook(type(error), error, error.__traceback__)
            _idle.append(self)


def enlist(count: int) -> None:
    for _ in range(count):
        _idle.append(reservist := _Reservist())
        _thread.start_new_thread(reservist.serve, ())


def call_up(work: Callable[[], object]) -> bool:
    """Whether a thread was free to take it."""
    try:
        reservist = _idle.pop()
    except IndexError:
        return False
    reservist.work = work
    reservist.called.set()
    return True
