"""A sandbox's desktop."""

from contextlib import suppress
from functools import partial

import anyio
from fastapi import APIRouter
from starlette.websockets import WebSocket

from roost.api.access.rules import needs
from roost.api.rest import sockets
from roost.api.rest.params import Caller, Server
from roost.api.services import Services
from roost.desktop.audience import Audience
from roost.desktop.desktop import describe, required
from roost.errors import InvalidRequest
from roost.sandbox.ports import Socket
from roost.schema.desktop import DISMISSED, DesktopStatus

router = APIRouter(prefix="/sandboxes/{sandbox}/desktop", tags=["desktop"])


@router.get("")
@needs("read")
async def get_desktop(server: Server, sandbox: str) -> DesktopStatus:
    """Show its state, its prerequisites and its viewers. This starts the sandbox, but not the desktop."""
    async with server.worker.use(sandbox) as running:
        return await describe(running, server.worker.desktop_of(running))


@router.post("/start")
@needs("execute")
async def start_desktop(server: Server, sandbox: str) -> DesktopStatus:
    """Start it, as any use of it would."""
    async with server.worker.use(sandbox) as running:
        await (desktop := required(server.worker.desktop_of(running))).supervisor.browser()
        return await describe(running, desktop)


@router.put("/control", status_code=204)
@needs("execute")
async def take_control(server: Server, sandbox: str) -> None:
    """Hold the input of the tools `browser` and `computer` until control is handed back."""
    (await _audience(server, sandbox)).take_control()


@router.delete("/control", status_code=204)
@needs("execute")
async def hand_back_control(server: Server, sandbox: str) -> None:
    """Let the agent's input through again, beginning with what has waited."""
    (await _audience(server, sandbox)).hand_back()


@router.delete("/viewers", status_code=204)
@needs("execute")
async def close_viewers(server: Server, sandbox: str) -> None:
    """Close every VNC connection."""
    (await _audience(server, sandbox)).dismiss(None)


@router.delete("/viewers/{viewer}", status_code=204)
@needs("execute")
async def close_viewer(server: Server, sandbox: str, viewer: str) -> None:
    """Close one VNC connection."""
    (await _audience(server, sandbox)).dismiss(viewer)


@router.websocket("/vnc")
@needs("execute")
async def open_vnc(server: Server, caller: Caller, socket: WebSocket, sandbox: str) -> None:
    async with server.worker.use(sandbox) as running:
        desktop = required(server.worker.desktop_of(running))
        async with desktop.vnc() as display:
            with desktop.audience.admit(
                caller.token_id if caller else None, socket.headers.get("user-agent", "")
            ):
                await sockets.serve(socket, partial(_show, socket, display), partial(_obey, socket, display))
                return
        with suppress(*sockets.GONE):
            await socket.close(DISMISSED, "this viewer was closed")


async def _audience(server: Services, ref: str) -> Audience:
    async with server.worker.use(ref) as running:
        return required(server.worker.desktop_of(running)).audience


async def _show(socket: WebSocket, display: Socket) -> None:
    with suppress(anyio.BrokenResourceError):
        async for data in display:
            await socket.send_bytes(data)


async def _obey(socket: WebSocket, display: Socket) -> None:
    with suppress(anyio.BrokenResourceError):
        while (message := await socket.receive())["type"] == "websocket.receive":
            if (data := message.get("bytes")) is None:
                raise InvalidRequest("VNC has no text messages", hint="send its bytes as binary messages")
            await display.send(data)
