"""From a place that a sandbox names to a connection. Names resolve once: what is judged is dialled."""

import socket
import ssl
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address

import anyio
from anyio.abc import ByteStream

from roost.backends.authorities import bundle
from roost.config import Config
from roost.errors import Forbidden, Unavailable
from roost.sandbox.http import BROKEN
from roost.schema.destinations import Address, Destination
from roost.schema.network import Network
from roost.worker.egress.rules import Attempt, Rules
from roost.worker.egress.upstream import Upstream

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


class Dialer:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._upstream = Upstream.of(config)

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """Trusts the machine's authorities and the operator's. The first use blocks for some milliseconds."""
        return ssl.create_default_context(cadata=bundle(self._config) or None)

    def rules(self, network: Network) -> Rules:
        return Rules(network, self._config.allowed_private)

    async def dial(self, attempt: Attempt, rules: Rules, *, plain_http: bool = False) -> Dialled:
        """Raises Forbidden or Unavailable."""
        destination = attempt.destination
        rules.check_name(attempt)
        try:
            with anyio.fail_after(_DIAL_S):
                addresses = await _resolve(destination)
                possible: Sequence[Address | None] = addresses or (None,)
                if self._upstream and self._upstream.serves(destination, possible):
                    for address in possible:
                        rules.check(attempt, address, is_own=bool(address and _is_own(address)))
                    stream, heard, tunnel = await self._upstream.open(destination, plain_http=plain_http)
                    return Dialled(stream, possible, self._upstream, heard, tunnel)
                return await _first_to_answer(_permitted(attempt, addresses, rules), destination.port)
        except BROKEN as error:
            raise Unavailable(
                f"cannot reach {destination}: {_cause(error)}", hint="no rule of the workspace forbids it"
            ) from error


async def _resolve(destination: Destination) -> list[Address]:
    if address := destination.address:
        return [address]
    if destination.host.rpartition(".")[2] == "localhost":  # RFC 6761: no name server has a say
        return [ip_address("127.0.0.1"), ip_address("::1")]
    try:
        found = await anyio.getaddrinfo(destination.host, destination.port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))[:_MAX_ADDRESSES]


def _permitted(attempt: Attempt, addresses: list[Address], rules: Rules) -> list[Address]:
    if not addresses:
        raise Unavailable(f"the name {attempt.destination.host} does not resolve", hint="check its spelling")
    permitted, refusals = [], []
    for address in addresses:
        try:
            rules.check(attempt, address, is_own=_is_own(address))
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


async def _first_to_answer(addresses: Iterable[Address], port: int) -> Dialled:
    """Each address gets a head start over the next, so that one which is silent costs little."""
    answered: list[Dialled] = []
    failures: list[OSError] = []

    async def dial(address: Address, failed: anyio.Event) -> None:
        try:
            stream = await anyio.connect_tcp(str(address), port)
        except OSError as error:
            failures.append(error)
            failed.set()
        else:
            answered.append(Dialled(stream, [address]))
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
        for spare in answered:
            await anyio.aclose_forcefully(spare.stream)


def _cause(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer within {_DIAL_S} s"
    while isinstance(error.__cause__, OSError):
        error = error.__cause__
    return getattr(error, "strerror", None) or str(error) or "the connection broke"
