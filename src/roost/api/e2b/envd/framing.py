"""The frames of a Connect stream: a byte of flags, four of length, and the message."""

from collections.abc import Iterator
from struct import Struct

from roost.errors import InvalidRequest, TooLarge
from roost.schema.base import MAX_JSON_BYTES

_HEADER = Struct(">BI")
_LAST = 2


def frame(message: bytes, *, last: bool = False) -> bytes:
    return _HEADER.pack(_LAST if last else 0, len(message)) + message


class Deframer:
    """Finds a client's messages in its bytes, however they are cut."""

    def __init__(self, limit: int = MAX_JSON_BYTES) -> None:
        self._limit = limit
        self._pending = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._pending += data
        while len(self._pending) >= _HEADER.size:
            flags, length = _HEADER.unpack_from(self._pending)
            if flags:
                raise InvalidRequest(f"a frame has the flags {flags}", hint="send messages uncompressed")
            if length > self._limit:
                raise TooLarge(f"a message is over {self._limit} bytes", hint="send it in pieces")
            if len(self._pending) < (end := _HEADER.size + length):
                return
            message = bytes(self._pending[_HEADER.size : end])
            del self._pending[:end]
            yield message

    def finish(self) -> None:
        if self._pending:
            raise InvalidRequest("the request ends inside a frame")
