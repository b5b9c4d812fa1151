"""A launch may wait for an hour, as for an image. Whoever ends the sandbox must not have to wait with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import anyio

from roost.errors import Unavailable


class _Party(NamedTuple):
    workspace_id: str
    task: int


class Waits:
    def __init__(self) -> None:
        self._waiting: dict[anyio.CancelScope, _Party] = {}
        self._ending: list[_Party] = []
        self._closed = False

    @contextmanager
    def of(self, workspace_id: str, what: str) -> Iterator[None]:
        """Around work that can be given up at any point."""
        with anyio.CancelScope() as scope:
            self._waiting[scope] = _Party(workspace_id, anyio.get_current_task().id)
            try:
                self._cut_short()
                yield
            finally:
                del self._waiting[scope]
        if scope.cancelled_caught:
            cause = "the server is shutting down" if self._closed else "the sandbox was stopped"
            raise Unavailable(f"{what} was given up, since {cause}", hint="the next start takes it up again")

    @contextmanager
    def ending(self, workspace_id: str) -> Iterator[None]:
        """Meanwhile only this task may wait for something of that workspace's."""
        self._ending.append(party := _Party(workspace_id, anyio.get_current_task().id))
        try:
            self._cut_short()
            yield
        finally:
            self._ending.remove(party)

    def close(self) -> None:
        self._closed = True
        self._cut_short()

    def _cut_short(self) -> None:
        for scope, waiter in self._waiting.items():
            if self._closed or any(
                each.workspace_id == waiter.workspace_id and each != waiter for each in self._ending
            ):
                scope.cancel()
