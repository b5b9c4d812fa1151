"""E2B's network rules as Roost's. There `allowOut` beats `denyOut`; here `deny` beats all."""

from ipaddress import IPv4Network
from typing import Annotated, Any

from pydantic import Field, JsonValue

from roost.api.e2b.failures import not_offered
from roost.api.e2b.wire import Wire
from roost.errors import InvalidRequest
from roost.schema.base import matching
from roost.schema.destinations import PatternText, Range, pattern
from roost.workspaces.layers import Layer

_EVERYWHERE = IPv4Network("0.0.0.0/0")


class Egress(Wire):
    allow_out: list[PatternText] | None = Field(None, max_length=1000)
    deny_out: list[PatternText] | None = Field(None, max_length=1000)
    allow_internet_access: bool | None = Field(None, alias="allow_internet_access", exclude=True)
    egress_proxy: Any = Field(None, exclude=True)
    rules: Any = Field(None, exclude=True)
    dns_servers: list[str] | None = Field(None, exclude=True)

    def setting(self, internet: bool | None) -> Layer:
        if self.egress_proxy or self.rules or self.dns_servers:
            raise not_offered("a sandbox's own egressProxy, dnsServers or rules that rewrite requests")
        allowed = self.allow_out or []
        denied = [*map(_as_a_range, self.deny_out or []), *[_EVERYWHERE] * (internet is False)]
        if _EVERYWHERE in denied:
            return {"mode": "allowlist" if allowed else "none", "allow": [*allowed], "deny": []}
        for each in map(pattern, allowed if denied else []):
            if isinstance(each.hosts, str) or each.port:
                raise InvalidRequest(
                    f"allowOut can make an exception for {each.text} only if denyOut has {_EVERYWHERE}",
                    hint="deny everything, or give the exception as an address",
                )
            denied = [rest for block in denied for rest in _without(block, each.hosts)]
        return {"mode": "public", "allow": [], "deny": [*map(str, denied)]}

    def as_given(self) -> dict[str, JsonValue]:
        return self.model_dump(exclude_none=True)


class Network(Egress):
    allow_public_traffic: bool | None = None
    mask_request_host: Annotated[str, matching(r"[!-~]{1,300}", "is not a host")] | None = None
    expose_localhost_ports: bool | None = Field(None, exclude=True)
    https_ports: list[int] | None = Field(None, exclude=True)

    def check(self) -> None:
        if self.expose_localhost_ports is False or self.https_ports:
            raise not_offered("httpsPorts, or exposeLocalhostPorts turned off")

    @property
    def has_rules(self) -> bool:
        return bool(self.allow_out or self.deny_out or self.egress_proxy or self.rules or self.dns_servers)


def _as_a_range(text: str) -> Range:
    if isinstance(hosts := pattern(text).hosts, str) or pattern(text).port:
        raise InvalidRequest(
            f"denyOut has {text}, and takes only addresses", hint="or ranges like 10.0.0.0/8"
        )
    return hosts


def _without(block: Range, hole: Range) -> list[Range]:
    if block.version != hole.version or not block.overlaps(hole):
        return [block]
    return [] if hole.prefixlen <= block.prefixlen else list(block.address_exclude(hole))  # type: ignore[arg-type]
