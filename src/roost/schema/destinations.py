"""Places on a network, and patterns for them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated, Self

from pydantic import AfterValidator, Field

Address = IPv4Address | IPv6Address
Range = IPv4Network | IPv6Network

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_WITH_PORT = re.compile(r"(?:\[(?P<v6>[^]]*)\]|(?P<other>[^:]*))(?::(?P<port>[0-9]{1,5}))?")


@dataclass(frozen=True)
class Destination:
    host: str
    """A name in lower-case ASCII, or an address in its shortest form."""
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> Self:
        """Read `host:port`. Raises ValueError."""
        host, port = _split(text)
        if (port := port or default_port) is None:
            raise ValueError(f"{text[:80]!r} is not HOST:PORT")
        return cls.of(host, port)

    @classmethod
    def of(cls, host: str, port: int) -> Self:
        return cls(str(address) if (address := _address(host)) else _name(host), port)

    @property
    def address(self) -> Address | None:
        """The host, if it is no name."""
        return _address(self.host)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Pattern:
    text: str
    hosts: str | Range
    port: int | None

    @property
    def is_range(self) -> bool:
        return not isinstance(self.hosts, str)

    def covers(self, destination: Destination, address: Address | None) -> bool:
        """A name is compared with the name that was asked for, a range with the `address` that it has."""
        if self.port not in (None, destination.port):
            return False
        if not isinstance(self.hosts, str):
            return address is not None and address in self.hosts
        if self.hosts.startswith("*"):
            return destination.host.endswith(self.hosts[1:])
        return destination.host == self.hosts


@lru_cache(4096)
def pattern(text: str) -> Pattern:
    """Read `name`, `*.name`, `*`, an address or a CIDR range, each with an optional `:port`."""
    if "://" in text:
        raise ValueError(f"{text[:80]!r} is a URL; give only its host, such as example.com")
    hosts, port = _split(text.strip())
    if "/" in hosts or _address(hosts):
        try:
            return Pattern(text, ip_network(_address(hosts) or hosts, strict=False), port)
        except ValueError:
            raise ValueError(
                f"{text[:80]!r} is not a range like 10.0.0.0/8, and paths are not judged"
            ) from None
    if hosts == "*":
        return Pattern(text, hosts, port)
    name = _name(hosts.removeprefix("*."))
    if name.rpartition(".")[2].isdigit():
        raise ValueError(f"{text[:80]!r} is neither a name nor an address")
    return Pattern(text, f"*.{name}" if hosts.startswith("*.") else name, port)


def unmapped(address: Address) -> Address:
    """`::ffff:a.b.c.d` is just a way to write a.b.c.d."""
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _split(text: str) -> tuple[str, int | None]:
    if not (found := _WITH_PORT.fullmatch(text)):
        return text, None  # IPv6 without brackets
    port = None if found["port"] is None else int(found["port"])
    if port is not None and not 0 < port < 2**16:
        raise ValueError(f"{text[:80]!r} has no valid port")
    return found["v6"] or found["other"] or "", port


def _address(host: str) -> Address | None:
    try:
        return None if "%" in host else unmapped(ip_address(host))
    except ValueError:
        return None


def _name(host: str) -> str:
    try:
        name = host.encode("idna").decode().lower().removesuffix(".")
    except UnicodeError:
        name = ""
    if len(name) > 253 or not _NAME.fullmatch(name):
        raise ValueError(
            f"{host[:80]!r} is not a host's name or address; a wildcard looks like *.example.com"
        )
    return name


PatternText = Annotated[str, Field(max_length=300), AfterValidator(lambda text: pattern(text).text)]
DomainText = Annotated[str, AfterValidator(lambda text: _name(text.removeprefix("*").removeprefix(".")))]
DestinationText = Annotated[
    str, Field(max_length=300), AfterValidator(lambda text: str(Destination.parse(text.strip())))
]
