"""Unwrapping an upload as it arrives. A body that is cut short raises, so that no part of a file is kept."""

import zlib
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator

import anyio.lowlevel
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from roost.errors import InvalidRequest

_PIECE = 2**18
_GZIP = 16 + zlib.MAX_WBITS


async def gunzipped(chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
    inflater = zlib.decompressobj(_GZIP)
    async for data in chunks:
        while data:
            if inflater.eof:  # another member follows
                inflater = zlib.decompressobj(_GZIP)
            try:
                piece = inflater.decompress(data, _PIECE)
            except zlib.error as error:
                raise InvalidRequest(f"the body is not gzip: {error}") from None
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            yield piece
            await anyio.lowlevel.checkpoint()  # a little input can be a lot of work
    if not inflater.eof:
        raise InvalidRequest("the body ends inside its gzip stream", hint="send it again")


class Form:
    """The parts of a multipart body, in turn. Iterating over it gives the content of the current one."""

    def __init__(self, chunks: AsyncIterator[bytes], boundary: bytes) -> None:
        self._chunks = chunks
        self._found: deque[dict[bytes, bytes] | bytes | None] = deque()
        """For each part: the options of its disposition, pieces of its content, and None."""
        self._header, self._value, self._disposition = bytearray(), bytearray(), b""
        self._ended = False
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                    "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                    "on_header_end": self._end_header,
                    "on_headers_finished": self._begin_content,
                    "on_part_data": lambda data, start, end: self._found.append(bytes(data[start:end])),
                    "on_part_end": lambda: self._found.append(None),
                    "on_end": self._end,
                },
            )
        except FormParserError as error:
            raise _malformed(error) from None

    async def next_file(self) -> str | None:
        """Move to the next part that is named `file`, and return its filename. None if there is no other."""
        while await self._fill():
            if isinstance(options := self._found.popleft(), dict) and options.get(b"name") == b"file":
                try:
                    return options.get(b"filename", b"").decode()
                except UnicodeDecodeError:
                    raise _malformed("a filename is not UTF-8") from None
        return None

    def __aiter__(self) -> "Form":
        return self

    async def __anext__(self) -> bytes:
        if await self._fill() and isinstance(piece := self._found.popleft(), bytes):
            return piece
        raise StopAsyncIteration

    async def _fill(self) -> bool:
        while not (self._found or self._ended):
            if (chunk := await anext(self._chunks, None)) is None:
                raise _malformed("it ends before its last boundary")
            try:
                self._parser.write(chunk)
            except FormParserError as error:
                raise _malformed(error) from None
        return bool(self._found)

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = bytes(self._value)
        self._header.clear()
        self._value.clear()

    def _begin_content(self) -> None:
        self._found.append(parse_options_header(self._disposition)[1])
        self._disposition = b""

    def _end(self) -> None:
        self._ended = True


def _malformed(why: object) -> InvalidRequest:
    return InvalidRequest(f"the multipart body is malformed: {why}")
