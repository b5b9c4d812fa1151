"""Terminals, over a WebSocket."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import ValidationError
from starlette.websockets import WebSocket

from roost.api.access.rules import needs
from roost.api.rest import sockets
from roost.api.rest.params import Server
from roost.errors import InvalidRequest
from roost.sandbox.terminals import Terminal, attach
from roost.schema.base import explain
from roost.schema.commands import Output
from roost.schema.terminals import Attachment, Resize

router = APIRouter(prefix="/sandboxes/{sandbox}", tags=["terminals"])


@router.websocket("/terminal")
@needs("execute")
async def open_terminal(
    server: Server, socket: WebSocket, sandbox: str, wanted: Annotated[Attachment, Query()]
) -> None:
    async with server.worker.use(sandbox) as running, attach(running, wanted) as terminal:
        await sockets.serve(socket, partial(_show, socket, terminal), partial(_obey, socket, terminal))


async def _show(socket: WebSocket, terminal: Terminal) -> None:
    async for event in terminal.events:
        await (
            socket.send_bytes(event.data)
            if isinstance(event, Output)
            else socket.send_text(event.model_dump_json())
        )


async def _obey(socket: WebSocket, terminal: Terminal) -> None:
    while (message := await socket.receive())["type"] == "websocket.receive":
        if (text := message.get("text")) is None:
            await terminal.type(message["bytes"])
            continue
        try:
            size = Resize.model_validate_json(text)
        except ValidationError as error:
            raise InvalidRequest(
                f"a text message must be a resize: {explain(error.errors())}",
                hint="send keys as binary messages",
            ) from error
        await terminal.resize(size.columns, size.rows)
