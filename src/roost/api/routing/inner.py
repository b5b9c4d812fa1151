"""What workers ask of the steward: calls to plugins.

They travel as a client's requests do, and so wait out a hand-over and are never repeated. The steward's own
take that way too, so that its door knows of every call that it has to wait for. No path leads here, only a
hop that is sealed as `inner`.
"""

from contextlib import suppress
from functools import partial

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roost.api.failures import respond
from roost.api.rest.streams import while_connected
from roost.api.routing.hops import HOP
from roost.api.routing.relay import Relay
from roost.errors import RoostError, WorkerLost, from_code
from roost.extensions.plugins.peers import PluginCall
from roost.extensions.plugins.plugins import Plugins
from roost.schema.base import ErrorResponse

_JSON = "application/json"


class RelayedPeers:
    """The asking side."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay

    async def spread(self) -> None:
        await self._relay.spread()

    async def call(self, call: PluginCall) -> bytes:
        body = call.model_dump_json().encode()
        unread, said = [body], list[Message]()

        async def receive() -> Message:
            if not unread:
                await anyio.sleep_forever()
            return {"type": "http.request", "body": unread.pop()}

        async def send(message: Message) -> None:
            said.append(message)

        await self._relay.to_steward(inner=True)(_scope(len(body)), receive, send)
        if len(said) < 2 or said[-1].get("more_body"):
            raise WorkerLost(
                f"the worker of the plugin {call.plugin} was lost as it answered", hint="the call has run"
            )
        answer = b"".join(each.get("body", b"") for each in said)
        if said[0]["status"] == 200:
            return answer
        try:
            error = ErrorResponse.model_validate_json(answer).error
        except ValueError:
            raise RoostError("the call met a fault in Roost", hint="see the steward's log") from None
        raise from_code(error.code, error.message, error.hint)


class Inner:
    """The answering side. It stands behind a worker's door, and before all else."""

    def __init__(self, app: ASGIApp, plugins: Plugins) -> None:
        self._app = app
        self._plugins = plugins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope[HOP].inner:
            await self._app(scope, receive, send)
            return
        with suppress(ClientDisconnect):
            response = await self._answer(Request(scope, receive))
            await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        call = PluginCall.model_validate_json(await request.body())
        try:
            result = await while_connected(request, partial(self._plugins.get(call.plugin).serve, call))
        except RoostError as error:
            return respond(error)
        return Response(result.model_dump_json(by_alias=True), media_type=_JSON)


def _scope(length: int) -> Scope:
    headers = [(b"content-type", _JSON.encode()), (b"content-length", b"%d" % length)]
    target = {"path": "/", "raw_path": b"/", "query_string": b""}
    return {"type": "http", "scheme": "http", "method": "POST", "headers": headers, **target}
