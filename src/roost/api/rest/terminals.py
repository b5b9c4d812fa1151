"""Terminals, over a WebSocket."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated

import anyio
from fastapi import APIRouter, Query
from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from roost.api.access.rules import needs
from roost.api.rest.params import Server
from roost.errors import InvalidRequest, RoostError
from roost.sandbox.terminals import Terminal, attach
from roost.schema.base import ErrorDetail, explain
from roost.schema.commands import Output, StreamFailed
from roost.schema.terminals import SUBPROTOCOL, Attachment, Resize

router = APIRouter(prefix="/sandboxes/{sandbox}", tags=["terminals"])

Work = Callable[[WebSocket, Terminal], Awaitable[None]]

# Starlette raises RuntimeError for a send after either side's close.
_GONE = (WebSocketDisconnect, RuntimeError, OSError)


@router.websocket("/terminal")
@needs("execute")
async def open_terminal(
    server: Server, socket: WebSocket, sandbox: str, wanted: Annotated[Attachment, Query()]
) -> None:
    async with server.worker.use(sandbox) as running, attach(running, wanted) as terminal:
        await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
        async with anyio.create_task_group() as tasks:

            async def until_done(work: Work) -> None:
                with suppress(*_GONE):
                    try:
                        await work(socket, terminal)
                    except RoostError as error:
                        await socket.send_text(StreamFailed(error=ErrorDetail.of(error)).model_dump_json())
                    await socket.close()
                tasks.cancel_scope.cancel()

            tasks.start_soon(until_done, _show)
            tasks.start_soon(until_done, _obey)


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
