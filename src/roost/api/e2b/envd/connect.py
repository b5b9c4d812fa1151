"""The Connect protocol, with its JSON codec only: calls, streams in either direction, and error codes."""

import base64
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import anyio
from fastapi import APIRouter
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from roost import errors
from roost.api.bodies import as_bounded_json
from roost.api.e2b.envd.caller import Caller
from roost.api.e2b.envd.framing import Deframer, frame
from roost.api.e2b.envd.messages import Message
from roost.api.e2b.target import TARGET
from roost.api.rest.streams import cancel_on_disconnect, while_connected
from roost.errors import InvalidRequest, RoostError
from roost.schema.base import explain, printable

T = TypeVar("T")
M = TypeVar("M", bound=Message)
Emit = Callable[[Message], Awaitable[None]]

_UNARY, _STREAM = "application/json", "application/connect+json"
_KEEPALIVE_S = 90


_CODES: dict[type[Exception], tuple[str, int]] = {
    errors.Unsupported: ("unimplemented", 501),
    errors.InvalidRequest: ("invalid_argument", 400),
    errors.Unauthorized: ("unauthenticated", 401),
    errors.Forbidden: ("permission_denied", 403),
    errors.NotFound: ("not_found", 404),
    errors.AlreadyExists: ("already_exists", 409),
    errors.Conflict: ("failed_precondition", 400),
    errors.TooLarge: ("out_of_range", 400),  # for resource_exhausted, the SDKs would advise trying again
    errors.TooManySandboxes: ("resource_exhausted", 429),
    errors.NoSpace: ("resource_exhausted", 429),
    errors.Unavailable: ("unavailable", 503),
    TimeoutError: ("deadline_exceeded", 504),
    RoostError: ("internal", 500),
}


@dataclass(frozen=True)
class Call(Caller):
    timeout_s: float | None


class Service:
    """Its decorators add a method, given its name and the model of its request."""

    def __init__(self, router: APIRouter, name: str) -> None:
        self._router = router
        self._name = name

    def unary(self, method: str, model: type[M]) -> Callable[[Callable[[Call, M], Awaitable[Message]]], None]:
        async def answer(handler: Callable[[Call, M], Awaitable[Message]], request: Request) -> Response:
            try:
                call = _call(request)
                body = await Request(request.scope, as_bounded_json(request.scope, request.receive)).body()
                work = partial(while_connected, request, partial(handler, call, _parse(model, body)))
                return Response(_encode(await _in_time(call, work)), media_type=_UNARY)
            except (RoostError, TimeoutError) as error:
                status, detail = _translate(error)
                return Response(to_json(detail), status, media_type=_UNARY)

        return lambda handler: self._add(method, _UNARY, partial(answer, handler))

    def streaming_out(
        self, method: str, model: type[M], keepalive: Message
    ) -> Callable[[Callable[[Call, M, Emit], Awaitable[None]]], None]:
        async def answer(handler: Callable[[Call, M, Emit], Awaitable[None]], request: Request) -> Response:
            async def work(stream: _Stream) -> None:
                call, message = _call(request), await _only_message(request, model)
                stream.accompany(keepalive, _number(request, "keepalive-ping-interval") or _KEEPALIVE_S)
                await _in_time(call, partial(handler, call, message, stream.emit))

            return _Stream(work)

        return lambda handler: self._add(method, _STREAM, partial(answer, handler))

    def streaming_in(
        self, method: str, model: type[M]
    ) -> Callable[[Callable[[Call, AsyncIterator[M]], Awaitable[Message]]], None]:
        async def answer(
            handler: Callable[[Call, AsyncIterator[M]], Awaitable[Message]], request: Request
        ) -> Response:
            async def work(stream: _Stream) -> None:
                call = _call(request)
                async with aclosing(_messages(request, model)) as messages:
                    await stream.emit(await _in_time(call, partial(handler, call, messages)))

            return _Stream(work)

        return lambda handler: self._add(method, _STREAM, partial(answer, handler))

    def _add(self, method: str, codec: str, answer: Callable[[Request], Awaitable[Response]]) -> None:
        async def endpoint(request: Request) -> Response:
            if request.headers.get("content-type", "").partition(";")[0].strip().lower() != codec:
                return Response(status_code=415, headers={"Accept-Post": codec})
            return await answer(request)

        self._router.add_route(f"/{self._name}/{method}", endpoint, methods=["POST"])


class _Stream(Response):
    """Its status is always 200, and its last frame says how `work` went."""

    def __init__(self, work: Callable[["_Stream"], Awaitable[None]]) -> None:
        super().__init__()
        self._work = work
        self._tasks = anyio.create_task_group()
        self._sent_at: float | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        outcome: dict[str, object] = {}
        async with self._tasks:
            try:
                await self._work(self)
            except (RoostError, TimeoutError) as error:
                outcome["error"] = _translate(error)[1]
            except ClientDisconnect:
                pass
            self._tasks.cancel_scope.cancel()
        await self._write(frame(to_json(outcome), last=True), more=False)

    def accompany(self, keepalive: Message, interval_s: float) -> None:
        """Once the request has been read: end the work if the client leaves, and keep a quiet stream open."""
        self._tasks.start_soon(cancel_on_disconnect, self._receive, self._tasks.cancel_scope)
        self._tasks.start_soon(self._keep_alive, keepalive, interval_s)

    async def emit(self, message: Message) -> None:
        await self._write(frame(_encode(message)), more=True)

    async def _keep_alive(self, keepalive: Message, interval_s: float) -> None:
        while True:
            last = self._sent_at
            await anyio.sleep_until((last or anyio.current_time()) + interval_s)
            if last and last == self._sent_at:  # the SDKs take the first message for the start
                await self.emit(keepalive)

    async def _write(self, data: bytes, *, more: bool) -> None:
        if self._sent_at is None:
            headers = [(b"content-type", _STREAM.encode()), (b"x-accel-buffering", b"no")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        self._sent_at = anyio.current_time()
        await self._send({"type": "http.response.body", "body": data, "more_body": more})


def _call(request: Request) -> Call:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    try:
        user = base64.b64decode(credentials).decode().partition(":")[0] if scheme.lower() == "basic" else ""
    except ValueError:
        raise errors.Unauthorized("the Authorization header names no user") from None
    timeout_ms = _number(request, "connect-timeout-ms")
    return Call(request.scope[TARGET], user, timeout_ms / 1000 if timeout_ms else None)


def _number(request: Request, header: str) -> int:
    if not re.fullmatch("[0-9]{1,15}", value := request.headers.get(header, "0")):
        raise InvalidRequest(f"the header {header} is not a whole number")
    return int(value)


async def _in_time(call: Call, work: Callable[[], Awaitable[T]]) -> T:
    with anyio.move_on_after(call.timeout_s):
        return await work()
    raise TimeoutError("the call's time is up")


async def _messages(request: Request, model: type[M]) -> AsyncGenerator[M, None]:
    deframer = Deframer()
    async with aclosing(request.stream()) as chunks:
        async for chunk in chunks:
            for message in deframer.feed(chunk):
                yield _parse(model, message)
    deframer.finish()


async def _only_message(request: Request, model: type[M]) -> M:
    async with aclosing(_messages(request, model)) as messages:
        if (message := await anext(messages, None)) is None or await anext(messages, None) is not None:
            raise InvalidRequest("this method takes one message")
        return message


def _parse(model: type[M], data: bytes) -> M:
    try:
        return model.model_validate_json(data or b"{}")
    except ValidationError as error:
        raise InvalidRequest(explain(error.errors())[:2000]) from None


def _encode(message: Message) -> bytes:
    return to_json(message, by_alias=True, exclude_none=True)


def _translate(error: RoostError | TimeoutError) -> tuple[int, dict[str, str]]:
    code, status = next(_CODES[kind] for kind in type(error).__mro__ if kind in _CODES)
    return status, {"code": code, "message": printable(str(error))}
