"""The worker's end of the stream to a guest.

Code in the sandbox may have taken the guest's place, so nothing that arrives is believed: frames and queues
are bounded, messages are validated, and waits have deadlines. A guest that breaks the rules loses its link.
"""

import asyncio
import itertools
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

import anyio
from anyio.abc import ByteStream
from anyio.lowlevel import checkpoint
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from roost.errors import RoostError, SandboxLost, TooLarge, from_code
from roost.guest import wire
from roost.schema.base import GENERIC, ErrorDetail, Model, explain

M = TypeVar("M", bound=BaseModel)

PATIENCE_S = 60.0
"""How long a guest may be silent about work that takes no time."""
SLOW_S = 900.0
"""The same for work that waits for the disk, or grows with a folder."""

_SEND_AHEAD = 2 * wire.MAX_DATA
_MAX_BACKLOG = 256 * 2**20
_MAX_ERROR = 16_000
_LATE = wire.MAX_OUTSTANDING + wire.MAX_PAYLOAD
"""What may still be under way for a channel that has been closed."""
_MAX_LATE = 128 * _LATE
_ONLY_LOOKING = {
    *("scan.pending", "scan.wait", "scan.walk", "scan.read", "declarations.gather", "ports.accept"),
    *("lines.sniff", "lines.read", "files.read", "files.stat", "files.scan", "files.resolve"),
    *("listing.glob", "search.grep", "watch.follow"),
}
"""The operations that are known to change no file, and to leave no process."""


class Nothing(Model):
    """A message or result that says only that the guest got this far."""


class _Outcome(Model, Generic[M]):
    model_config = GENERIC

    result: M | None = None
    error: ErrorDetail | None = None


class _Misconduct(Exception):
    pass


class _Signal:
    """Wakes whoever waits for a condition that plain code changes."""

    def __init__(self) -> None:
        self._event = asyncio.Event()  # AnyIO's, with a cancel scope, would double the cost of an answer

    def notify(self) -> None:
        self._event.set()

    async def until(self, condition: Callable[[], object], at_most_s: float | None = None) -> None:
        overdue = False

        def give_up() -> None:
            nonlocal overdue
            overdue = True
            self.notify()

        timer = None if at_most_s is None else asyncio.get_running_loop().call_later(at_most_s, give_up)
        try:
            while not (condition() or overdue):
                self._event.clear()
                await self._event.wait()
        finally:
            if timer:
                timer.cancel()


class Channel:
    """One operation in the guest. One task may send while another receives."""

    def __init__(self, link: "Link", number: int, patience_s: float | None) -> None:
        self._link = link
        self._number = number
        self.patience_s = patience_s
        self._changed = _Signal()
        self._inbox: deque[tuple[int, bytes]] = deque()
        self._credit = wire.WINDOW
        self._unreturned = self._consumed = 0
        self._owes_a_turn = False
        self._outcome: bytes | None = None

    @property
    def is_ready(self) -> bool:
        """Whether `receive` would not wait."""
        return bool(self._inbox) or self._outcome is not None

    async def send(self, data: bytes) -> None:
        """Send bytes. Raises the operation's error if it has failed, else BrokenResourceError if over."""
        for start in range(0, len(data), wire.MAX_DATA):
            await self._wait(self._changed, lambda: self._credit > 0 or self._outcome is not None)
            await self._wait(self._link.drained, lambda: self._link.backlog < _SEND_AHEAD)
            if self._outcome is not None:
                self._conclude(Nothing)
                raise anyio.BrokenResourceError
            piece = data[start : start + wire.MAX_DATA]
            self._credit -= wire.cost(piece)
            self._link.post(self._number, wire.DATA, piece)

    def end(self) -> None:
        """Say that there is no more to send."""
        self._link.post(self._number, wire.END)

    async def message(self, model: type[M]) -> M:
        """The next message, or the operation's error."""
        if (payload := await self._next(wire.MESSAGE)) is None:
            raise self.broken("left out a message")
        return self._parse(model, payload)

    async def next_message(self, model: type[M]) -> M | None:
        """The same, or None when the result is next."""
        payload = await self._next(wire.MESSAGE)
        return None if payload is None else self._parse(model, payload)

    async def messages(self, model: type[M], *, limit: int) -> list[M]:
        """All the messages that come before the result."""
        found: list[M] = []
        size = 0
        while (payload := await self._next(wire.MESSAGE)) is not None:
            size += len(payload)
            if len(found) == limit or size > wire.MAX_LIST:
                raise self.broken("sent more than was asked for")
            found.append(self._parse(model, payload))
        return found

    async def receive(self) -> bytes | None:
        """The next bytes; None at their end, unless the operation failed."""
        return await self._next(wire.DATA)

    def chunks(self, size: int | None = None) -> AsyncIterator[bytes]:
        """With a `size`, that is what they must come to."""
        return _Chunks(self, size)

    async def result(self, model: type[M]) -> M:
        await self._wait(self._changed, lambda: self._outcome is not None)
        if (result := self._conclude(model)) is None:
            return self._parse(model, b"{}")
        return result

    def broken(self, what: str) -> SandboxLost:
        """Give up on a guest that `what`, and return the error to raise."""
        self._link.abort(f"its guest {what}")
        return self._link.lost()

    def deliver(self, kind: int, payload: bytes) -> None:
        if kind == wire.CREDIT and len(payload) == wire.AMOUNT.size:
            (amount,) = wire.AMOUNT.unpack(payload)
            if not wire.REFUND <= amount <= wire.WINDOW - self._credit:
                raise _Misconduct("returned credit that it did not owe")
            self._credit += amount
        elif kind == wire.CLOSE:
            self._outcome = payload
        elif kind in (wire.DATA, wire.MESSAGE, wire.END):
            if self._unreturned > wire.MAX_OUTSTANDING:
                raise _Misconduct("sent beyond its credit")
            if kind == wire.DATA and not payload:  # a reader that waits for some bytes would never be done
                raise _Misconduct("sent an empty frame")
            self._unreturned += wire.cost(payload)
            self._inbox.append((kind, payload))
        else:
            raise _Misconduct("sent a frame of no known kind")
        self._changed.notify()

    def wake(self) -> None:
        self._changed.notify()

    async def _next(self, expected: int) -> bytes | None:
        if self._owes_a_turn:
            # AnyIO cancels only a task that it finds waiting, and a flood can always wake this one first.
            self._owes_a_turn = False
            await checkpoint()
        await self._wait(self._changed, lambda: self._inbox or self._outcome is not None)
        if not self._inbox:
            self._conclude(Nothing)
            return None
        kind, payload = self._inbox.popleft()
        if kind == wire.END:
            return None
        if kind != expected:
            raise self.broken("sent a frame out of turn")
        self._consumed += wire.cost(payload)
        if self._consumed >= wire.REFUND:
            self._link.post(self._number, wire.CREDIT, wire.AMOUNT.pack(self._consumed))
            self._unreturned -= self._consumed
            self._consumed, self._owes_a_turn = 0, True
        return payload

    async def _wait(self, signal: _Signal, condition: Callable[[], object]) -> None:
        if condition():
            return
        await signal.until(lambda: condition() or self._link.ended, self.patience_s)
        if condition():
            return
        if self._link.ended:
            raise self._link.lost()
        raise SandboxLost(
            f"the sandbox did not answer within {self.patience_s:g} s",
            hint="it may be overloaded; stop it, and the next call starts it afresh",
        )

    def _conclude(self, model: type[M]) -> M | None:
        assert self._outcome is not None
        outcome = self._parse(_Outcome[model], self._outcome)  # type: ignore[valid-type]
        if error := outcome.error:
            raise _believable(error)
        return outcome.result

    def _parse(self, model: type[M], payload: bytes) -> M:
        try:
            return model.model_validate_json(payload)
        except ValidationError as error:
            raise self.broken(f"sent a malformed message ({explain(error.errors())[:300]})") from error


class _Chunks:
    # Not a generator, so that a reader that stops early has nothing to close.
    def __init__(self, channel: Channel, size: int | None) -> None:
        self._channel = channel
        self._left = size

    def __aiter__(self) -> "_Chunks":
        return self

    async def __anext__(self) -> bytes:
        chunk = await self._channel.receive()
        if self._left is not None:
            self._left -= len(chunk or b"")
            if self._left < 0 or (self._left and chunk is None):
                raise self._channel.broken("sent another size than it had announced")
        if chunk is None:
            raise StopAsyncIteration
        return chunk


class Link:
    def __init__(self, stream: ByteStream, *, files_may_go: bool = False) -> None:
        self._stream = stream
        self.fate = (
            "files written since the last checkpoint may be lost" if files_may_go else "its files are kept"
        )
        self._channels: dict[int, Channel] = {}
        self._numbers = itertools.count(1)
        self._late = 0
        """How much more may come for channels that are not open. No credit holds that back."""
        self._outbox: list[bytes] = []
        self._posted = _Signal()
        self._running = anyio.CancelScope()
        self._changing = 0
        self.lull: object = object()
        """The same object for as long as operations only look. None while one may be changing files."""
        self.drained = _Signal()
        self.backlog = 0
        self.ended: str | None = None
        """Why the link is no more."""

    async def run(self) -> None:
        """Carry frames until the stream ends or the link is aborted."""
        try:
            with self._running:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._write)
                    await self._read()
        finally:
            self.abort("it was stopped")

    def abort(self, reason: str) -> None:
        self.ended = self.ended or reason
        self._running.cancel()
        self.drained.notify()
        for channel in self._channels.values():
            channel.wake()

    def lost(self) -> SandboxLost:
        return SandboxLost(
            f"the sandbox ended during the call: {self.ended}",
            hint=f"{self.fate}, and the next call starts it again",
        )

    @contextmanager
    def open(self, op: str, patience_s: float | None = PATIENCE_S, /, **args: object) -> Iterator[Channel]:
        """Begin `op`, a `module.function` of the guest. Leaving the block cancels it if it is not over."""
        request = to_json({"op": op, "args": args})
        if len(request) > wire.MAX_PAYLOAD:
            raise TooLarge("the request is too large for the sandbox", hint="put the bulk of it in a file")
        number = next(self._numbers) % 2**32
        channel = self._channels[number] = Channel(self, number, patience_s)
        self.post(number, wire.OPEN, request)
        if changes := op not in _ONLY_LOOKING:
            self._changing, self.lull = self._changing + 1, None
        try:
            yield channel
        finally:
            if changes:
                self._changing -= 1
                # A guest that has not answered may still be at it.
                self.lull = None if self._changing or number in self._channels else object()
            if self._channels.pop(number, None):
                self._allow_late()
                self.post(number, wire.CLOSE)

    async def call(
        self, op: str, model: type[M], patience_s: float | None = PATIENCE_S, /, **args: object
    ) -> M:
        with self.open(op, patience_s, **args) as channel:
            return await channel.result(model)

    def post(self, number: int, kind: int, payload: bytes = b"") -> None:
        # One task does all the writing, so a caller that is cancelled never leaves half a frame.
        if self.ended:
            return
        self._outbox += wire.HEADER.pack(number, kind, len(payload)), payload
        self.backlog += wire.cost(payload)
        self._posted.notify()
        if self.backlog > _MAX_BACKLOG:
            self.abort("its guest stopped reading")

    def _allow_late(self) -> None:
        self._late = min(self._late + _LATE, _MAX_LATE)

    async def _write(self) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):  # the reader meets the same end
            while True:
                await self._posted.until(lambda: self._outbox)
                batch, amount, self._outbox = b"".join(self._outbox), self.backlog, []
                await self._stream.send(batch)
                self.backlog -= amount
                self.drained.notify()

    async def _read(self) -> None:
        pending = bytearray()
        try:
            while True:
                pending += await self._stream.receive(wire.MAX_DATA)
                del pending[: self._dispatch(pending)]
        except (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError):
            self.abort("its guest exited")
        except _Misconduct as misconduct:
            self.abort(f"its guest {misconduct}")

    def _dispatch(self, pending: bytearray) -> int:
        """Deliver the whole frames in `pending`, and return their length."""
        done = 0
        with memoryview(pending) as view:
            while len(view) >= (start := done + wire.HEADER.size):
                number, kind, length = wire.HEADER.unpack_from(view, done)
                if length > wire.MAX_PAYLOAD:
                    raise _Misconduct("sent an oversized frame")
                if len(view) < start + length:
                    break
                done = start + length
                payload = bytes(view[start:done])
                if channel := self._channels.get(number):
                    if kind == wire.CLOSE:
                        del self._channels[number]
                        self._allow_late()
                    channel.deliver(kind, payload)
                    continue
                self._late -= wire.cost(payload)
                if self._late < 0:
                    raise _Misconduct("went on sending on channels that are not open")
        return done


def _believable(detail: ErrorDetail) -> RoostError:
    """A guest's error, of bounded size, and never one that speaks for the server's authentication."""
    code = "internal" if detail.code == "unauthorized" else detail.code
    return from_code(code, detail.message[:_MAX_ERROR], detail.hint and detail.hint[:_MAX_ERROR])
