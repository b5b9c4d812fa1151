"""A server's connections to workers."""

import select
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import anyio
from anyio.abc import ByteStream, SocketAttribute
from anyio.streams.tls import TLSStream

from roost.backends.authorities import trusting
from roost.config import Config
from roost.errors import InvalidConfig
from roost.sandbox.http import BROKEN, Peer

_CONNECT_S = 3
_KEPT_S = 60
_KEPT = 32


class Unreachable(Exception):
    """Nothing has been sent."""


class Lines:
    def __init__(self, config: Config) -> None:
        self._idle: dict[str, deque[tuple[Peer, float]]] = {}
        self._tls = _trust(config)

    async def connect(self, url: str) -> ByteStream:
        place, stream = urlsplit(url), None
        if self._tls and place.scheme != "https":
            raise Unreachable("it does not speak TLS, and cluster_ca is set")
        try:
            with anyio.fail_after(_CONNECT_S):
                port = place.port or (443 if place.scheme == "https" else 80)
                stream = await anyio.connect_tcp(str(place.hostname), port)
                if place.scheme != "https":
                    return stream
                return await TLSStream.wrap(
                    stream, hostname=place.hostname, ssl_context=self._tls, standard_compatible=False
                )
        except BaseException as error:
            if stream:
                await anyio.aclose_forcefully(stream)
            if isinstance(error, BROKEN):
                raise Unreachable(str(error.__cause__ or error) or "it does not answer") from error
            raise

    @asynccontextmanager
    async def borrowed(self, url: str) -> AsyncIterator[Peer]:
        """It is kept for the next request if its exchange has come to an orderly end."""
        peer = await self._spare(url) or Peer(await self.connect(url), is_client=False)
        try:
            yield peer
        finally:
            if peer.go_again() and len(idle := self._idle.setdefault(url, deque())) < _KEPT:
                idle.append((peer, time.monotonic()))
            else:
                await anyio.aclose_forcefully(peer.stream)

    async def keep_tidy(self) -> None:
        """Those to a worker that has gone would otherwise stay for good."""
        try:
            while True:
                await anyio.sleep(_KEPT_S)
                await self._close(idle_since=time.monotonic() - _KEPT_S)
        finally:
            with anyio.CancelScope(shield=True):
                await self._close(idle_since=time.monotonic())

    async def _close(self, *, idle_since: float) -> None:
        for url, idle in list(self._idle.items()):
            while idle and idle[0][1] <= idle_since:
                await anyio.aclose_forcefully(idle.popleft()[0].stream)
            if not idle:
                self._idle.pop(url, None)

    async def _spare(self, url: str) -> Peer | None:
        while idle := self._idle.get(url):
            if _is_open((peer := idle.pop()[0]).stream):
                return peer
            await anyio.aclose_forcefully(peer.stream)
        return None


def _is_open(stream: ByteStream) -> bool:
    """An idle one has something to say only if the worker has hung up."""
    if (descriptor := stream.extra(SocketAttribute.raw_socket).fileno()) < 0:
        return False
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return not poll.poll(0)


def _trust(config: Config) -> ssl.SSLContext | None:
    if config.cluster_ca is None:
        return None
    try:
        context = trusting(cafile=config.cluster_ca)
    except OSError as error:
        raise InvalidConfig(
            f"cannot use cluster_ca {config.cluster_ca}: {error.strerror or error}",
            hint="name a PEM certificate",
        ) from error
    context.check_hostname = False  # workers' addresses come and go, and the authority signs for them alone
    return context
