"""Named volumes. The first sandbox to mount one makes it."""

from collections.abc import AsyncIterator

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.base import Page
from roost.schema.mounts import Volume


class AsyncVolumes:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    def list(self) -> AsyncIterator[Volume]:
        return self._http.items(Page[Volume], "/volumes")

    async def get(self, name: str) -> Volume:
        return await self._http.call(Volume, "GET", f"/volumes/{wire.segment(name)}")

    async def delete(self, name: str) -> None:
        """Delete it with its files. Refused while any workspace's settings mount it."""
        await self._http.send("DELETE", f"/volumes/{wire.segment(name)}")
