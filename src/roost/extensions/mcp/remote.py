"""A server at a URL, over streamable HTTP."""

import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client

from roost.extensions.handlers import trouble
from roost.extensions.mcp.lines import MAX_MESSAGE, OVERSIZED, Dropped, Streams, first_of
from roost.extensions.mcp.messages import fit_to_parse
from roost.worker.egress.client import http_client
from roost.worker.egress.outlet import Outlet

_TIMEOUT = httpx2.Timeout(None, connect=30)
_EVENT_ENDS = (b"\n\n", b"\n\r\n", b"\r\r")
_NO_SUCH_SESSION = re.compile(rb"(?i)(valid|missing|unknown) session id|server not initialized")


class RemoteLine:
    def __init__(self, outlet: Outlet, url: str, headers: Mapping[str, str]) -> None:
        self._outlet = outlet
        self._url = url
        self._headers = httpx2.Headers([(name.encode(), value.encode()) for name, value in headers.items()])
        self._headers["Accept-Encoding"] = "identity"  # a compressed answer could unpack to any size
        self._status = httpx2.codes.OK.value
        self._fault: str | None = None
        self._faulted = anyio.Event()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        await anyio.to_thread.run_sync(lambda: self._outlet.dialer.tls)
        try:
            async with (
                http_client(self._outlet, timeout=_TIMEOUT) as http,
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
        response.stream = _Bounded(response.stream, is_events and response.is_success, self._drop)
        # The protocol has 404 for that. Servers that follow the TypeScript SDK's examples say it in words.
        refused = response.status_code == httpx2.codes.BAD_REQUEST
        in_a_session = "Mcp-Session-Id" in response.request.headers
        if refused and in_a_session and _NO_SUCH_SESSION.search((await response.aread())[:1000]):
            response.status_code = httpx2.codes.NOT_FOUND

    def _drop(self, fault: str) -> None:
        self._fault = fault
        self._faulted.set()

    async def _drop_at_a_fault(self) -> None:
        """The SDK takes a failed read for a cut stream, and would ask for the same bytes again."""
        await self._faulted.wait()
        raise Dropped(self._fault)


class _Bounded(httpx2.AsyncByteStream):
    """It gives whole messages, and only those that are fit to be parsed."""

    def __init__(self, stream: httpx2.AsyncByteStream, is_events: bool, drop: Callable[[str], None]) -> None:
        self._stream = stream
        self._is_events = is_events
        self._drop = drop

    async def __aiter__(self) -> AsyncIterator[bytes]:
        pending = bytearray()
        try:
            async for chunk in self._stream:
                pending += chunk
                if self._is_events and (end := _end_of_events(pending, len(chunk))):
                    yield fit_to_parse(bytes(pending[:end]))
                    del pending[:end]
                if len(pending) > MAX_MESSAGE:
                    raise Dropped(OVERSIZED)
            yield fit_to_parse(bytes(pending))
        except Dropped as fault:
            self._drop(str(fault))
            await anyio.sleep_forever()

    async def aclose(self) -> None:
        await self._stream.aclose()


def _end_of_events(data: bytearray, new: int) -> int:
    """Where the last whole event ends, if that is in the last `new` bytes. Else 0."""
    start = max(len(data) - new - 2, 0)
    return max((at + len(end) for end in _EVENT_ENDS if (at := data.rfind(end, start)) >= 0), default=0)
