"""A command's streams, as `exec` carries them: each message of a WebSocket starts with a stream's number."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio
from anyio.abc import ByteStream

if TYPE_CHECKING:
    from aiohttp import ClientWebSocketResponse

PROTOCOL = "v4.channel.k8s.io"

_STDIN, _STDOUT, _STDERR, _STATUS = (bytes([number]) for number in range(4))
_LAST_WORDS = 2000


class Stdio(ByteStream):
    def __init__(self, socket: "ClientWebSocketResponse") -> None:
        self._socket = socket
        self._unread = self._stderr = self._status = b""

    @property
    def succeeded(self) -> bool:
        return self._outcome().get("status") == "Success"

    def last_words(self) -> str:
        return self._stderr.decode(errors="replace").strip() or self._outcome().get("message", "")

    async def receive(self, max_bytes: int = 2**16) -> bytes:
        while not self._unread:
            if not isinstance(message := (await self._socket.receive()).data, bytes):
                raise anyio.EndOfStream
            stream, data = message[:1], message[1:]
            if stream == _STDOUT:
                self._unread = data
            elif stream == _STDERR:
                self._stderr = (self._stderr + data)[-_LAST_WORDS:]
            elif stream == _STATUS:
                self._status += data
        data, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return data

    async def send(self, item: bytes) -> None:
        try:
            await self._socket.send_bytes(_STDIN + item)
        except OSError as error:
            raise anyio.BrokenResourceError from error

    async def send_eof(self) -> None:
        """This version of the protocol cannot close one stream alone."""
        await self.aclose()

    async def aclose(self) -> None:
        await self._socket.close()

    def _outcome(self) -> dict[str, str]:
        with suppress(ValueError):
            return dict(json.loads(self._status))
        return {}
