"""Picks out the requests that are for E2B's API, and checks their keys.

In this order: a host `PORT-ID.domain`, the two routing headers, a signed URL, the control plane's paths.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import anyio
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roost.api import gate
from roost.api.bodies import as_bounded_json
from roost.api.e2b import apps, signatures
from roost.api.e2b.failures import failure, not_running, respond
from roost.api.e2b.target import TARGET, Target
from roost.api.previews import relay
from roost.api.previews.access import Place
from roost.api.routing.hops import HEEDS_A_KEY
from roost.api.services import Services
from roost.errors import Forbidden, InvalidRequest, NotFound, RoostError, SandboxLost, Unauthorized
from roost.workspaces import e2b
from roost.workspaces.e2b import Record

ENVD_PORT, INTERPRETER_PORT = 49983, 49999

_ACCESS, _TRAFFIC = "x-access-token", "e2b-traffic-access-token"
_CONTROL = re.compile(
    r"(/v[0-9]|/unstable)?/(sandboxes|snapshots|templates|default-templates|volumes|volumecontent|secrets)(/.*)?"
)
_OF_A_SANDBOX = re.compile(r"(?:/v[0-9])?/sandboxes/([^/]+)")


class Front:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        self._keys, self._lifecycle = services.e2b.keys, services.e2b.lifecycle
        self._hosts = gate.Hosts(services.config)
        self._built: Callable[[Callable[[Services], ASGIApp]], ASGIApp] = cache(lambda build: build(services))
        self._serve_any_page = CORSMiddleware(self._serve, allow_origins=["*"], allow_methods=["GET", "POST"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        serve = self._serve_any_page if self._is_a_signed_url(HTTPConnection(scope)) else self._serve
        await serve(scope, receive, send)

    def _is_a_signed_url(self, connection: HTTPConnection) -> bool:
        """Such URLs are made to be handed to browsers. A sandbox's own server may have ones like them."""
        if not signatures.is_signed(connection):
            return False
        place = self._services.previews.place(connection.headers.get("host", ""))
        return place is None or place.port == ENVD_PORT

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            app = await self._route(HTTPConnection(scope))
        except RoostError as error:
            app = respond(error)
        await app(scope, receive, send)

    async def _route(self, connection: HTTPConnection) -> ASGIApp:
        headers, path = connection.headers, connection.scope["path"]
        if place := self._services.previews.place(headers.get("host", "")):
            return await self._by_host(connection, place)
        if path.startswith("/api/") and "e2b-sandbox-id" not in headers:
            return self._app
        if sandbox_id := headers.get("e2b-sandbox-id"):
            self._hosts.check(headers)
            return await self._to_port(connection, Place(sandbox_id, _port(headers.get("e2b-sandbox-port"))))
        if signatures.is_signed(connection):
            self._hosts.check(headers)
            sandbox_ids = await self._services.db.read(e2b.ids)
            sandbox_id = await anyio.to_thread.run_sync(
                signatures.signer, connection, self._keys, sandbox_ids
            )
            return await self._to_port(connection, Place(sandbox_id, ENVD_PORT))
        if _CONTROL.fullmatch(path) and connection.scope["type"] == "http":
            self._hosts.check(headers)
            return await self._to_control(connection)
        return self._app

    async def _by_host(self, connection: HTTPConnection, place: Place) -> ASGIApp:
        """Any workspace's ports have such names. Its previews' tokens go on working if it is E2B's too."""
        if place.port not in (ENVD_PORT, INTERPRETER_PORT):
            if self._services.previews.is_offered_a_token(connection):
                return self._app
            with suppress(NotFound):
                await self._services.workspaces.get(place.workspace_id)
                try:
                    await self._lifecycle.find(place.workspace_id)
                except NotFound:
                    return self._app
        return await self._to_port(connection, place)

    async def _to_control(self, connection: HTTPConnection) -> ASGIApp:
        headers, path = connection.headers, connection.scope["path"]
        key = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
        is_content = path.startswith("/volumecontent/")
        forwarding = self._services.forwarding(connection.scope)
        if is_content and key and forwarding:  # only workers see volumes, and so can judge their tokens
            return forwarding.to_any(respond)
        if not (self._keys.is_the_admins(key) or (is_content and await self._opens(key, path.split("/")[2]))):
            raise Unauthorized(
                "the API key is wrong" if key else "the request has no API key",
                hint="`roost env` prints it for the admin; a scoped token does not work in E2B's API",
            )
        app = self._built(apps.control)
        app = app if is_content else partial(_with_a_bounded_body, app)
        if forwarding is None:
            return app
        if about := _OF_A_SANDBOX.match(path):
            return forwarding.to_owner_of(about[1], or_else=app, respond=respond)
        if path.endswith("/sandboxes"):
            connection.scope[HEEDS_A_KEY] = True
        return forwarding.to_any(respond)

    async def _opens(self, key: str, volume: str) -> bool:
        mark = await self._services.volumes.find_mark(volume)
        return mark is not None and self._keys.opens(key, "volume", mark)

    async def _to_port(self, connection: HTTPConnection, place: Place) -> ASGIApp:
        try:
            found = await self._lifecycle.find(place.workspace_id)
        except NotFound:
            return not_running(place.workspace_id)
        self._admit(connection, place, found)
        if forwarding := self._services.forwarding(connection.scope):
            return forwarding.to_owner_of(found.id, or_else=not_running(found.id), respond=respond)
        if (record := await self._lifecycle.reach(found.id) if found.pause else found) is None:
            return not_running(found.id)
        target = connection.scope[TARGET] = Target(record, self._lifecycle)
        if place.port == ENVD_PORT:
            return self._built(apps.envd)
        if place.port == INTERPRETER_PORT:
            return partial(_with_a_bounded_body, self._built(apps.interpreter))
        return partial(_relay, target, place.port)

    def _admit(self, connection: HTTPConnection, place: Place, record: Record) -> None:
        has_access = self._keys.opens(connection.headers.get(_ACCESS, ""), "access", record.id)
        has_traffic = self._keys.opens(connection.headers.get(_TRAFFIC, ""), "traffic", record.id)
        if place.port == ENVD_PORT and not has_access and signatures.is_signed(connection):
            signatures.signer(connection, self._keys, [record.id])
        elif place.port in (ENVD_PORT, INTERPRETER_PORT):
            # For some of the interpreter's routes, the Python SDK sends only the traffic token.
            if not (has_access or (has_traffic and place.port == INTERPRETER_PORT)):
                raise Unauthorized("the request lacks this sandbox's access token", hint="connect to it anew")
        elif not (has_traffic or record.terms.public_ports):
            raise Forbidden(
                "this sandbox's ports are not public", hint="send its token as E2B-Traffic-Access-Token"
            )


def _port(header: str | None) -> int:
    if header is None:
        return ENVD_PORT
    if not (re.fullmatch("[0-9]{1,5}", header) and 0 < int(header) < 2**16):
        raise InvalidRequest("E2b-Sandbox-Port is not a port", hint="give a number from 1 to 65535")
    return int(header)


async def _with_a_bounded_body(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    try:
        receive = as_bounded_json(scope, receive) if scope["type"] == "http" else receive
    except RoostError as error:
        app = respond(error)
    await app(scope, receive, send)


async def _relay(target: Target, port: int, scope: Scope, receive: Receive, send: Send) -> None:
    headers = [(name, value) for name, value in scope["headers"] if name != _TRAFFIC.encode()]
    if mask := target.record.terms.host_mask:
        masked = mask.replace("${PORT}", str(port)).encode()
        headers = [(name, masked if name == b"host" else value) for name, value in headers]
    answered = False

    async def noting(message: Message) -> None:
        nonlocal answered
        answered = True
        await send(message)

    try:
        async with target.use() as sandbox:
            await relay.to_port(sandbox, port, {**scope, "headers": headers}, receive, noting)
    except RoostError as error:
        if not answered:
            gone = isinstance(error, SandboxLost | NotFound)
            words = f"The sandbox is running but port is not open: {error}"  # the SDKs look for them
            answer = not_running(target.record.id) if gone else failure(502, words, port=port)
            await answer(scope, receive, send)
