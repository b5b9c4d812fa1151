"""A sandbox's desktop."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.commands import StreamFailed
from roost.schema.desktop import DesktopStatus

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection


class AsyncVnc:
    """The bytes of one VNC connection, which asks for no password. Iterating gives the display's."""

    def __init__(self, socket: "ClientConnection", url: str) -> None:
        self._socket = socket
        self._url = url

    async def __aiter__(self) -> AsyncIterator[bytes]:
        from websockets import ConnectionClosed

        while True:
            with wire.websocket_errors(self._url):
                try:
                    message = await self._socket.recv()
                except ConnectionClosed as closed:
                    if closed.rcvd:
                        return
                    raise
            if isinstance(message, str):
                raise wire.parse(StreamFailed, message).error.exception()
            yield message

    async def write(self, data: bytes) -> None:
        with wire.websocket_errors(self._url):
            await self._socket.send(data)


class AsyncDesktop:
    def __init__(self, http: AsyncHttp, path: str) -> None:
        self._http = http
        self._path = path

    async def info(self) -> DesktopStatus:
        """Its state, prerequisites and viewers. Asking starts the sandbox, but not the desktop."""
        return await self._http.call(DesktopStatus, "GET", self._path)

    async def start(self) -> DesktopStatus:
        """Start it now. Any use would."""
        return await self._http.call(DesktopStatus, "POST", f"{self._path}/start")

    async def take_control(self) -> None:
        """Hold the input of the tools `browser` and `computer` until `hand_back`."""
        await self._http.send("PUT", f"{self._path}/control")

    async def hand_back(self) -> None:
        await self._http.send("DELETE", f"{self._path}/control")

    async def close_viewers(self, id: str | None = None) -> None:
        """All of them, or this one."""
        await self._http.send(
            "DELETE", f"{self._path}/viewers" + ("" if id is None else f"/{wire.segment(id)}")
        )

    @asynccontextmanager
    async def vnc(self) -> AsyncIterator[AsyncVnc]:
        from websockets.asyncio.client import connect  # slow, and few callers need it

        endpoint = self._http.endpoint
        with wire.websocket_errors(endpoint.url):
            socket = await connect(**endpoint.websocket_options(f"{self._path}/vnc", {}))
        async with socket:
            yield AsyncVnc(socket, endpoint.url)
