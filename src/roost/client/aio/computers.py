"""The users' own machines. All of this takes the admin's token."""

from collections.abc import AsyncIterator

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.base import Page
from roost.schema.computers import Computer, IssuedComputer


class AsyncComputers:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def add(self, name: str) -> IssuedComputer:
        """Its `key` is for `roost connect`, and cannot be shown again."""
        return await self._http.call(IssuedComputer, "POST", "/computers", json={"name": name})

    def list(self) -> AsyncIterator[Computer]:
        return self._http.items(Page[Computer], "/computers")

    async def get(self, name: str) -> Computer:
        return await self._http.call(Computer, "GET", f"/computers/{wire.segment(name)}")

    async def delete(self, name: str) -> None:
        """Revoke its key, and drop its connections."""
        await self._http.send("DELETE", f"/computers/{wire.segment(name)}")
