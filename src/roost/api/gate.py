"""What a request must pass before any route sees it: the right Host, a token, and a bounded body."""

import hmac
import ipaddress
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from roost.access import tokens
from roost.api.access.guard import Guard
from roost.api.bodies import as_bounded_json
from roost.api.failures import respond
from roost.backends.computers.protocol import LINE_PATH, STREAM_PATH
from roost.config import Config
from roost.datadir import OPERATOR_HEADER
from roost.errors import Forbidden, RoostError, Unauthorized
from roost.schema.computers import KEY_PREFIX

BY_OPERATOR = "roost.by_operator"
"""The key in a request's scope that says whether it came with the operator's key."""

COMPUTER_KEY = "roost.computer_key"
"""The one that holds what may be a computer's key, for the routes that take one to judge."""

_FOR_COMPUTERS = {f"/api/v1{LINE_PATH}", f"/api/v1{STREAM_PATH}"}
_PUBLIC = {"/", "/healthz", "/readyz", "/metrics", "/docs", "/openapi.json", "/console"}
_STREAMED = re.compile(
    r"/api/v1/(sandboxes/[^/]+/(files|files/archive|processes/[^/]+/input)"
    r"|workspaces/[^/]+/(import|knowledge)|runtimes/[^/]+|plugins/archive|skills)"
)


@dataclass(frozen=True)
class Keys:
    token: str
    operator_key: str


class Hosts:
    """A page can get past the browser by pointing its name at this machine, but cannot hide the name."""

    def __init__(self, config: Config) -> None:
        names = ("localhost", config.host, f"api.{config.preview_domain}", *config.allowed_hosts)
        self._names = [name.lower() for name in names]
        self._last_good: str | None = None

    def check(self, headers: Headers) -> None:
        if (host := headers.get("host", "")) == self._last_good:
            return
        name = re.sub(r":\d*$", "", host).strip("[]").lower().removesuffix(".")
        if not (any(fnmatchcase(name, allowed) for allowed in self._names) or _is_address(name)):
            raise Forbidden(
                f"this server does not answer to the name {name[:100]!r}",
                hint="use its address, or add the name to allowed_hosts",
            )
        self._last_good = host


class Gate:
    def __init__(self, app: ASGIApp, config: Config, keys: Keys, guard: Guard) -> None:
        self._app = app
        self._hosts = Hosts(config)
        self._keys = keys
        self._guard = guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, scoped = Headers(scope=scope), None
        try:
            self._hosts.check(headers)
            if key := _computers_key(scope, headers):
                scope[COMPUTER_KEY] = key
            elif not (scope["path"] in _PUBLIC or scope["path"].startswith("/console/")):
                scoped = self._check_token(headers.get("authorization") or _offered_by_a_browser(scope))
            if scope["type"] == "http" and not _STREAMED.fullmatch(scope["path"]):
                receive = as_bounded_json(scope, receive)
        except RoostError as error:
            await respond(error)(scope, receive, send)
            return
        if scoped:
            await self._guard.serve(scoped, self._app, scope, receive, send)
            return
        scope[BY_OPERATOR] = _same(headers.get(OPERATOR_HEADER, ""), self._keys.operator_key)
        await self._app(scope, receive, send)

    def _check_token(self, header: str) -> str | None:
        """None for the admin's token. One that may be a scoped token is returned, for the guard to judge."""
        scheme, _, token = header.partition(" ")
        if scheme.lower() == "bearer":
            if _same(token := token.strip(), self._keys.token):
                return None
            if token.startswith(tokens.PREFIX):
                return token
        raise Unauthorized(
            "the token is wrong" if header else "the request has no token",
            hint="send `Authorization: Bearer TOKEN`; `roost env` prints the token",
        )


def _computers_key(scope: Scope, headers: Headers) -> str | None:
    if scope["type"] != "websocket" or scope["path"] not in _FOR_COMPUTERS:
        return None
    key = headers.get("authorization", "").removeprefix("Bearer ")
    return key if key.startswith(KEY_PREFIX) else None


def _offered_by_a_browser(scope: Scope) -> str:
    """A page cannot give a WebSocket headers, so it offers the subprotocol `bearer.TOKEN` beside `roost`."""
    offered: list[str] = scope.get("subprotocols", [])
    return next((unquote(each).replace(".", " ", 1) for each in offered if each.startswith("bearer.")), "")


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
