"""The worker's end of the stream to a relay (`guest/relay.py`)."""

import binascii
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import ByteStream

from roost.guest.relay import CHECKSUM, FAREWELL, GREETING, MAX_LINE, PARCEL

_LARGEST_SEND = 2**20
_EXIT_S = 25
_BROKEN = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream)


class Armoured(ByteStream):
    """It carries every byte once and in order, or breaks. `wire` is the relay's stdin and stdout."""

    def __init__(self, wire: ByteStream) -> None:
        self._wire = wire
        self._turn = anyio.Lock(fast_acquire=True)
        self._sent = self._received = 0
        """The checksum of each direction."""
        self._partial = self._unread = b""
        self._greeted = False
        self.flaw: str | None = None

    async def send(self, item: bytes) -> None:
        async with self._turn:
            for start in range(0, len(item) or 1, _LARGEST_SEND):
                piece = item[start : start + _LARGEST_SEND]
                self._sent = binascii.crc32(piece, self._sent)
                await self._wire.send(PARCEL.pack(len(piece), self._sent) + piece)

    async def receive(self, max_bytes: int = 2**16) -> bytes:
        while not self._unread:
            *lines, self._partial = (self._partial + await self._wire.receive(MAX_LINE)).split(b"\n")
            self._unread = b"".join(map(self._decode, lines))
            if len(self._partial) > MAX_LINE:
                raise self._damaged()
        data, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return data

    async def keep_alive(self, every_s: float) -> None:
        with suppress(*_BROKEN):
            while True:
                await anyio.sleep(every_s)
                await self.send(b"")

    async def send_eof(self) -> None:
        await self._wire.send(PARCEL.pack(FAREWELL, 0))

    async def aclose(self) -> None:
        """Wait until the relay has ended the guest and its processes."""
        with suppress(*_BROKEN):
            await self.send_eof()
            while True:
                await self._wire.receive(MAX_LINE)

    def _decode(self, line: bytes) -> bytes:
        if not self._greeted:
            self._greeted = line == GREETING
            return b""
        try:
            decoded = binascii.a2b_base64(line, strict_mode=True)
        except binascii.Error as error:
            raise self._damaged() from error
        data = decoded[CHECKSUM.size :]
        self._received = binascii.crc32(data, self._received)
        if not data or decoded[: CHECKSUM.size] != CHECKSUM.pack(self._received):
            raise self._damaged()
        return data

    def _damaged(self) -> anyio.BrokenResourceError:
        self.flaw = "its output was damaged on the way"
        return anyio.BrokenResourceError()


@asynccontextmanager
async def relayed(wire: ByteStream, first_input: bytes, silence_s: float) -> AsyncIterator[Armoured]:
    """The stream to a guest, given the stdio of `bootstrap.COMMAND`. On exit the guest has been ended."""
    stream = Armoured(wire)
    try:
        with suppress(anyio.BrokenResourceError):  # whoever greets the guest will say why
            await wire.send(first_input)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stream.keep_alive, silence_s / 4)
            yield stream
            tasks.cancel_scope.cancel()
    finally:
        with anyio.move_on_after(_EXIT_S, shield=True):
            await stream.aclose()
