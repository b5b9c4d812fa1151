# Generated from ../aio/http.py by scripts/unasync. Do not edit.
"""Requests, pages and event streams, with every failure as a RoostError."""

import logging
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypedDict, TypeVar, Unpack

import httpx2

from roost.client import wire
from roost.client.endpoint import SILENCE_S, Endpoint
from roost.client.portable import sync_sleep
from roost.errors import InvalidRequest, Unavailable
from roost.schema.base import MAX_JSON_BYTES, Model, Page

M = TypeVar("M", bound=Model)

logger = logging.getLogger(__name__)

_RECONNECT_S = 60
_RETRY_S = 0.25


class Options(TypedDict, total=False):
    """The parts of a request. A parameter or header that is None is left out."""

    params: Mapping[str, Any]
    headers: Mapping[str, str | None]
    json: Mapping[str, object]
    content: bytes | Iterable[bytes]
    timeout: httpx2.Timeout


class Http:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.url = endpoint.url
        self._client = httpx2.Client(**endpoint.http_options())

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def open(self, method: str, path: str, **options: Unpack[Options]) -> Iterator[httpx2.Response]:
        """A successful response, for `chunks` to read."""
        # The caller's block stays outside `http_errors`: an httpx error there is the caller's own.
        with wire.http_errors(self.url):
            response = self._client.send(self._request(method, path, options), stream=True)
        with closing(response):
            if not response.is_success:
                with wire.http_errors(self.url):
                    response.read()
                raise wire.error_in(response)
            yield response

    def chunks(self, response: httpx2.Response) -> Iterator[bytes]:
        with wire.http_errors(self.url):
            yield from response.iter_bytes()

    def send(self, method: str, path: str, **options: Unpack[Options]) -> bytes:
        with wire.http_errors(self.url):
            response = self._client.send(self._request(method, path, options))
        if not response.is_success:
            raise wire.error_in(response)
        return response.content

    def call(self, answer: type[M], method: str, path: str, **options: Unpack[Options]) -> M:
        return wire.parse(answer, self.send(method, path, **options))

    def items(self, page: type[Page[M]], path: str, /, **params: object) -> Iterator[M]:
        """Every item of a list, fetched a page at a time."""
        cursor = None
        while True:
            found = self.call(page, "GET", path, params={**params, "cursor": cursor})
            yield from found.items
            if (cursor := found.next_cursor) is None:
                return

    @contextmanager
    def events(
        self, method: str, path: str, **options: Unpack[Options]
    ) -> Iterator[Iterator[httpx2.ServerSentEvent]]:
        options["headers"] = {**options.get("headers", {}), "Accept": "text/event-stream"}
        with self.open(method, path, **options) as response, closing(self._events(response)) as events:
            response.request.extensions["timeout"]["read"] = SILENCE_S
            yield events

    def follow(self, path: str, after: int) -> Generator[str, None]:
        """The data of a log's events, without end. A stream that breaks resumes with no gap and no repeat."""
        position = str(after)
        lost_at = None
        connected = False
        prompt = httpx2.Timeout(SILENCE_S, connect=self._client.timeout.connect)  # a log needs no sandbox
        while True:
            try:
                headers = {"Last-Event-ID": position}
                with self.events("GET", path, headers=headers, timeout=prompt) as events:
                    connected, lost_at = True, None
                    for event in events:
                        position = event.id
                        yield event.data
            except Unavailable:
                if connected and lost_at is None:
                    logger.info("lost the server at %s; trying again for %d s", self.url, _RECONNECT_S)
                lost_at = lost_at or time.monotonic()
                if not connected or time.monotonic() - lost_at > _RECONNECT_S:
                    raise
            sync_sleep(_RETRY_S)

    def _request(self, method: str, path: str, options: Options) -> httpx2.Request:
        headers = wire.given(**options.get("headers", {}))
        if bad := next(
            (text for text in headers.values() if not (text.isascii() and text.isprintable())), None
        ):
            raise InvalidRequest(f"{bad[:80]!r} cannot be sent as a header", hint="use printable ASCII")
        content = options.get("content")
        if "json" in options:
            headers.setdefault("Content-Type", "application/json")
            content = wire.json_body(options["json"])
        try:
            return self._client.build_request(
                method,
                path,
                params=wire.given(**options.get("params", {})),
                headers=headers,
                content=content,
                timeout=options.get("timeout", self._client.timeout),
            )
        except (UnicodeError, httpx2.InvalidURL) as error:
            raise InvalidRequest(
                f"a name or path cannot be sent: {error}", hint="it must be UTF-8, and of ordinary length"
            ) from error

    def _events(self, response: httpx2.Response) -> Generator[httpx2.ServerSentEvent, None]:
        with wire.http_errors(self.url):
            for event in httpx2.EventSource(response, max_event_size=MAX_JSON_BYTES):
                if event.event == "error":
                    raise wire.stream_failure(event.data)
                yield event
