"""From a place that a sandbox names to a connection. Names resolve once: what is judged is dialled."""

import socket
import ssl
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address
from typing import TypeVar

import anyio
from anyio.abc import ByteStream

from roost.backends.authorities import bundle, trusting
from roost.config import Config, Socks5Overlay
from roost.errors import Forbidden, Unavailable
from roost.sandbox.http import BROKEN
from roost.schema.destinations import Address, Destination, unmapped
from roost.schema.network import Connection, Network
from roost.worker.egress.overlays.base import Overlay
from roost.worker.egress.rules import Attempt, Rules
from roost.worker.egress.upstream import Upstream

Place = TypeVar("Place", bound=Address | None)

_DIAL_S = 30
_HEAD_START_S = 0.25
_MAX_ADDRESSES = 16


@dataclass(frozen=True)
class Dialled:
    stream: ByteStream
    addresses: Sequence[Address | None]
    """The one that was dialled. Through an upstream proxy, all that it may have chosen; None if unknown."""
    upstream: Upstream | None = None
    heard: bytes = b""
    """What the far end has already said."""
    tunnel: bool = True
    """False when `stream` ends at the upstream proxy, which expects a plain HTTP request."""
    overlay: str | None = None

    def check(self, attempt: Attempt, rules: Rules) -> None:
        """Raise Forbidden unless `rules` would let it be made as it was."""
        for address in self.addresses:
            rules.check(attempt, address, overlay=self.overlay)

    def noted_in(self, facts: Connection) -> Connection:
        address = None if self.upstream else self.addresses[0]
        return facts.model_copy(update={"address": address and str(address), "overlay": self.overlay})


class Dialer:
    def __init__(self, config: Config, overlays: Mapping[str, Overlay]) -> None:
        self.overlays = overlays
        self._config = config
        self._upstream = Upstream.of(config)

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """Trusts the machine's authorities and the operator's. The first use blocks for some milliseconds."""
        return trusting(cadata=bundle(self._config) or None)

    def rules(self, network: Network) -> Rules:
        overlay = self.overlays.get(network.overlay or "")
        return Rules(network, self._config.allowed_private, overlay.extent if overlay else None)

    async def dial(self, attempt: Attempt, rules: Rules, *, plain_http: bool = False) -> Dialled:
        """Raises Forbidden or Unavailable."""
        destination = attempt.destination
        rules.check_name(attempt)
        overlay, way = self.overlays.get(rules.network.overlay or ""), ""
        try:
            with anyio.fail_after(_DIAL_S):
                addresses = await _resolve(destination, overlay, rules)
                if overlay and (inside := _belonging(overlay, destination, addresses)):
                    way = f" through the overlay {overlay.extent.name}"
                    return await _through(overlay, attempt, inside, rules)
                await self._keep_from_proxies(destination, addresses, rules)
                possible: Sequence[Address | None] = addresses or (None,)
                if self._upstream and self._upstream.serves(destination, possible):
                    for address in possible:
                        rules.check(attempt, address, is_own=bool(address and _is_own(address)))
                    stream, heard, tunnel = await self._upstream.open(destination, plain_http=plain_http)
                    return Dialled(stream, possible, self._upstream, heard, tunnel)
                if not addresses:
                    raise Unavailable(
                        f"the name {destination.host} does not resolve", hint="check its spelling"
                    )
                permitted = _permitted(
                    addresses, lambda each: rules.check(attempt, each, is_own=_is_own(each))
                )
                stream, address = await _first_to_answer(
                    permitted, lambda each: anyio.connect_tcp(str(each), destination.port)
                )
                return Dialled(stream, [address])
        except BROKEN as error:
            raise Unavailable(
                f"cannot reach {destination}{way}: {_cause(error)}",
                hint="no rule of the workspace forbids it",
            ) from error

    async def _keep_from_proxies(
        self, destination: Destination, addresses: list[Address], rules: Rules
    ) -> None:
        """Whoever can talk to an overlay's SOCKS5 proxy is in that overlay, under no rules."""
        for name, settings in self._config.overlays.items():
            if not isinstance(settings, Socks5Overlay):
                continue
            if (proxy := Destination.parse(settings.proxy)).port == destination.port and (
                proxy.host == destination.host
                or _machines(addresses) & _machines(await _resolve(proxy, None, rules))
            ):
                raise Forbidden(
                    f"{destination} was refused: it is the proxy of the overlay {name}",
                    hint="a workspace joins that with its setting network.overlay",
                )


def _machines(addresses: Iterable[Address]) -> set[Address | None]:
    """None is this one, where a proxy may listen on every address."""
    return {
        None if each.is_loopback or each.is_unspecified or _is_own(each) else each
        for each in map(unmapped, addresses)
    }


async def _resolve(destination: Destination, overlay: Overlay | None, rules: Rules) -> list[Address]:
    if address := destination.address:
        return [address]
    if destination.host.rpartition(".")[2] == "localhost":  # RFC 6761: no name server has a say
        return [ip_address("127.0.0.1"), ip_address("::1")]
    if overlay and overlay.extent.has_name(destination.host):
        rules.check_connected(destination)
        return (await overlay.resolve(destination.host))[:_MAX_ADDRESSES]
    if overlay and rules.network.overlay_connected and (known := await overlay.resolve(destination.host)):
        return known[:_MAX_ADDRESSES]
    try:
        found = await anyio.getaddrinfo(destination.host, destination.port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))[:_MAX_ADDRESSES]


def _belonging(overlay: Overlay, destination: Destination, addresses: list[Address]) -> list[Address | None]:
    """If any of a name's addresses is the overlay's, the others are no way around it."""
    if not addresses and overlay.extent.has_name(destination.host):
        return [None]
    return [each for each in addresses if overlay.extent.has_address(each)]


async def _through(overlay: Overlay, attempt: Attempt, inside: list[Address | None], rules: Rules) -> Dialled:
    name, destination = overlay.extent.name, attempt.destination
    if inside == [None] and not overlay.takes_names:
        raise Unavailable(
            f"the name {destination.host} does not resolve in the overlay {name}", hint="check its spelling"
        )
    stream, address = await _first_to_answer(
        _permitted(inside, lambda each: rules.check(attempt, each, overlay=name)),
        lambda each: overlay.connect(Destination.of(str(each), destination.port) if each else destination),
    )
    return Dialled(stream, [address], overlay=name)


def _permitted(addresses: Iterable[Place], check: Callable[[Place], None]) -> list[Place]:
    permitted, refusals = [], []
    for address in addresses:
        try:
            check(address)
        except Forbidden as refusal:
            refusals.append(refusal)
        else:
            permitted.append(address)
    if not permitted:
        raise refusals[0]
    return permitted


def _is_own(address: Address) -> bool:
    """A public address of this machine leads behind its firewall. Asking for the route sends nothing."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((str(address), 9))
        return ip_address(probe.getsockname()[0]) == address
    return False


async def _first_to_answer(
    addresses: Iterable[Place], connect: Callable[[Place], Awaitable[ByteStream]]
) -> tuple[ByteStream, Place]:
    """Each address gets a head start over the next, so that one which is silent costs little."""
    answered: list[tuple[ByteStream, Place]] = []
    failures: list[Exception] = []

    async def dial(address: Place, failed: anyio.Event) -> None:
        try:
            stream = await connect(address)
        except (*BROKEN, Unavailable) as error:
            failures.append(error)
            failed.set()
        else:
            answered.append((stream, address))
            attempts.cancel_scope.cancel()

    try:
        async with anyio.create_task_group() as attempts:
            for address in addresses:
                attempts.start_soon(dial, address, failed := anyio.Event())
                with anyio.move_on_after(_HEAD_START_S):
                    await failed.wait()
        if not answered:
            raise failures[0]
        return answered.pop(0)
    finally:
        for spare, _ in answered:
            await anyio.aclose_forcefully(spare)


def _cause(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer within {_DIAL_S} s"
    while isinstance(error.__cause__, OSError):
        error = error.__cause__
    return getattr(error, "strerror", None) or str(error) or "the connection broke"
