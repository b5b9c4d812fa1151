"""Requests to a preview's origin, passed to the port in its sandbox."""

import re
from contextlib import suppress
from functools import partial

import anyio
import h11
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from wsproto.events import AcceptConnection

from roost.access import tokens
from roost.api import websockets
from roost.api.failures import respond
from roost.api.previews import access
from roost.api.previews.access import Place
from roost.api.rest.streams import cancel_on_disconnect
from roost.api.services import Services
from roost.errors import RoostError, Unavailable
from roost.sandbox.http import BROKEN, Headers, Peer, end_to_end
from roost.sandbox.ports import Socket
from roost.sandbox.sandbox import Sandbox

_OUR_COOKIE = f"{access.COOKIE}=".encode()
_OUR_PARAMETER = f"{access.PARAMETER}=".encode()
_DOMAIN = re.compile(rb";\s*domain\s*=[^;]*", re.IGNORECASE)


class PreviewRelay:
    """Stands before all else: a request to a preview's origin never reaches the API."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._previews = services.previews
        self._worker = services.worker
        self._db = services.db
        self._visits = services.visits
        self._forwarding = services.forwarding

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        if (place := self._previews.place(connection.headers.get("host", ""))) is None:
            await self._app(scope, receive, send)
            return
        try:
            admission = self._previews.admit(place, connection)
            serve = partial(self._serve, place, admission.cookie)
            if relay := self._forwarding(scope):
                await relay.to_owner_of(place.workspace_id, or_else=serve)(scope, receive, send)
            elif admission.issuer is None:
                await serve(scope, receive, send)
            else:
                grant = await self._db.read(partial(tokens.grant_of, token_id=admission.issuer))
                await self._visits.serve(grant, place.workspace_id, serve, scope, receive, send)
        except RoostError as error:
            await respond(error)(scope, receive, send)

    async def _serve(
        self, place: Place, cookie: str | None, scope: Scope, receive: Receive, send: Send
    ) -> None:
        accepted = HTTPConnection(scope).headers.get("accept", "")
        if cookie and scope.get("method") == "GET" and "text/html" in accepted:
            # The token leaves the address bar, where the page and its referrers would see it.
            clean = "/" + _target(scope).decode("latin-1").lstrip("/\\")
            await RedirectResponse(clean, 303, {"Set-Cookie": cookie})(scope, receive, send)
            return
        async with self._worker.use(place.workspace_id) as sandbox:
            await to_port(sandbox, place.port, scope, receive, send, cookie)


async def to_port(
    sandbox: Sandbox, port: int, scope: Scope, receive: Receive, send: Send, cookie: str | None = None
) -> None:
    """Pass a request to the port, and its answer back with `cookie`. Raises if none has begun."""
    target, headers = _target(scope), _for_the_sandbox(scope["headers"])
    async with sandbox.ports.connect(port) as inside:
        if scope["type"] == "websocket":
            answer = await (second := websockets.Inside(inside)).open(target, headers, scope)
            if answered := isinstance(answer, AcceptConnection):
                await websockets.carry(second, answer, receive, send)
        else:
            extra = [(b"set-cookie", cookie.encode())] if cookie else []
            answered = await _relay(inside, target, headers, Request(scope, receive), send, extra)
    if not answered:
        raise Unavailable(
            f"what listens on port {port} hung up, or does not speak this protocol",
            hint="a preview carries plain HTTP and WebSockets; see that program's output",
        )


def _target(scope: Scope) -> bytes:
    query = b"&".join(
        each for each in scope["query_string"].split(b"&") if not each.startswith(_OUR_PARAMETER)
    )
    return bytes(scope["raw_path"]) + (b"?" + query if query else b"")


async def _relay(
    inside: Socket, target: bytes, headers: Headers, request: Request, send: Send, extra: Headers
) -> bool:
    """Whether the caller has been answered, or has left."""

    async def upload() -> None:
        with suppress(ClientDisconnect):
            with suppress(*BROKEN):
                await origin.send_body(request.stream())
            await cancel_on_disconnect(request.receive, tasks.cancel_scope)
        tasks.cancel_scope.cancel()

    origin, answered = Peer(inside, is_client=False), False
    async with anyio.create_task_group() as tasks:
        with suppress(*BROKEN):
            await origin.send(
                h11.Request(
                    method=request.method, target=target, headers=[*headers, (b"connection", b"close")]
                )
            )
            tasks.start_soon(upload)
            response = await origin.final_response()
            if answered := response.status_code < 600:
                said = _for_the_caller(list(response.headers)) + extra
                await send({"type": "http.response.start", "status": response.status_code, "headers": said})
                async for chunk in origin.body():
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                await send({"type": "http.response.body"})
        tasks.cancel_scope.cancel()
        return answered
    return True


def _for_the_sandbox(headers: Headers) -> Headers:
    """All but the token."""
    passed = []
    for name, value in end_to_end(headers, without=[access.HEADER.encode(), b"expect"]):
        if name == b"cookie":
            value = b"; ".join(
                each for each in map(bytes.strip, value.split(b";")) if not each.startswith(_OUR_COOKIE)
            )
        if value or name != b"cookie":
            passed.append((name, value))
    return passed


def _for_the_caller(headers: Headers) -> Headers:
    """A cookie for the whole domain would reach other previews, and ours is not the sandbox's to set."""
    return [
        (name, _DOMAIN.sub(b"", value) if name == b"set-cookie" else value)
        for name, value in end_to_end(headers, without=[b"transfer-encoding", b"date"])
        if not (name == b"set-cookie" and value.startswith(_OUR_COOKIE))
    ]
