"""Bounding a request's line and headers. Uvicorn would keep any amount, for any time, from anyone."""

import asyncio
from itertools import chain
from typing import NoReturn

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from roost.errors import InvalidRequest, RoostError, TooLarge
from roost.schema.base import ErrorDetail, ErrorResponse

MAX_URL = 65_535  # httptools parses no longer one
MAX_HEADER_BYTES = 2**20  # a runtime's settings travel in a header
MAX_HEADERS = 200
HEAD_S = 60.0

_HINT = "send bulk in the body"
_NOT_HTTP = InvalidRequest("the request is not valid HTTP", hint="this port speaks HTTP/1.1")
_TOO_MUCH = TooLarge(
    f"the request has over {MAX_HEADERS} headers, or over {MAX_HEADER_BYTES // 2**20} MiB of them", hint=_HINT
)


class BoundedHeads(HttpToolsProtocol):
    _refusal: tuple[int, RoostError] = 400, _NOT_HTTP
    _unparsed = 0
    """The bytes that have come since the last that belonged to a body, or ended a head."""
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._deadline = self.loop.call_later(HEAD_S, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._lift_deadline()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if not self._unparsed or self.transport.is_closing():
            return
        # The parser holds a header back until it is whole, so the callbacks may never see it.
        if self._unparsed > 2 * MAX_HEADER_BYTES:
            self._refusal = 431, _TOO_MUCH
            self.send_400_response("")
        elif self._deadline is None and (self.cycle is None or self.cycle.response_complete):
            self._deadline = self.loop.call_later(HEAD_S, self.transport.close)

    def on_url(self, url: bytes) -> None:
        self.url += url
        if len(self.url) > MAX_URL:
            self._refuse(414, TooLarge(f"the request's URL is over {MAX_URL:,} bytes", hint=_HINT))

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= MAX_HEADERS:
            self._refuse(431, _TOO_MUCH)
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if sum(map(len, chain.from_iterable(self.headers))) > MAX_HEADER_BYTES:
            self._refuse(431, _TOO_MUCH)
        self._unparsed = 0
        self._lift_deadline()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        self._lift_deadline()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._unparsed = 0
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        """Uvicorn calls it for whatever the parser or its callbacks raise."""
        status, error = self._refusal
        body = ErrorResponse(error=ErrorDetail.of(error)).model_dump_json().encode()
        head = f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
        self.transport.write(STATUS_LINE[status] + head.encode() + body)
        self.transport.close()

    def _refuse(self, status: int, error: TooLarge) -> NoReturn:
        self._refusal = status, error
        raise ValueError(error.message)

    def _lift_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
