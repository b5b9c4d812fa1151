"""The requests in flight: for knowing when the server is idle, and for ending them when it stops."""

import time

import anyio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roost.api.failures import respond
from roost.errors import Unavailable


class Traffic:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._in_flight: set[anyio.CancelScope] = set()
        self._last_ended = time.monotonic()

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    @property
    def quiet_s(self) -> float:
        return 0 if self.busy else time.monotonic() - self._last_ended

    def interrupt(self) -> None:
        for request in self._in_flight:
            request.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answered = False

        async def noting(message: Message) -> None:
            nonlocal answered
            answered = True
            await send(message)

        with anyio.CancelScope() as request:
            self._in_flight.add(request)
            try:
                await self._app(scope, receive, noting)
            finally:
                self._in_flight.remove(request)
                self._last_ended = time.monotonic()
        if request.cancelled_caught and not answered:
            stopping = Unavailable("the server is shutting down", hint="try again once it is back")
            await respond(stopping)(scope, receive, send)
