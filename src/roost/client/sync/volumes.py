# Generated from ../aio/volumes.py by scripts/unasync. Do not edit.
"""Named volumes. The first sandbox to mount one makes it."""

from collections.abc import Iterator

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.mounts import Volume


class Volumes:
    def __init__(self, http: Http) -> None:
        self._http = http

    def list(self) -> Iterator[Volume]:
        return self._http.items(Page[Volume], "/volumes")

    def get(self, name: str) -> Volume:
        return self._http.call(Volume, "GET", f"/volumes/{wire.segment(name)}")

    def delete(self, name: str) -> None:
        """Delete it with its files. Refused while any workspace's settings mount it."""
        self._http.send("DELETE", f"/volumes/{wire.segment(name)}")
