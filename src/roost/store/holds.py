"""Knowing when the writers that were at work at some moment have all finished."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_GLANCE_S = 0.1


class Holds:
    def __init__(self) -> None:
        self._open: set[object] = set()
        self._changed = threading.Condition()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Around the writing of blobs and of the record that names them. Entering never waits."""
        token = object()
        with self._changed:
            self._open.add(token)
        try:
            yield
        finally:
            with self._changed:
                self._open.remove(token)
                self._changed.notify_all()

    def outwait(self, meanwhile: Callable[[], None]) -> None:
        """Return once those that are open now have ended. `meanwhile` may raise, to give up."""
        with self._changed:
            earlier = set(self._open)
        while True:
            with self._changed:
                if self._changed.wait_for(lambda: earlier.isdisjoint(self._open), _GLANCE_S):
                    return
            meanwhile()
