"""Counting and timing requests, by the templates of their routes."""

import time
from functools import cache

from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roost import metrics
from roost.api.routing.hops import HOP

_PREFIX = "/api/v1"
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_WITHOUT_A_STATUS = {"websocket.accept": 101, "websocket.close": 403}


class Measuring:
    """It measures until the answer begins, since a stream lasts for as long as its reader likes."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, answered = time.perf_counter(), False

        async def noting(message: Message) -> None:
            nonlocal answered
            if not answered:
                answered = True
                _count(scope, message.get("status") or _WITHOUT_A_STATUS.get(message["type"], 0), began)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except Exception:  # it is answered further out
            if not answered:
                _count(scope, 500, began)
            raise


def _count(scope: Scope, status: int, began: float) -> None:
    method, route = scope.get("method", "GET"), getattr(scope.get("route"), "path", None)
    if route and scope["path"].startswith(_PREFIX):
        route = _PREFIX + route
    requests, seconds = _series(
        "server" if HOP in scope else "client",
        method if method in _METHODS else "other",
        route or "other",
        status,
    )
    requests.inc()
    seconds.observe(time.perf_counter() - began)


@cache
def _series(caller: str, method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    labels = caller, method, route
    return metrics.REQUESTS.labels(*labels, status), metrics.REQUEST_SECONDS.labels(*labels)
