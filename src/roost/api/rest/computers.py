"""Computers. Only the admin adds, sees and removes them; their own keys open only the two WebSockets."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
from fastapi import APIRouter
from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from roost.api.gate import COMPUTER_KEY
from roost.api.rest.params import Server
from roost.backends.computers.protocol import DISMISSED, LEFT, LINE_PATH, STREAM_PATH, VERSION, Greeting
from roost.errors import Unauthorized
from roost.schema.base import Page
from roost.schema.computers import Computer, IssuedComputer, NewComputer
from roost.schema.sandboxes import SandboxStatus

router = APIRouter(tags=["computers"])

_GREETING_S = 30
_OTHER_RELEASE = "it runs a release of Roost that does not go with the server's; install the same on both"
# Starlette raises RuntimeError for a send after either side's close.
_GONE = (WebSocketDisconnect, RuntimeError, OSError)


@router.post("/computers", status_code=201)
async def add_computer(server: Server, body: NewComputer) -> IssuedComputer:
    """Make a key for `roost connect`. This answer is the only one that shows it."""
    return await server.computers.add(body.name)


@router.get("/computers")
async def list_computers(server: Server) -> Page[Computer]:
    """List all computers, by name."""
    return Page(items=server.computers.all())


@router.get("/computers/{name}")
async def get_computer(server: Server, name: str) -> Computer:
    """Show whether a computer is online, and what it offers."""
    return server.computers.get(name)


@router.delete("/computers/{name}", status_code=204)
async def delete_computer(server: Server, name: str) -> None:
    """Revoke its key, and drop its connections. Copies of workspaces stay on it."""
    await server.computers.remove(name)


@router.post("/sandboxes/{sandbox}/abandon")
async def abandon_sandbox(server: Server, sandbox: str) -> SandboxStatus:
    """Give up a copy that is out of reach. The workspace goes on from its last checkpoint."""
    await server.worker.abandon(sandbox)
    return await server.worker.reports.status(sandbox)


@router.websocket(LINE_PATH)
async def open_line(server: Server, socket: WebSocket) -> None:
    key, line = socket.scope.get(COMPUTER_KEY, ""), _Socket(socket)
    server.computers.authenticate(key)
    dismissal: str | None = _OTHER_RELEASE
    try:
        await line.accept()
        with anyio.fail_after(_GREETING_S):
            greeting = Greeting.model_validate_json(await line.receive())
        if greeting.version == VERSION:
            dismissal = await server.computers.attend(key, greeting, line, lambda: line.close_code == LEFT)
    except ValidationError:
        pass
    except Unauthorized:
        dismissal = "its key was revoked"
    except (anyio.BrokenResourceError, TimeoutError):
        dismissal = None
    with suppress(*_GONE):
        await (socket.close(DISMISSED, dismissal) if dismissal else socket.close())


@router.websocket(STREAM_PATH)
async def open_stream(server: Server, socket: WebSocket, ticket: str = "") -> None:
    line = await server.computers.line(server.computers.authenticate(socket.scope.get(COMPUTER_KEY, "")))
    released = line.take_stream(ticket, stream := _Socket(socket))
    with suppress(anyio.BrokenResourceError, *_GONE):
        await stream.accept()
        await released.wait()
        await socket.close()


class _Socket:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self.close_code: int | None = None

    async def accept(self) -> None:
        with _breaking():
            await self._socket.accept()

    async def send(self, message: str | bytes) -> None:
        with _breaking():
            await (
                self._socket.send_text(message)
                if isinstance(message, str)
                else self._socket.send_bytes(message)
            )

    async def receive(self) -> str | bytes:
        with _breaking():
            message = await self._socket.receive()
        if message["type"] != "websocket.receive":
            self.close_code = message.get("code")
            raise anyio.BrokenResourceError
        content: str | bytes = message["bytes"] if message.get("text") is None else message["text"]
        return content


@contextmanager
def _breaking() -> Iterator[None]:
    try:
        yield
    except _GONE as error:
        raise anyio.BrokenResourceError from error
