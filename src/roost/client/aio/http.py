"""Requests, pages and event streams, with every failure as a RoostError."""

import logging
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypedDict, TypeVar, Unpack

import httpx2

from roost.client import wire
from roost.client.endpoint import SILENCE_S, Endpoint
from roost.client.portable import async_sleep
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
    content: bytes | AsyncIterable[bytes]
    timeout: httpx2.Timeout


class AsyncHttp:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.url = endpoint.url
        self._client = httpx2.AsyncClient(**endpoint.http_options())

    async def aclose(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def open(
        self, method: str, path: str, **options: Unpack[Options]
    ) -> AsyncIterator[httpx2.Response]:
        """A successful response, for `chunks` to read."""
        # The caller's block stays outside `http_errors`: an httpx error there is the caller's own.
        with wire.http_errors(self.url):
            response = await self._client.send(self._request(method, path, options), stream=True)
        async with aclosing(response):
            if not response.is_success:
                with wire.http_errors(self.url):
                    await response.aread()
                raise wire.error_in(response)
            yield response

    async def chunks(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        with wire.http_errors(self.url):
            async for chunk in response.aiter_bytes():
                yield chunk

    async def send(self, method: str, path: str, **options: Unpack[Options]) -> bytes:
        with wire.http_errors(self.url):
            response = await self._client.send(self._request(method, path, options))
        if not response.is_success:
            raise wire.error_in(response)
        return response.content

    async def call(self, answer: type[M], method: str, path: str, **options: Unpack[Options]) -> M:
        return wire.parse(answer, await self.send(method, path, **options))

    async def items(self, page: type[Page[M]], path: str, /, **params: object) -> AsyncIterator[M]:
        """Every item of a list, fetched a page at a time."""
        cursor = None
        while True:
            found = await self.call(page, "GET", path, params={**params, "cursor": cursor})
            for item in found.items:
                yield item
            if (cursor := found.next_cursor) is None:
                return

    @asynccontextmanager
    async def events(
        self, method: str, path: str, **options: Unpack[Options]
    ) -> AsyncIterator[AsyncIterator[httpx2.ServerSentEvent]]:
        options["headers"] = {**options.get("headers", {}), "Accept": "text/event-stream"}
        async with self.open(method, path, **options) as response, aclosing(self._events(response)) as events:
            response.request.extensions["timeout"]["read"] = SILENCE_S
            yield events

    async def follow(self, path: str, after: int) -> AsyncGenerator[str, None]:
        """The data of a log's events, without end. A stream that breaks resumes with no gap and no repeat."""
        position = str(after)
        lost_at = None
        connected = False
        prompt = httpx2.Timeout(SILENCE_S, connect=self._client.timeout.connect)  # a log needs no sandbox
        while True:
            try:
                headers = {"Last-Event-ID": position}
                async with self.events("GET", path, headers=headers, timeout=prompt) as events:
                    connected, lost_at = True, None
                    async for event in events:
                        position = event.id
                        yield event.data
            except Unavailable:
                if connected and lost_at is None:
                    logger.info("lost the server at %s; trying again for %d s", self.url, _RECONNECT_S)
                lost_at = lost_at or time.monotonic()
                if not connected or time.monotonic() - lost_at > _RECONNECT_S:
                    raise
            await async_sleep(_RETRY_S)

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

    async def _events(self, response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        with wire.http_errors(self.url):
            async for event in httpx2.EventSource(response, max_event_size=MAX_JSON_BYTES):
                if event.event == "error":
                    raise wire.stream_failure(event.data)
                yield event
