"""A channel for a thread that the event loop started.

A trip to the loop and back takes longer than reading a small file does, so each does as much as it can.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import TypeVar, TypeVarTuple

from anyio import from_thread

from roost.errors import SandboxLost
from roost.sandbox.link import Channel

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class BlockingChannel:
    def __init__(self, opening: AbstractContextManager[Channel]) -> None:
        self._opening = opening
        self._channel: Channel | None = None
        self._ended = False

    def run(self, work: Callable[[Channel, *Arguments], Awaitable[T]], *arguments: *Arguments) -> T:
        """The first call opens the channel."""

        async def on_the_loop() -> T:
            return await work(self._opened(), *arguments)

        return from_thread.run(on_the_loop)

    def receive(self) -> bytes | None:
        """All the bytes that have come; None at their end, unless the operation failed."""
        return None if self._ended else self.run(self._receive)

    def broken(self, what: str) -> SandboxLost:
        return from_thread.run_sync(lambda: self._opened().broken(what))

    def close(self) -> None:
        if self._channel and self._channel.is_spent:  # the link has let go of it, and is not touched
            self._opening.__exit__(None, None, None)
        elif self._channel:
            from_thread.run_sync(self._opening.__exit__, None, None, None)

    def _opened(self) -> Channel:
        self._channel = self._channel or self._opening.__enter__()
        return self._channel

    async def _receive(self, channel: Channel) -> bytes | None:
        data = await channel.receive_all()
        self._ended = data is None or (channel.is_spent and await channel.receive() is None)
        return data
