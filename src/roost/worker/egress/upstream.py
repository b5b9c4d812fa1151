"""The operator's own proxy, through which the worker dials."""

import base64
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

import anyio
import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from roost.backends.authorities import bundle, trusting
from roost.config import Config
from roost.errors import Unavailable
from roost.sandbox.http import BROKEN, Headers, Peer
from roost.schema.destinations import Address, Destination, Pattern, pattern
from roost.worker.egress import socks

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_SEE = "the server's operator sets it with upstream_proxy or HTTPS_PROXY"


@dataclass(frozen=True)
class Upstream:
    url: SplitResult = field(repr=False)
    exempt: list[Pattern]
    context: ssl.SSLContext | None

    @classmethod
    def of(cls, config: Config) -> Self | None:
        if config.upstream_proxy is None:
            return None
        url = urlsplit(config.upstream_proxy.get_secret_value())
        context = trusting(cadata=bundle(config)) if url.scheme == "https" else None
        return cls(url, _exemptions(config.upstream_no_proxy), context)

    @cached_property
    def headers(self) -> Headers:
        if not self._login:
            return []
        return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(self._login)))]

    def serves(self, destination: Destination, addresses: Sequence[Address | None]) -> bool:
        return not any(each.covers(destination, place) for each in self.exempt for place in addresses)

    async def open(self, destination: Destination, *, plain_http: bool) -> tuple[ByteStream, bytes, bool]:
        """A stream, what has been heard on it, and whether it is a tunnel to `destination`."""
        host, stream = self.url.hostname or "", None
        try:
            stream = await self._connect(host)
            if self.url.scheme.startswith("socks"):
                await socks.greet(stream, self._login)
                await socks.ask(stream, destination)
                opened = stream, b"", True
            elif plain_http:  # many proxies allow no tunnel to port 80
                opened = stream, b"", False
            else:
                opened = stream, await self._tunnel(stream, destination), True
            stream = None
            return opened
        except (*BROKEN, anyio.IncompleteRead, socks.Refused) as error:
            cause = str(error.__cause__ or error) or "the connection broke"
            raise Unavailable(
                f"cannot reach {destination} through the upstream proxy {host}: {cause}", hint=_SEE
            ) from error
        finally:
            if stream:
                await anyio.aclose_forcefully(stream)

    @property
    def _login(self) -> tuple[bytes, bytes] | None:
        if self.url.username is None:
            return None
        return unquote(self.url.username).encode(), unquote(self.url.password or "").encode()

    async def _connect(self, host: str) -> ByteStream:
        port = self.url.port or _PORTS[self.url.scheme]
        if self.context is None:
            return await anyio.connect_tcp(host, port)
        secure: TLSStream = await anyio.connect_tcp(
            host, port, ssl_context=self.context, tls_standard_compatible=False
        )
        return secure

    async def _tunnel(self, stream: ByteStream, destination: Destination) -> bytes:
        proxy, place = Peer(stream, is_client=False), str(destination).encode()
        request = h11.Request(method="CONNECT", target=place, headers=[(b"Host", place), *self.headers])
        await proxy.send(request, h11.EndOfMessage())
        response = await proxy.final_response()
        if not 200 <= response.status_code < 300:
            raise ConnectionError(
                f"it answered {response.status_code} {response.reason.decode('latin-1')[:100]}"
            )
        return proxy.surplus


def _exemptions(no_proxy: str) -> list[Pattern]:
    """In NO_PROXY a name covers its subdomains. Other programs skip what they cannot read, and so do we."""
    patterns = []
    for entry in re.split(r"[,\s]+", no_proxy):
        name = entry.removeprefix("*.").removeprefix(".")
        for form in (name, f"*.{name}"):
            with suppress(ValueError):
                patterns.append(pattern(form))
    return patterns
