"""The little that an idle guest needs of `threading`, whose imports would be a tenth of its memory."""

from __future__ import annotations

import _thread
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

Lock = _thread.allocate_lock
RLock = _thread.RLock


class Condition:
    """Reentrant, as the standard one is."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._waiters: set[_thread.LockType] = set()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def wait_for(self, condition: Callable[[], object], timeout_s: float | None = None) -> bool:
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while not condition():
            left_s = -1 if deadline is None else deadline - time.monotonic()
            if deadline is not None and left_s <= 0:
                return False
            waiter = Lock()
            waiter.acquire()
            self._waiters.add(waiter)
            held = self._lock._release_save()  # type: ignore[attr-defined]
            waiter.acquire(timeout=left_s)
            self._lock._acquire_restore(held)  # type: ignore[attr-defined]
            self._waiters.discard(waiter)
        return True

    def notify_all(self) -> None:
        while self._waiters:
            self._waiters.pop().release()


class Event:
    def __init__(self) -> None:
        self._changed = Condition()
        self._set = False

    def set(self) -> None:
        with self._changed:
            self._set = True
            self._changed.notify_all()

    def clear(self) -> None:
        self._set = False

    def wait(self) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._set)
