"""An overlay that another program keeps up, and offers as a SOCKS5 proxy."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import ByteStream

from roost.config import Socks5Overlay
from roost.errors import Unavailable
from roost.sandbox.http import BROKEN
from roost.schema.base import ErrorDetail
from roost.schema.destinations import Address, Destination
from roost.schema.network import OverlayStatus
from roost.worker.egress import socks
from roost.worker.egress.rules import Extent

_GREETING_S = 3


class Socks5:
    takes_names = True

    def __init__(self, name: str, settings: Socks5Overlay) -> None:
        self.extent = Extent(name, "socks5", settings.routes, settings.domains)
        self._proxy = Destination.parse(settings.proxy)
        password = settings.password.get_secret_value() if settings.password else ""
        self._login = (settings.username.encode(), password.encode()) if settings.username else None

    async def run(self) -> None:
        pass

    async def bring_up(self) -> None:
        pass

    async def status(self) -> OverlayStatus:
        try:
            async with self._greeted(f"the overlay {self.extent.name} is down") as stream:
                await anyio.aclose_forcefully(stream)
        except Unavailable as error:
            return OverlayStatus(**dict(self.extent.described()), state="failed", error=ErrorDetail.of(error))
        return OverlayStatus(**dict(self.extent.described()), state="connected")

    async def resolve(self, name: str) -> list[Address]:
        return []

    async def connect(self, destination: Destination) -> ByteStream:
        async with self._greeted(
            f"cannot reach {destination} through the overlay {self.extent.name}"
        ) as stream:
            await socks.ask(stream, destination)
            return stream

    @asynccontextmanager
    async def _greeted(self, failure: str) -> AsyncIterator[ByteStream]:
        """The stream stays open unless the block fails."""
        stream = None
        try:
            with anyio.fail_after(_GREETING_S):
                stream = await anyio.connect_tcp(self._proxy.host, self._proxy.port)
                await socks.greet(stream, self._login)
            yield stream
            stream = None
        except (*BROKEN, anyio.IncompleteRead, socks.Refused) as error:
            cause = str(error) if isinstance(error, socks.Refused) else "it does not answer"
            raise Unavailable(
                f"{failure}, at its SOCKS5 proxy {self._proxy}: {cause}",
                hint="the server's operator runs that proxy",
            ) from error
        finally:
            if stream:
                await anyio.aclose_forcefully(stream)
