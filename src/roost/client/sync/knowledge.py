# Generated from ../aio/knowledge.py by scripts/unasync. Do not edit.
"""A workspace's knowledge. `plugin` names the knowledge base, where it binds several."""

from collections.abc import Iterable, Iterator, Sequence

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.knowledge import Document, Passage


class Knowledge:
    def __init__(self, http: Http, path: str) -> None:
        self._http = http
        self._path = path

    def ingest(
        self,
        source: str,
        content: str | bytes | Iterable[bytes],
        *,
        shared: bool = False,
        plugin: str | None = None,
    ) -> Document:
        """Make `content` searchable under the name `source`. If `shared`, for all that bind the plugin."""
        params = {"source": source, "shared": shared, "plugin": plugin}
        return self._http.call(Document, "PUT", self._path, params=params, content=wire.as_bytes(content))

    def search(self, query: str, *, limit: int = 5, plugin: str | None = None) -> Sequence[Passage]:
        params = {"query": query, "limit": limit, "plugin": plugin}
        return (self._http.call(Page[Passage], "GET", f"{self._path}/search", params=params)).items

    def list(self, *, plugin: str | None = None) -> Iterator[Document]:
        return self._http.items(Page[Document], self._path, plugin=plugin)

    def delete(self, source: str, *, plugin: str | None = None) -> None:
        self._http.send("DELETE", self._path, params={"source": source, "plugin": plugin})
