"""HTTP from the server to a URL that a workspace chose, under the rules that its sandbox has."""

import ssl
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import anyio
import httpcore2
import httpx2
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from roost.errors import RoostError
from roost.sandbox.http import BROKEN
from roost.schema.destinations import Destination
from roost.worker.egress.outlet import Outlet
from roost.worker.egress.rules import Attempt


def http_client(outlet: Outlet, *, timeout: httpx2.Timeout | float | None = 600) -> httpx2.AsyncClient:
    """No connection is reused, so each request is judged by the rules of that moment.

    A refusal is an `httpx2.ConnectError`, in which `refusal` finds the reason.
    """
    transport = _Transport(outlet)
    return httpx2.AsyncClient(transport=transport, trust_env=False, follow_redirects=False, timeout=timeout)


def refusal(error: BaseException | None) -> RoostError | None:
    """The dialer's Forbidden or Unavailable behind `error`, however often that has been wrapped."""
    while error is not None and not isinstance(error, RoostError):
        error = error.__cause__ or error.__context__
    return error


class _Transport(httpx2.AsyncHTTPTransport):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(verify=outlet.dialer.tls, trust_env=False)
        # httpx2 has no parameter for its pool's network backend.
        self._pool = httpcore2.AsyncConnectionPool(
            ssl_context=outlet.dialer.tls,
            max_connections=None,
            max_keepalive_connections=0,
            network_backend=_Backend(outlet),
        )


class _Backend(httpcore2.AsyncNetworkBackend):
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,  # noqa: ASYNC109 - httpcore's interface
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        try:
            if not 0 < port < 2**16:
                raise ValueError(f"{port} is not a port")
            attempt = Attempt(Destination.of(host, port))
            with _within(timeout, httpcore2.ConnectTimeout, httpcore2.ConnectError):
                dialled = await self._outlet.dial(attempt)
        except ValueError as error:
            raise httpcore2.ConnectError(str(error)) from error
        return _Stream(dialled.stream, partial(self._outlet.check, attempt, dialled))


class _Stream(httpcore2.AsyncNetworkStream):
    def __init__(self, stream: ByteStream, check: Callable[[], Awaitable[None]]) -> None:
        self._stream = stream
        self._check = check

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:  # noqa: ASYNC109
        with _within(timeout, httpcore2.ReadTimeout, httpcore2.ReadError):
            try:
                heard = await self._stream.receive(max_bytes)
            except anyio.EndOfStream:
                return b""
            await self._check()
            return heard

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:  # noqa: ASYNC109
        if buffer:
            with _within(timeout, httpcore2.WriteTimeout, httpcore2.WriteError):
                await self._check()
                await self._stream.send(buffer)

    async def aclose(self) -> None:
        await anyio.aclose_forcefully(self._stream)

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,  # noqa: ASYNC109
    ) -> httpcore2.AsyncNetworkStream:
        try:
            with _within(timeout, httpcore2.ConnectTimeout, httpcore2.ConnectError):
                return _Stream(
                    await TLSStream.wrap(
                        self._stream,
                        hostname=server_hostname,
                        ssl_context=ssl_context,
                        server_side=False,
                        standard_compatible=False,
                    ),
                    self._check,
                )
        except BaseException:
            await self.aclose()
            raise


@contextmanager
def _within(seconds: float | None, late: type[Exception], broken: type[Exception]) -> Iterator[None]:
    try:
        with anyio.fail_after(seconds):
            yield
    except TimeoutError as error:
        raise late("timed out") from error
    except (*BROKEN, RoostError) as error:
        raise broken(str(error) or "the connection broke") from error
