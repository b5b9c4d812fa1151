"""An overlay of WireGuard peers. Its tunnel starts at the first use, and is then kept running."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta

import anyio
from anyio.abc import ByteStream

from roost.errors import RoostError, Unavailable
from roost.sandbox.http import BROKEN
from roost.schema.base import ErrorDetail, now
from roost.schema.destinations import Address, Destination, Range
from roost.schema.network import OverlayState, OverlayStatus
from roost.worker.egress.overlays import names
from roost.worker.egress.overlays.tunnel import Tunnel, locate, open_tunnel
from roost.worker.egress.overlays.wgquick import Interface
from roost.worker.egress.rules import Extent

logger = logging.getLogger(__name__)

_SESSION = timedelta(seconds=180)
"""WireGuard uses no handshake for longer."""
_HANDSHAKE_S = 7
"""Time for a second try."""
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 30
_RELOCATE_S = 30
_LOOKUP_S, _LOOKUP_ROUNDS = 2, 4


class WireGuard:
    takes_names = False

    def __init__(self, name: str, interface: Interface) -> None:
        domains = ["*"] if interface.name_servers and _is_everything(interface.routes) else interface.search
        self.extent = Extent(name, "wireguard", interface.routes, domains, interface.search)
        self._interface = interface
        self._wanted = anyio.Event()
        self._tried = anyio.Event()
        self._tunnel: Tunnel | None = None
        self._error: Unavailable | None = None
        self._started_at: float | None = None

    async def run(self) -> None:
        await self._wanted.wait()
        pause = _FIRST_PAUSE_S
        while True:
            self._started_at = anyio.current_time()
            try:
                async with open_tunnel(self._interface) as self._tunnel:
                    self._error = None
                    self._tried.set()
                    raise await self._watch(self._tunnel)
            except RoostError as error:
                self._error = self._down(error.message, error.hint)
            except OSError as error:
                self._error = self._down(str(error), "see the server's log")
            except Exception:  # a bug must cost one tunnel, not the server
                logger.exception("the overlay %s failed", self.extent.name)
                self._error = self._down("it failed", "see the server's log")
            logger.warning("%s", self._error)
            self._tunnel, self._wanted = None, anyio.Event()
            self._tried.set()
            if anyio.current_time() - self._started_at > _LONGEST_PAUSE_S:
                pause = _FIRST_PAUSE_S
            with anyio.move_on_after(pause):
                await self._wanted.wait()
            pause = min(2 * pause, _LONGEST_PAUSE_S)

    async def bring_up(self) -> None:
        if self._tunnel is None and self._tried.is_set():
            self._tried = anyio.Event()
        self._wanted.set()
        with anyio.move_on_after(_HANDSHAKE_S + 1):
            await self._tried.wait()
            while (await self.status()).state == "connecting":  # noqa: ASYNC110 - it announces no handshake
                await anyio.sleep(0.05)

    async def status(self) -> OverlayStatus:
        latest = max((await self._handshakes()).values(), default=None)
        state: OverlayState = "failed"
        error = self._error
        if self._started_at is None:
            state = "idle"
        elif _is_fresh(latest):
            state = "connected"
        elif not error and anyio.current_time() - self._started_at < _HANDSHAKE_S:
            state = "connecting"
        elif not error:
            error = self._down("no peer answers", "check the keys and the Endpoint, and that UDP gets there")
        return OverlayStatus(
            **dict(self.extent.described()),
            state=state,
            addresses=[str(each.ip) for each in self._interface.addresses],
            last_handshake_at=latest,
            error=ErrorDetail.of(error) if error else None,
        )

    async def resolve(self, name: str) -> list[Address]:
        if not self._interface.name_servers:
            return []
        if self.extent.domains and not self.extent.has_name(name):
            # It may well be a public one, which a dead peer should neither stop nor hold up for long.
            with suppress(Unavailable):
                return await self._look_up(name, 1)
            return []
        for whole in self.extent.spellings(name):
            if found := await self._look_up(whole, _LOOKUP_ROUNDS):
                return found
        return []

    async def connect(self, destination: Destination) -> ByteStream:
        assert destination.address
        return await (await self._running()).connect(destination.address, destination.port)

    async def _running(self) -> Tunnel:
        if self._started_at is None:
            self._wanted.set()
        await self._tried.wait()
        if self._tunnel is None:
            assert self._error
            raise Unavailable(self._error.message, hint=self._error.hint)
        return self._tunnel

    async def _look_up(self, name: str, rounds: int) -> list[Address]:
        versions = sorted({each.version for each in self._interface.addresses})
        for server in self._interface.name_servers * rounds:
            tunnel = await self._running()
            with suppress(*BROKEN), anyio.fail_after(_LOOKUP_S):
                async with await tunnel.connect_udp(server, 53) as line:
                    return await names.ask(line, name, versions)
        raise Unavailable(
            f"no name server of the overlay {self.extent.name} answers for {name}",
            hint="the sandbox's /network shows whether the overlay is connected",
        )

    async def _handshakes(self) -> dict[bytes, datetime]:
        with suppress(*BROKEN):
            return await self._tunnel.handshakes() if self._tunnel else {}
        return {}

    async def _watch(self, tunnel: Tunnel) -> Unavailable:
        """Why it has to be started again."""
        while True:
            with anyio.move_on_after(_RELOCATE_S):
                return await tunnel.ended()
            handshakes = await self._handshakes()
            for index, peer in enumerate(self._interface.peers):
                if peer.endpoint and not _is_fresh(handshakes.get(peer.public_key)):
                    with suppress(Unavailable):
                        if tunnel.endpoints[index] not in await locate(peer.endpoint):
                            return Unavailable(f"{peer.endpoint.host} has moved", hint="try again")

    def _down(self, cause: str, hint: str | None) -> Unavailable:
        return Unavailable(f"the overlay {self.extent.name} is down: {cause}", hint=hint)


def _is_everything(routes: list[Range]) -> bool:
    """Many files spell 0.0.0.0/0 as its two halves."""
    widest = [each for each in routes if each.prefixlen <= 1]
    return any(each.prefixlen == 0 or {*each.supernet().subnets()} <= {*widest} for each in widest)


def _is_fresh(handshake: datetime | None) -> bool:
    return handshake is not None and now() - handshake < _SESSION
