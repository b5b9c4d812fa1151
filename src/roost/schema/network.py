"""What a sandbox may reach, and how its own ports are reached."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from roost.schema.base import ErrorDetail, Input, Model, Name
from roost.schema.destinations import DestinationText, PatternText

PROXY_PORT = 61080
"""Where the proxy listens in a sandbox: above the ports that the kernel hands out."""

Via = Literal["http", "connect", "socks", "forward", "server"]
OverlayProvider = Literal["wireguard", "socks5"]
OverlayState = Literal["idle", "connecting", "connected", "failed", "disconnected"]
OverlayAction = Literal["connect", "disconnect"]


class Forward(Input):
    """A port on the sandbox's loopback that leads to one place, for programs that ignore proxies."""

    port: int = Field(ge=1024, le=65535)
    to: DestinationText
    """`host:port`. It need not be under `allow`; all other rules apply."""


class Network(Input):
    mode: Literal["none", "allowlist", "public"] = "public"
    allow: list[PatternText] = Field([], max_length=1000)
    """What the mode `allowlist` admits: `name`, `*.name`, an address or a range, with an optional `:port`."""
    deny: list[PatternText] = Field([], max_length=1000)
    """Refused in every mode, whatever `allow` says."""
    forward: list[Forward] = Field([], max_length=32)
    overlay: Name | None = None
    """A private network to join, of those that the server's operator has set up."""
    overlay_connected: bool = True
    """While false, the overlay's addresses and names are refused."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        ports = [PROXY_PORT, *(each.port for each in self.forward)]
        if len(set(ports)) < len(ports):
            raise ValueError(f"each forward needs a port of its own, and {PROXY_PORT} is the proxy's")
        if self.allow and "mode" not in self.model_fields_set:
            raise ValueError("allow restricts nothing in the default mode; set mode to allowlist")
        return self


class Connection(Model):
    """From a sandbox to the outside."""

    host: str
    port: int
    via: Via
    """`server`, in events only, is Roost itself, calling a URL that the workspace declares."""
    address: str | None = None
    """What was dialled; null when that was the operator's upstream proxy, or nothing."""
    overlay: str | None = None
    """The overlay that it took."""


class OverlayInfo(Model):
    name: str
    provider: OverlayProvider
    routes: list[str] = []
    """The ranges that are reached through it, and in no other way."""
    domains: list[str] = []
    """Names at or under these are asked only of it. `*` is every name."""


class OverlayStatus(OverlayInfo):
    state: OverlayState
    """`idle` until it is first used. `disconnected` is the workspace's own; the others are the overlay's."""
    actions: list[OverlayAction] = []
    """What can be posted now to `/network/connect` and `/network/disconnect`."""
    addresses: list[str] = []
    """The worker's own on a WireGuard network."""
    last_handshake_at: datetime | None = None
    error: ErrorDetail | None = None


class NetworkStatus(Model):
    settings: Network
    enforced: bool
    connections: list[Connection]
    """Those that are open now."""
    overlay: OverlayStatus | None = None


class Listener(Model):
    port: int = Field(ge=1, le=65535)
    pid: int
    command: str = Field(max_length=1000)


class Preview(Model):
    port: int
    url: str
    """On an origin of its own. Whoever has it can reach this one port until it expires."""
    token: str
    """The one in the URL. Programs can send it as the header `Roost-Preview-Token` instead."""
    expires_at: datetime


class Port(Preview, Listener):
    """A port on which something in the sandbox listens."""
