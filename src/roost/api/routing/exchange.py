"""One request passed to a worker, and its answer back, both streamed."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
import h11
from starlette.datastructures import Headers as Named
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from roost.api import websockets
from roost.api.rest.streams import cancel_on_disconnect
from roost.api.routing import hops
from roost.api.routing.lines import Lines
from roost.sandbox.http import BROKEN, Headers, Peer, end_to_end

_KEPT_BYTES = 2**20
_NOT_PASSED_BACK = (b"transfer-encoding", b"date")


class Exchange:
    """It can be tried on one worker after another until its body is spent.

    A small body is kept for that. A large one is asked for only once the worker has said that it wants it,
    and so is one whose sender waits to hear just that.
    """

    def __init__(
        self, scope: Scope, receive: Receive, send: Send, before_success: Callable[[], Awaitable[None]]
    ) -> None:
        self._scope = scope
        self._receive = receive
        self._send = send
        self._before_success = before_success
        self._headers = end_to_end(scope["headers"], without=[b"expect", hops.HEADER])
        self._body: bytes | None = None
        self.spent = False
        self.over = False
        """The caller has had some of an answer, or has left."""

    @property
    def is_harmless_to_repeat(self) -> bool:
        is_keyed = hops.HEEDS_A_KEY in self._scope and "idempotency-key" in Named(scope=self._scope)
        return not self.spent and (self._scope.get("method", "GET") in ("GET", "HEAD") or is_keyed)

    async def prepare(self) -> None:
        named = Named(scope=self._scope)
        if "host" not in named:
            self._headers.append((b"host", b"localhost"))
        is_small = "transfer-encoding" not in named and int(named.get("content-length", 0)) <= _KEPT_BYTES
        if self._scope["type"] == "http" and is_small and "expect" not in named:
            self._body = await Request(self._scope, self._receive).body()

    async def attempt(self, lines: Lines, url: str, hop: bytes) -> str | None:
        """If the worker sends it elsewhere, the key of the lease that it needs. Raises Unreachable."""
        headers = [*self._headers, (hops.HEADER, hop)]
        if self._scope["type"] == "websocket":
            async with await lines.connect(url) as stream:
                return await self._pass_socket(websockets.Inside(stream), headers)
        async with lines.borrowed(url) as worker:
            return await self._pass(worker, headers)

    async def _pass_socket(self, inside: websockets.Inside, headers: Headers) -> str | None:
        answer = await inside.open(hops.target_of(self._scope), headers, self._scope)
        if isinstance(answer, websockets.Refusal):
            if (key := dict(answer.headers).get(hops.MISPLACED)) is not None:
                return key.decode()
            self.over, refusal = True, Response(answer.body, answer.status)
            refusal.raw_headers = end_to_end(answer.headers, without=_NOT_PASSED_BACK)
            await refusal(self._scope, self._receive, self._send)
        elif answer:
            self.over = True
            await websockets.carry(inside, answer, self._receive, self._send)
        return None

    async def _pass(self, worker: Peer, headers: Headers) -> str | None:
        wanted, failure = anyio.Event(), None

        async def attend() -> None:
            nonlocal failure
            try:
                if self._body is None:
                    await wanted.wait()
                    self.spent = True
                    with suppress(*BROKEN):
                        await worker.send_body(Request(self._scope, self._receive).stream())
                await cancel_on_disconnect(self._receive, tasks.cancel_scope)
                self.over = True
            except ClientDisconnect:
                self.over = True
            except Exception as error:  # noqa: BLE001 - raised outside, or it would come out wrapped in a group
                failure = error
            tasks.cancel_scope.cancel()

        key = None
        async with anyio.create_task_group() as tasks:
            with suppress(*BROKEN):
                await self._ask(worker, headers)
                tasks.start_soon(attend)
                while not isinstance(response := await worker.response(), h11.Response):
                    wanted.set()
                if (said := dict(response.headers).get(hops.MISPLACED)) is None:
                    if response.status_code < 300:  # it may have begun to answer before it reads
                        wanted.set()
                        await self._before_success()
                    await self._pass_back(worker, response)
                else:
                    key = said.decode()
            tasks.cancel_scope.cancel()
        if failure:
            raise failure
        return key

    async def _ask(self, worker: Peer, headers: Headers) -> None:
        method, target = self._scope["method"], hops.target_of(self._scope)
        if self._body is None:
            await worker.send(
                h11.Request(method=method, target=target, headers=[*headers, (b"expect", b"100-continue")])
            )
        else:
            request = h11.Request(method=method, target=target, headers=headers)
            await worker.send(request, h11.Data(self._body), h11.EndOfMessage())

    async def _pass_back(self, worker: Peer, response: h11.Response) -> None:
        self.over, headers = True, end_to_end(response.headers, without=_NOT_PASSED_BACK)
        await self._send({"type": "http.response.start", "status": response.status_code, "headers": headers})
        async for chunk in worker.body():
            await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
        await self._send({"type": "http.response.body"})
