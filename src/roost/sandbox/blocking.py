"""A channel for a thread that the event loop started.

A trip to the loop and back takes longer than reading a small file does, so each does as much as it can.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Generic, TypeVar, TypeVarTuple

from anyio import from_thread

from roost.errors import SandboxLost
from roost.guest import wire
from roost.sandbox.link import Channel, M

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class BlockingChannel(Generic[M]):
    def __init__(self, opening: AbstractContextManager[Channel], answer: type[M]) -> None:
        self._opening = opening
        self._answer = answer
        self._channel: Channel | None = None
        self._ahead = b""
        self._result: M | None = None

    @contextmanager
    def opened_now(self) -> Iterator[None]:
        """On the event loop, around the thread's work, so that the guest need not wait for the thread."""
        self._opened()
        try:
            yield
        finally:
            self._opening.__exit__(None, None, None)  # a second time does no harm

    def run(self, work: Callable[[Channel, *Arguments], Awaitable[T]], *arguments: *Arguments) -> T:
        """The first call opens the channel."""

        async def on_the_loop() -> T:
            return await work(self._opened(), *arguments)

        return from_thread.run(on_the_loop)

    def run_and_read_ahead(
        self, work: Callable[[Channel, *Arguments], Awaitable[T]], *arguments: *Arguments
    ) -> T:
        """For when `receive` is next."""

        async def both(channel: Channel) -> T:
            found = await work(channel, *arguments)
            await self._read_ahead(channel)
            return found

        return self.run(both)

    def receive(self) -> bytes | None:
        """The next bytes; None at their end, unless the operation failed."""
        if not self._ahead and self._result is None:
            self.run(self._read_ahead)
        data, self._ahead = self._ahead, b""
        return data or None

    def result(self) -> M:
        return self.run(self._conclude) if self._result is None else self._result

    def broken(self, what: str) -> SandboxLost:
        return from_thread.run_sync(lambda: self._opened().broken(what))

    def close(self) -> None:
        if self._channel and self._result is None:
            from_thread.run_sync(self._opening.__exit__, None, None, None)

    def _opened(self) -> Channel:
        self._channel = self._channel or self._opening.__enter__()
        return self._channel

    async def _conclude(self, channel: Channel) -> M:
        self._result = await channel.result(self._answer)
        self._opening.__exit__(None, None, None)
        return self._result

    async def _read_ahead(self, channel: Channel) -> None:
        """All that has come, and at least a full frame. A guest sends less only at the end."""
        pieces, size = [], 0
        while size < wire.MAX_DATA or channel.is_ready:
            if (piece := await channel.receive()) is None:
                await self._conclude(channel)
                break
            pieces.append(piece)
            size += len(piece)
            if size >= wire.WINDOW:  # a quick guest can always have more ready
                break
        self._ahead = b"".join(pieces)
