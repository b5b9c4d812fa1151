"""A short way to the busiest route.

FastAPI takes half as long to find a route and its arguments as bash takes to run `true`. So a command that is
sent in the plainest form goes straight to its function. Any other takes the usual way, which finds the words
for what is wrong with it.
"""

import json
import re

from starlette.datastructures import Headers
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roost.api.failures import HANDLERS
from roost.api.rest import commands
from roost.api.services import Services
from roost.schema.commands import Command, CommandResult
from roost.workspaces.ids import houses_a_plugin

_PATH = re.compile(r"/api/v1/sandboxes/([^/]+)/commands")
[_ROUTE] = (each for each in commands.router.routes if getattr(each, "name", None) == "run_command")
_ANSWERED = set(CommandResult.model_fields)


class Express:
    """It stands behind all that guards a route."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        expected = {kind: handler for kind, handler in HANDLERS.items() if kind is not Exception}
        self._serve = ExceptionMiddleware(self._run, expected)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._serve if _sandbox_in(scope) else self._app)(scope, receive, send)

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"], request = _ROUTE, Request(scope, receive)
        body = await request.body()
        try:
            command = Command.model_validate(json.loads(body))
        except ValueError:
            await self._app(scope, _giving_again(body, receive), send)
            return
        answer = await commands.run_command(self._services, request, _sandbox_in(scope), command)
        if isinstance(answer, CommandResult):
            answer = Response(answer.model_dump_json(include=_ANSWERED), media_type="application/json")
        await answer(scope, receive, send)


def _sandbox_in(scope: Scope) -> str:
    """Empty unless this is a command in the plainest form."""
    found = scope.get("method") == "POST" and not scope["query_string"] and _PATH.fullmatch(scope["path"])
    if not found or houses_a_plugin(found[1]):
        return ""
    return found[1] if Headers(scope=scope).get("content-type") == "application/json" else ""


def _giving_again(body: bytes, receive: Receive) -> Receive:
    unread = [body]

    async def again() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await receive()

    return again
