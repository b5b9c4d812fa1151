"""Whether a sandbox may reach a place. Nothing here touches the network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv6Address, ip_network
from itertools import product

from roost.errors import Forbidden
from roost.schema.destinations import Address, Destination, Pattern, Range, pattern, unmapped
from roost.schema.network import Network, OverlayInfo, OverlayProvider

_NOT_PUBLIC = {
    ip_network(block): kind
    for kind, blocks in {
        "a loopback": "127.0.0.0/8 0.0.0.0/8 ::/127",
        "a cloud's own": "168.63.129.16/32 100.100.100.200/32 fd00:ec2::/32",
        "a private": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7",
        "a link-local": "169.254.0.0/16 fe80::/10",
        "a reserved": "192.0.0.0/24 198.18.0.0/15 224.0.0.0/3 2001::/32",
    }.items()
    for block in blocks.split()
}
_GLOBAL_V6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_LOCAL_NAMES = ("localhost", "local", "internal", "localdomain", "lan", "arpa")
# These are the machine's own, wherever a proxy would take them.
_NEVER_OVERLAID = ("a loopback", "a link-local", "a cloud's own")
_OPERATORS = "only the server's operator can open it, with the setting allowed_private"


@dataclass(frozen=True)
class Attempt:
    destination: Destination
    forwarded: bool = False
    """A `forward` names it, which stands for an entry under `allow`."""


@dataclass(frozen=True)
class Extent:
    """The places that belong to an overlay."""

    name: str
    provider: OverlayProvider
    routes: Sequence[Range]
    domains: Sequence[str]
    search: Sequence[str] = ()
    """The domains in which a name without a dot is looked for."""

    def has_address(self, address: Address) -> bool:
        address = unmapped(address)
        return any(address in route for route in self.routes) and _kind(address) not in _NEVER_OVERLAID

    def has_name(self, name: str) -> bool:
        whole = self.spellings(name)[0]
        return any(each == "*" or f".{whole}".endswith(f".{each}") for each in self.domains)

    def spellings(self, name: str) -> list[str]:
        """What `name` may stand for, in the order of asking."""
        is_short = "." not in name and ":" not in name and name != "localhost"
        return [*(f"{name}.{each}" for each in self.search if is_short), name]

    def described(self) -> OverlayInfo:
        routes = [str(each) for each in self.routes]
        return OverlayInfo(name=self.name, provider=self.provider, routes=routes, domains=[*self.domains])


@dataclass(frozen=True)
class Rules:
    network: Network
    allowed_private: Sequence[str]
    """The operator's exceptions."""
    extent: Extent | None = None
    """That of the overlay which `network` names."""

    def check_name(self, attempt: Attempt) -> None:
        """Refuse what no address could save. A lookup is a message to the outside too, so this is first."""
        could_fit = any(
            each.is_range and each.port in (None, attempt.destination.port)
            for each in map(pattern, self.network.allow)
        )
        self._check_settings(attempt, None, benefit_of_doubt=could_fit)

    def check(
        self, attempt: Attempt, address: Address | None, *, is_own: bool = False, overlay: str | None = None
    ) -> None:
        """Raise Forbidden unless `address` may be dialled, through `overlay` if one is given.

        It is None for a name that only a proxy knows.
        """
        destination = attempt.destination
        address = address and unmapped(address)
        self._check_settings(attempt, address)
        if overlay != self._overlay_for(destination, address):
            raise Forbidden(f"{destination} was refused: network.overlay has changed", hint="connect again")
        if overlay:
            self.check_connected(destination)
            if address is None:
                self._check_unseen(destination)
            return
        if address and (name := self._overlay_for(destination, _carried(address))):
            raise Forbidden(
                f"{destination} was refused: it leads around the overlay {name}",
                hint=f"use the address {_carried(address)}",
            )
        if _first(self.allowed_private, destination, address):
            return
        if address is None:
            if "." not in destination.host or destination.host.rpartition(".")[2] in _LOCAL_NAMES:
                raise Forbidden(f"{destination} was refused: it is a local name", hint=_OPERATORS)
        elif kind := _kind(address) or (is_own and "the server's own"):
            subject = "it" if destination.address else str(address)
            raise Forbidden(f"{destination} was refused: {subject} is {kind} address", hint=_OPERATORS)

    def check_connected(self, destination: Destination) -> None:
        if not self.network.overlay_connected:
            raise Forbidden(
                f"{destination} was refused: this workspace is disconnected from the overlay "
                f"{self.network.overlay}",
                hint="the admin can connect it again",
            )

    def _overlay_for(self, destination: Destination, address: Address | None) -> str | None:
        if not (extent := self.extent):
            return None
        belongs = extent.has_address(address) if address else extent.has_name(destination.host)
        return extent.name if belongs else None

    def _check_unseen(self, destination: Destination) -> None:
        """A name whose address only the overlay learns must not get around a range under `deny`."""
        assert self.extent
        for rule in map(pattern, self.network.deny):
            if isinstance(rule.hosts, str) or rule.port not in (None, destination.port):
                continue
            if not self.extent.routes or any(map(rule.hosts.overlaps, self.extent.routes)):
                raise Forbidden(
                    f"{destination} was refused: network.deny lists {rule.text}, and only the overlay "
                    f"{self.extent.name} knows this name's address",
                    hint="use its address",
                )

    def _check_settings(
        self, attempt: Attempt, address: Address | None, *, benefit_of_doubt: bool = False
    ) -> None:
        network, destination = self.network, attempt.destination
        if network.mode == "none":
            raise Forbidden(
                f"{destination} was refused: this workspace has no network", hint="its network.mode is none"
            )
        if network.overlay and not self.extent:  # so nobody knows what must stay off the machine's network
            raise Forbidden(
                f"{destination} was refused: the server has no overlay {network.overlay}",
                hint="change the workspace's network.overlay",
            )
        names = self.extent.spellings(destination.host) if self.extent else [destination.host]
        for name, form in product(names, (address, address and _carried(address))):
            if rule := _first(network.deny, replace(destination, host=name), form):
                raise Forbidden(
                    f"{destination} was refused: network.deny lists {rule.text}",
                    hint="only a change of the workspace's settings lifts that",
                )
        if network.mode == "public" or attempt.forwarded or benefit_of_doubt:
            return
        if not _first(network.allow, destination, address):
            listed = ", ".join(network.allow[:10]) + ", ..." * (len(network.allow) > 10)
            raise Forbidden(
                f"{destination} was refused: it is not under this workspace's network.allow",
                hint=f"that lists {listed or 'nothing'}",
            )


def _first(patterns: Iterable[str], destination: Destination, address: Address | None) -> Pattern | None:
    return next((each for each in map(pattern, patterns) if each.covers(destination, address)), None)


def _carried(address: Address) -> Address:
    """The IPv4 address that a gateway would turn `address` into; else `address`."""
    if isinstance(address, IPv6Address):
        return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour or address
    return address


def _kind(address: Address) -> str | None:
    """What keeps `address` from being public."""
    address = _carried(address)
    listed = next((kind for block, kind in _NOT_PUBLIC.items() if address in block), None)
    return listed or ("a reserved" if address.version == 6 and address not in _GLOBAL_V6 else None)
