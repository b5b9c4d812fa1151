"""What the WebSockets into a sandbox share."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from starlette.websockets import WebSocket, WebSocketDisconnect

from roost.errors import RoostError
from roost.schema.base import ErrorDetail
from roost.schema.commands import StreamFailed
from roost.schema.terminals import SUBPROTOCOL

Work = Callable[[], Awaitable[None]]

# Starlette raises RuntimeError for a send after either side's close.
GONE = (WebSocketDisconnect, RuntimeError, OSError)


async def serve(socket: WebSocket, *directions: Work) -> None:
    """Accept it, and close it when either direction ends. An error is its last message."""
    await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
    async with anyio.create_task_group() as tasks:

        async def until_done(work: Work) -> None:
            with suppress(*GONE):
                try:
                    await work()
                except RoostError as error:
                    await socket.send_text(StreamFailed(error=ErrorDetail.of(error)).model_dump_json())
                await socket.close()
            tasks.cancel_scope.cancel()

        for work in directions:
            tasks.start_soon(until_done, work)
