"""Passing a WebSocket on: ours to the caller, a second one inwards, and messages between them."""

from contextlib import suppress
from typing import NamedTuple

import anyio
from anyio.abc import ByteStream
from starlette.types import Receive, Scope, Send
from wsproto import ConnectionType, WSConnection
from wsproto.events import (
    AcceptConnection,
    BytesMessage,
    CloseConnection,
    Event,
    Message,
    Ping,
    RejectConnection,
    RejectData,
    Request,
    TextMessage,
)
from wsproto.utilities import ProtocolError

from roost.sandbox.http import BROKEN, Headers
from roost.schema.base import MAX_JSON_BYTES

_NORMAL, _GONE, _TOO_BIG = 1000, 1011, 1009
_NEVER_SENT = (1005, 1006, 1015)
_MAX_REFUSAL = 2**16
_ENDED = (*BROKEN, ProtocolError)


class Refusal(NamedTuple):
    status: int
    headers: Headers
    body: bytes


class Inside:
    """The second one."""

    def __init__(self, socket: ByteStream) -> None:
        self._socket = socket
        self._protocol = WSConnection(ConnectionType.CLIENT)
        self._sending = anyio.Lock()

    async def open(self, target: bytes, headers: Headers, scope: Scope) -> AcceptConnection | Refusal | None:
        """None if the other end hangs up, or talks nonsense."""
        others = [
            each for each in headers if each[0] != b"host" and not each[0].startswith(b"sec-websocket-")
        ]
        with suppress(*_ENDED, UnicodeError):
            host = dict(headers)[b"host"].decode()
            await self.send(
                Request(host, target.decode(), extra_headers=others, subprotocols=scope["subprotocols"])
            )
            if not isinstance(answer := await self.receive(), RejectConnection):
                return answer if isinstance(answer, AcceptConnection) else None
            body, more = b"", answer.has_body
            while more and len(body) < _MAX_REFUSAL and isinstance(piece := await self.receive(), RejectData):
                body, more = body + piece.data, not piece.body_finished
            return Refusal(answer.status_code, list(answer.headers), body)
        return None

    async def send(self, event: Event) -> None:
        async with self._sending:
            await self._socket.send(self._protocol.send(event))

    async def receive(self) -> Event:
        heard = 0
        while (event := next(self._protocol.events(), None)) is None:
            data = await self._socket.receive()
            if (heard := heard + len(data)) > MAX_JSON_BYTES:
                raise ProtocolError
            self._protocol.receive_data(data)
        return event


async def carry(inside: Inside, answer: AcceptConnection, receive: Receive, send: Send) -> None:
    """Accept the caller too, and pass messages until either side leaves."""
    await receive()
    await send({"type": "websocket.accept", "subprotocol": answer.subprotocol})

    async def inwards() -> None:
        with suppress(*_ENDED):
            while (message := await receive())["type"] == "websocket.receive":
                text = message.get("text")
                await inside.send(BytesMessage(message["bytes"]) if text is None else TextMessage(text))
            tasks.cancel_scope.deadline = anyio.current_time() + 1  # for the farewell to arrive
            await inside.send(CloseConnection(_sendable(message.get("code", _NORMAL))))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(inwards)
        ending = CloseConnection(_GONE)
        with suppress(*_ENDED, RuntimeError):  # uvicorn's word for a socket that it has closed by itself
            ending = await _outwards(inside, send)
        with suppress(OSError, RuntimeError):  # the caller has gone already
            await send({"type": "websocket.close", "code": _sendable(ending.code), "reason": ending.reason})
        tasks.cancel_scope.cancel()


async def _outwards(inside: Inside, send: Send) -> CloseConnection:
    whole = bytearray()
    while not isinstance(event := await inside.receive(), CloseConnection):
        if isinstance(event, Ping):
            await inside.send(event.response())
        elif isinstance(event, Message):
            whole += event.data.encode() if isinstance(event, TextMessage) else event.data
            if len(whole) > MAX_JSON_BYTES:
                return CloseConnection(_TOO_BIG)
            if event.message_finished:
                content = (
                    {"text": whole.decode()} if isinstance(event, TextMessage) else {"bytes": bytes(whole)}
                )
                await send({"type": "websocket.send", **content})
                whole.clear()
    with suppress(*_ENDED):
        await inside.send(event.response())
    return event


def _sendable(code: int) -> int:
    return _NORMAL if code in _NEVER_SENT else code
