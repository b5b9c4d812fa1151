"""WireGuard's configuration file, as wg-quick reads it.

Any line may hold a key, misplaced or mistyped, so no message quotes one.
"""

import base64
import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Interface, IPv6Interface, ip_interface, ip_network
from pathlib import Path
from typing import TypeVar

from roost.backends.programs import in_system
from roost.errors import InvalidConfig
from roost.schema.destinations import Address, Destination, Range

T = TypeVar("T")

_SCRIPTS = ("PreUp", "PostUp", "PreDown", "PostDown")
_OF_THE_HOST = ("ListenPort", "FwMark", "Table", "SaveConfig")
_FIELDS = {
    "interface": ("PrivateKey", "Address", "DNS", "MTU", *_SCRIPTS, *_OF_THE_HOST),
    "peer": ("PublicKey", "PresharedKey", "AllowedIPs", "Endpoint", "PersistentKeepalive"),
}
_KEY = "a key of 44 characters"
_MTU = 1420
# With rare ones or none, an idle tunnel makes too few handshakes, and could not be told from a dead one.
_KEEPALIVE_S = 25


@dataclass(frozen=True)
class Peer:
    public_key: bytes = field(repr=False)
    preshared_key: bytes | None = field(repr=False)
    routes: list[Range]
    endpoint: Destination | None
    keepalive_s: int


@dataclass(frozen=True)
class Interface:
    private_key: bytes = field(repr=False)
    addresses: list[IPv4Interface | IPv6Interface]
    mtu: int
    name_servers: list[Address]
    search: list[str]
    peers: list[Peer]
    ignored: list[str]
    """What the file asks for and does not get, in words."""

    @property
    def routes(self) -> list[Range]:
        return list(dict.fromkeys(route for peer in self.peers for route in peer.routes))


@dataclass
class _Section:
    kind: str
    line: int
    values: dict[str, list[tuple[int, str]]] = field(default_factory=dict)

    def all(self, name: str, parse: Callable[[str], T], expected: str) -> list[T]:
        found = []
        for line, text in self.values.get(name, []):
            try:
                found += [parse(item.strip()) for item in text.split(",") if item.strip()]
            except ValueError:
                raise ValueError(f"line {line}: {name} takes {expected}") from None
        return found

    def last(self, name: str, parse: Callable[[str], T], expected: str) -> T | None:
        return next(reversed(self.all(name, parse, expected)), None)

    def key(self, name: str) -> bytes:
        if (key := self.last(name, _key, _KEY)) is None:
            raise ValueError(f"line {self.line}: this section has no {name}")
        return key


def read(file: Path) -> Interface:
    """Raises InvalidConfig."""
    if in_system(file):
        raise InvalidConfig(f"{file} is where every sandbox can read its keys", hint="move it, say to /etc")
    try:
        raw = file.read_bytes()
    except OSError as error:
        raise InvalidConfig(
            f"cannot read {file}: {error.strerror}", hint="check the setting overlays"
        ) from None
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return _interface(list(_sections(raw.decode("utf-16" if utf16 else "utf-8-sig", errors="replace"))))
    except ValueError as error:
        raise InvalidConfig(f"{file}: {error}", hint="it must be a file that wg-quick would take") from None


def _sections(text: str) -> Iterator[_Section]:
    """Each is filled after it has been yielded."""
    section = None
    for number, whole in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not (line := whole.partition("#")[0].strip()):
            continue
        if line[0] + line[-1] == "[]" and (kind := line[1:-1].strip().lower()) in _FIELDS:
            yield (section := _Section(kind, number))
            continue
        if section is None:
            raise ValueError(f"line {number} is before [Interface]")
        given, equals, value = line.partition("=")
        known = _FIELDS[section.kind]
        name = next((each for each in known if equals and each.lower() == given.strip().lower()), None)
        if name is None:
            raise ValueError(f"line {number} sets none of {', '.join(known)}")
        section.values.setdefault(name, []).append((number, value))


def _interface(sections: list[_Section]) -> Interface:
    owns = [each for each in sections if each.kind == "interface"]
    if len(owns) != 1:
        raise ValueError("it needs exactly one [Interface]")
    own, peers = owns[0], {each.line: _peer(each) for each in sections if each.kind == "peer"}
    if not (addresses := own.all("Address", ip_interface, "addresses like 10.0.0.2/24")):
        raise ValueError("[Interface] has no Address")
    if not any(peer.endpoint and peer.routes for peer in peers.values()):
        raise ValueError("no [Peer] has both an Endpoint and AllowedIPs")
    dns = own.all("DNS", lambda text: Destination.of(text.removeprefix("~"), 53), "addresses and domains")
    routes = [route for peer in peers.values() for route in peer.routes]
    named = [each.address for each in dns if each.address]
    servers = [each for each in named if any(each in route for route in routes)]
    return Interface(
        own.key("PrivateKey"),
        addresses,
        own.last("MTU", lambda text: _number(text, 576), "a number from 576 to 65535") or _MTU,
        servers,
        [each.host for each in dns if servers and not each.address],
        list(peers.values()),
        [
            *(f"{name} is never run" for name in _SCRIPTS if name in own.values),
            *(f"{name} is ignored" for name in _OF_THE_HOST if name in own.values),
            *(f"DNS {each} is outside AllowedIPs, and is not asked" for each in named if each not in servers),
            *(
                f"the [Peer] of line {line} has no Endpoint, and cannot be reached"
                for line, peer in peers.items()
                if not peer.endpoint
            ),
        ],
    )


def _peer(section: _Section) -> Peer:
    return Peer(
        section.key("PublicKey"),
        section.last("PresharedKey", _key, _KEY),
        section.all("AllowedIPs", lambda text: ip_network(text, strict=False), "ranges like 10.0.0.0/24"),
        section.last("Endpoint", Destination.parse, "HOST:PORT"),
        min(section.last("PersistentKeepalive", _keepalive, "seconds, or off") or _KEEPALIVE_S, _KEEPALIVE_S),
    )


def _key(text: str) -> bytes:
    if len(key := base64.b64decode(text, validate=True)) != 32:
        raise ValueError
    return key


def _keepalive(text: str) -> int:
    return 0 if text.lower() == "off" else _number(text, 0)


def _number(text: str, least: int) -> int:
    if not least <= int(text) < 2**16:
        raise ValueError
    return int(text)
