"""A worker's port. It admits only what a server has passed on, and only for a lease that the worker holds."""

import re
from contextlib import suppress

import anyio
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roost.api.failures import respond
from roost.api.routing import hops
from roost.cluster.holdings import Call, Calls, Holdings
from roost.errors import WorkerLost

MISDIRECTED = 421

_SERVICE_RESTART = 1012
_HANDED_OVER = "the workspace was handed over to another worker during the request"
_CANCEL = re.compile(r"/api/v1/runs/[^/]+/cancel")
_STARTS = ("http.response.start", "websocket.http.response.start")


class Door:
    def __init__(self, app: ASGIApp, probes: ASGIApp, holdings: Holdings, seal: hops.Seal) -> None:
        self._app = app
        self._probes = probes
        self._holdings = holdings
        self._seal = seal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (header := dict(scope["headers"]).get(hops.HEADER)) is None:
            await self._probes(scope, receive, send)
        elif (hop := self._seal.open(header, self._holdings.term, scope)) is None:
            # Or it is for this worker's last term, and the server will find the present one.
            await _misdirected("")(scope, receive, send)
        elif (calls := await self._calls_under(hop.key, scope)) is None:
            await _misdirected(hop.key)(scope, receive, send)
        else:
            scheme = ("ws" if scope["type"] == "websocket" else "http") + "s" * hop.secure
            headers = [each for each in scope["headers"] if each[0] != hops.HEADER]
            await self._serve(
                calls, {**scope, hops.HOP: hop, "scheme": scheme, "headers": headers}, receive, send
            )

    async def _calls_under(self, key: str, scope: Scope) -> Calls | None:
        if not key:
            return None if self._holdings.draining else self._holdings.other_calls
        # A cancel must not wait for a hand-over, which waits for the very step that it is to end.
        phases = ("held", "parting") if _CANCEL.fullmatch(scope["path"]) else ("held",)
        holding = await self._holdings.find(key)
        return holding.calls if holding and holding.phase in phases else None

    async def _serve(self, calls: Calls, scope: Scope, receive: Receive, send: Send) -> None:
        follows = scope.get("method") == "GET" and "text/event-stream" in Headers(scope=scope).get(
            "accept", ""
        )
        call, began = Call(endless=follows or scope["type"] == "websocket"), None
        withheld = False

        async def answer(message: Message) -> None:
            nonlocal began, withheld
            if began is None:
                began = message["type"]
                withheld = bool(call.misplaced) and began in _STARTS and message["status"] >= 400
                if began in _STARTS:  # a sandbox's own server must not be able to say it
                    message["headers"] = [
                        each for each in message.get("headers", ()) if each[0].lower() != hops.MISPLACED
                    ]
            if not withheld:
                await send(message)

        with calls.serving(call):
            await self._app(scope, receive, answer)
        if withheld:
            await _misdirected(call.misplaced or "")(scope, receive, send)
        elif call.scope.cancelled_caught:
            with anyio.move_on_after(1), suppress(OSError, RuntimeError):  # the caller has gone
                if began is None:
                    await respond(WorkerLost(_HANDED_OVER, hint="it may have partly run"))(
                        scope, receive, send
                    )
                elif began == "websocket.accept":
                    await send({"type": "websocket.close", "code": _SERVICE_RESTART, "reason": _HANDED_OVER})


def _misdirected(key: str) -> Response:
    return Response(status_code=MISDIRECTED, headers={hops.MISPLACED.decode(): key})
