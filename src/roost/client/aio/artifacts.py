"""A workspace's artifacts. They are still there, by its id or its name, after it is deleted."""

import hashlib
from collections.abc import AsyncIterator

import httpx2

from roost.client import wire
from roost.client.aio import transfers
from roost.client.aio.http import AsyncHttp
from roost.client.local import LocalPath, Progress
from roost.errors import Corrupt
from roost.schema.base import Page
from roost.schema.snapshots import Artifact


class AsyncArtifacts:
    def __init__(self, http: AsyncHttp, route: str) -> None:
        self._http = http
        self._route = route

    def list(self) -> AsyncIterator[Artifact]:
        """Oldest first: one for each content that a path has had."""
        return self._http.items(Page[Artifact], self._route)

    async def download(self, id: str, target: LocalPath, *, progress: Progress | None = None) -> int:
        """Write it to the local `target`, if it matches its SHA-256. Returns its size."""
        async with self._http.open("GET", f"{self._route}/{wire.segment(id)}") as response:
            chunks = self._verified(id, response)
            return await transfers.save_as(chunks, target, wire.length(response), progress)

    async def delete(self, id: str) -> None:
        await self._http.send("DELETE", f"{self._route}/{wire.segment(id)}")

    async def _verified(self, id: str, response: httpx2.Response) -> AsyncIterator[bytes]:
        digest = hashlib.sha256()
        async for chunk in self._http.chunks(response):
            digest.update(chunk)
            yield chunk
        # A proxy that compresses may weaken the tag, or add to it.
        if digest.hexdigest() not in response.headers.get("ETag", ""):
            raise Corrupt(
                f"what arrived of artifact {id} does not match its SHA-256",
                hint="try again, and check any proxy before the server",
            )
