# Generated from ../aio/desktop.py by scripts/unasync. Do not edit.
"""A sandbox's desktop."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.commands import StreamFailed
from roost.schema.desktop import DesktopStatus

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection


class Vnc:
    """The bytes of one VNC connection, which asks for no password. Iterating gives the display's."""

    def __init__(self, socket: "ClientConnection", url: str) -> None:
        self._socket = socket
        self._url = url

    def __iter__(self) -> Iterator[bytes]:
        from websockets import ConnectionClosed

        while True:
            with wire.websocket_errors(self._url):
                try:
                    message = self._socket.recv()
                except ConnectionClosed as closed:
                    if closed.rcvd:
                        return
                    raise
            if isinstance(message, str):
                raise wire.parse(StreamFailed, message).error.exception()
            yield message

    def write(self, data: bytes) -> None:
        with wire.websocket_errors(self._url):
            self._socket.send(data)


class Desktop:
    def __init__(self, http: Http, path: str) -> None:
        self._http = http
        self._path = path

    def info(self) -> DesktopStatus:
        """Its state, prerequisites and viewers. Asking starts the sandbox, but not the desktop."""
        return self._http.call(DesktopStatus, "GET", self._path)

    def start(self) -> DesktopStatus:
        """Start it now. Any use would."""
        return self._http.call(DesktopStatus, "POST", f"{self._path}/start")

    def take_control(self) -> None:
        """Hold the input of the tools `browser` and `computer` until `hand_back`."""
        self._http.send("PUT", f"{self._path}/control")

    def hand_back(self) -> None:
        self._http.send("DELETE", f"{self._path}/control")

    def close_viewers(self, id: str | None = None) -> None:
        """All of them, or this one."""
        self._http.send("DELETE", f"{self._path}/viewers" + ("" if id is None else f"/{wire.segment(id)}"))

    @contextmanager
    def vnc(self) -> Iterator[Vnc]:
        from websockets.sync.client import connect  # slow, and few callers need it

        endpoint = self._http.endpoint
        with wire.websocket_errors(endpoint.url):
            socket = connect(**endpoint.websocket_options(f"{self._path}/vnc", {}))
        with socket:
            yield Vnc(socket, endpoint.url)
