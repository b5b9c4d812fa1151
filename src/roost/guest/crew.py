"""The threads that do the guest's work.

To start one takes longer than most operations do, so a couple wait for the next. Others are started early and
held in reserve, for when the guest shares a limit on processes with its commands: a fork bomb leaves no room
for another thread, and the request that would end it needs one.
"""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MAX_IDLE = 2

_idle: list[_Hand] = []
_reserve: list[_Hand] = []


class _Hand:
    def __init__(self, bench: list[_Hand]) -> None:
        self._bench = bench
        self._jobs: list[tuple[Callable[..., object], tuple[object, ...]]] = []
        self._called = _thread.allocate_lock()
        self._called.acquire()

    def start(self) -> _Hand:
        _thread.start_new_thread(self._serve, ())  # unlike `threading`, it does not wait for it to begin
        return self

    def give(self, work: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self._jobs.append((work, arguments))
        self._called.release()

    def _serve(self) -> None:
        while self._called.acquire():
            _attempt(*self._jobs.pop())
            if self._bench is _idle and len(_idle) >= _MAX_IDLE:
                return
            self._bench.append(self)


def enlist(count: int) -> None:
    """For the reserve."""
    _reserve.extend(_Hand(_reserve).start() for _ in range(count))


def in_thread(work: Callable[..., object], *arguments: object) -> None:
    """Raises RuntimeError if no thread is to be had."""
    try:
        hand = _take(_idle) or _Hand(_idle).start()
    except RuntimeError:
        if (reservist := _take(_reserve)) is None:
            raise
        hand = reservist
    hand.give(work, arguments)


def _take(bench: list[_Hand]) -> _Hand | None:
    try:
        return bench.pop()
    except IndexError:
        return None


def _attempt(work: Callable[..., object], arguments: tuple[object, ...]) -> None:
    try:
        work(*arguments)
    except Exception as error:  # noqa: BLE001 - reported as by a thread of its own
        sys.excepthook(type(error), error, error.__traceback__)
