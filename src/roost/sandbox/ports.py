"""TCP on a sandbox's loopback: connections into it, and those that its programs make to ports of ours."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import ByteStream

from roost.errors import Forbidden, RoostError
from roost.sandbox.link import PATIENCE_S, Channel, Link, Nothing
from roost.schema.base import MAX_PAGE
from roost.schema.network import Listener


class Socket(ByteStream):
    """One such connection. Leaving its block without `aclose` drops what is still under way."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._unread = b""
        self._heard_all = self._said_all = False

    async def receive(self, max_bytes: int = 2**16) -> bytes:
        while not self._unread:
            try:
                data = None if self._heard_all else await self._channel.receive()
            except RoostError as error:
                raise anyio.BrokenResourceError from error
            if data is None:
                self._heard_all = True
                raise anyio.EndOfStream
            self._unread = data
        data, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return data

    async def send(self, item: bytes) -> None:
        try:
            await self._channel.send(item)
        except RoostError as error:
            raise anyio.BrokenResourceError from error

    async def send_eof(self) -> None:
        if not self._said_all:
            self._said_all = True
            self._channel.end()

    async def aclose(self) -> None:
        """Wait until the peer has all that was sent, and has hung up."""
        await self.send_eof()
        with suppress(anyio.BrokenResourceError, RoostError):
            async for _ in self:
                pass
            await self._channel.result(Nothing)


class Ports:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.private: set[int] = set()
        """Roost's own. What listens there asks for no password, so they are neither listed nor previewed."""
        self.opened: set[int] = set()
        """Those at which the guest itself listens."""

    async def listening(self) -> list[Listener]:
        with self._link.open("ports.listening", limit=MAX_PAGE) as channel:
            found = await channel.messages(Listener, limit=MAX_PAGE)
        return [each for each in found if each.port not in self.private]

    @asynccontextmanager
    async def connect(self, port: int, *, private: bool = False) -> AsyncIterator[Socket]:
        if port in self.private and not private:
            raise Forbidden(f"port {port} is the desktop's", hint="reach that through its own routes")
        with self._link.open("ports.connect", PATIENCE_S, port=port) as channel:
            await channel.message(Nothing)
            channel.patience_s = None
            yield Socket(channel)

    async def listen(self, port: int) -> None:
        if port not in self.opened:
            await self._link.call("ports.listen", Nothing, port=port)
            self.opened.add(port)

    async def unlisten(self, port: int) -> None:
        self.opened.discard(port)
        await self._link.call("ports.unlisten", Nothing, port=port)

    @asynccontextmanager
    async def accept(self, port: int) -> AsyncIterator[Socket]:
        """The next connection to a port that `listen` has opened."""
        with self._link.open("ports.accept", None, port=port) as channel:
            await channel.message(Nothing)
            yield Socket(channel)
