"""The requests that scoped tokens have in flight, so that each can be cut when its right ends."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import anyio
import sqlalchemy as sa
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roost.access import tokens
from roost.access.grants import Grant, covers
from roost.api.failures import respond
from roost.api.rest.streams import frame
from roost.db.database import Database
from roost.errors import DatabaseUnavailable, Unauthorized
from roost.schema.base import ErrorDetail, now
from roost.schema.commands import StreamFailed

_FAREWELL_S = 1
_POLICY_VIOLATION = 1008


class Visits:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._open: set[_Visit] = set()
        self._doubt = anyio.Event()
        db.listen("visits", lambda _: self._doubt.set())

    async def serve(
        self, grant: Grant, workspace_id: str | None, app: ASGIApp, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Run `app` for as long as the token lasts and covers the workspace."""
        visit = _Visit(grant, workspace_id, receive, send)
        with self._noted(visit), visit.scope:
            await self._review([visit])  # a review that began before it was noted has missed it
            await visit.stop_if_cut()
            await app(scope, visit.receive, visit.send)
        if visit.scope.cancelled_caught:
            with anyio.move_on_after(_FAREWELL_S), suppress(OSError, RuntimeError):  # the caller has gone
                await visit.explain(scope)

    async def review(self, *, token_id: str | None = None) -> None:
        """Cut the requests that have lost their right: all of them, or those of one token."""
        await self._review([each for each in self._open if token_id in (None, each.grant.token_id)])
        if self._db.is_shared:
            await self._db.write(lambda tx: tx.announce("visits"))

    async def keep_reviewing(self) -> None:
        """Whenever another process has had cause to."""
        while True:
            await self._doubt.wait()
            self._doubt = anyio.Event()
            with suppress(DatabaseUnavailable):  # its return raises a doubt too
                await self._review(list(self._open))

    async def _review(self, visits: list["_Visit"]) -> None:
        def lapsed(connection: sa.Connection) -> list[_Visit]:
            return [each for each in visits if not each.is_allowed(connection)]

        for visit in await self._db.read(lapsed) if visits else ():
            visit.cut()

    @contextmanager
    def _noted(self, visit: "_Visit") -> Iterator[None]:
        expiry = None
        if expires_at := visit.grant.expires_at:
            expiry = asyncio.get_running_loop().call_later((expires_at - now()).total_seconds(), visit.cut)
        self._open.add(visit)
        try:
            yield
        finally:
            self._open.remove(visit)
            if expiry:
                expiry.cancel()


class _Visit:
    """A cut falls only where the caller's hanging up could, so that no change is left half made."""

    def __init__(self, grant: Grant, workspace_id: str | None, receive: Receive, send: Send) -> None:
        self.grant = grant
        self.scope = anyio.CancelScope()
        self._workspace_id = workspace_id
        self._receive = receive
        self._send = send
        self._answer: Literal["none", "events", "socket", "other"] = "none"
        self._listeners = 0
        self._is_cut = False

    def is_allowed(self, connection: sa.Connection) -> bool:
        try:
            grant = tokens.grant_of(connection, self.grant.token_id)
        except Unauthorized:
            return False
        return self._workspace_id is None or covers(connection, grant, self._workspace_id)

    def cut(self) -> None:
        self._is_cut = True
        if self._listeners or self._answer != "none":
            self.scope.cancel()

    async def stop_if_cut(self) -> None:
        if self._is_cut:
            self.scope.cancel()
            await anyio.lowlevel.checkpoint()

    async def receive(self) -> Message:
        await self.stop_if_cut()
        self._listeners += 1
        try:
            return await self._receive()
        finally:
            self._listeners -= 1

    async def send(self, message: Message) -> None:
        await self.stop_if_cut()
        if message["type"] == "websocket.accept":
            self._answer = "socket"
        elif self._answer == "none":
            kind = dict(message.get("headers", ())).get(b"content-type", b"")
            self._answer = "events" if kind.startswith(b"text/event-stream") else "other"
        await self._send(message)

    async def explain(self, scope: Scope) -> None:
        """Any other answer is left unfinished, so that it cannot be taken for a whole one."""
        error = Unauthorized(
            "the token was revoked, has expired, or no longer covers this workspace",
            hint="ask the server's admin for another",
        )
        if self._answer == "none":
            await respond(error)(scope, self._receive, self._send)
        elif self._answer == "socket":
            await self._send({"type": "websocket.close", "code": _POLICY_VIOLATION, "reason": error.message})
        elif self._answer == "events":
            last = frame(StreamFailed(error=ErrorDetail.of(error)))
            await self._send({"type": "http.response.body", "body": last})
