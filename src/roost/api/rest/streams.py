"""Responses that stream.

A stream's source is a context manager, entered before the status line is sent and left in the same task.
So a failure to begin is an ordinary error response, and a client that leaves cancels the work at once.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar
from urllib.parse import quote

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from roost.errors import RoostError
from roost.schema.base import ErrorDetail
from roost.schema.commands import StreamFailed
from roost.schema.events import BaseEvent

T = TypeVar("T")

logger = logging.getLogger(__name__)

_PING_S = 15
_UNWATCHED_S = 0.05

ALSO_STREAMS: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}
}
BYTES: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}


@dataclass(frozen=True)
class Body:
    chunks: AsyncIterator[bytes]
    headers: Mapping[str, str] = field(default_factory=dict)
    status: int = 200
    ping: bytes | None = None
    """Sent now and then, so that proxies keep a quiet stream open."""


class Streamed(Response):
    def __init__(self, source: AbstractAsyncContextManager[Body]) -> None:
        super().__init__()
        self._source = source
        self._begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._respond(receive, send)
        except RoostError as error:
            if not self._begun:
                raise
            _cut_short(error)

    async def _respond(self, receive: Receive, send: Send) -> None:
        async def write(chunk: bytes) -> None:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})

        with anyio.CancelScope() as connected:
            async with self._source as body, anyio.create_task_group() as tasks:
                headers = [(name.lower().encode(), value.encode()) for name, value in body.headers.items()]
                await send({"type": "http.response.start", "status": body.status, "headers": headers})
                self._begun = True
                tasks.start_soon(cancel_on_disconnect, receive, connected)
                if body.ping:
                    tasks.start_soon(_keep_pinging, write, body.ping)
                try:
                    async for chunk in body.chunks:
                        await write(chunk)
                except RoostError as error:
                    _cut_short(error)
                    connected.cancel()
                    await anyio.sleep_forever()
                tasks.cancel_scope.cancel()
            await send({"type": "http.response.body"})


def _cut_short(error: RoostError) -> None:
    """It is too late for a status. Left unfinished, the response cannot be taken for a whole one."""
    logger.warning("a response was cut short: %s", error)


def never_a_page(name: str) -> dict[str, str]:
    """What a sandbox wrote must not run in a browser as this server."""
    return {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "sandbox",
    }


class Tagged(Protocol):
    @property
    def type(self) -> str: ...

    def model_dump_json(self) -> str: ...


def sse(source: AbstractAsyncContextManager[AsyncIterator[Tagged]]) -> Streamed:
    """Server-sent events, each named by its `type`. Those of the event log carry their `seq` as the id."""

    @asynccontextmanager
    async def body() -> AsyncIterator[Body]:
        headers = {
            "Content-Type": "text/event-stream",
            "Cache-Control": "no-cache",
            "X-Accel-Buffering": "no",
        }
        async with source as events, aclosing(_frames(events)) as frames:
            yield Body(frames, headers, ping=b": ping\n\n")

    return Streamed(body())


async def cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()


async def while_connected(request: Request, work: Callable[[], Awaitable[T]]) -> T:
    """Do `work`, and cancel it if the client leaves. The request's body must have been read."""
    failure: RoostError | None = None
    watched = False

    def watch() -> None:
        nonlocal watched
        watched = True
        tasks.start_soon(cancel_on_disconnect, request.receive, tasks.cancel_scope)

    async with anyio.create_task_group() as tasks:
        # Most commands are over sooner, and a task and its cancelling cost them a twentieth of their time.
        watching = asyncio.get_running_loop().call_later(_UNWATCHED_S, watch)
        try:
            return await work()
        except RoostError as error:  # raised outside, or it would come out wrapped in a group
            failure = error
        finally:
            watching.cancel()
            if watched:
                tasks.cancel_scope.cancel()
    raise ClientDisconnect if failure is None else failure


async def _frames(events: AsyncIterator[Tagged]) -> AsyncGenerator[bytes, None]:
    try:
        async for event in events:
            yield frame(event)
    except RoostError as error:
        yield frame(StreamFailed(error=ErrorDetail.of(error)))


def frame(event: Tagged) -> bytes:
    position = f"id: {event.seq}\n" if isinstance(event, BaseEvent) else ""
    return f"{position}event: {event.type}\ndata: {event.model_dump_json()}\n\n".encode()


async def _keep_pinging(write: Callable[[bytes], Awaitable[None]], ping: bytes) -> None:
    while True:
        await anyio.sleep(_PING_S)
        await write(ping)
