"""The store as a whole."""

from roost.client.aio.http import AsyncHttp
from roost.schema.store import Checked, Collected, StoreUsage


class AsyncStore:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def usage(self) -> StoreUsage:
        return await self._http.call(StoreUsage, "GET", "/system/store")

    async def check(self, *, rebuild_index: bool = False) -> Checked:
        """Read and verify all of it. Damage is a result that is not `ok`, not an error."""
        body = {"rebuild_index": rebuild_index}
        return await self._http.call(Checked, "POST", "/system/store/check", json=body)

    async def gc(self) -> Collected:
        """Apply retention, and remove all that nothing needs. Other work goes on meanwhile."""
        return await self._http.call(Collected, "POST", "/system/store/gc")
