"""A container's stdio, on the connection that attaching has taken over."""

import struct

import anyio
import httpcore2
from anyio.abc import ByteStream

_HEADER = struct.Struct(">BxxxI")
_STDOUT = 1
_LAST_WORDS = 2000
_READ = 2**18


class Attachment(ByteStream):
    """Input goes as it is. Output comes in frames, each of stdout or of stderr."""

    def __init__(self, connection: httpcore2.AsyncNetworkStream) -> None:
        self._connection = connection
        self._unread = bytearray()
        self._source = self._left = 0
        """Of the frame that is being read."""
        self._stderr = b""

    def last_words(self) -> str:
        return self._stderr.decode(errors="replace").strip()

    async def send(self, item: bytes) -> None:
        try:
            await self._connection.write(item)
        except httpcore2.NetworkError as error:
            raise anyio.BrokenResourceError from error

    async def receive(self, max_bytes: int = 2**16) -> bytes:
        while not (output := self._take(max_bytes)):
            try:
                data = await self._connection.read(_READ)
            except httpcore2.NetworkError as error:
                raise anyio.BrokenResourceError from error
            if not data:
                raise anyio.EndOfStream
            self._unread += data
        return output

    async def send_eof(self) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._connection.aclose()

    def _take(self, most: int) -> bytes:
        output = b""
        while len(output) < most and len(self._unread) >= (1 if self._left else _HEADER.size):
            if not self._left:
                self._source, self._left = _HEADER.unpack_from(self._unread)
                del self._unread[: _HEADER.size]
                continue
            piece = bytes(self._unread[: min(self._left, most - len(output))])
            del self._unread[: len(piece)]
            self._left -= len(piece)
            if self._source == _STDOUT:
                output += piece
            else:
                self._stderr = (self._stderr + piece)[-_LAST_WORDS:]
        return output
