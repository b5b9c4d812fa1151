"""The stream to a guest on this machine.

AnyIO's gives the event loop two turns for each write, and switches the socket on and off for each read. A
message takes longer to pass through that than the guest takes to answer it.
"""

import asyncio
import itertools
import socket
from collections import deque
from typing import Self

import anyio
from anyio.abc import ByteStream
from anyio.lowlevel import checkpoint

_READ_AHEAD = 2**17
_READS_A_TURN = 64


class _Line(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.chunks: deque[bytes] = deque()
        self.held = 0
        self.ended = self.lost = False
        self.readable, self.writable = asyncio.Event(), asyncio.Event()
        self.writable.set()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.chunks.append(data)
        self.held += len(data)
        self.readable.set()
        if self.held >= _READ_AHEAD:
            self.transport.pause_reading()

    def eof_received(self) -> bool:
        self.ended = True
        self.readable.set()
        return True  # it may still read what we write

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = self.eof_received()
        self.writable.set()

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()


class SocketStream(ByteStream):
    def __init__(self, line: _Line) -> None:
        self._line = line
        self._reads = itertools.count(1)

    @classmethod
    async def of(cls, connected: socket.socket) -> Self:
        transport, line = await asyncio.get_running_loop().create_connection(_Line, sock=connected)
        transport.set_write_buffer_limits(0)
        return cls(line)

    async def receive(self, max_bytes: int = 65536) -> bytes:
        if not next(self._reads) % _READS_A_TURN:
            # AnyIO cancels only a task that it finds waiting, and a flood can always wake this one first.
            await checkpoint()
        line = self._line
        while not line.chunks:
            if line.ended:
                raise anyio.EndOfStream
            line.readable.clear()
            await line.readable.wait()
        data = line.chunks.popleft()
        if len(data) > max_bytes:
            line.chunks.appendleft(data[max_bytes:])
            data = data[:max_bytes]
        line.held -= len(data)
        if line.held < _READ_AHEAD <= line.held + len(data) and not line.lost:
            line.transport.resume_reading()
        return data

    async def send(self, item: bytes) -> None:
        if self._line.transport.is_closing():
            raise anyio.BrokenResourceError
        self._line.transport.write(item)
        await self._line.writable.wait()

    async def send_eof(self) -> None:
        self._line.transport.write_eof()

    async def aclose(self) -> None:
        self._line.transport.abort()
