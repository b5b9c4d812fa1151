"""The guest's end of the stream: one thread reads it, and each channel is served by a thread of its own."""

from __future__ import annotations

import os

from . import threads, wire
from .faults import Fault
from .lean import decode, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from .lean import Json


class Closed(Exception):
    """The worker has lost interest in this channel."""


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


class Channel:
    def __init__(self, link: Link, number: int) -> None:
        self._link = link
        self._number = number
        self._changed = threads.Condition()
        self._inbox: list[bytes] = []
        self._queued = 0
        self._ended = False
        self._credit = wire.WINDOW
        self._on_close: list[Callable[[], object]] = []
        self.closed = False

    def send(self, data: bytes) -> None:
        """Send bytes, waiting for the reader if it is behind."""
        for start in range(0, len(data), wire.MAX_DATA):
            self._spend(wire.DATA, data[start : start + wire.MAX_DATA])

    def tell(self, message: Json) -> None:
        self._spend(wire.MESSAGE, encode(message))

    def tell_all(self, messages: Iterable[Json], limit: int, too_much: Fault) -> None:
        """Send a list, but raise rather than send more than the worker would bear."""
        size = 0
        for count, payload in enumerate(map(encode, messages)):
            size += len(payload)
            if count == limit or len(payload) > wire.MAX_PAYLOAD or size > wire.MAX_LIST:
                raise too_much
            self._spend(wire.MESSAGE, payload)

    def end(self) -> None:
        """Send no more data, but go on receiving."""
        self._link.write(self._number, wire.END)

    def has_room(self, timeout_s: float | None) -> bool:
        """Whether, within the time, `send` comes to a point where it will not wait."""
        with self._changed:
            return self._changed.wait_for(lambda: self._credit > 0 or self.closed, timeout_s)

    def chunks(self) -> Iterator[bytes]:
        """What the worker sends, to its end. An upload that is cut short raises Closed."""
        owed = 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._inbox or self._ended or self.closed)
                if self.closed:
                    raise Closed
                if not self._inbox:
                    return
                chunk = self._inbox.pop(0)
                self._queued -= wire.cost(chunk)
            yield chunk
            owed += wire.cost(chunk)
            if owed >= wire.REFUND:
                self._link.write(self._number, wire.CREDIT, wire.AMOUNT.pack(owed))
                owed = 0

    def on_close(self, callback: Callable[[], object]) -> None:
        """Call `callback`, which must not block, if the worker closes the channel before `finish`."""
        with self._changed:
            if not self.closed:
                self._on_close.append(callback)
                return
        callback()

    def finish(self, result: Json | None) -> None:
        """Answer. An operation does this by returning, unless it has work to do afterwards."""
        self._close({"result": result})

    def fail(self, fault: Fault) -> None:
        self._close({"error": {"code": fault.code, "message": fault.message, "hint": fault.hint}})

    def deliver(self, kind: int, payload: bytes) -> bool:
        """False for a frame that no worker would send."""
        with self._changed:
            if kind == wire.DATA and self._queued <= wire.MAX_OUTSTANDING:
                self._inbox.append(payload)
                self._queued += wire.cost(payload)
            elif kind == wire.CREDIT and len(payload) == wire.AMOUNT.size:
                self._credit += wire.AMOUNT.unpack(payload)[0]
            elif kind == wire.END:
                self._ended = True
            elif kind == wire.CLOSE:
                self.closed = True
            else:
                return False
            self._changed.notify_all()
        if kind == wire.CLOSE:
            for callback in self._on_close:
                callback()
        return True

    def _spend(self, kind: int, payload: bytes) -> None:
        with self._changed:
            self.has_room(None)
            if self.closed:
                raise Closed
            self._credit -= wire.cost(payload)
        self._link.write(self._number, kind, payload)

    def _close(self, outcome: Json) -> None:
        if self._link.channels.pop(self._number, None):
            with self._changed:
                self.closed = True
                self._changed.notify_all()
            self._link.write(self._number, wire.CLOSE, encode(outcome))


class Link:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming = os.fdopen(incoming, "rb")
        self._outgoing = outgoing
        self._writing = threads.Lock()
        self.channels: dict[int, Channel] = {}

    def requests(self) -> Iterator[tuple[Channel, Json]]:
        """Each channel as the worker opens it. Iterating is what reads the stream.

        It ends with the stream, or at a breach of the rules: a computer does not trust its server.
        """
        while len(header := self._incoming.read(wire.HEADER.size)) == wire.HEADER.size:
            number, kind, length = wire.HEADER.unpack(header)
            if length > wire.MAX_PAYLOAD or len(payload := self._incoming.read(length)) < length:
                return
            if kind == wire.OPEN:
                if number in self.channels or (request := _request(payload)) is None:
                    return
                opened = self.channels[number] = Channel(self, number)
                yield opened, request
                continue
            channel = (self.channels.pop if kind == wire.CLOSE else self.channels.get)(number, None)
            if channel and not channel.deliver(kind, payload):
                return

    def write(self, number: int, kind: int, payload: bytes = b"") -> None:
        frame = wire.HEADER.pack(number, kind, len(payload)) + payload
        try:
            with self._writing:
                write_all(self._outgoing, frame)
        except OSError:
            pass  # the worker is gone; the reading thread sees that too, and ends the guest


def _request(payload: bytes) -> Json | None:
    try:
        request = decode(payload)
        return request if isinstance(request["op"], str) and isinstance(request["args"], dict) else None
    except (StopIteration, ValueError, RecursionError, SystemError, TypeError, KeyError):
        return None  # SystemError is the scanner's word for bad JSON, when `json` has not been imported
