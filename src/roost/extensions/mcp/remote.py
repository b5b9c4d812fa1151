"""A server at a URL, over streamable HTTP."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client

from roost.extensions.handlers import trouble
from roost.extensions.mcp.lines import MAX_MESSAGE, OVERSIZED, Dropped, Streams, first_of
from roost.schema.network import Network
from roost.worker.egress.client import http_client
from roost.worker.egress.dialer import Dialer

_TIMEOUT = httpx2.Timeout(None, connect=30)


class RemoteLine:
    def __init__(
        self, dialer: Dialer, network: Callable[[], Network], url: str, headers: Mapping[str, str]
    ) -> None:
        self._dialer = dialer
        self._network = network
        self._url = url
        self._headers = httpx2.Headers([(name.encode(), value.encode()) for name, value in headers.items()])
        self._headers["Accept-Encoding"] = "identity"  # a compressed answer could unpack to any size
        self._status = httpx2.codes.OK.value
        self._fault: str | None = None
        self._faulted = anyio.Event()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        await anyio.to_thread.run_sync(lambda: self._dialer.tls)
        try:
            async with (
                http_client(self._dialer, self._network, timeout=_TIMEOUT) as http,
                anyio.create_task_group() as tasks,
            ):
                http.headers.update(self._headers)
                http.event_hooks["response"].append(self._watch)
                tasks.start_soon(self._drop_at_a_fault)
                async with streamable_http_client(
                    self._url, http_client=http, max_sse_event_size=None
                ) as streams:
                    yield streams
                tasks.cancel_scope.cancel()
        except* (httpx2.HTTPError, httpx2.InvalidURL) as errors:
            raise Dropped(self._fault or trouble(first_of(errors))) from None

    def engaged(self) -> AbstractContextManager[None]:
        return nullcontext()

    def explain(self) -> str | None:
        if self._status < httpx2.codes.MULTIPLE_CHOICES:
            return None
        unwelcome = self._status in (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN)
        return f"it answered with status {self._status}" + "; check its headers" * unwelcome

    async def stderr(self, size: int) -> str:
        return ""

    async def _watch(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code
        response.headers.pop("Content-Encoding", None)  # what was not asked for is not unpacked
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        is_events = response.headers.get("Content-Type", "").lower().startswith("text/event-stream")
        response.stream = _Bounded(response.stream, is_events and response.is_success, self._overflowed)

    def _overflowed(self) -> None:
        self._fault = OVERSIZED
        self._faulted.set()

    async def _drop_at_a_fault(self) -> None:
        """The SDK takes a failed read for a cut stream, and would ask for the same bytes again."""
        await self._faulted.wait()
        raise Dropped(self._fault)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(
        self, stream: httpx2.AsyncByteStream, is_events: bool, overflowed: Callable[[], None]
    ) -> None:
        self._stream = stream
        self._is_events = is_events
        self._overflowed = overflowed

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            ends_an_event = self._is_events and (b"\n\n" in chunk or b"\n\r\n" in chunk)
            if (size := len(chunk) + (0 if ends_an_event else size)) > MAX_MESSAGE:
                self._overflowed()
                await anyio.sleep_forever()
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
