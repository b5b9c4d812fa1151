"""A workspace's knowledge. `plugin` names the knowledge base, where it binds several."""

from collections.abc import AsyncIterable, AsyncIterator, Sequence

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.base import Page
from roost.schema.knowledge import Document, Passage


class AsyncKnowledge:
    def __init__(self, http: AsyncHttp, path: str) -> None:
        self._http = http
        self._path = path

    async def ingest(
        self,
        source: str,
        content: str | bytes | AsyncIterable[bytes],
        *,
        shared: bool = False,
        plugin: str | None = None,
    ) -> Document:
        """Make `content` searchable under the name `source`. If `shared`, for all that bind the plugin."""
        params = {"source": source, "shared": shared, "plugin": plugin}
        return await self._http.call(
            Document, "PUT", self._path, params=params, content=wire.as_bytes(content)
        )

    async def search(self, query: str, *, limit: int = 5, plugin: str | None = None) -> Sequence[Passage]:
        params = {"query": query, "limit": limit, "plugin": plugin}
        return (await self._http.call(Page[Passage], "GET", f"{self._path}/search", params=params)).items

    def list(self, *, plugin: str | None = None) -> AsyncIterator[Document]:
        return self._http.items(Page[Document], self._path, plugin=plugin)

    async def delete(self, source: str, *, plugin: str | None = None) -> None:
        await self._http.send("DELETE", self._path, params={"source": source, "plugin": plugin})
