"""What all handles share."""

from roost.client import wire
from roost.client.aio.http import AsyncHttp


class AsyncHandle:
    """Names one member of a collection on the server, and remembers nothing about it."""

    def __init__(self, http: AsyncHttp, collection: str, id: str) -> None:
        self.id = id
        self._http = http
        self._path = f"{collection}/{wire.segment(id)}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"
