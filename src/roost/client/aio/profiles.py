"""Profiles: named settings that workspaces inherit live."""

from collections.abc import AsyncIterator, Mapping

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.base import Page
from roost.schema.profiles import Profile
from roost.schema.settings import Settings


class AsyncProfiles:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def set(self, name: str, settings: Settings | Mapping[str, object]) -> Profile:
        """Make it, or replace its settings. Running sandboxes have them when this returns."""
        return await self._http.call(Profile, "PUT", _path(name), json={"settings": settings})

    def list(self) -> AsyncIterator[Profile]:
        return self._http.items(Page[Profile], "/profiles")

    async def get(self, name: str) -> Profile:
        return await self._http.call(Profile, "GET", _path(name))

    async def delete(self, name: str) -> None:
        """Refused while a workspace, a runtime or a token has it."""
        await self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/profiles/{wire.segment(name)}"
