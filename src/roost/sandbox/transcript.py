"""From a process's bytes to text, without splitting a character or hiding a cut."""

from collections.abc import Iterator

from pydantic import Field

from roost.guest import wire
from roost.guest.output import KEPT
from roost.schema.base import Model
from roost.schema.commands import Omitted, Output, StreamName, output_of

WHOLE = 2 * KEPT
"""The most bytes of one stream that a guest remembers."""


class StreamState(Model):
    size: int = Field(ge=0)
    log: str | None = Field(max_length=4096)
    logged: int


def piece(frame: bytes) -> tuple[int, int, bytes] | None:
    """The stream, offset and bytes in a DATA frame; None if it is malformed."""
    if len(frame) <= wire.PIECE.size or frame[0] >= len(wire.STREAMS):
        return None
    stream, offset = wire.PIECE.unpack_from(frame)
    return stream, offset, frame[wire.PIECE.size :]


class Excerpt:
    """A stream from some offset on: a head, and after any gap a tail."""

    def __init__(self, start: int) -> None:
        self._start = self._end = start
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, offset: int, data: bytes) -> bool:
        """Take the next piece. False if it is none that a guest would send."""
        if offset < self._end or len(self._head) + len(self._tail) + len(data) > WHOLE:
            return False
        (self._tail if self._tail or offset > self._end else self._head).extend(data)
        self._end = offset + len(data)
        return True

    def render(self, state: StreamState, *, limit: int, final: bool) -> tuple[str, bool, int]:
        """At most `limit` bytes as text, whether any were left out, and the offset to go on from."""
        head, tail, end = self._head, self._tail, self._end
        if not final and (unfinished := _unfinished(tail or head)):
            del (tail or head)[-unfinished:]
            end -= unfinished
        if not tail and len(head) <= limit:
            return head.decode(errors="replace"), False, end
        first, last = head[: limit // 2], _from_a_character((tail or head)[-(limit // 2) :])
        del first[len(first) - _unfinished(first) :]
        omitted = end - self._start - len(first) - len(last)
        cut = f"\n[... {omitted:,} bytes omitted{_where(state)} ...]\n"
        return first.decode(errors="replace") + cut + last.decode(errors="replace"), True, end


class Feed:
    """A stream as it comes, as events."""

    def __init__(self, stream: StreamName, start: int) -> None:
        self._stream = stream
        self._end = start
        self._held = b""

    def add(self, offset: int, data: bytes) -> Iterator[Output | Omitted]:
        if offset > self._end:
            yield from self.finish()
            whole = _from_a_character(data)
            yield Omitted(stream=self._stream, size=offset - self._end + len(data) - len(whole))
            offset, data = offset + len(data) - len(whole), whole
        self._end = offset + len(data)
        data = self._held + data
        ready = len(data) - _unfinished(data)
        self._held = data[ready:]
        if ready:
            yield output_of(self._stream, data[:ready], self._end - len(self._held))

    def finish(self) -> Iterator[Output]:
        if self._held:
            yield output_of(self._stream, self._held, self._end)
            self._held = b""


def _where(state: StreamState) -> str:
    if state.log is None:
        return ""
    if state.logged >= state.size:
        return f"; all of it is in {state.log}"
    return f"; the first {state.logged:,} bytes are in {state.log}"


def _unfinished(data: bytes | bytearray) -> int:
    """How many bytes at the end begin a UTF-8 character that is not complete."""
    for count, byte in enumerate(reversed(data[-3:]), 1):
        if byte < 0x80:
            break
        if byte >= 0xC0:
            return count if count < (2 if byte < 0xE0 else 3 if byte < 0xF0 else 4) else 0
    return 0


def _from_a_character(data: bytes | bytearray) -> bytes:
    skipped = next((index for index, byte in enumerate(data[:4]) if byte & 0xC0 != 0x80), 0)
    return bytes(data[skipped:])
