"""A workspace's snapshots. A name works in place of an id."""

from collections.abc import AsyncIterator

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.base import Page
from roost.schema.snapshots import Snapshot


class AsyncSnapshots:
    def __init__(self, http: AsyncHttp, route: str) -> None:
        self._http = http
        self._route = route

    async def create(
        self, name: str | None = None, *, system: bool = False, idempotency_key: str | None = None
    ) -> Snapshot:
        """Save the workspace and the home. Unlike a checkpoint, this stays until it is deleted.

        With `system`, it also holds all that root has installed in a container.
        """
        body = {"name": name, "system": system}
        headers = {"Idempotency-Key": idempotency_key}
        return await self._http.call(Snapshot, "POST", self._route, json=body, headers=headers)

    def list(self, *, checkpoints: bool = True) -> AsyncIterator[Snapshot]:
        """Oldest first. Without `checkpoints`, only those that were asked for."""
        return self._http.items(Page[Snapshot], self._route, checkpoints=checkpoints)

    async def get(self, id: str) -> Snapshot:
        return await self._http.call(Snapshot, "GET", f"{self._route}/{wire.segment(id)}")

    async def delete(self, id: str) -> None:
        await self._http.send("DELETE", f"{self._route}/{wire.segment(id)}")
