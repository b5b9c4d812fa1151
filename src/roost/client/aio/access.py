"""Scoped tokens and secrets. Both take the admin's token."""

from collections.abc import AsyncIterator, Mapping, Sequence

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.access import IssuedToken, Permission, Secret, Token
from roost.schema.base import Page
from roost.schema.settings import Settings


class AsyncTokens:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def create(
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
        return await self._http.call(IssuedToken, "POST", "/tokens", json=body)

    def list(self) -> AsyncIterator[Token]:
        return self._http.items(Page[Token], "/tokens")

    async def get(self, id: str) -> Token:
        return await self._http.call(Token, "GET", f"/tokens/{wire.segment(id)}")

    async def revoke(self, id: str) -> None:
        """Its open streams, sockets and previews end with it."""
        await self._http.send("DELETE", f"/tokens/{wire.segment(id)}")


class AsyncSecrets:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def set(self, name: str, value: str) -> Secret:
        """Make it, or replace its value. A workspace's `env` names it as `{"secret": name}`."""
        return await self._http.call(Secret, "PUT", f"/secrets/{wire.segment(name)}", json={"value": value})

    def list(self) -> AsyncIterator[Secret]:
        return self._http.items(Page[Secret], "/secrets")

    async def delete(self, name: str) -> None:
        """Refused while any settings name it."""
        await self._http.send("DELETE", f"/secrets/{wire.segment(name)}")
