"""One computer, for as long as it is connected."""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol

import anyio
from anyio.abc import ByteStream
from pydantic import ValidationError

from roost.backends.base import Launched
from roost.backends.computers.protocol import (
    LAST_WORDS,
    MAX_MESSAGE,
    Answer,
    Errand,
    Greeting,
    Launch,
    Order,
    Tend,
)
from roost.errors import ComputerOffline, NotFound, RoostError, SandboxFailed, from_code
from roost.sandbox.link import SLOW_S
from roost.schema.base import ErrorDetail, printable

_LAUNCH_S = 90
_EXIT_S = 30
_PASSED_ON = ("unsupported", "invalid_request", "read_only", "busy", "no_space")


class Socket(Protocol):
    """A WebSocket. Both raise BrokenResourceError once it has closed."""

    async def send(self, message: str | bytes) -> None: ...

    async def receive(self) -> str | bytes: ...


class _GuestStream(ByteStream):
    def __init__(self, socket: Socket, computer: str) -> None:
        self._socket = socket
        self._computer = computer
        self._unread = b""
        self.last_words: str | None = None
        """None while the guest is there."""

    async def send(self, item: bytes) -> None:
        for start in range(0, len(item), MAX_MESSAGE):
            await self._socket.send(item[start : start + MAX_MESSAGE])

    async def receive(self, max_bytes: int = 2**16) -> bytes:
        while not self._unread:
            if self.last_words is not None:
                raise anyio.EndOfStream
            try:
                message = await self._socket.receive()
            except anyio.BrokenResourceError:
                message = f"the link to the computer {self._computer} broke"
            if isinstance(message, str):
                self.last_words = printable(message[-LAST_WORDS:])
            else:
                self._unread = message
        data, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return data

    async def send_eof(self) -> None:
        await self._socket.send("")

    async def aclose(self) -> None:
        """Wait until the computer has ended the guest and its processes."""
        with suppress(anyio.BrokenResourceError, anyio.EndOfStream):
            await self.send_eof()
            while True:
                await self.receive(MAX_MESSAGE)


@dataclass
class _Pending:
    ticket: str = field(default_factory=lambda: secrets.token_hex(16))
    answer: Answer | None = None
    stream: _GuestStream | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)
    released: anyio.Event = field(default_factory=anyio.Event)
    """Its stream may be closed."""


class Line:
    def __init__(self, name: str, greeting: Greeting, socket: Socket) -> None:
        self.name = name
        self.terms, self.mark = greeting.terms, greeting.mark
        self._socket = socket
        self._pending: dict[str, _Pending] = {}
        self._listening = anyio.CancelScope()
        self._ended = False
        self.dismissal: str | None = None

    async def listen(self) -> None:
        """Until the line breaks or is dismissed."""
        try:
            with self._listening, suppress(anyio.BrokenResourceError):
                while True:
                    answer = Answer.model_validate_json(await self._socket.receive())
                    if pending := self._pending.get(answer.ticket):
                        pending.answer = answer
                        pending.answered.set()
        except ValidationError:
            self.dismissal = "the server cannot make sense of its answers"
        finally:
            self._ended = True
            for pending in self._pending.values():
                pending.answered.set()
                pending.released.set()

    def dismiss(self, reason: str) -> None:
        """Drop it, and with it all of its guests."""
        self.dismissal = reason
        self._listening.cancel()

    def take_stream(self, ticket: str, socket: Socket) -> anyio.Event:
        """The event is set when the socket is needed no more."""
        if (pending := self._pending.get(ticket)) is None or pending.stream:
            raise NotFound("no guest is awaited under that ticket", hint="its launch may have been given up")
        pending.stream = _GuestStream(socket, self.name)
        return pending.released

    async def tend(self, task: Tend) -> Answer:
        with self._awaiting() as pending:
            return await self._ask(pending, task, SLOW_S if task.type == "destroy" else _LAUNCH_S)

    @asynccontextmanager
    async def launch(self, task: Launch | Errand) -> AsyncIterator[Launched]:
        with self._awaiting() as pending:
            # An order cannot be taken back. Left to itself, its guest would be in the way of the next one.
            with anyio.CancelScope(shield=True):
                environment = (await self._ask(pending, task, _LAUNCH_S)).environment
            if environment is None or (stream := pending.stream) is None:
                raise SandboxFailed(f"the computer {self.name} sent no guest", hint="see what it has printed")
            environment = environment.model_copy(
                update={"backend": "computer", "enforced": self.terms.enforced}
            )
            try:
                yield Launched(
                    stream,
                    environment,
                    None,
                    lambda: stream.last_words or "",
                    seals_skills=self.terms.isolated,
                )
            finally:
                with anyio.move_on_after(_EXIT_S, shield=True):
                    await stream.aclose()

    @contextmanager
    def _awaiting(self) -> Iterator[_Pending]:
        pending = _Pending()
        self._pending[pending.ticket] = pending
        try:
            yield pending
        finally:
            del self._pending[pending.ticket]
            pending.released.set()

    async def _ask(self, pending: _Pending, task: Errand | Tend | Launch, patience_s: float) -> Answer:
        with anyio.move_on_after(patience_s) as clock, suppress(anyio.BrokenResourceError):
            if not self._ended:
                await self._socket.send(Order(ticket=pending.ticket, task=task).model_dump_json())
                await pending.answered.wait()
        if pending.answer is None:
            fate = f"did not answer within {patience_s:g} s" if clock.cancelled_caught else "went offline"
            raise ComputerOffline(f"the computer {self.name} {fate}", hint="try again once it is back")
        if pending.answer.error:
            raise self._believable(pending.answer.error)
        return pending.answer

    def _believable(self, error: ErrorDetail) -> RoostError:
        """Some codes would speak for the server, as that a workspace does not exist."""
        return from_code(
            error.code if error.code in _PASSED_ON else SandboxFailed.code,
            f"on the computer {self.name}, {error.message[:LAST_WORDS]}",
            error.hint and error.hint[:LAST_WORDS],
        )
