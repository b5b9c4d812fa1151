# Generated from ../aio/access.py by scripts/unasync. Do not edit.
"""Scoped tokens and secrets. Both take the admin's token."""

from collections.abc import Iterator, Mapping, Sequence

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.access import IssuedToken, Permission, Secret, Token
from roost.schema.base import Page
from roost.schema.settings import Settings


class Tokens:
    def __init__(self, http: Http) -> None:
        self._http = http

    def create(
        self,
        *,
        permissions: Sequence[Permission],
        workspaces: Sequence[str] | None = None,
        label: str | None = None,
        name: str | None = None,
        settings: Settings | Mapping[str, object] | None = None,
        ttl_s: float | None = None,
    ) -> IssuedToken:
        """A token for `workspaces`, or for those with `label`, as KEY=VALUE. It cannot be shown again."""
        body = wire.given(
            permissions=permissions,
            workspaces=workspaces,
            label=label,
            name=name,
            settings=settings,
            ttl_s=ttl_s,
        )
        return self._http.call(IssuedToken, "POST", "/tokens", json=body)

    def list(self) -> Iterator[Token]:
        return self._http.items(Page[Token], "/tokens")

    def get(self, id: str) -> Token:
        return self._http.call(Token, "GET", f"/tokens/{wire.segment(id)}")

    def revoke(self, id: str) -> None:
        """Its open streams, sockets and previews end with it."""
        self._http.send("DELETE", f"/tokens/{wire.segment(id)}")


class Secrets:
    def __init__(self, http: Http) -> None:
        self._http = http

    def set(self, name: str, value: str) -> Secret:
        """Make it, or replace its value. A workspace's `env` names it as `{"secret": name}`."""
        return self._http.call(Secret, "PUT", f"/secrets/{wire.segment(name)}", json={"value": value})

    def list(self) -> Iterator[Secret]:
        return self._http.items(Page[Secret], "/secrets")

    def delete(self, name: str) -> None:
        """Refused while any settings name it."""
        self._http.send("DELETE", f"/secrets/{wire.segment(name)}")
