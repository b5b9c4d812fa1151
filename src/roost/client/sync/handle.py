# Generated from ../aio/handle.py by scripts/unasync. Do not edit.
"""What all handles share."""

from roost.client import wire
from roost.client.sync.http import Http


class Handle:
    """Names one member of a collection on the server, and remembers nothing about it."""

    def __init__(self, http: Http, collection: str, id: str) -> None:
        self.id = id
        self._http = http
        self._path = f"{collection}/{wire.segment(id)}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"
